"""Choosing each element's frequencies, by racing proposals on the target's outline."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from matcher.search.metric_objective import MetricObjective
from matcher.search.pursuit.outline import PROMINENCE, Survey, find_peaks
from matcher.sound import RATE
from matcher.synth.compiled.sidebands import (
    AMPLITUDE,
    CARRIER_PHASE,
    GRID,
    INDEX,
    ROWS,
    fit_sidebands,
)
from matcher.synth.compiled.vectors import LANES, aligned_copy
from matcher.synth.models import CARRIER, MODULATOR
from matcher.synth.natural import NaturalSpace
from matcher.synth.space import Space

PROPOSALS = 24  # most are hopeless after a few steps, so many can be tried
RACE = ((PROPOSALS, 12, 1.0), (6, 30, 0.7), (2, 60, 0.4))
"""For each stage: the runners that are left, their steps of Adam, and its learning rate."""
SPACINGS = np.array([0.56, 0.2, 0.09, 0.05, 0.04, 0.03, 0.02, 0.01])  # chances of fm, in harmonics
STRAY = 0.008  # of its frequency: a peak further than this from a harmonic is a partial of its own
OUT_OF_TUNE = 0.02  # the share that each inharmonic element adds to a pitched note's cost


class Arrangements(NamedTuple):
    frequencies: np.ndarray
    """In hertz, by arrangement, element and oscillator."""
    rows: np.ndarray
    """By arrangement and element, as `fit_sidebands` takes them."""
    costs: np.ndarray

    def take(self, places: np.ndarray | list[int]) -> Self:
        return type(self)(*(each[places] for each in self))

    def best(self, count: int) -> Self:
        return self.take(np.argsort(self.costs, kind="stable")[:count])


class Carriers(NamedTuple):
    """Where a carrier may stand."""

    frequencies: np.ndarray
    chances: np.ndarray
    pitch: float | None
    harmonics: int
    """How many of the frequencies, from the first, are harmonics of the pitch."""


def find_carriers(objective: MetricObjective, survey: Survey, in_tune: bool) -> Carriers:
    """The harmonics of the pitch, if there is one, and the peaks that they do not account for."""
    pitch, highest = objective.pitch, min(objective.space.highest, RATE / 2)
    pitch = pitch if pitch and pitch < highest else None
    peaks, prominences = find_peaks(objective.flat)
    keep = (peaks > 15) & (peaks < highest)
    harmonics = np.empty(0)
    if pitch:
        harmonics = np.arange(pitch, highest, pitch)
        keep &= np.abs(peaks - pitch * np.rint(peaks / pitch)) > STRAY * peaks + GRID
        keep &= (prominences > PROMINENCE) & (objective.model.natural or not in_tune)
    # Low harmonics, prominent peaks and loud regions are likelier, but nothing is ruled out.
    frequencies = np.r_[harmonics, peaks[keep]]
    weights = np.r_[harmonics**-0.5 * (pitch or 1) ** 0.5, np.log1p(prominences[keep]) / 20]
    if not len(frequencies):
        frequencies, weights = np.linspace(0, highest, 64)[1:], np.ones(63)
    chances = weights * survey.room[(frequencies / GRID).astype(int)].mean(axis=1) ** 0.15
    return Carriers(frequencies, chances / chances.sum(), pitch, len(harmonics))


@dataclass
class Arranger:
    """One search for an arrangement. `spent` counts the steps taken on single arrangements."""

    space: Space | NaturalSpace
    survey: Survey
    carriers: Carriers
    rng: np.random.Generator
    spent: int = 0

    def grow(self) -> Arrangements:
        best = Arrangements(np.empty((1, 0, 2)), np.empty((1, 0, ROWS, LANES)), np.zeros(1))
        for _ in range(self.space.model.elements):
            best = self._add(best)
        return best

    def improve(self, best: Arrangements, until: float) -> Arrangements:
        moves = self._exchange, self._replace, self._retune
        while self.spent < until:
            child = moves[self.rng.integers(len(moves))](best)
            best = child if child.costs[0] < best.costs[0] else best
        return best

    def _exchange(self, parent: Arrangements) -> Arrangements:
        """Add one element too many, and drop whichever is then missed least."""
        crowded, count = self._add(parent), parent.frequencies.shape[1]
        others = np.array([np.delete(np.arange(count + 1), e) for e in range(count)])
        return self._race(crowded.frequencies[0, others], crowded.rows[0, others])

    def _replace(self, parent: Arrangements) -> Arrangements:
        """Drop an element or two, and grow others in their place."""
        count = parent.frequencies.shape[1]
        kept = self.rng.permutation(count)[self.rng.integers(1, 3) :]
        child = Arrangements(parent.frequencies[:, kept], parent.rows[:, kept], parent.costs)
        for _ in range(count - len(kept)):
            child = self._add(child)
        return child

    def _retune(self, parent: Arrangements) -> Arrangements:
        """Move one carrier by a few sidebands or harmonics, and shake its index and phases."""
        frequencies, rows, _ = parent.take([0] * PROPOSALS)
        which = np.arange(PROPOSALS), self.rng.integers(frequencies.shape[1], size=PROPOSALS)
        carriers, spacings = frequencies[which].T
        if pitch := self.carriers.pitch:
            finer = self._harmonic(frequencies[which]) & (self.rng.random(PROPOSALS) < 0.5)
            spacings = np.where(finer, pitch, spacings)
        moved = np.abs(carriers + spacings * self.rng.integers(-2, 3, PROPOSALS))
        possible = (moved > GRID) & (moved < self.space.highest)
        frequencies[*which, CARRIER] = np.where(possible, moved, carriers)
        if not (self.carriers.pitch or self.space.model.natural):
            stretched = spacings * np.exp(self.rng.normal(0, 0.15, PROPOSALS))
            frequencies[*which, MODULATOR] = np.minimum(stretched, self.space.highest)
        rows[*which, INDEX] *= np.exp(self.rng.normal(0, 0.4, (PROPOSALS, 1)))
        rows[*which, CARRIER_PHASE:] = self._phases()
        return self._race(frequencies, rows)

    def _add(self, parent: Arrangements) -> Arrangements:
        frequencies, rows = self._propose()
        old = parent.take([0] * PROPOSALS)
        return self._race(
            np.concatenate([old.frequencies, frequencies[:, None]], axis=1),
            np.concatenate([old.rows, rows[:, None]], axis=1),
        )

    def _propose(self) -> tuple[np.ndarray, np.ndarray]:
        """Elements on the target's partials, each quiet enough to fit under all that it reaches."""
        places, rng, highest = self.carriers, self.rng, self.space.highest
        first, second = rng.choice(len(places.chances), (2, PROPOSALS), p=places.chances)
        carriers, others = places.frequencies[first], places.frequencies[second]
        # The first sideband, or its reflection about 0 Hz, falls on a second partial.
        modulators = np.abs(others - carriers * rng.choice([1, 1, 1, -1], PROPOSALS))
        modulators = np.where(modulators > GRID, modulators, carriers)
        indices = np.exp(rng.uniform(np.log(0.1), np.log(3), PROPOSALS))
        wide = 9 * rng.random(PROPOSALS) ** 1.5
        if not self.space.model.natural:  # sidebands must also stand in for the noise
            indices = wide
        if places.pitch:
            spacings = places.pitch * (1 + rng.choice(len(SPACINGS), PROPOSALS, p=SPACINGS))
            modulators = np.where(first < places.harmonics, spacings, modulators)
            indices = np.where(first < places.harmonics, wide, indices)
        frequencies = np.c_[carriers, np.where(modulators < highest, modulators, carriers)]
        indices = np.minimum(indices, self.space.index_limits(frequencies))
        reach = np.rint(np.outer(indices, np.linspace(-1, 1, 5)))
        cells = (np.abs(carriers[:, None] + reach * frequencies[:, 1:]) / GRID).astype(int)
        room = self.survey.room.take(cells, axis=0, mode="clip")
        rows = np.empty((PROPOSALS, ROWS, LANES))
        rows[:, AMPLITUDE] = 0.5 * np.sqrt((1 + 2 * indices[:, None]) / (1 / room).mean(axis=1))
        rows[:, INDEX], rows[:, CARRIER_PHASE:] = indices[:, None], self._phases()
        return frequencies, rows

    def _phases(self) -> np.ndarray:
        return self.rng.random((PROPOSALS, 2, 1)) * self.space.model.natural

    def _harmonic(self, frequencies: np.ndarray) -> np.ndarray:
        multiples = frequencies / self.carriers.pitch
        return (np.abs(multiples - np.rint(multiples)) < 1e-6).all(axis=-1)

    def _race(self, frequencies: np.ndarray, rows: np.ndarray) -> Arrangements:
        """The winner by successive halving: all are fitted a little, and the best further."""
        runners = Arrangements(frequencies, rows, np.zeros(len(rows)))
        for count, steps, rate in RACE:
            frequencies, rows, costs = runners.best(count)
            rows, limits = aligned_copy(rows), self.space.index_limits(frequencies)
            rows[:, :, INDEX] = np.minimum(rows[:, :, INDEX], limits[..., None])
            frequencies, limits = np.ascontiguousarray(frequencies), np.ascontiguousarray(limits)
            fit_sidebands(self.survey.outline, frequencies, limits, rows, steps, rate, costs)
            if self.carriers.pitch:
                costs *= 1 + OUT_OF_TUNE * (~self._harmonic(frequencies)).sum(axis=1)
            runners = Arrangements(frequencies, rows, costs)
            self.spent += len(costs) * steps
        return runners.best(1)
