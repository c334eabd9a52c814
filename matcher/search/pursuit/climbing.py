"""Improving a good patch by a metric that has no derivatives.

A natural patch has over a thousand parameters, and a random change to them all only adds flutter.
So each move is one that a musician might make: one element a little louder or brighter, for the
whole note or a part of it, or the noise likewise.
"""

import numpy as np

from matcher.search.metric_objective import MetricObjective
from matcher.search.pursuit.descent import LEVEL, NOISE, longest_steps
from matcher.synth.models import CARRIER, DEPTH, ENVELOPE
from matcher.synth.natural import NaturalSpace

GROWTH, SHRINKAGE = 1.4, 0.92  # of the next move, so that about one in five succeeds
OVERALL = 12  # of every so many moves, the first two change all the elements at once
REACH = (0.2, 2.0, 10.0)  # the least, first and greatest size of a move, in steps of descent


class Climber:
    """Tries a move, then its opposite if it fails, and doubles it while it succeeds."""

    def __init__(
        self, objective: MetricObjective, point: np.ndarray, in_tune: bool, rng: np.random.Generator
    ) -> None:
        self._objective, self._rng = objective, rng
        self._longest = longest_steps(objective, point, in_tune)
        self._size, self._moves = REACH[1], -1
        self._next: np.ndarray | None = None
        self.best, (self.least,) = point, objective(point)

    def step(self) -> None:
        """Spend one evaluation."""
        fresh = self._next is None
        move = self._size * self._longest * self._direction() if self._next is None else self._next
        trial = np.clip(self.best + move, 0, 1)
        (error,) = self._objective(trial)
        better = error < self.least
        if fresh:
            self._size = np.clip(self._size * (GROWTH if better else SHRINKAGE), REACH[0], REACH[2])
        self._next = 2 * move if better else -move if fresh else None
        if better:
            self.best, self.least = trial, error

    def _direction(self) -> np.ndarray:
        space, rng = self._objective.space, self._rng
        direction = np.zeros(self._objective.dimensions)
        oscillators = space.unfold(direction)
        natural, self._moves = isinstance(space, NaturalSpace), self._moves + 1
        if self._moves % OVERALL < 2:  # the whole sound's level, or its brightness
            oscillators[:, self._moves % OVERALL, ENVELOPE if natural else DEPTH] = 1
            if isinstance(space, NaturalSpace) and self._moves % OVERALL == CARRIER:
                space.parts(direction).gains[:] = LEVEL / NOISE
            return direction
        if space.model.kind in ("static", "dynamic"):
            oscillators[rng.integers(len(oscillators))] = rng.normal(size=oscillators.shape[1:])
            return direction * (rng.random(len(direction)) < 0.5)
        groups = [*oscillators[..., ENVELOPE].swapaxes(0, 1)]
        if isinstance(space, NaturalSpace):
            groups += [space.parts(direction).gains, space.parts(direction).envelopes]
        group = groups[rng.integers(len(groups))]
        rows = slice(None) if rng.random() < 0.3 else rng.integers(len(group))
        away = np.linspace(0, 1, group.shape[1]) - rng.random()
        group[rows] = rng.choice([-1, 1]) * np.exp(-((away / rng.choice([0.06, 0.2, 5])) ** 2))
        return direction
