"""How well metrics predict listeners: within each trial, or across all the sounds."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cache, cached_property
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from evalapp.analysis.correlation import overall_p, p_value, spearman, spearman_by
from evalapp.analysis.crossed import Crossed, cautious, crossed_mean
from evalapp.analysis.estimate import (
    NAN,
    TINY,
    Array,
    Estimate,
    Indices,
    holm,
    mean,
    mean_by,
    t_quantile,
)
from evalapp.analysis.panel import Panel
from evalapp.analysis.reliability import noise_ceiling, others_mean

RANKED_FROM = 0.9  # the share of the best-covered metric's sounds that another must have too
JACKKNIFE_GROUPS = 40
CONSTANT = "the metric or the answers are the same for all the sounds compared"


class Prediction(ABC):
    """Rho between a panel's judgements and each of its metrics. Positive means agreement."""

    averaged: ClassVar[bool] = False  # whether its rho is a mean of many
    independent_sounds = False  # whether each sound is a sample, and not each trial

    def __init__(self, panel: Panel) -> None:
        self.panel = panel

    @property
    def ceiling(self) -> tuple[float, float] | None:
        """The bounds of the noise ceiling, if it has one."""
        return None

    @abstractmethod
    def rho(self, metric: str) -> Estimate:
        """One metric's rho, with an interval over listeners and trials."""

    @abstractmethod
    def p(self, metric: str) -> float:
        """The p of the metric being useless."""

    @abstractmethod
    def _difference(self, first: str, second: str) -> Estimate:
        """For two metrics that have values for the same sounds."""

    @abstractmethod
    def overlap(self, first: str, second: str) -> float:
        """Rho between two metrics, on these sounds."""

    @abstractmethod
    def by_listener(self, metric: str) -> Array:
        """Each listener's own rho with a metric."""

    @abstractmethod
    def agreement(self) -> Array:
        """Each listener's rho with the rest of the panel."""

    def coverage(self, metric: str) -> int:
        """How many sounds have a value of a metric."""
        return int(np.isfinite(self.panel.metrics[metric]).sum())

    def on_common_ground(self, *names: str) -> Self:
        """With these metrics kept to the sounds for which they all have a value."""
        values = {name: self.panel.metrics[name] for name in names}
        known = np.isfinite(list(values.values()))
        if (known == known[0]).all():
            return self
        shared = {name: np.where(known.all(axis=0), each, NAN) for name, each in values.items()}
        return type(self)(replace(self.panel, metrics=shared))

    def difference(self, first: str, second: str) -> Estimate:
        """How much higher the first metric's rho is than the second's, on their common ground."""
        return self.on_common_ground(first, second)._difference(first, second)

    def league(self, aside: Collection[str] = ()) -> pd.DataFrame:
        """The metrics from best to worst, each with how far it is behind the best.

        Those that lack many sounds come last, since few sounds can be easy to order. Those set
        `aside` come after even them, and are not tested.
        """
        rhos = {name: self.rho(name) for name in self.panel.metrics}
        family = [name for name in rhos if name not in aside and rhos[name].defined] or list(rhos)
        enough = RANKED_FROM * max(map(self.coverage, family))
        ranked = [name for name in family if self.coverage(name) >= enough]
        ground = self.on_common_ground(*ranked)

        def place(name: str) -> tuple[bool, bool, float]:
            rho = rhos[name] if ground is self or name not in ranked else ground.rho(name)
            return name not in family, name not in ranked, -rho.value if rho.defined else 2

        best, *rest = names = sorted(rhos, key=place)
        gaps = [Estimate(), *(self.difference(best, name) for name in rest)]
        # The best was picked from the data, so any pair could have been the one tested.
        untested = [1.0] * math.comb(len(family) - 1, 2)
        p = [gap.p if name in family else NAN for name, gap in zip(names, gaps, strict=True)]
        return pd.DataFrame(
            {"metric": name, **rhos[name].row("rho"), **gap.row("behind"), "p_holm": adjusted}
            | {"sounds": self.coverage(name), "ranked": name in ranked}
            for name, gap, adjusted in zip(names, gaps, holm(p + untested), strict=False)
        )


class WithinTrials(Prediction):
    """The mean of one rho for each listener and trial."""

    averaged: ClassVar = True

    def __init__(self, panel: Panel) -> None:
        super().__init__(panel)
        self.cells = cache(self._cells)

    def _cells(self, metric: str) -> Crossed:
        """A metric's listeners x trials table of rho."""
        panel = self.panel
        return replace(panel.answers, values=panel.rho_with(panel.metrics[metric][panel.sound]))

    @cached_property
    def ceiling_cells(self) -> tuple[Crossed, Crossed]:
        lower, upper = (replace(self.panel.answers, values=x) for x in noise_ceiling(self.panel))
        return lower, upper

    @property
    def ceiling(self) -> tuple[float, float]:
        lower, upper = (float(mean(bound.values)) for bound in self.ceiling_cells)
        return lower, upper

    def rho(self, metric: str) -> Estimate:
        estimate = cautious(crossed_mean(self.cells(metric)))
        return estimate if estimate.defined else Estimate(why=CONSTANT)

    def p(self, metric: str) -> float:
        panel, trials = self.panel, self.panel.sounds["t"].to_numpy()
        return overall_p(panel.answer, panel.sound, panel.distances, trials, panel.metrics[metric])

    def _difference(self, first: str, second: str) -> Estimate:
        return crossed_mean(self.cells(first) - self.cells(second)).within(-2, 2)

    def overlap(self, first: str, second: str) -> float:
        trials, metrics = self.panel.sounds["t"].to_numpy(), self.panel.metrics
        return float(mean(spearman_by(trials, metrics[first], metrics[second], 0)))

    def by_listener(self, metric: str) -> Array:
        return self.cells(metric).row_means(len(self.panel.listeners))

    def agreement(self) -> Array:
        return self.ceiling_cells[0].row_means(len(self.panel.listeners))


