"""A figure with its 95% interval, or the reason why it has none."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import special

Array = NDArray[np.float64]
Indices = NDArray[np.intp]

NAN = math.nan
SEED = 2010  # of every Monte Carlo draw, so that a report can be made again
TINY = 1e-9  # values this close are tied


@dataclass(frozen=True)
class Estimate:
    """NaN stands for whatever is undefined, and `why` then gives the cause."""

    value: float = NAN
    low: float = NAN
    high: float = NAN
    p: float = NAN
    n: int = 0
    se: float = NAN
    df: float = NAN
    why: str = ""
    reach: float = math.inf  # from the least value that is possible to the most

    @classmethod
    def from_error(cls, value: float, se: float, df: float, n: int) -> Self:
        """A t interval, and the two-sided p of a true value of zero."""
        margin = t_quantile(df) * se
        p = 2 * special.stdtr(df, -abs(value) / se)
        return cls(value, value - margin, value + margin, p, n, se, df)

    @property
    def defined(self) -> bool:
        return not math.isnan(self.value)

    @property
    def interval(self) -> tuple[float, float] | None:
        return None if math.isnan(self.low) else (self.low, self.high)

    def within(self, least: float, most: float) -> Self:
        """With its interval clipped to the values that are possible."""
        low, high = np.clip([self.low, self.high], least, most)
        return replace(self, low=low, high=high, reach=most - least)

    def row(self, name: str) -> dict[str, float]:
        """As three columns of a table."""
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}


def t_quantile(df: float) -> float:
    return special.stdtrit(df, 0.975)


def mean(values: ArrayLike, axis: int | tuple[int, ...] | None = None) -> Array:
    """The mean of what is there; NaN, without NumPy's warning, where nothing is."""
    return ratio(np.nansum(values, axis), np.isfinite(values).sum(axis))


def mean_by(groups: Indices, values: Array, count: int) -> Array:
    """The same in each of `count` groups, which are numbered from 0."""
    known = np.isfinite(values)
    groups = groups[known]
    return ratio(np.bincount(groups, values[known], count), np.bincount(groups, minlength=count))


def ratio(above: ArrayLike, below: ArrayLike) -> Array:
    """A quotient that is NaN where the divisor is not positive."""
    return np.divide(above, np.where(np.greater(below, 0), below, NAN))


def summary_by(groups: ArrayLike, values: ArrayLike, count: int) -> pd.DataFrame:
    """Each group's n, median, SD and mean, with a t interval unless its values are all alike."""
    found = pd.Series(np.asarray(values, float)).groupby(np.asarray(groups))
    table = found.agg(n="count", median="median", sd="std", mean="mean").reindex(range(count))
    n = table["n"].fillna(0).astype(int)
    low, high = t_ends(table["mean"], table["sd"] / np.sqrt(n), n)
    return table.assign(n=n, mean_low=low, mean_high=high)


def t_interval(values: Array) -> tuple[Array, Array]:
    """The interval of the mean along the first axis. NaN for one value, or none that differ."""
    n, centre = np.isfinite(values).sum(axis=0), mean(values, 0)
    se = np.sqrt(ratio(np.nansum((values - centre) ** 2, axis=0), n * (n - 1)))
    return t_ends(centre, se, n)


def t_ends(centre: Array, se: Array, n: ArrayLike) -> tuple[Array, Array]:
    margin = special.stdtrit(np.subtract(n, 1), 0.975) * np.where(se > TINY, se, NAN)
    return centre - margin, centre + margin


def holm(p: Sequence[float]) -> Array:
    """Holm's adjustment of a family of p values. Undefined ones do not count."""
    import pingouin

    values = np.array(p, dtype=float)
    return pingouin.multicomp(values, method="holm")[1] if np.isfinite(values).any() else values
