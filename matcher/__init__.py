"""Evolutionary FM sound matching: sound in, stimulus set out."""
