"""Semantic differential: place a sound between pairs of opposite words."""
