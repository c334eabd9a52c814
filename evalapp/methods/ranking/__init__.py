"""Similarity ranking: put sounds in order of their likeness to a target."""
