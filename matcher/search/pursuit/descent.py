"""Descent on a metric's own derivatives, by Adam (Kingma and Ba 2015)."""

import numpy as np

from matcher.search.metric_objective import MetricObjective
from matcher.synth.models import CARRIER, ENVELOPE, FREQUENCY, MODULATOR, NATURAL_INDEX, PHASE
from matcher.synth.natural import BEND, DECIBELS, TURNS, NaturalSpace

MOMENTUM, MEMORY = 0.85, 0.97
WARMING = 5
HERTZ, LEVEL, INDEX, TURN, NOISE, CENTS, FREE_CENTS = 0.3, 0.6, 0.06, 0.006, 0.8, 0.5, 4
HELD_HERTZ = 0


def longest_steps(objective: MetricObjective, point: np.ndarray, in_tune: bool) -> np.ndarray:
    space, steps = objective.space, np.full(len(point), 0.015)
    if isinstance(space, NaturalSpace):
        oscillators, gains, envelopes, bends = space.parts(steps)
        frequencies = space.parts(point).oscillators[..., FREQUENCY] * space.highest
        oscillators[..., PHASE] = TURN / TURNS
        oscillators[:, CARRIER, ENVELOPE] = LEVEL / DECIBELS
        oscillators[:, MODULATOR, ENVELOPE] = INDEX / NATURAL_INDEX
        gains[:] = envelopes[:] = NOISE / DECIBELS
        bends[:] = (CENTS + FREE_CENTS * np.abs(np.gradient(space.cents)).clip(0, 50) / 50) / (2 * BEND)
    else:
        oscillators = space.unfold(steps)
        frequencies = space.unfold(point)[..., FREQUENCY] * space.highest
    multiples = frequencies / (objective.pitch or np.nan)
    held = in_tune & (np.abs(multiples - np.rint(multiples)) < 0.01).all(axis=1, keepdims=True)
    oscillators[..., FREQUENCY] = np.where(held, HELD_HERTZ, HERTZ) / space.highest
    return steps


def descend(
    objective: MetricObjective, point: np.ndarray, longest: np.ndarray, paces: np.ndarray
) -> tuple[np.ndarray, float]:
    """The best point met in one step for each of `paces`, and its distance."""
    mean, square = np.zeros((2, len(point)))
    best, least = point, np.inf
    for step, pace in enumerate(paces, 1):
        distance, gradient = objective.with_gradient(point)
        if distance < least:
            best, least = point, distance
        mean += (1 - MOMENTUM) * (gradient - mean)
        square += (1 - MEMORY) * (gradient**2 - square)
        move = mean / (1 - MOMENTUM**step) / (np.sqrt(square / (1 - MEMORY**step)) + 1e-12)
        point = np.clip(point - pace * min(step / WARMING, 1) * longest * move, 0, 1)
    return best, least
