"""Spearman's rho on whole arrays, and its permutation tests."""

from functools import lru_cache
from itertools import permutations
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from evalapp.analysis.estimate import NAN, SEED, TINY, Array, mean, ratio

PValues = Literal["exact", "t"]

EXACT_UP_TO = 8  # sounds
DRAWN_UP_TO = 50  # beyond which the usual approximations are closer than drawing is
DRAWS = 19_999
EXACT_SUMS = 200_000  # the most sums that one step of the overall test enumerates


def tie_close(values: Array) -> Array:
    """Make values that are within TINY of their neighbour equal."""
    distinct, places = np.unique(values, return_inverse=True)
    starts = ~(np.diff(distinct, prepend=-np.inf) <= TINY)
    return distinct[starts][np.cumsum(starts) - 1][places].reshape(values.shape)


def midranks(values: Array) -> Array:
    """Ranks along the last axis, in which ties share their mean and gaps stay gaps."""
    rows = np.round(values, 11).reshape(-1, values.shape[-1])  # equal means, summed in any order
    return pd.DataFrame(rows).rank(axis=1).to_numpy().reshape(values.shape)


def spearman(a: Array, b: Array) -> Array:
    """Rho along the last axis, over the places that both fill. NaN where either is constant."""
    first, second = (_unit(ranks) for ranks in _paired_ranks(a, b))
    rho = np.round(np.nansum(first * second, axis=-1), 14) + 0.0  # a perfect ranking gives 1
    return np.where(np.isfinite(first * second).any(axis=-1), rho, NAN)


def p_values(a: Array, b: Array, kind: PValues = "exact") -> Array:
    """The two-sided p of each rho that `spearman` gives.

    "exact" counts permutations, drawing them beyond EXACT_UP_TO sounds. "t" is SPSS's formula.
    """
    rho = spearman(a, b)
    first, second = (np.sort(ranks) for ranks in _paired_ranks(a, b))
    counts = np.isfinite(first).sum(axis=-1)
    p = special.betainc(np.where(counts > 2, counts - 2, NAN) / 2, 0.5, 1 - rho**2)
    if kind == "t":
        return p
    for cell in map(tuple, np.argwhere(np.isfinite(rho) & (counts <= DRAWN_UP_TO))):
        count = counts[cell]
        null = _null(first[cell][:count].tobytes(), second[cell][:count].tobytes())
        p[cell] = 1 - np.searchsorted(null, abs(rho[cell]) - TINY) / len(null)
    return np.maximum(p, np.where(counts > EXACT_UP_TO, 1 / (DRAWS + 1), 0))


def overall_p(scores: Array, metric: Array) -> float:
    """The one-sided p of a mean rho, given listeners x trials x sounds and trials x sounds.

    The metric is shuffled once in each trial, the same way for every listener: listeners who hear
    the same sounds are not independent.
    """
    pulls = np.nansum(_unit(_paired_ranks(scores, metric)[0]), axis=0)
    observed, nulls, exact, rng = 0.0, [], True, np.random.default_rng(SEED)
    for pull, ranks in zip(pulls, _unit(midranks(metric)), strict=True):
        known = np.isfinite(ranks)
        if pull[known].any():
            observed += pull[known] @ ranks[known]
            nulls.append(_shuffled(ranks[known], pull[known], rng))
            exact &= known.sum() <= EXACT_UP_TO
    if not nulls:
        return NAN
    threshold = observed - 1e-7
    if exact and (distribution := _sum_of(nulls)):
        sums, chances = distribution
        return min(float(chances[sums >= threshold].sum()), 1.0)
    drawn = sum(rng.choice(null, DRAWS) for null in nulls)
    return (1 + np.count_nonzero(drawn >= threshold)) / (DRAWS + 1)


def _shuffled(ranks: Array, pull: Array, rng: np.random.Generator) -> Array:
    """A trial's share of the overall statistic, under each order of its metric."""
    if len(ranks) > DRAWN_UP_TO:
        return rng.normal(0, pull.std(ddof=1), DRAWS)
    return ranks[_orders(len(ranks))] @ pull


def _sum_of(nulls: list[Array]) -> tuple[Array, Array] | None:
    """The distribution of one draw from each, summed; None if it has too many values."""
    sums, chances = np.zeros(1), np.ones(1)
    for null in nulls:
        values, counts = np.unique(null.round(10), return_counts=True)
        if len(sums) * len(values) > EXACT_SUMS:
            return None
        sums, places = np.unique(np.add.outer(sums, values).round(10).ravel(), return_inverse=True)
        chances = np.bincount(places, np.outer(chances, counts / len(null)).ravel()).astype(float)
    return sums, chances


def _paired_ranks(a: Array, b: Array) -> tuple[Array, Array]:
    both = np.isfinite(a) & np.isfinite(b)
    return midranks(np.where(both, a, NAN)), midranks(np.where(both, b, NAN))


def _unit(ranks: Array) -> Array:
    """Centred, and of length 1, so that a dot product is a correlation."""
    centred = ranks - mean(ranks, -1)[..., None]
    return ratio(centred, np.sqrt(np.nansum(centred**2, axis=-1, keepdims=True)))


@lru_cache(maxsize=16)
def _orders(count: int) -> NDArray[np.intp]:
    if count <= EXACT_UP_TO:
        return np.array(list(permutations(range(count))))
    orders = np.broadcast_to(np.arange(count), (DRAWS, count))
    return np.random.default_rng(SEED).permuted(orders, axis=1)


@lru_cache(maxsize=128)
def _null(first: bytes, second: bytes) -> Array:
    """Every absolute rho that two sets of ranks can have, sorted."""
    a, b = _unit(np.frombuffer(first)), _unit(np.frombuffer(second))
    return np.sort(np.abs(a[_orders(len(a))] @ b))
