"""Means over a listeners x trials table, in which both listeners and trials are samples.

Only the cells that exist are kept, so the work grows with the answers and not with the table.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import LinearOperator, cg

from evalapp.analysis.estimate import NAN, TINY, Array, Estimate, Indices, mean, mean_by

ROUGH_BELOW = 12  # trials
PAIRED_FROM = 0.5  # the share of the smaller table's cells that the other must have too


@dataclass(frozen=True)
class Crossed:
    """The cells of a table: the number of each one's row and column, and its value or NaN."""

    rows: Indices
    columns: Indices
    values: Array

    @classmethod
    def of(cls, table: "Array | Crossed") -> "Crossed":
        if isinstance(table, Crossed):
            return table
        rows, columns = np.indices(table.shape).reshape(2, -1)
        return cls(rows, columns, table.ravel())

    @classmethod
    def averaging(cls, rows: Indices, columns: Indices, values: Array) -> Self:
        """From values of which several may fall in one cell."""
        _, first, cell = np.unique(rows << 32 | columns, return_index=True, return_inverse=True)
        return cls(rows[first], columns[first], mean_by(cell, values, len(first)))

    def __sub__(self, other: Self) -> Self:
        """The differences in the cells that both have."""
        _, own, others = np.intersect1d(
            self.keys, other.keys, assume_unique=True, return_indices=True
        )
        return replace(self.only(own), values=self.values[own] - other.values[others])

    def only(self, cells: NDArray[np.bool_] | Indices) -> Self:
        return type(self)(self.rows[cells], self.columns[cells], self.values[cells])

    def known(self) -> Self:
        return self.only(np.isfinite(self.values))

    def compact(self) -> Self:
        """The cells that have values, with their rows and columns numbered afresh from 0."""
        table = self.known()
        rows, columns = (
            (np.cumsum(np.bincount(x) > 0) - 1)[x] for x in (table.rows, table.columns)
        )
        return replace(table, rows=rows, columns=columns)

    @property
    def keys(self) -> Indices:
        """A number for each cell, which is the same in any table."""
        return self.rows << 32 | self.columns

    @property
    def size(self) -> tuple[int, int]:
        """How many rows and columns have a cell."""
        rows, columns = (np.count_nonzero(np.bincount(x)) for x in (self.rows, self.columns))
        return int(rows), int(columns)

    @cached_property
    def mean(self) -> Estimate:
        return crossed_mean(self)

    def row_means(self, count: int = 0) -> Array:
        return mean_by(self.rows, self.values, count)

    def column_means(self, count: int = 0) -> Array:
        return mean_by(self.columns, self.values, count)

    def corner(self, rows: int, columns: int) -> Array:
        """The first rows and columns as an array, with NaN for gaps."""
        table = self.only((self.rows < rows) & (self.columns < columns))
        array = np.full((rows, columns), NAN)
        array[table.rows, table.columns] = table.values
        return array

    def complete_rows(self) -> Array:
        """As an array, the rows that have a value in every column that has any."""
        table = self.compact()
        width = table.size[1]
        table = table.only(np.bincount(table.rows)[table.rows] == width)
        return table.values[np.lexsort((table.columns, table.rows))].reshape(table.size[0], width)


@dataclass(frozen=True)
class Components:
    """Variances between a table's rows, between its columns, and left over.

    As moment estimates, the first two can be negative.
    """

    rows: float
    columns: float
    residual: float


def components(table: Array | Crossed) -> Components | None:
    """Henderson's method III, which on a complete table is the two-way analysis of variance.

    None if rows and columns overlap too little to tell the three variances apart.
    """
    table = Crossed.of(table).compact()
    (rows, columns), cells = table.size, len(table.values)
    if min(rows, columns) < 2:
        return None
    complete = cells == rows * columns
    df = cells - rows - columns + (1 if complete else _islands(table))
    if df < 1:
        return None
    in_rows = table.values - table.row_means()[table.rows]
    in_columns = table.values - table.column_means()[table.columns]
    totals = np.bincount(table.columns, in_rows).astype(float)
    effects = totals / rows if complete else _column_effects(table, totals)
    residual = max((in_rows**2).sum() - effects @ totals, 0) / df
    return Components(
        rows=(in_columns**2).sum() / (cells - columns) - residual,
        columns=(in_rows**2).sum() / (cells - rows) - residual,
        residual=residual,
    )


