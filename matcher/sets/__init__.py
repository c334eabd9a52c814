"""Stimulus sets: choosing sounds, setting their levels, and writing them with a manifest."""
