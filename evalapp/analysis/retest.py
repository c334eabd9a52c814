"""How alike a listener's first and repeated answers are.

A study's exclusion rule and its report both use this. The rule runs in a participant's request, so
nothing heavy is imported.
"""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterable
from statistics import correlation, fmean
from typing import NamedTuple

FEWEST_PAIRS = 3  # two always correlate perfectly


class Retest(NamedTuple):
    """The judgements made twice, Spearman's rho between the two times, and the mean change."""

    n: int
    rho: float
    change: float


def retest(judgements: Iterable[tuple[str, Hashable, float]]) -> Retest:
    """From one listener's role, thing judged and score of each judgement. Undefined is NaN."""
    scores: dict[str, dict[Hashable, list[float]]] = defaultdict(lambda: defaultdict(list))
    for role, judged, score in judgements:
        scores[role][judged].append(score)
    both = [judged for judged in scores["repeat"] if judged in scores["main"]]
    first, again = ([fmean(scores[role][j]) for j in both] for role in ("main", "repeat"))
    change = fmean(abs(a - b) for a, b in zip(first, again, strict=True)) if both else math.nan
    if len(both) < FEWEST_PAIRS or len(set(first)) < 2 or len(set(again)) < 2:
        return Retest(len(both), math.nan, change)
    return Retest(len(both), correlation(_midranks(first), _midranks(again)), change)


def _midranks(values: list[float]) -> list[float]:
    ordered = sorted(values)
    return [(bisect_left(ordered, x) + bisect_right(ordered, x)) / 2 for x in values]
