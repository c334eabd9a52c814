"""Descent on a metric's own derivatives, by Adam (Kingma and Ba 2015)."""

import numpy as np

from matcher.search.metric_objective import MetricObjective
from matcher.synth.models import CARRIER, ENVELOPE, FREQUENCY, MODULATOR, NATURAL_INDEX, PHASE
from matcher.synth.natural import BEND, DECIBELS, TURNS, NaturalSpace

MOMENTUM, MEMORY = 0.85, 0.97  # both short, since a descent has only hundreds of steps
WARMING = 5  # steps, until the first estimates of the slopes' sizes can be trusted
# The longest steps. Each is about the least change that can be heard, or that a frame can see.
HERTZ, LEVEL, INDEX, TURN, NOISE = 0.3, 0.8, 0.08, 0.006, 1.3
CENTS, GLIDE = 0.5, 0.08  # a pitch curve is less sure by this share of its own steepness
SHARE = 0.035  # of any other parameter's range
SINKING = 1e-3  # a slight slope on the noise, so that hiss below a metric's floor dies away
HARMONIC = 0.02  # of the pitch: frequencies this near to its multiples are held there


def longest_steps(objective: MetricObjective, point: np.ndarray, in_tune: bool) -> np.ndarray:
    """How far each parameter may move at once, in the unit cube."""
    space, steps = objective.space, np.full(len(point), SHARE)
    oscillators = space.unfold(steps)
    if isinstance(space, NaturalSpace):
        _, gains, envelopes, bends = space.parts(steps)
        oscillators[..., PHASE] = TURN / TURNS
        oscillators[:, CARRIER, ENVELOPE] = LEVEL / DECIBELS
        oscillators[:, MODULATOR, ENVELOPE] = INDEX / NATURAL_INDEX
        gains[:] = envelopes[:] = NOISE / DECIBELS
        bends[:] = (CENTS + GLIDE * np.abs(np.gradient(space.cents)).clip(0, 50)) / (2 * BEND)
    multiples = space.unfold(point)[..., FREQUENCY] * space.highest / (objective.pitch or np.nan)
    held = (np.abs(multiples - np.rint(multiples)) < HARMONIC).all(axis=1, keepdims=True)
    oscillators[..., FREQUENCY] = np.where(held & in_tune, 0, HERTZ / space.highest)
    return steps


class Descent:
    """One point on its way downhill. `best` is the best that it has met, and `least` its error."""

    def __init__(
        self,
        objective: MetricObjective,
        point: np.ndarray,
        in_tune: bool,
        bounds: tuple[np.ndarray | float, np.ndarray | float] = (0.0, 1.0),
    ) -> None:
        self._objective, self._bounds = objective, bounds
        self._longest, self._sinking = (
            longest_steps(objective, point, in_tune),
            np.zeros(len(point)),
        )
        if isinstance(objective.space, NaturalSpace):
            _, gains, envelopes, _ = objective.space.parts(self._sinking)
            gains[:] = envelopes[:] = SINKING
        self._point, self.best, self.least = point, point, np.inf
        self._mean, self._square = np.zeros((2, len(point)))
        self._steps = 0

    def run(self, paces: np.ndarray) -> None:
        """Take a step at each pace, which is a share of the longest."""
        for pace in paces:
            error, gradient = self._objective.with_gradient(self._point)
            gradient += self._sinking
            if error < self.least:
                self.best, self.least = self._point, error
            self._steps += 1
            self._mean += (1 - MOMENTUM) * (gradient - self._mean)
            self._square += (1 - MEMORY) * (gradient**2 - self._square)
            size = np.sqrt(self._square / (1 - MEMORY**self._steps)) + 1e-12
            move = self._mean / (1 - MOMENTUM**self._steps) / size * self._longest
            move *= pace * min(self._steps / WARMING, 1)
            self._point = np.clip(self._point - move, *self._bounds)
