"""The carrier and modulator frequencies from which pursuit grows its elements."""

from typing import NamedTuple

import numpy as np

from matcher.search.partials import find_partials, sideband_pairs
from matcher.sound.pitch import estimate_pitch

SIDEBAND_PAIRS = 64
RANDOM_PAIRS = 256
WIDEST_SPACING = 8  # in harmonics
MOST_CARRIERS = 64
CERTAIN_FM = 4  # so many pairs of equal sidebands do not arise by chance


class Seeds(NamedTuple):
    pairs: np.ndarray
    """Rows of (fc, fm) in hertz."""
    pitch: float = 0.0
    """Unless 0, the pairs are its harmonics, and frequencies are held to them."""


def find_seeds(
    target: np.ndarray, highest: float, rng: np.random.Generator
) -> tuple[Seeds, Seeds | None]:
    """Seeds for a free search, the likeliest first; and for a pitched target, seeds in tune."""
    pairs, evidence = sideband_pairs(find_partials(target), highest)
    spread = rng.random((RANDOM_PAIRS, 2)) * highest
    free = Seeds(np.concatenate([pairs[:SIDEBAND_PAIRS], spread]))
    pitch = estimate_pitch(target)
    # Inharmonic FM often all but repeats at some low rate, which is no pitch to hold it to.
    if pitch is None or pitch > highest or not _harmonic(pairs[evidence >= CERTAIN_FM], pitch):
        return free, None
    return free, Seeds(_harmonic_pairs(pitch, highest), pitch)


def _harmonic(frequencies: np.ndarray, pitch: float) -> bool:
    multiples = frequencies / pitch
    return bool(
        np.all(np.abs(multiples - np.round(multiples)) < np.minimum(0.004 * multiples, 0.1))
    )


def _harmonic_pairs(pitch: float, highest: float) -> np.ndarray:
    """Pairs whose sidebands are all harmonics of the pitch."""
    harmonics = pitch * np.arange(min(highest // pitch + 1, MOST_CARRIERS))
    return np.stack(np.meshgrid(harmonics, harmonics[1 : WIDEST_SPACING + 1]), axis=-1).reshape(
        -1, 2
    )
