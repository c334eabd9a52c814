"""Continuous rating: a slider for each of several sounds, with no reference."""
