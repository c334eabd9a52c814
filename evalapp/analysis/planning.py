"""How many listeners and trials a mean rho or a difference needs, by simulating studies."""

import math
from collections.abc import Callable
from dataclasses import astuple, dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import special

from evalapp.analysis.crossed import ROUGH_BELOW, Crossed, allowance, components
from evalapp.analysis.estimate import SEED, Array, mean, t_quantile
from evalapp.errors import EvalappError

STUDIES = 4000  # simulated for each design
LISTENERS = (*range(3, 31), *range(32, 61, 2), *range(65, 101, 5), *range(120, 501, 20))
TRIALS = (ROUGH_BELOW, 15, 20, 25, 30, 40, 50, 75, 100, 150, 200)


class _Spread:
    """How a figure varies between listeners, between trials and beyond both."""

    listener_sd: float
    trial_sd: float
    residual_sd: float

    @classmethod
    def from_pilot(cls, table: Crossed) -> Self:
        """With the mean and the SDs of a pilot's listeners x trials table."""
        if (parts := components(table)) is None:
            raise EvalappError("a pilot needs two listeners who judged the same two trials")
        sds = np.sqrt(np.maximum(astuple(parts), 0))
        return cls(*map(float, [mean(table.values), *sds]))

    @property
    def sds(self) -> tuple[float, float, float]:
        return self.listener_sd, self.trial_sd, self.residual_sd

    def margins(self, listeners: int, trials: int) -> Array:
        """Half the width of the crossed interval, in each of many simulated studies."""
        rng = np.random.default_rng(SEED)

        def mean_square(variance: float, df: int) -> Array:
            return variance * rng.chisquare(df, STUDIES) / df

        noise = self.residual_sd**2
        residual = mean_square(noise, (listeners - 1) * (trials - 1))
        rows = mean_square(noise + trials * self.listener_sd**2, listeners - 1)
        columns = mean_square(noise + listeners * self.trial_sd**2, trials - 1)
        total = np.maximum(rows, residual) + np.maximum(columns, residual) - residual
        return t_quantile(min(listeners, trials) - 1) * np.sqrt(total / (listeners * trials))


@dataclass(frozen=True)
class Assumptions(_Spread):
    """The true mean rho, and the SD of rho between listeners, between trials and left over.

    The defaults describe a middling metric.
    """

    rho: float = 0.62
    listener_sd: float = 0.07
    trial_sd: float = 0.19
    residual_sd: float = 0.28

    def __post_init__(self) -> None:
        if not -1 <= self.rho <= 1:
            raise EvalappError(f"rho must be from -1 to 1, not {self.rho}")
        if not all(0 <= sd <= 2 for sd in self.sds):
            raise EvalappError("each standard deviation must be from 0 to 2")

    def widths(self, listeners: int, trials: int) -> Array:
        """The width of the report's interval in each of many simulated studies."""
        margin, rho = self.margins(listeners, trials), abs(self.rho)
        wider = np.hypot(margin, allowance(rho, min(listeners, trials)))
        return np.minimum(margin, 1 - rho) + np.minimum(wider, 1 + rho)


@dataclass(frozen=True)
class Difference(_Spread):
    """The true difference between two metrics' rho or two conditions' scores, and its SDs.

    The default SDs are those of the difference between two middling metrics that are unrelated.
    """

    difference: float
    listener_sd: float = 0.1
    trial_sd: float = 0.27
    residual_sd: float = 0.4

    def __post_init__(self) -> None:
        if not 0 < abs(self.difference) < math.inf:
            raise EvalappError(f"the difference to find cannot be {self.difference:g}")
        if not all(0 <= sd < math.inf for sd in self.sds):
            raise EvalappError("each standard deviation must be 0 or more")

    def power(self, listeners: int, trials: int) -> float:
        """The chance that a planned comparison finds it, at a two-sided p under 0.05."""
        se = math.sqrt(sum(np.square(self.sds) / [listeners, trials, listeners * trials]))
        clear = abs(self.difference) - self.margins(listeners, trials)
        return float(special.ndtr(clear / se).mean()) if se else 1.0


def plan(width: float, assumed: Assumptions, *, assurance: float = 0.8) -> pd.DataFrame:
    """For each number of trials, the fewest listeners whose interval is at most `width` wide.

    That must hold in the share `assurance` of studies. Numbers of trials that 500 listeners cannot
    make up for are left out, as are those that save no listener.
    """
    if not (0 < width <= 2 and 0 < assurance < 1):
        raise EvalappError("the width must be above 0 and at most 2, and assurance between 0 and 1")
    designs = _smallest(lambda *size: float((assumed.widths(*size) <= width).mean()), assurance)
    sizes = zip(designs["listeners"], designs["trials"], strict=True)
    designs.insert(3, "median_width", [np.median(assumed.widths(*size)) for size in sizes])
    return designs


def plan_difference(assumed: Difference, *, assurance: float = 0.8) -> pd.DataFrame:
    """Likewise, the designs that find a difference in the share `assurance` of studies."""
    if not 0 < assurance < 1:
        raise EvalappError("assurance must be between 0 and 1")
    return _smallest(assumed.power, assurance)


def _smallest(chance_of: Callable[[int, int], float], assurance: float) -> pd.DataFrame:
    rows: list[tuple[int, int, int, float]] = []
    for trials in TRIALS:
        for listeners in LISTENERS:
            if rows and listeners >= rows[-1][1]:
                break
            if (chance := chance_of(listeners, trials)) >= assurance:
                rows.append((trials, listeners, trials * listeners, chance))
                break
    return pd.DataFrame(rows, columns=["trials", "listeners", "answers", "chance"])
