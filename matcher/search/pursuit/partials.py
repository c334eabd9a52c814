"""Carrier and modulator frequencies that the target's own partials suggest.

An element's sidebands stand at fc + k fm, and those at k and -k are equally strong. A whole note
places its partials to a small fraction of a hertz, far closer than its frames can, and that is
close enough to get the interference between elements right from the start.
"""

from typing import NamedTuple

import numpy as np

from matcher.sound import RATE
from matcher.sound.pitch import vertex

LONGEST = 5 * RATE  # already places partials more closely than refining needs
MOST_PARTIALS = 100  # every two are tried as sidebands, so the cost grows as the square
FAINTEST = 1e-7  # of the strongest partial's power
# In bins of the whole sound. A partial that changes sign has twin peaks, which a wide blur merges
# at its true frequency; a narrow blur tells neighbouring partials apart.
BLURS = (1.5, 4, 8)
ORDERS = np.arange(-9, 10)  # the strong sidebands at the greatest index


class Partials(NamedTuple):
    frequencies: np.ndarray
    """In hertz, rising."""
    powers: np.ndarray
    tolerance: float
    """How far from a partial, in hertz, a sideband still counts as that partial."""


def find_partials(sound: np.ndarray) -> list[Partials]:
    """The strongest peaks in the power spectrum of the whole sound, at each blur."""
    sound = sound[:LONGEST]
    length, size = len(sound), 1 << (3 * len(sound) // 2).bit_length()
    power = np.abs(np.fft.rfft(sound * np.sin(np.linspace(0.01, np.pi - 0.01, length)), size)) ** 2
    one_bin, tolerance = size / length, min(2 * RATE / length, 20)
    found = []
    for blur in BLURS:
        spread = blur * one_bin * min(1, 4 * length / RATE)  # a short sound has no room for blur
        places, powers = _peaks(power / power.max(), spread, round(3 * spread + 2 * one_bin))
        if places.size:
            found.append(Partials(places * RATE / size, powers, tolerance))
    return found


def sideband_pairs(partials: list[Partials], highest: float) -> tuple[np.ndarray, np.ndarray]:
    """Rows of (fc, fm) in hertz, best first, and how many equal sidebands bear out each."""
    if not partials:
        return np.empty((0, 2)), np.empty(0)
    found = [_pairs(each, highest) for each in partials]
    pairs, evidence = map(np.concatenate, zip(*found, strict=True))
    order = np.argsort(-evidence, kind="stable")
    pairs, evidence = pairs[order], evidence[order]
    alike = np.abs(pairs[:, None] - pairs).max(axis=2) < partials[0].tolerance / 4
    fresh = ~np.tril(alike, -1).any(axis=1)
    return pairs[fresh].clip(0, highest), evidence[fresh]


def _peaks(power: np.ndarray, spread: float, shoulder: int) -> tuple[np.ndarray, np.ndarray]:
    """The places and powers of the blurred spectrum's peaks that stand above their shoulders."""
    reach = int(5 * spread) + 1
    bell = np.exp(-0.5 * (np.arange(-reach, reach + 1) / spread) ** 2)
    level = np.log(np.convolve(power, bell / bell.sum(), "same") + 1e-30)
    inner = level[1:-1]
    peaks = 1 + np.flatnonzero(
        (inner > level[:-2]) & (inner >= level[2:]) & (inner > level.max() + np.log(FAINTEST))
    )
    shoulders = level.take([peaks - shoulder, peaks + shoulder], mode="clip")
    peaks = peaks[level[peaks] > shoulders.mean(axis=0) + 0.5]
    peaks = np.sort(peaks[np.argsort(-level[peaks])[:MOST_PARTIALS]])
    return vertex(level, peaks), np.exp(level[peaks])


def _pairs(partials: Partials, highest: float, count: int = 48) -> tuple[np.ndarray, np.ndarray]:
    """The best pairs that one set of partials suggests, and the evidence for each."""
    pairs = _guesses(partials)
    pairs = pairs[(pairs[:, 1] > partials.tolerance) & (pairs <= highest).all(axis=1)]
    pairs = pairs[np.argsort(-_evidence(pairs, partials), kind="stable")[: 4 * count]]
    for reach in (2, ORDERS[-1]):
        pairs = _settle(pairs, partials, reach)
    evidence = _evidence(pairs, partials)
    order = np.argsort(-evidence, kind="stable")
    _, firsts = np.unique(np.round(pairs[order] / partials.tolerance), axis=0, return_index=True)
    best = order[np.sort(firsts)[:count]]
    return pairs[best], evidence[best]


def _guesses(partials: Partials) -> np.ndarray:
    """Any two partials of like power may be sidebands k and -k, the lower perhaps reflected."""
    peaks, powers = partials.frequencies, partials.powers
    lower, upper = np.nonzero(np.triu(_likeness(powers[:, None], powers) > 0.005, 1))
    middle, reach = (peaks[upper] + peaks[lower]) / 2, (peaks[upper] - peaks[lower]) / 2
    carriers, reaches = np.r_[middle, reach], np.r_[reach, middle]
    return np.concatenate([np.c_[carriers, reaches / k] for k in (1, 2, 3, 4)])


def _likeness(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return (np.minimum(a, b) / (np.maximum(a, b) + 1e-30)) ** 8


def _evidence(pairs: np.ndarray, partials: Partials) -> np.ndarray:
    """How many orders have equal sidebands, discounted for a missing order or carrier."""
    powers, _ = _sidebands(pairs, partials)
    lower, upper = powers[:, ORDERS < 0][:, ::-1], powers[:, ORDERS > 0]
    gaps = np.cumsum(lower + upper == 0, axis=1)
    carrier = powers[:, ORDERS == 0].any(axis=1)
    twins = _likeness(lower, upper) * (lower != upper)  # one partial cannot be its own twin
    return (twins * 0.6**gaps).sum(axis=1) * np.where(carrier, 1, 0.5)


def _sidebands(pairs: np.ndarray, partials: Partials) -> tuple[np.ndarray, np.ndarray]:
    """By pair and order, the power of the partial at that sideband, and how far above it lies."""
    sidebands = pairs[:, :1] + ORDERS * pairs[:, 1:]
    aliases = sidebands - RATE * np.round(sidebands / RATE)
    peaks = partials.frequencies
    nearest = np.searchsorted((peaks[1:] + peaks[:-1]) / 2, np.abs(aliases))
    misses = np.copysign(peaks[nearest], aliases) - aliases
    return partials.powers[nearest] * (np.abs(misses) < partials.tolerance), misses


def _settle(pairs: np.ndarray, partials: Partials, reach: int) -> np.ndarray:
    """Fit each pair's line, fc + k fm, to the partials near it, discounting those that stray."""
    powers, misses = _sidebands(pairs, partials)
    trust = powers**0.25 * (np.abs(ORDERS) <= reach)
    shift = np.zeros_like(pairs)
    for scale in (0.5, 0.1, 0.03):
        left = misses - shift[:, :1] - ORDERS * shift[:, 1:]
        weights = trust / (1 + (left / (scale * partials.tolerance)) ** 2)
        w, wk, wkk = (weights @ ORDERS**power for power in range(3))
        m, mk = ((weights * misses) @ ORDERS**power for power in range(2))
        w, wkk = w + 1e-6, wkk + 1e-6  # a pair with too few partials stays where it is
        shift = np.c_[wkk * m - wk * mk, w * mk - wk * m] / (w * wkk - wk**2)[:, None]
    return pairs + shift
