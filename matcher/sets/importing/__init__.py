"""Stimulus sets from sounds made elsewhere. Start at `making.import_sounds`."""
