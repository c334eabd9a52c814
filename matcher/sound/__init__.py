"""Audio files, loudness, pitch, spectra and metrics."""

RATE = 44100  # of every sound that is matched or measured
SUFFIXES = frozenset(
    {".wav", ".wave", ".bwf", ".w64", ".rf64", ".aif", ".aiff", ".aifc", ".caf", ".au", ".flac"}
    | {".ogg", ".oga", ".opus", ".mp3", ".m4a", ".aac", ".mp4", ".wma", ".webm"}
)
