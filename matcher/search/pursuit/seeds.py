"""The carrier and modulator frequencies from which pursuit grows its elements."""

from typing import NamedTuple

import numpy as np

from matcher.search.objective import Objective
from matcher.search.pursuit.partials import find_partials, sideband_pairs
from matcher.search.pursuit.tuning import Tuning
from matcher.sound.pitch import harmonic_pitch

SIDEBAND_PAIRS = 64  # the true pairs of a contrived target rank far higher than this
CERTAIN_FM = 4  # so many pairs of equal sidebands do not arise by chance
SHORT = 8192  # fewer samples than this place partials too loosely to rely on


class Seeds(NamedTuple):
    pairs: np.ndarray
    """Rows of (fc, fm) in hertz, the likeliest first."""
    shortlists: list[int]
    """Each growth draws one of these counts, and uses only so many of the pairs."""
    leeway: float = 0.0
    """How far frequencies may move from the very start, as `Refiner.refine` takes it."""
    tuning: Tuning | None = None
    """If given, the pairs are its harmonics, and frequencies are held to them."""


def find_seeds(objective: Objective, rng: np.random.Generator) -> tuple[Seeds, Seeds | None]:
    """Seeds for a free search; and for a pitched target, seeds that are in tune."""
    target, highest = objective.target, objective.space.highest
    pairs, evidence = sideband_pairs(find_partials(target), highest)
    spread, leeway = (1024, np.inf) if len(target) < SHORT else (256, 0.0)
    loose = np.concatenate([pairs[:SIDEBAND_PAIRS], highest * rng.random((spread, 2))])
    free = Seeds(loose, [4, 8, 16, SIDEBAND_PAIRS, len(loose)], leeway)
    pitch = harmonic_pitch(target)
    # Inharmonic FM often all but repeats at some low rate, which is no pitch to hold it to.
    if pitch is None or pitch > highest or not _harmonic(pairs[evidence >= CERTAIN_FM] / pitch):
        return free, None
    tuning = Tuning(objective, pitch)
    grid = tuning.pairs()
    harmonic = grid.reshape(-1, 2)
    # Neighbouring harmonics make the pitch plain, so some growths use nothing else.
    return free, Seeds(harmonic, [len(grid[0])] + [len(harmonic)] * 4, tuning=tuning)


def _harmonic(multiples: np.ndarray) -> bool:
    return bool(np.all(np.abs(multiples - multiples.round()) < np.minimum(0.004 * multiples, 0.1)))
