"""How many listeners and trials a mean rho needs, by simulating the crossed design."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from evalapp.analysis.crossed import ROUGH_BELOW, Crossed, allowance, components
from evalapp.analysis.estimate import SEED, Array, mean, t_quantile
from evalapp.errors import EvalappError

STUDIES = 4000  # simulated for each design
LISTENERS = (*range(3, 31), *range(32, 61, 2), *range(65, 101, 5), *range(120, 501, 20))
TRIALS = (ROUGH_BELOW, 15, 20, 25, 30, 40, 50, 75, 100, 150, 200)


@dataclass(frozen=True)
class Assumptions:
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
        if not all(0 <= sd <= 2 for sd in (self.listener_sd, self.trial_sd, self.residual_sd)):
            raise EvalappError("each standard deviation must be from 0 to 2")

    @classmethod
    def from_pilot(cls, rho: Crossed) -> Self:
        """Estimated from a pilot's listeners x trials table of rho."""
        parts = components(rho)
        if parts is None:
            raise EvalappError("a pilot needs two listeners who judged the same two trials")
        sds = np.sqrt(np.maximum([parts.rows, parts.columns, parts.residual], 0))
        return cls(float(mean(rho.values)), *map(float, sds))

    def widths(self, listeners: int, trials: int) -> Array:
        """The width of the report's interval in each of many simulated studies."""
        rng = np.random.default_rng(SEED)

        def mean_square(variance: float, df: int) -> Array:
            return variance * rng.chisquare(df, STUDIES) / df

        noise = self.residual_sd**2
        residual = mean_square(noise, (listeners - 1) * (trials - 1))
        rows = mean_square(noise + trials * self.listener_sd**2, listeners - 1)
        columns = mean_square(noise + listeners * self.trial_sd**2, trials - 1)
        total = np.maximum(rows, residual) + np.maximum(columns, residual) - residual
        units, rho = min(listeners, trials), abs(self.rho)
        margin = t_quantile(units - 1) * np.sqrt(total / (listeners * trials))
        wider = np.hypot(margin, allowance(rho, units))
        return np.minimum(margin, 1 - rho) + np.minimum(wider, 1 + rho)


def plan(width: float, assumed: Assumptions, *, assurance: float = 0.8) -> pd.DataFrame:
    """For each number of trials, the fewest listeners whose interval is at most `width` wide.

    That must hold in the share `assurance` of studies. Numbers of trials that 500 listeners cannot
    make up for are left out, as are those that save no listener.
    """
    if not (0 < width <= 2 and 0 < assurance < 1):
        raise EvalappError("the width must be above 0 and at most 2, and assurance between 0 and 1")
    rows: list[tuple[int, int, int, float, float]] = []
    for trials in TRIALS:
        for listeners in LISTENERS:
            if rows and listeners >= rows[-1][1]:
                break
            widths = assumed.widths(listeners, trials)
            if (chance := (widths <= width).mean()) >= assurance:
                rows.append((trials, listeners, trials * listeners, np.median(widths), chance))
                break
    return pd.DataFrame(rows, columns=["trials", "listeners", "answers", "median_width", "chance"])