class AcrossSounds(Prediction):
    """Rho of the panel's mean judgement over all the sounds, for sounds judged one at a time.

    Its variance is a jackknife's: leaving out listeners, plus leaving out trials.
    """

    def __init__(self, panel: Panel) -> None:
        super().__init__(panel)
        self.means, self.metrics = panel.sign * panel.means, panel.metrics
        # The sounds of a trial are alike, so they are left out together unless there is no other.
        trials = panel.sounds["t"].to_numpy()
        self.units = trials if len(panel.trials) > 1 else np.arange(len(trials))
        self.independent_sounds = len(set(self.units)) == len(trials)
        self._left_out = cache(self._without_each_group)

    def rho(self, metric: str) -> Estimate:
        value = float(spearman(self.means, self.metrics[metric]))
        sounds, df = self._size(metric)
        if math.isnan(value):
            return Estimate(n=sounds, why="there is only one sound" if sounds < 2 else CONSTANT)
        if sounds < 4 or df < 1:
            return Estimate(value, n=sounds, why="it needs four sounds and two listeners")
        edge = 1 - 1 / sounds**2  # Fisher's z is infinite at 1
        z = [np.arctanh(rho.clip(-edge, edge)) for rho in self._left_out(metric)]
        least = (1 + value**2 / 2) / (sounds - 3)  # Bonett and Wright's, for independent sounds
        se = math.sqrt(max(sum(map(jackknife_variance, z)), least))
        centre = math.atanh(min(max(value, -edge), edge))
        low, high = np.tanh(centre + np.array([-1, 1]) * t_quantile(df) * se)
        p = Estimate.from_error(centre, se, df, sounds).p
        return Estimate(value, min(low, value), max(high, value), p, sounds).within(-1, 1)

    def p(self, metric: str) -> float:
        """Two-sided: by permutation if the sounds are independent, or else from the jackknife."""
        if not self.independent_sounds:
            return self.rho(metric).p
        return p_value(self.means, self.metrics[metric])

    def _difference(self, first: str, second: str) -> Estimate:
        a, b = self.rho(first), self.rho(second)
        gap = Estimate(a.value - b.value, why=a.why or b.why)
        if gap.why:
            return gap
        pairs = zip(self._left_out(first), self._left_out(second), strict=True)
        se = math.sqrt(sum(jackknife_variance(one - other) for one, other in pairs))
        if se < TINY:
            return replace(gap, why="the difference does not vary")
        sounds, df = min(self._size(first), self._size(second))
        return Estimate.from_error(gap.value, se, df, sounds).within(-2, 2)

    def overlap(self, first: str, second: str) -> float:
        return float(spearman(self.metrics[first], self.metrics[second]))

    def by_listener(self, metric: str) -> Array:
        return self._each_listener_with(self.metrics[metric][self.panel.sound])

    def agreement(self) -> Array:
        return self._each_listener_with(others_mean(self.panel.sound, self.panel.distances))

    def _each_listener_with(self, values: Array) -> Array:
        panel = self.panel
        return spearman_by(panel.listener, panel.distances, values, len(panel.listeners))

    def _size(self, metric: str) -> tuple[int, int]:
        """How many sounds a metric's rho rests on, and its degrees of freedom."""
        known = np.isfinite(self.means + self.metrics[metric])
        units = min(len(set(self.units[known])), JACKKNIFE_GROUPS)
        return int(known.sum()), units - 1 if len(self.panel.listeners) > 1 else 0

    def _without_each_group(self, metric: str) -> list[Array]:
        """A metric's rho without each group of listeners, and without each group of trials."""
        return [spearman(means, self.metrics[metric]) for means in self._fewer]

    @cached_property
    def _fewer(self) -> tuple[Array, Array]:
        panel, distances = self.panel, self.panel.distances
        fewer_listeners = [
            mean_by(panel.sound[kept], distances[kept], len(self.means))
            for kept in kept_groups(panel.listener)
        ]
        fewer_trials = [np.where(kept, self.means, NAN) for kept in kept_groups(self.units)]
        return np.array(fewer_listeners), np.array(fewer_trials)


def kept_groups(units: Indices) -> Iterator[np.ndarray]:
    groups = units % JACKKNIFE_GROUPS
    return (groups != group for group in np.unique(groups))


def jackknife_variance(left_out: Array) -> float:
    known = left_out[np.isfinite(left_out)]
    return float((len(known) - 1) * known.var()) if len(known) else 0.0
