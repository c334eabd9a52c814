"""Picking a trial's matches from the niches of a search, as the thesis did. Results are indices."""

from collections.abc import Sequence

import numpy as np

from matcher.common.errors import SoundError

POOREST = 1.0  # silence scores this; beyond it, sounds share nothing and have no order
MARGIN = 1e-3  # rounding to 16 bits moves an error by less than this


class NoChoice(SoundError):
    """The candidates hold no set of the kind asked for."""


def ladder(errors: Sequence[float], rungs: int, gap: float, poorest: float = POOREST) -> list[int]:
    """From the closest to the poorest, with the smallest step as large as it can be."""
    order = [int(i) for i in np.argsort(errors, kind="stable") if errors[i] <= poorest]

    def climb(step: float) -> list[int]:
        chosen: list[int] = []
        for i in order:
            if not chosen or errors[i] - errors[chosen[-1]] >= step:
                chosen.append(i)
        return chosen

    low, high = gap + MARGIN, poorest
    if len(found := climb(low)) < rungs:
        raise NoChoice(
            f"no ladder: {rungs} matches at least {gap:g} apart in error are needed, and the "
            f"{len(errors)} candidates, with errors from {min(errors):.2f} to {max(errors):.2f}, "
            f"give {len(found)}"
        )
    while high - low > 1e-9:
        middle = (low + high) / 2
        low, high = (middle, high) if len(climb(middle)) >= rungs else (low, middle)
    return [*climb(low)[: rungs - 1], order[-1]]


def check_span(rungs: Sequence[float], close: float, poor: float) -> None:
    if rungs[0] > close or rungs[-1] < poor:
        raise NoChoice(
            f"no ladder: errors run from {rungs[0]:.2f} to {rungs[-1]:.2f}, "
            f"and not from close ({close:g}) to poor ({poor:g})"
        )


def disagreement(first: Sequence[float], second: Sequence[float], count: int) -> list[int]:
    """Those that two metrics put in the most nearly opposite orders, by clear margins on both.

    A pair scores the root of its smaller margin, in standard deviations, and loses as much if the
    metrics agree. The root favours even steps over two tight clusters.
    """
    if len(first) < count:
        raise NoChoice(f"no disagreement: {count} matches are needed, and {len(first)} were found")
    a, b = (np.subtract.outer(each, each) / (np.std(each) or 1) for each in (first, second))
    scores = -np.sign(a * b) * np.sqrt(np.minimum(np.abs(a), np.abs(b)))
    tries = [_improved(scores, start, count) for start in range(len(scores))]
    chosen = max(tries, key=lambda each: scores[np.ix_(each, each)].sum())
    if np.sign(scores[np.ix_(chosen, chosen)]).sum() <= 0:
        raise NoChoice(
            f"no disagreement: the metrics mostly agree on any {count} of {len(first)} candidates"
        )
    return sorted(chosen, key=lambda i: first[i])


def _improved(scores: np.ndarray, start: int, count: int) -> list[int]:
    """Grow a set greedily from `start`, then give each member's place to its best rival."""
    chosen = [start]
    for _ in range(4 * count):
        chosen = chosen[1:] if len(chosen) == count else chosen
        gains = scores[chosen].sum(axis=0)
        gains[chosen] = -np.inf
        chosen.append(int(gains.argmax()))
    return chosen
