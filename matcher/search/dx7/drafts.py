"""Drafts of a voice, and the ways in which their operators can be joined.

A draft has a real algorithm and real frequency settings, but envelopes of any level and duration.
"""

from dataclasses import dataclass, replace
from functools import cache
from itertools import permutations
from typing import Self

import numpy as np

from matcher.synth.compiled.operators import (
    FEEDBACK,
    HOLD,
    HOLD_UNIT,
    LEVELS,
    STAGES,
    fill_levels,
)
from matcher.synth.dx7.engine import Wiring, wiring
from matcher.synth.dx7.units import FIXED_GRID, RATIO_GRID, UNITY
from matcher.synth.dx7.voice import OPERATORS

# Algorithms 4 and 6 are 3 and 5 with feedback through a chain, which only the engine plays.
ALGORITHMS = [algorithm for algorithm in range(32) if algorithm not in (3, 5)]
RATIOS = np.unique(RATIO_GRID)
FIXED = FIXED_GRID[0]
"""The fixed frequencies below 10 Hz, at which an operator makes a chorus or a vibrato."""
OCTAVE = 96  # eighths of a semitone
MUTED = 3  # a level at which least squares leaves an operator alone
FAINT_FEEDBACK = -5.0  # hardly heard, but least squares can still raise it

_ORDERS = np.array(list(permutations(range(OPERATORS))))
_OUTPUT = 1 << OPERATORS


@dataclass
class Draft:
    algorithm: int
    ratios: np.ndarray
    """One below 0 stands for a fixed frequency of so many hertz."""
    detunes: np.ndarray
    point: np.ndarray
    """As the stand-in takes it."""
    shift: int = 0
    """Eighths of a semitone from the target's pitch to the one that the ratios multiply."""
    error: float = np.inf

    def copy(self) -> Self:
        return replace(
            self, ratios=self.ratios.copy(), detunes=self.detunes.copy(), point=self.point.copy()
        )

    @property
    def envelopes(self) -> np.ndarray:
        """A view of the point, with a row for each operator."""
        return self.point[:HOLD].reshape(OPERATORS, STAGES)

    @property
    def hold(self) -> float:
        return self.point[HOLD] * HOLD_UNIT

    @property
    def octave(self) -> int:
        """Its shift, to the nearest octave."""
        return round(self.shift / OCTAVE)

    def levels(self, operator: int, times: np.ndarray) -> np.ndarray:
        levels = np.empty(len(times))
        fill_levels(self.point, operator, times, levels)
        return levels

    def strengths(self, times: np.ndarray) -> np.ndarray:
        """Roughly the share of the sound that would change without each operator."""
        modulates, carriers, _ = wiring(self.algorithm)
        shares = 2 ** (np.array([self.levels(i, times) for i in range(OPERATORS)]) - UNITY)
        whole = shares[carriers].sum(axis=0)
        shares[carriers] /= np.maximum(whole, 0.01 * whole.max())
        for j in np.flatnonzero(~carriers):
            shares[j] = np.minimum(2 * np.pi * shares[j], 1) * (modulates[:, j] @ shares)
        return shares.mean(axis=1)

    def rearrange(self, arrangement: int) -> np.ndarray:
        """Take up one of `arrangements`. Gives each operator's new place."""
        algorithm, order = divmod(arrangement, len(_ORDERS))
        self.algorithm, places = ALGORITHMS[algorithm], _ORDERS[order]
        self.ratios, self.detunes = self.ratios[places], self.detunes[places]
        self.envelopes[:] = self.envelopes[places]
        return np.argsort(places)

    def graft(
        self, kept: np.ndarray, donor: Self, given: np.ndarray, rng: np.random.Generator
    ) -> bool:
        """Keep only some operators, and take a branch of the donor's, if an algorithm has room."""
        ours, theirs = wiring(self.algorithm), wiring(donor.algorithm)
        free, own = np.flatnonzero(~kept)[: given.sum()], np.flatnonzero(kept)
        wanted = np.zeros(OPERATORS, int)
        wanted[own] = _destinations_of(ours, own, own)
        wanted[free] = _destinations_of(theirs, np.flatnonzero(given), free)
        found = _joining(tuple(wanted.tolist()))
        if not found.size:
            return False
        self.envelopes[~kept, LEVELS] = MUTED
        self.envelopes[free] = donor.envelopes[given]
        self.ratios[free], self.detunes[free] = donor.ratios[given], donor.detunes[given]
        # An algorithm has one loop, so the operator with the most feedback keeps it, if it can.
        feedbacks = np.full(OPERATORS, FAINT_FEEDBACK)
        feedbacks[own[own == ours.looped]] = self.point[FEEDBACK]
        feedbacks[free[np.flatnonzero(given) == theirs.looped]] = donor.point[FEEDBACK]
        depths = feedbacks[_destinations()[1][found]]
        best = np.argmax(depths + rng.random(len(found)))
        self.point[FEEDBACK] = depths[best]
        self.rearrange(found[best])
        return True


def _destinations_of(joined: Wiring, operators: np.ndarray, places: np.ndarray) -> np.ndarray:
    """As in `_destinations`, for some operators that are given these places."""
    reached = (1 << places) @ joined.modulates[operators]
    return (reached + _OUTPUT * joined.carriers)[operators]


@cache
def _destinations() -> tuple[np.ndarray, np.ndarray]:
    """For every order of the operators in every algorithm: a bit for each place that each one's
    output goes, and which one has the feedback."""
    destinations, looped = [], []
    for modulates, carriers, place in map(wiring, ALGORITHMS):
        by_place = (1 << _ORDERS) @ modulates + _OUTPUT * carriers
        destinations.append(np.take_along_axis(by_place, _ORDERS.argsort(axis=1), axis=1))
        looped.append(_ORDERS[:, place])
    return np.concatenate(destinations).astype(np.uint8), np.concatenate(looped)


@cache
def _joining(wanted: tuple[int, ...]) -> np.ndarray:
    """The arrangements that give the operators these destinations. One with none may have any."""
    heard = np.flatnonzero(wanted).tolist()
    destinations = _destinations()[0][:, heard] & (_OUTPUT + sum(1 << i for i in heard))
    return np.flatnonzero((destinations == np.take(wanted, heard)).all(axis=1))


@cache
def arrangements(
    algorithm: int, moved: int, silent: tuple[int, ...], keep_loop: bool
) -> list[np.ndarray]:
    """The ways to send one operator elsewhere while those that are heard stay joined as they are.

    They are grouped by what would be heard, so that a rare kind is as likely to be drawn as any.
    """
    destinations, looped = _destinations()
    here = ALGORITHMS.index(algorithm) * len(_ORDERS)
    kept = [i for i in range(OPERATORS) if i != moved and i not in silent]
    heard = destinations & (_OUTPUT + sum(1 << i for i in (*kept, moved)))
    fits = (heard[:, kept] == heard[here, kept]).all(axis=1) & (heard[:, moved] > 0)
    found = np.flatnonzero(fits & (looped == looped[here]) if keep_loop else fits)
    kinds = heard[found, moved].astype(int) * OPERATORS + looped[found]
    return [found[kinds == kind] for kind in np.unique(kinds)]
