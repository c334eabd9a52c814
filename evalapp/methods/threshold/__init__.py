"""Threshold: find the smallest difference that can be heard, by an adaptive staircase."""
