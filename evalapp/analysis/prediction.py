"""How well metrics predict listeners: within each trial, or across all the sounds."""

import math
from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from evalapp.analysis.correlation import overall_p, p_values, spearman
from evalapp.analysis.crossed import cautious, crossed_mean
from evalapp.analysis.estimate import NAN, TINY, Array, Estimate, holm, mean, ratio, t_quantile
from evalapp.analysis.panel import Panel
from evalapp.analysis.reliability import against_the_rest, noise_ceiling

JACKKNIFE_GROUPS = 40
CONSTANT = "the metric or the answers are the same for all the sounds compared"


class Prediction(ABC):
    """Rho between a panel's judgements and each of its metrics. Positive means agreement."""

    def __init__(self, panel: Panel) -> None:
        self.panel = panel

    @abstractmethod
    def rho(self, metric: str) -> Estimate:
        """One metric's rho, with an interval over listeners and trials."""

    @abstractmethod
    def p(self, metric: str) -> float:
        """The p of the metric being useless."""

    @abstractmethod
    def difference(self, first: str, second: str) -> Estimate:
        """How much higher the first metric's rho is than the second's."""

    @abstractmethod
    def overlap(self, first: str, second: str) -> float:
        """Rho between two metrics, on these sounds."""

    @abstractmethod
    def by_listener(self, metric: str) -> Array:
        """Each listener's own rho with a metric."""

    @abstractmethod
    def agreement(self) -> Array:
        """Each listener's rho with the rest of the panel."""

    @cached_property
    def league(self) -> pd.DataFrame:
        """The metrics from best to worst, each with how far it is behind the best."""
        rhos = {name: self.rho(name) for name in self.panel.metrics}
        names = sorted(rhos, key=lambda name: -rhos[name].value if rhos[name].defined else 2)
        gaps = [Estimate(), *(self.difference(names[0], name) for name in names[1:])]
        # The best was picked from the data, so any pair could have been the one tested.
        untested = [1.0] * math.comb(len(names) - 1, 2)
        adjusted = holm([gap.p for gap in gaps] + untested)
        return pd.DataFrame(
            {"metric": name, **rhos[name].row("rho"), **gap.row("behind"), "p_holm": p}
            for name, gap, p in zip(names, gaps, adjusted, strict=False)
        )


class WithinTrials(Prediction):
    """The mean of one rho for each listener and trial."""

    @cached_property
    def cells(self) -> dict[str, Array]:
        """Each metric's listeners x trials table of rho."""
        distances = self.panel.distances
        return {name: spearman(distances, grid) for name, grid in self.panel.metrics.items()}

    @cached_property
    def ceiling(self) -> tuple[Array, Array]:
        return noise_ceiling(self.panel.scores)

    def plain_rho(self, metric: str) -> Estimate:
        """The mean rho with the crossed interval alone, which is too short near 1."""
        estimate = crossed_mean(self.cells[metric]).within(-1, 1)
        return estimate if estimate.defined else Estimate(why=CONSTANT)

    def rho(self, metric: str) -> Estimate:
        estimate = cautious(crossed_mean(self.cells[metric]))
        return estimate if estimate.defined else Estimate(why=CONSTANT)

    def p(self, metric: str) -> float:
        return overall_p(self.panel.distances, self.panel.metrics[metric])

    def difference(self, first: str, second: str) -> Estimate:
        return crossed_mean(self.cells[first] - self.cells[second]).within(-2, 2)

    def overlap(self, first: str, second: str) -> float:
        return float(mean(spearman(self.panel.metrics[first], self.panel.metrics[second])))

    def by_listener(self, metric: str) -> Array:
        return mean(self.cells[metric], 1)

    def agreement(self) -> Array:
        return mean(self.ceiling[0], 1)


