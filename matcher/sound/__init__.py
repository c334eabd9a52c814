"""Audio files, loudness, pitch, spectra and metrics."""

RATE = 44100  # of every sound that is matched or measured
