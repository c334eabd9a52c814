"""Hill climbing, which improves a good patch by a metric that has no derivatives.

A natural patch has over a thousand parameters, and a random change to them all only adds flutter.
So each move is one that a musician might make: one element a little louder or brighter, for the
whole note or a part of it, or the noise likewise.
"""

from collections.abc import Iterator
from itertools import count

import numpy as np

from matcher.search.metric_objective import MetricObjective
from matcher.search.pursuit.adam import LEVEL, NOISE, learning_rates
from matcher.search.pursuit.clicks import envelope_bounds, excess
from matcher.sound.clicks import ALLOWED
from matcher.synth.models import CARRIER, DEPTH, ENVELOPE, MODULATOR
from matcher.synth.natural import NaturalSpace

GROWTH, SHRINKAGE = 1.4, 0.92  # of the next move, so that about one in five succeeds
OVERALL = 12  # of every so many moves, the first two change all the elements at once
DOUBLINGS = 3  # or a move that gains next to nothing each time would take the whole budget
REACH = (0.2, 2.0, 10.0)  # the least, first and greatest size of a move, in steps of Adam


class Climber:
    """Tries a move, then its opposite if it fails, and doubles it while it succeeds.

    A move that makes a click fails.
    """

    def __init__(
        self, objective: MetricObjective, point: np.ndarray, in_tune: bool, rng: np.random.Generator
    ) -> None:
        self._objective, self._rng = objective, rng
        self._rates = learning_rates(objective, point, in_tune)
        self._bounds = envelope_bounds(objective.space, objective.target)
        self._allowed = max(excess(objective, point), ALLOWED)
        self.best, (self.error,) = point, objective(point)

    def climb(self) -> Iterator[bool]:
        """Spend one evaluation for each item, which says whether it gained."""
        least, size, greatest = REACH
        for turn in count():
            move = size * self._rates * self._direction(turn % OVERALL)
            yield (gained := self._try(move))
            size = np.clip(size * (GROWTH if gained else SHRINKAGE), least, greatest)
            if not gained:
                yield (gained := self._try(move := -move))
            for _ in range(DOUBLINGS):
                if gained:
                    yield (gained := self._try(move := 2 * move))

    def _try(self, move: np.ndarray) -> bool:
        trial = np.clip(self.best + move, *self._bounds)
        (error,) = self._objective(trial)
        if gained := error < self.error and excess(self._objective, trial) <= self._allowed:
            self.best, self.error = trial, error
        return gained

    def _direction(self, turn: int) -> np.ndarray:
        space, rng = self._objective.space, self._rng
        direction = np.zeros(self._objective.dimensions)
        oscillators = space.unfold(direction)
        if turn in (CARRIER, MODULATOR):  # the whole sound's level, or its brightness
            oscillators[:, turn, ENVELOPE if space.model.natural else DEPTH] = 1
            if isinstance(space, NaturalSpace) and turn == CARRIER:
                space.parts(direction).gains[:] = LEVEL / NOISE
            return direction
        if space.model.kind in ("static", "dynamic"):
            oscillators[rng.integers(len(oscillators))] = rng.normal(size=oscillators.shape[1:])
            return direction * (rng.random(len(direction)) < 0.5)
        groups = [*oscillators[..., ENVELOPE].swapaxes(0, 1)]
        if isinstance(space, NaturalSpace):
            groups += [space.parts(direction).gains, space.parts(direction).envelopes]
        # A bump, narrow or wide, along time or along the bands: in one row or in all.
        group = groups[rng.integers(len(groups))]
        rows = slice(None) if rng.random() < 0.3 else rng.integers(len(group))
        away = np.linspace(0, 1, group.shape[1]) - rng.random()
        group[rows] = rng.choice([-1, 1]) * np.exp(-((away / rng.choice([0.06, 0.2, 5])) ** 2))
        return direction
