"""Spearman's rho, for many groups of values at once, and its permutation tests.

`groups` gives each value's group as a number from 0, and `count` is how many groups there are.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from itertools import permutations
from typing import Literal

import numpy as np
import pandas as pd
from scipy import special

from evalapp.analysis.estimate import NAN, SEED, TINY, Array, Indices, mean_by, ratio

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


def centred_ranks(groups: Indices, values: Array, count: int) -> Array:
    """Each value's rank in its group, less the group's mean rank. Ties share their mean."""
    # Rounded, so that equal means are tied in whatever order they were summed.
    codes, distinct = pd.factorize(np.round(values, 11), sort=True)
    keys = groups * len(distinct) + codes
    _, places, tied = np.unique(keys, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(tied) - tied / 2)[places]
    return ranks - mean_by(groups, ranks, count)[groups]


def spearman_by(groups: Indices, a: Array, b: Array, count: int) -> Array:
    """Rho in each group, over the places that both fill. NaN where either is constant."""
    return rho_of_ranks(*_paired_ranks(groups, a, b, count), count)


def spearman(a: Array, b: Array) -> Array:
    """The same along the last axis."""
    a, b = np.broadcast_arrays(a, b)
    count = math.prod(a.shape[:-1])
    groups = np.repeat(np.arange(count), a.shape[-1])
    return spearman_by(groups, a.ravel(), b.ravel(), count).reshape(a.shape[:-1])


def p_by(groups: Indices, a: Array, b: Array, count: int, kind: PValues = "exact") -> Array:
    """The two-sided p of each rho that `spearman_by` gives.

    "exact" counts permutations, drawing them beyond EXACT_UP_TO sounds. "t" is SPSS's formula.
    """
    groups, first, second = _paired_ranks(groups, a, b, count)
    rho, sizes = rho_of_ranks(groups, first, second, count), np.bincount(groups, minlength=count)
    p = special.betainc(np.where(sizes > 2, sizes - 2, NAN) / 2, 0.5, 1 - rho**2)
    if kind == "t":
        return p
    order, starts = np.argsort(groups, kind="stable"), np.cumsum(sizes) - sizes
    counted = np.isfinite(rho) & (sizes <= DRAWN_UP_TO)
    for size in np.unique(sizes[counted]):
        chosen = np.flatnonzero(counted & (sizes == size))
        places = order[starts[chosen, None] + np.arange(size)]
        p[chosen] = _permutation_p(first[places], second[places], rho[chosen])
    return np.maximum(p, np.where(sizes > EXACT_UP_TO, 1 / (DRAWS + 1), 0))


def p_value(a: Array, b: Array, kind: PValues = "exact") -> float:
    """The same for one rho."""
    return float(p_by(np.zeros(len(a), np.intp), a, b, 1, kind)[0])


def overall_p(
    answers: Indices, sounds: Indices, scores: Array, trials: Indices, metric: Array
) -> float:
    """The one-sided p of a mean rho.

    Each score has its answer and its sound. Each sound has its trial, in order, and its metric.
    The metric is shuffled once in each trial, the same way for every listener: listeners who hear
    the same sounds are not independent.
    """
    heard, known = np.isfinite(scores + metric[sounds]), np.isfinite(metric)
    pulled = np.bincount(sounds[heard], _unit_ranks(answers[heard], scores[heard]), len(metric))
    pulls, ranks = pulled[known].astype(float), _unit_ranks(trials[known], metric[known])
    ends = np.flatnonzero(np.diff(trials[known])) + 1
    each = zip(np.split(ranks, ends), np.split(pulls, ends), strict=True)
    varied = [(rank, pull) for rank, pull in each if rank.any() and pull.any()]
    if not varied:
        return NAN
    threshold, rng = pulls @ ranks - 1e-7, np.random.default_rng(SEED)
    exact = all(len(rank) <= EXACT_UP_TO for rank, _ in varied)
    if exact and (distribution := _sum_of(_shuffled(*trial, rng) for trial in varied)):
        sums, chances = distribution
        return min(float(chances[sums >= threshold].sum()), 1.0)
    drawn = np.zeros(DRAWS)
    for trial in varied:
        drawn += rng.choice(_shuffled(*trial, rng), DRAWS)
    return (1 + np.count_nonzero(drawn >= threshold)) / (DRAWS + 1)


def _permutation_p(first: Array, second: Array, rho: Array) -> Array:
    """For rows of centred ranks. Rows with the same ties share one null distribution."""
    alike = defaultdict(list)
    for row, (a, b) in enumerate(zip(np.sort(first), np.sort(second), strict=True)):
        alike[b.tobytes(), a.tobytes()].append(row)
    p = np.empty(len(rho))
    for (shuffled, fixed), rows in sorted(alike.items()):
        ranks = np.frombuffer(fixed)
        null = np.sort(np.abs(_every_order(shuffled) @ (ranks / np.linalg.norm(ranks))))
        p[rows] = 1 - np.searchsorted(null, abs(rho[rows]) - TINY) / len(null)
    return p


def _shuffled(ranks: Array, pull: Array, rng: np.random.Generator) -> Array:
    """A trial's share of the overall statistic, under each order of its metric."""
    if len(ranks) > DRAWN_UP_TO:
        return rng.normal(0, pull.std(ddof=1), DRAWS)
    return ranks[_orders(len(ranks))] @ pull


def _sum_of(nulls: Iterable[Array]) -> tuple[Array, Array] | None:
    """The distribution of one draw from each, summed; None if it has too many values."""
    sums, chances = np.zeros(1), np.ones(1)
    for null in nulls:
        values, counts = np.unique(null.round(10), return_counts=True)
        if len(sums) * len(values) > EXACT_SUMS:
            return None
        sums, places = np.unique(np.add.outer(sums, values).round(10).ravel(), return_inverse=True)
        chances = np.bincount(places, np.outer(chances, counts / len(null)).ravel()).astype(float)
    return sums, chances


def _paired_ranks(groups: Indices, a: Array, b: Array, count: int) -> tuple[Indices, Array, Array]:
    both = np.isfinite(a) & np.isfinite(b)
    groups = groups[both]
    return groups, centred_ranks(groups, a[both], count), centred_ranks(groups, b[both], count)


def rho_of_ranks(groups: Indices, first: Array, second: Array, count: int) -> Array:
    """Rho in each group, from centred ranks that have no gaps."""
    ab, aa, bb = (np.bincount(groups, x, count) for x in (first * second, first**2, second**2))
    return np.round(ratio(ab, np.sqrt(aa * bb)), 14) + 0.0  # a perfect ranking gives 1


def _unit_ranks(groups: Indices, values: Array) -> Array:
    """Of length 1 in each group, so that a dot product is a correlation. A constant gives zeros."""
    ranks = centred_ranks(groups, values, groups.max(initial=0) + 1)
    return np.nan_to_num(ratio(ranks, np.sqrt(np.bincount(groups, ranks**2))[groups]))


@lru_cache(maxsize=16)
def _orders(count: int) -> Indices:
    if count <= EXACT_UP_TO:
        return np.array(list(permutations(range(count))))
    orders = np.broadcast_to(np.arange(count), (DRAWS, count))
    return np.random.default_rng(SEED).permuted(orders, axis=1)


@lru_cache(maxsize=4)
def _every_order(packed: bytes) -> Array:
    ranks = np.frombuffer(packed)
    return (ranks / np.linalg.norm(ranks))[_orders(len(ranks))]
