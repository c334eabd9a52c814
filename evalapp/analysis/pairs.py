"""How well metrics predict ratings of pairs of sounds.

The panel takes each sound in turn as a trial's target, and the others as its stimuli. Pairs share
sounds, so they are never treated as independent: intervals and tests resample sounds and listeners.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, cached_property
from typing import ClassVar

import numpy as np
import pandas as pd
from scipy import sparse

from evalapp.analysis.correlation import DRAWS, centred_ranks, spearman_by
from evalapp.analysis.crossed import Crossed
from evalapp.analysis.estimate import NAN, SEED, TINY, Array, Estimate, Indices, mean, mean_by
from evalapp.analysis.panel import Panel
from evalapp.analysis.prediction import CONSTANT, Prediction, jackknife_variance, kept_groups
from evalapp.analysis.reliability import FEWEST_FOR_CEILING, others_mean

FEWEST_SOUNDS = 5  # for an interval: without any one, each target still has three to order
SPLITS = 20
MOST_PERMUTED = 200_000_000  # cells, over all the draws of a test


class BetweenSounds(Prediction):
    """The mean over targets of rho between a metric and the panel's mean ratings."""

    averaged: ClassVar = True

    def __init__(self, panel: Panel) -> None:
        super().__init__(panel)
        self.target = panel.sounds["t"].to_numpy()
        self.other = pd.Index(panel.trials).get_indexer(panel.sounds["stimulus"])
        self.means = panel.sign * panel.means
        self._left_out = cache(self._without_each_group)

    def _mean_rho(self, first: Array, second: Array) -> float:
        return float(mean(spearman_by(self.target, first, second, 0)))

    def rho(self, metric: str) -> Estimate:
        value, sounds = self._mean_rho(self.means, self.panel.metrics[metric]), self._size(metric)
        if math.isnan(value):
            return Estimate(n=sounds, why=CONSTANT)
        edge = 1 - 1 / sounds**2  # Fisher's z is infinite at 1
        left_out = [np.arctanh(each.clip(-edge, edge)) for each in self._left_out(metric)]
        z = self._estimate(math.atanh(min(max(value, -edge), edge)), left_out, sounds)
        low, high = np.tanh([z.low, z.high])
        se = z.se * (1 - value**2)
        return replace(z, value=value, low=min(low, value), high=max(high, value), se=se)

    def _difference(self, first: str, second: str) -> Estimate:
        gaps = [a - b for a, b in zip(self._left_out(first), self._left_out(second), strict=True)]
        value = self.rho(first).value - self.rho(second).value
        return self._estimate(value, gaps, self._size(first)).within(-2, 2)

    def _estimate(self, value: float, left_out: list[Array], sounds: int) -> Estimate:
        if sounds < FEWEST_SOUNDS:
            return Estimate(value, n=sounds, why=f"it needs {FEWEST_SOUNDS} sounds")
        se = math.sqrt(sum(map(jackknife_variance, left_out)))
        if se < TINY:
            return Estimate(value, n=sounds, why="it is the same without any one sound or listener")
        return Estimate.from_error(value, se, len(left_out[0]) - 1, sounds)

    def _size(self, metric: str) -> int:
        return len(set(self.target[np.isfinite(self.panel.metrics[metric])]))

    def _without_each_group(self, metric: str) -> list[Array]:
        """A metric's rho without each group of sounds, and without each group of listeners."""
        values = self.panel.metrics[metric]
        return [np.array([self._mean_rho(x, values) for x in each]) for each in self._fewer]

    @cached_property
    def _fewer(self) -> tuple[list[Array], list[Array]]:
        sounds = kept_groups(np.arange(len(self.panel.trials)))
        return (
            [np.where(kept[self.target] & kept[self.other], self.means, NAN) for kept in sounds],
            [_means_of(self.panel, kept) for kept in kept_groups(self.panel.listener)],
        )

    def p(self, metric: str) -> float:
        """One-sided: the larger of Mantel's, and the jackknife's, which allows for listeners."""
        rho = self.rho(metric)
        return float(np.fmax(self._mantel(metric), rho.p / 2 if rho.value > 0 else 1 - rho.p / 2))

    def _mantel(self, metric: str) -> float:
        """The metric's sounds are relabelled, among those that were compared with each other."""
        values = self.panel.metrics[metric]
        known = np.isfinite(self.means + values)
        if math.isnan(self._mean_rho(self.means, values)):
            return NAN
        pairs = np.stack([self.target[known], self.other[known]])
        heard, measured = (centred_ranks(pairs[0], x[known], 0) for x in (self.means, values))
        draws = min(DRAWS, max(MOST_PERMUTED // len(heard), 999))
        totals, counts, rng = np.zeros(draws), np.zeros(draws), np.random.default_rng(SEED)
        for rows in _connected(pairs):
            for place, moved in _relabelled(pairs[:, rows], measured[rows], draws, rng):
                totals[place] += np.nan_to_num(moved) @ heard[rows]
                counts[place] += np.isfinite(moved).sum(axis=1)  # some pairs may not be rated yet
        beaten = totals / np.maximum(counts, 1) >= heard @ measured / len(heard) - TINY
        return (1 + int(beaten.sum())) / (draws + 1)

    @cached_property
    def ceiling(self) -> tuple[float, float] | None:
        return split_half_ceiling(self.panel, self._mean_rho)

    def overlap(self, first: str, second: str) -> float:
        return self._mean_rho(self.panel.metrics[first], self.panel.metrics[second])

    def cells(self, metric: str) -> Crossed:
        """Each listener's own rho with a metric, for each sound as the target."""
        return self._cells_with(self.panel.metrics[metric][self.panel.sound])

    def by_listener(self, metric: str) -> Array:
        return self.cells(metric).row_means(len(self.panel.listeners))

    def agreement(self) -> Array:
        others = others_mean(self.panel.sound, self.panel.distances)
        return self._cells_with(others).row_means(len(self.panel.listeners))

    def _cells_with(self, values: Array) -> Crossed:
        return replace(self.panel.answers, values=self.panel.rho_with(values))


def split_half_ceiling(
    panel: Panel, rho: Callable[[Array, Array], float]
) -> tuple[float, float] | None:
    """Bounds on any metric's `rho` with the panel's means, from random halves of its listeners.

    The lower is what a second panel of the same size would reach, by the Spearman-Brown formula.
    The upper is its root, which the true means would reach.
    """
    count, rng = len(panel.listeners), np.random.default_rng(SEED)
    if count < FEWEST_FOR_CEILING:
        return None
    halves = ((rng.permutation(count) < count // 2)[panel.listener] for _ in range(SPLITS))
    half = float(mean([rho(_means_of(panel, one), _means_of(panel, ~one)) for one in halves]))
    if math.isnan(half):
        return None
    whole = 2 * max(half, 0) / (1 + max(half, 0))
    return whole, math.sqrt(whole)


def _means_of(panel: Panel, judgements: np.ndarray) -> Array:
    return mean_by(panel.sound[judgements], panel.distances[judgements], len(panel.sounds))


def _connected(pairs: Indices) -> Iterator[np.ndarray]:
    """The pairs of each set of sounds that were compared with each other."""
    graph = sparse.coo_array((np.ones(pairs.shape[1]), tuple(pairs)), (pairs.max() + 1,) * 2)
    sets = sparse.csgraph.connected_components(graph)[1][pairs[0]]
    return (sets == each for each in np.unique(sets))


def _relabelled(
    pairs: Indices, values: Array, draws: int, rng: np.random.Generator
) -> Iterator[tuple[slice, Array]]:
    """The pairs' values under random permutations of their sounds, a few draws at a time."""
    sounds, (first, second) = np.unique(pairs, return_inverse=True)
    matrix = np.full((len(sounds), len(sounds)), NAN)
    matrix[first, second] = values
    step = max(1_000_000 // len(values), 1)
    for start in range(0, draws, step):
        count = min(step, draws - start)
        orders = rng.permuted(np.tile(np.arange(len(sounds)), (count, 1)), axis=1)
        yield slice(start, start + count), matrix[orders[:, first], orders[:, second]]
