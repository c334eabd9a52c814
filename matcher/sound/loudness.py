"""Loudness by ITU-R BS.1770, and the gains that set it."""

import math

import numpy as np

from matcher.sound import RATE
from matcher.sound.audio import peak

LOUDNESS = -23.0  # LUFS, of every target in a stimulus set
BLOCK = 0.4  # seconds; the standard leaves anything shorter undefined
SHORT = 1.0  # seconds; in a shorter sound, blocks that overlap the silence around it weigh heavily
SILENT = 1e-3  # of the peak


def loudness(samples: np.ndarray, rate: int = RATE) -> float:
    """Integrated loudness in LUFS of up to five channels.

    A sound that lasts under a second is measured without the silence around it, and one shorter
    than the standard's block as a single block, so that the length of its file does not matter.
    A sound wholly below the standard's gate of -70 LUFS gives minus infinity.
    """
    import pyloudnorm

    if not samples.any():
        return -math.inf
    level, channels = np.abs(samples), samples.size // len(samples)
    first, last = np.flatnonzero(level >= SILENT * level.max())[[0, -1]] // channels
    if last - first < SHORT * rate:
        sounding = samples[first : last + 1]
        lacking = max(0, math.ceil(BLOCK * rate) + 1 - len(sounding))
        samples = np.concatenate([sounding, np.zeros((lacking, *samples.shape[1:]))])
    return float(pyloudnorm.Meter(rate).integrated_loudness(np.asarray(samples, float)))


def gain_to(level: float, samples: np.ndarray, rate: int = RATE) -> float:
    """The gain that brings a sound to `level` LUFS; 1 if there is nothing to hear."""
    if not samples.any():
        return 1.0
    gain = 1 / peak(samples)
    # The gate is absolute, so what it lets through changes with the gain.
    for _ in range(2):
        measured = loudness(gain * samples, rate)
        if not math.isfinite(measured):
            return 1.0
        gain *= 10 ** ((level - measured) / 20)
    return gain


def k_weighting(hertz: np.ndarray) -> np.ndarray:
    """Roughly the standard's weights of power: a shelf of 4 dB, and a second-order high-pass."""
    shelf = 10 ** (0.4 * hertz**4 / (hertz**4 + 1500.0**4))
    return shelf * (hertz**2 / (hertz**2 + 38.0**2)) ** 2
