"""Single numbers that describe a note, with which to read the axes of a timbre space."""

import math

import numpy as np

from matcher.sound import RATE
from matcher.sound.loudness import loudness
from matcher.sound.pitch import estimate_pitch, key_of
from matcher.sound.spectrograms import FFT_SIZE
from matcher.sound.timbre import BRIEF_RATE, COMPRESSION, FACETS, TINY, Note

DESCRIPTORS = {
    "spectral_centroid": "Spectral centroid (brightness)",  # hertz
    "attack_time": "Attack time",  # seconds from 10% to 90% of the peak amplitude
    "temporal_centroid": "Temporal centroid (sustain)",  # seconds
    "fluctuation": "Spectral fluctuation",  # the mean of that facet's values
    "noisiness": "Noisiness",  # decibels from the whole spectrum to what lies between partials
    "pitch": "Pitch",  # the nearest MIDI note, so that sounds meant to be in tune tie
    "loudness": "Loudness",  # LUFS
}


def describe(sound: np.ndarray) -> dict[str, float]:
    """Each of DESCRIPTORS. Pitch is NaN for a sound that has none."""
    note = Note(sound)
    spectrum = np.sqrt(note.powers).mean(axis=1) + TINY
    hertz = np.fft.rfftfreq(FFT_SIZE, 1 / RATE)
    power = (note.loudness ** (1 / COMPRESSION)).sum(axis=0) + TINY
    seconds = np.arange(len(power)) / BRIEF_RATE
    start, top = (seconds[np.argmax(power >= share**2 * power.max())] for share in (0.1, 0.9))
    valleys, bends = (FACETS[f"facet_{n}"].describe(note) for n in ("noisiness", "fluctuation"))
    whole, pitch = note.mean(note.decibels(note.bands)), estimate_pitch(sound)
    emphasis = note.bands.mean(axis=1) ** 0.5 + TINY  # or empty bands would make these brightness
    return {
        "spectral_centroid": float(np.average(hertz, weights=spectrum)),
        "attack_time": float(top - start),
        "temporal_centroid": float(np.average(seconds, weights=power)),
        "fluctuation": float(np.average(bends, weights=emphasis)),
        "noisiness": float(np.average(valleys - whole, weights=emphasis)),
        "pitch": round(key_of(pitch)) if pitch else math.nan,
        "loudness": round(loudness(sound), 1),
    }
