"""The bookkeeping that all algorithms share: random numbers, the budget, and what was found."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from matcher.common.errors import MatcherError
from matcher.common.progress import Progress

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Objective = Callable[[Floats], ArrayLike]

SEPARATION = 0.01  # distinct solutions differ by this share of some parameter's range
SHORTLIST = 100  # solutions kept from a batch that has no niches of its own


class Solutions(NamedTuple):
    """Points of the unit cube and their errors."""

    x: Floats
    errors: Floats

    def best(self, count: int) -> "Solutions":
        order = np.argsort(self.errors, kind="stable")[:count]
        return Solutions(self.x[order], self.errors[order])

    def distinct(self) -> "Solutions":
        """Best first, without those that lie beside a better one."""
        x, errors = self.best(len(self.x))
        kept = np.ones(len(x), dtype=bool)
        for i, point in enumerate(x):
            if kept[i]:
                near = i + 1 + np.flatnonzero(np.abs(x[i + 1 :, 0] - point[0]) < SEPARATION)
                kept[near] &= np.abs(x[near] - point).max(axis=1) >= SEPARATION
        return Solutions(x[kept], errors[kept])


Generations = Iterator[Solutions]


@dataclass(frozen=True)
class Result:
    """What a search found."""

    solutions: Floats
    """(k, d) distinct points, best first. The first is the best that was ever evaluated."""
    errors: Floats
    """(k,) values of the objective at those points."""
    evaluations: int
    history: Floats
    """A row for each batch: the evaluations so far, and the best error so far."""


class _BudgetSpent(Exception):
    pass


class Run:
    """One search. Algorithms see the unit cube; the objective sees its own bounds."""

    def __init__(
        self,
        objective: Objective,
        bounds: Floats,
        seed: int,
        budget: int,
        progress: Progress | None,
    ) -> None:
        self.rng = np.random.default_rng(seed)
        self.dimensions = len(bounds)
        self._objective, self.budget, self._progress = objective, budget, progress
        self._low, self._high = bounds.T.copy()
        self._done = 0
        self._history: list[tuple[int, float]] = []
        self._best = self._latest = Solutions(np.empty((0, self.dimensions)), np.empty(0))

    def evaluate(self, x: Floats) -> Floats:
        """The errors of a batch. The search ends here, at the budget's last evaluation."""
        affordable = x[: self.budget - self._done]
        if len(affordable):
            self._record(Solutions(affordable, self._errors(affordable)))
        if len(affordable) < len(x):
            raise _BudgetSpent
        return self._latest.errors.copy()

    def finish(self, generations: Generations) -> Result:
        """Let an algorithm spend the budget, and gather its last complete generation."""
        last = None
        with suppress(_BudgetSpent):
            while True:
                last = next(generations)
        x, errors = self._with_best(last or self._latest.best(SHORTLIST)).distinct()
        return Result(self._scaled(x), errors, self._done, np.array(self._history))

    def _scaled(self, x: Floats) -> Floats:
        points = x * (self._high - self._low)
        points += self._low
        return np.minimum(points, self._high, out=points)  # rounding can overshoot

    def _errors(self, x: Floats) -> Floats:
        errors = np.asarray(self._objective(self._scaled(x)), dtype=float)
        if errors.shape != (len(x),):
            raise MatcherError(
                f"the objective must return one error for each row of its argument, but for "
                f"shape {x.shape} it returned shape {errors.shape}"
            )
        return np.fmin(errors, np.inf)  # NaN counts as the worst

    def _record(self, batch: Solutions) -> None:
        self._latest = batch
        self._done += len(batch.x)
        if not self._history or batch.errors.min() < self._best.errors[0]:
            self._best = batch.best(1)
        best = float(self._best.errors[0])
        self._history.append((self._done, best))
        if self._progress:
            self._progress(self._done, self.budget, best)

    def _with_best(self, last: Solutions) -> Solutions:
        """Comma selection forgets, so the best point ever seen stands in for its nearest heir."""
        x, errors = last.x.copy(), last.errors.copy()
        heir = np.linalg.norm(x - self._best.x, axis=1).argmin()
        x[heir], errors[heir] = self._best.x[0], self._best.errors[0]
        return Solutions(x, errors)
