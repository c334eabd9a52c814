"""Yamaha DX7 voices: their settings and dumps, Dexed's engine, and voices as points of a cube."""
