"""Means over a listeners x trials table, in which both listeners and trials are samples."""

import math
from dataclasses import dataclass, replace

import numpy as np

from evalapp.analysis.estimate import NAN, TINY, Array, Estimate, mean

ROUGH_BELOW = 12  # trials


@dataclass(frozen=True)
class Components:
    """Variances between a table's rows, between its columns, and left over.

    As moment estimates, the first two can be negative.
    """

    rows: float
    columns: float
    residual: float


def occupied(table: Array) -> Array:
    """The table without its empty rows and columns."""
    seen = np.isfinite(table)
    return table[np.ix_(seen.any(axis=1), seen.any(axis=0))]


def components(table: Array) -> Components | None:
    """Henderson's method III, which on a complete table is the two-way analysis of variance.

    None if rows and columns overlap too little to tell the three variances apart.
    """
    rows, columns = table.shape
    if columns > rows:  # the equations are solved for the shorter side
        turned = components(table.T)
        return turned and Components(turned.columns, turned.rows, turned.residual)
    seen = np.isfinite(table).astype(float)
    in_rows = np.nan_to_num(table - mean(table, 1)[:, None])
    in_columns = np.nan_to_num(table - mean(table, 0))
    normal = np.diag(seen.sum(0)) - seen.T @ (seen / seen.sum(1, keepdims=True))
    effects, _, rank, _ = np.linalg.lstsq(normal, in_rows.sum(0), rcond=TINY)
    cells = seen.sum()
    if columns < 2 or cells - rows - rank < 1:
        return None
    unexplained = max((in_rows**2).sum() - effects @ in_rows.sum(0), 0)
    residual = unexplained / (cells - rows - rank)
    return Components(
        rows=(in_columns**2).sum() / (cells - columns) - residual,
        columns=(in_rows**2).sum() / (cells - rows) - residual,
        residual=residual,
    )


def crossed_mean(table: Array) -> Estimate:
    """The plain mean, with a t interval on one less than the fewer of listeners and trials."""
    whole, table = table.shape, occupied(table)
    seen = np.isfinite(table)
    value, cells = float(mean(table)), int(seen.sum())
    if min(table.shape) < 2:
        lacking, given = ("listener", whole[0]) if len(table) < 2 else ("trial", whole[1])
        why = f"only one {lacking} has a value" if given > 1 else f"there is only one {lacking}"
        return Estimate(value, n=cells, why=why if cells else "there is nothing to average")
    # With gaps, a few busy listeners or trials weigh like a smaller sample.
    listeners, trials = (cells**2 / (seen.sum(axis) ** 2).sum() for axis in (1, 0))
    if parts := components(table):
        shared = max(parts.rows, 0) / listeners + max(parts.columns, 0) / trials
        variance = shared + parts.residual / cells
    else:
        variance = mean(table, 1).var(ddof=1) / listeners + mean(table, 0).var(ddof=1) / trials
    df = max(min(listeners, trials) - 1, 1)
    if variance < TINY**2:
        sign_test = 1.0 if abs(value) < TINY else 0.5**df
        return Estimate(value, p=sign_test, n=cells, se=0, df=df, why="the answers do not vary")
    return Estimate.from_error(value, math.sqrt(variance), df, cells)


def allowance(rho: Array | float, units: float) -> Array:
    """How far a mean rho may be flattered by having missed the rare poor trial or listener.

    Near 1, rho is skewed: most samples hold none of the poor cases, and so look both better and
    steadier than the truth. The constants were set by simulation (benchmarks/coverage.py).
    """
    return 2 * np.square(rho) / (units + 10)


def cautious(rho: Estimate) -> Estimate:
    """A crossed mean of rho, with the end of its interval nearer zero moved by the allowance."""
    if math.isnan(rho.df):
        return rho
    margin = 0 if rho.interval is None else (rho.high - rho.low) / 2
    wider = math.hypot(margin, allowance(rho.value, rho.df + 1))
    if wider < TINY:
        return rho
    below, above = (wider, margin) if rho.value > 0 else (margin, wider)
    return replace(rho, low=rho.value - below, high=rho.value + above, why="").within(-1, 1)


def crossed_difference(first: Array, second: Array) -> Estimate:
    """The mean difference of two tables: cell by cell, or between means if they share no cell."""
    paired = crossed_mean(first - second)
    if paired.n:
        return paired
    a, b = crossed_mean(first), crossed_mean(second)
    se = math.hypot(a.se, b.se)
    if se > 0:
        return Estimate.from_error(a.value - b.value, se, min(a.df, b.df), 0)
    return Estimate(a.value - b.value, p=NAN, why=a.why or b.why)
