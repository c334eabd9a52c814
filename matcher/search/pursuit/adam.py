"""Following a metric's own gradient, by Adam (Kingma and Ba 2015)."""

import numpy as np

from matcher.search.metric_objective import MetricObjective
from matcher.synth.models import CARRIER, ENVELOPE, FREQUENCY, MODULATOR, NATURAL_INDEX, PHASE
from matcher.synth.natural import BEND, DECIBELS, TURNS, NaturalSpace

BETA1, BETA2 = 0.85, 0.97  # both memories are short, since a run has only hundreds of steps
WARM_UP = 5  # steps, until the estimate of the gradient's size can be trusted
# The learning rates. Each is about the least change that can be heard, or that a frame can see.
HERTZ, LEVEL, INDEX, TURN, NOISE = 0.3, 0.8, 0.08, 0.006, 1.3  # LEVEL and NOISE in decibels
CENTS, GLIDE = 0.5, 0.08  # a pitch curve is less sure by this share of its own steepness
HELD_NOTE = 0.2  # of those: its curve is tracked well, and greater steps only add flutter
SHARE = 0.035  # of any other parameter's range
NOISE_DECAY = 1e-3  # added to the noise's gradient, so that hiss below a metric's floor dies away
HARMONIC = 0.02  # of the pitch: frequencies this near to its multiples are held there


def learning_rates(objective: MetricObjective, point: np.ndarray, in_tune: bool) -> np.ndarray:
    """How far each parameter may move in a step, in the unit cube."""
    space, rates = objective.space, np.full(len(point), SHARE)
    oscillators = space.unfold(rates)
    if isinstance(space, NaturalSpace):
        _, gains, envelopes, bends = space.parts(rates)
        oscillators[..., PHASE] = TURN / TURNS
        oscillators[:, CARRIER, ENVELOPE] = LEVEL / DECIBELS
        oscillators[:, MODULATOR, ENVELOPE] = INDEX / NATURAL_INDEX
        gains[:] = envelopes[:] = NOISE / DECIBELS
        bends[:] = (CENTS + GLIDE * np.abs(np.gradient(space.cents)).clip(0, 50)) / (2 * BEND)
        if objective.pitch:
            bends *= HELD_NOTE
        elif not space.cents.any():  # or a bell's partials would warble
            bends[:] = 0
    multiples = space.unfold(point)[..., FREQUENCY] * space.highest / (objective.pitch or np.nan)
    held = (np.abs(multiples - np.rint(multiples)) < HARMONIC).all(axis=1, keepdims=True)
    oscillators[..., FREQUENCY] = np.where(held & in_tune, 0, HERTZ / space.highest)
    return rates


class Adam:
    """One run from one point. `best` is the best point so far, and `error` is its error."""

    def __init__(
        self,
        objective: MetricObjective,
        point: np.ndarray,
        in_tune: bool,
        bounds: tuple[np.ndarray | float, np.ndarray | float] = (0.0, 1.0),
    ) -> None:
        self._objective, self._bounds = objective, bounds
        self._rates, self._decay = learning_rates(objective, point, in_tune), np.zeros(len(point))
        if isinstance(objective.space, NaturalSpace):
            _, gains, envelopes, _ = objective.space.parts(self._decay)
            gains[:] = envelopes[:] = NOISE_DECAY
        self._point, self.best, self.error = point, point, np.inf
        self._mean, self._square = np.zeros((2, len(point)))
        self._steps = 0

    def run(self, schedule: np.ndarray) -> None:
        """Take a step for each entry of `schedule`, which scales the learning rates."""
        for scale in schedule:
            error, gradient = self._objective.with_gradient(self._point)
            gradient += self._decay
            if error < self.error:
                self.best, self.error = self._point, error
            self._steps += 1
            self._mean += (1 - BETA1) * (gradient - self._mean)
            self._square += (1 - BETA2) * (gradient**2 - self._square)
            size = np.sqrt(self._square / (1 - BETA2**self._steps)) + 1e-12
            move = self._mean / (1 - BETA1**self._steps) / size * self._rates
            move *= scale * min(self._steps / WARM_UP, 1)
            self._point = np.clip(self._point - move, *self._bounds)