class AcrossSounds(Prediction):
    """Rho of the panel's mean judgement over all the sounds, for sounds judged one at a time.

    Its variance is a jackknife's: leaving out listeners, plus leaving out trials.
    """

    def __init__(self, panel: Panel) -> None:
        super().__init__(panel)
        self.distances = panel.by_sound(panel.distances)
        self.means = mean(self.distances, 0)
        self.metrics = {name: panel.by_sound(grid) for name, grid in panel.metrics.items()}
        # The sounds of a trial are alike, so they are left out together unless there is no other.
        self.units = panel.sounds["t" if len(panel.trials) > 1 else "k"].to_numpy()

    def rho(self, metric: str) -> Estimate:
        value = float(spearman(self.means, self.metrics[metric]))
        sounds, df = self._size(metric)
        if math.isnan(value):
            return Estimate(n=sounds, why="there is only one sound" if sounds < 2 else CONSTANT)
        if sounds < 4 or df < 1:
            return Estimate(value, n=sounds, why="it needs four sounds and two listeners")
        edge = 1 - 1 / sounds**2  # Fisher's z is infinite at 1
        z = [np.arctanh(rho.clip(-edge, edge)) for rho in self._left_out[metric]]
        least = (1 + value**2 / 2) / (sounds - 3)  # Bonett and Wright's, for independent sounds
        se = math.sqrt(max(sum(map(_jackknife_variance, z)), least))
        centre = math.atanh(min(max(value, -edge), edge))
        low, high = np.tanh(centre + np.array([-1, 1]) * t_quantile(df) * se)
        p = Estimate.from_error(centre, se, df, sounds).p
        return Estimate(value, min(low, value), max(high, value), p, sounds)

    def p(self, metric: str) -> float:
        """Two-sided: by permutation if the sounds are independent, or else from the jackknife."""
        if len(set(self.units)) < len(self.units):
            return self.rho(metric).p
        return float(p_values(self.means[None], self.metrics[metric])[0])

    def difference(self, first: str, second: str) -> Estimate:
        a, b = self.rho(first), self.rho(second)
        gap = Estimate(a.value - b.value, why=a.why or b.why)
        if gap.why:
            return gap
        pairs = zip(self._left_out[first], self._left_out[second], strict=True)
        se = math.sqrt(sum(_jackknife_variance(one - other) for one, other in pairs))
        if se < TINY:
            return replace(gap, why="the difference does not vary")
        sounds, df = min(self._size(first), self._size(second))
        return Estimate.from_error(gap.value, se, df, sounds).within(-2, 2)

    def overlap(self, first: str, second: str) -> float:
        return float(spearman(self.metrics[first], self.metrics[second]))

    def by_listener(self, metric: str) -> Array:
        return spearman(self.distances, self.metrics[metric])

    def agreement(self) -> Array:
        return against_the_rest(self.distances)

    def _size(self, metric: str) -> tuple[int, int]:
        """How many sounds a metric's rho rests on, and its degrees of freedom."""
        known = np.isfinite(self.means + self.metrics[metric])
        units = min(len(set(self.units[known])), JACKKNIFE_GROUPS)
        return int(known.sum()), units - 1 if len(self.distances) > 1 else 0

    @cached_property
    def _left_out(self) -> dict[str, list[Array]]:
        """Each metric's rho without each group of listeners, and without each group of trials."""
        seen = np.isfinite(self.distances)
        kept = _kept(np.arange(len(seen))).astype(float)
        fewer_listeners = ratio(kept @ np.nan_to_num(self.distances), kept @ seen)
        fewer_trials = np.where(_kept(self.units), self.means, NAN)
        return {
            name: [spearman(means, values) for means in (fewer_listeners, fewer_trials)]
            for name, values in self.metrics.items()
        }


def _kept(units: np.ndarray) -> np.ndarray:
    groups = units % JACKKNIFE_GROUPS
    return np.unique(groups)[:, None] != groups


def _jackknife_variance(left_out: Array) -> float:
    known = left_out[np.isfinite(left_out)]
    return float((len(known) - 1) * known.var()) if len(known) else 0.0
