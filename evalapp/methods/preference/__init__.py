"""Paired preference: choose the better of two sounds."""
