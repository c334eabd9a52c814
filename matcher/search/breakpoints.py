"""Where a shaped or natural model's breakpoints go: where the target changes."""

import numpy as np

from matcher.sound.pitch_curve import cheapest_path
from matcher.sound.spectra import HOP, frame_scales, frame_starts, smoothed_spectra
from matcher.synth.envelopes import BREAKPOINTS, NATURAL_BREAKPOINTS

MOST_FRAMES = 512
ATTACK = (0.06, 0.25, 0.55)  # of the time to the middle of the first frame


def place_breakpoints(target: np.ndarray, count: int = BREAKPOINTS) -> np.ndarray:
    """The times, as fractions of the length, between which the spectrum is most nearly linear."""
    frames = int(np.clip(len(target) // HOP, count, MOST_FRAMES))
    starts = np.unique(frame_starts(len(target), frames))
    if len(starts) < frames:
        return np.linspace(0, 1, count)
    spectra = smoothed_spectra(target, frames=frames)
    times = (starts + HOP) / len(target)
    ends = np.zeros((count - 2, frames))
    ends[0, 1:] = ends[-1, :-1] = np.inf  # the path runs from the first frame to the last
    chosen = cheapest_path(ends, _segment_costs(spectra, 2 + 6 * frames // count).T)
    return np.r_[0, times[chosen], 1]


def place_natural_breakpoints(target: np.ndarray) -> np.ndarray:
    """The same, with a few more in the attack, which passes too quickly for frames to follow."""
    times = place_breakpoints(target, NATURAL_BREAKPOINTS - len(ATTACK))
    return np.r_[0, times[1] * np.array(ATTACK), times[1:]]


def _segment_costs(spectra: np.ndarray, longest: int) -> np.ndarray:
    """For frames i < j, the error of the frames between, were they a crossfade of i and j."""
    count, scales = len(spectra), frame_scales(spectra)
    products = np.einsum("ik,jk->ij", spectra, spectra)
    squares = products.diagonal()
    costs = np.full((count, count), np.inf)
    for span in range(1, min(count, longest)):
        i = np.arange(count - span)[:, None]
        j, between, b = i + span, i + np.arange(1, span), np.arange(1, span) / span
        a = 1 - b
        fade = a * a * squares[i] + 2 * a * b * products[i, j] + b * b * squares[j]
        misses = squares[between] - 2 * (a * products[between, i] + b * products[between, j]) + fade
        costs[i, j] = (np.sqrt(np.abs(misses)) / scales[between]).sum(axis=1, keepdims=True)
    return costs