def _islands(table: Crossed) -> int:
    """How many groups of rows there are that share no column with each other."""
    rows, columns = table.size
    links = np.ones(len(table.rows)), (table.rows, rows + table.columns)
    return connected_components(sparse.coo_array(links, shape=[rows + columns] * 2), False)[0]


def _column_effects(table: Crossed, totals: Array) -> Array:
    """The least-squares effects of columns beside rows, by conjugate gradients."""
    in_row, in_column = np.bincount(table.rows), np.bincount(table.columns)

    def normal(effects: Array) -> Array:
        row_means = np.bincount(table.rows, effects[table.columns]) / in_row
        # The equations fix effects only up to a constant, which the TINY settles.
        return (in_column + TINY) * effects - np.bincount(table.columns, row_means[table.rows])

    equations = LinearOperator([len(totals)] * 2, normal, dtype=float)
    return cg(equations, totals, rtol=TINY, atol=TINY**2)[0]


def crossed_mean(table: Array | Crossed) -> Estimate:
    """The plain mean, with a t interval on one less than the fewer of listeners and trials."""
    whole = Crossed.of(table)
    table = whole.compact()
    value, cells = float(mean(table.values)), len(table.values)
    if min(table.size) < 2:
        side = int(table.size[0] > 1)
        lacking, given = ("listener", "trial")[side], whole.size[side]
        why = f"only one {lacking} has a value" if given > 1 else f"there is only one {lacking}"
        return Estimate(value, n=cells, why=why if cells else "there is nothing to average")
    # With gaps, a few busy listeners or trials weigh like a smaller sample.
    listeners, trials = (
        cells**2 / (np.bincount(side) ** 2).sum() for side in (table.rows, table.columns)
    )
    if parts := components(table):
        shared = max(parts.rows, 0) / listeners + max(parts.columns, 0) / trials
        variance = shared + parts.residual / cells
    else:
        variance = table.row_means().var(ddof=1) / listeners
        variance += table.column_means().var(ddof=1) / trials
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


def crossed_difference(first: Array | Crossed, second: Array | Crossed) -> Estimate:
    """The mean difference of two tables: cell by cell if they share most cells, else of the means.

    `n` is the number of cells that were paired.
    """
    first, second = Crossed.of(first), Crossed.of(second)
    gaps, fewer = first - second, min(np.isfinite(t.values).sum() for t in (first, second))
    if np.isfinite(gaps.values).sum() > PAIRED_FROM * fewer:
        return crossed_mean(gaps)
    a, b = first.mean, second.mean
    if not a.se + b.se > 0:
        return Estimate(a.value - b.value, p=NAN, why=a.why or b.why)
    se = _clustered_error(first.known(), second.known())
    if se < TINY:
        return Estimate(a.value - b.value, why="the difference does not vary")
    return Estimate.from_error(a.value - b.value, se, min(a.df, b.df), 0)


def _clustered_error(first: Crossed, second: Crossed) -> float:
    """Of the difference of two means, clustered two ways (Cameron, Gelbach and Miller, 2011).

    What the tables have in common through a shared listener or trial cancels.
    """

    def variance(*clusters: Indices) -> float:
        shares = []
        for sign, table, own in zip((1, -1), (first, second), clusters, strict=True):
            count = len(np.unique(own))
            spread = (table.values - table.values.mean()) / len(own)
            shares.append(sign * spread * math.sqrt(count / (count - 1)))
        cluster = np.unique(np.concatenate(clusters), return_inverse=True)[1]
        return float((np.bincount(cluster, np.concatenate(shares)) ** 2).sum())

    rows, columns = variance(first.rows, second.rows), variance(first.columns, second.columns)
    cells = variance(first.keys, second.keys)
    return math.sqrt(max(rows + columns - cells, rows, columns))
