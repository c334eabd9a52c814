"""Keeping envelopes from moving so fast that they click, unless the target's do.

Frames smear a jump over their whole length, so a metric hardly minds one. A finished patch is
therefore put within bounds on its envelopes' speed, and is refined again with a penalty on any leap
of the spectrum's floor that passes the target's.
"""

from functools import partial

import numpy as np
from scipy import sparse

from matcher.search.algorithms import Task
from matcher.search.losses import Features, Term
from matcher.search.metric_objective import MetricObjective
from matcher.search.objective import Objective
from matcher.search.pursuit.adam import Adam
from matcher.sound import RATE, clicks
from matcher.sound.spectra import relative_spectral_error
from matcher.synth.envelopes import ADSR_LIMITS
from matcher.synth.models import CARRIER, ENVELOPE
from matcher.synth.natural import NaturalSpace
from matcher.synth.rendering import render
from matcher.synth.space import Space

RAMP, DECAY = 0.008, 0.02  # seconds: the quickest attack or release, and decay, that do not click
RECOVERED = 0.01  # an error so small that the target must be such a patch itself
AIM = 0.5  # dB over the target's click measure
ATTEMPTS = ((0.01, 0.15), (0.1, 0.15), (1, 0.15), (1, 0.7), (10, 0.7))
"""The share of the error that a decibel of leap costs, and the learning rate."""
STEPS = 40  # of each attempt, since the patch is already near a minimum


def best_without_clicks(
    task: Task, objective: Objective | MetricObjective, solutions: np.ndarray
) -> np.ndarray:
    """The best, without clicks. Two may then sound alike, and the next takes the place of one."""
    points, waiting = solutions[:0], solutions[objective.distinct(solutions, 3 * task.matches)]
    while len(waiting) and (wanted := task.matches - len(objective.distinct(points, task.matches))):
        batch, waiting = waiting[:wanted], waiting[wanted:]
        points = np.vstack([points, *task.pool.map(partial(_without_clicks, objective), batch)])
        points = points[np.argsort(objective(points), kind="stable")]
    return points


def excess(objective: Objective | MetricObjective, point: np.ndarray) -> float:
    """By how many decibels a patch's click measure passes the target's."""
    sound = render(objective.patch(point))
    return clicks.click_measure(sound) - clicks.click_measure(objective.target)


def _without_clicks(objective: Objective | MetricObjective, point: np.ndarray) -> np.ndarray:
    if objective.model.steady:
        return point
    bounds = envelope_bounds(objective.space, objective.target)
    bounded = np.clip(point, *bounds)
    is_slow = (bounded == point).all()
    if excess(objective, point) <= clicks.ALLOWED and (is_slow or _recovered(objective, point)):
        return point
    whole = MetricObjective.like(objective) if isinstance(objective, Objective) else objective
    (error,), tried = whole(bounded), []
    for penalty, rate in ATTEMPTS:
        term = click_penalty(objective.target, penalty * max(error, RECOVERED))
        adam = Adam(whole.plus(term), bounded, in_tune=True, bounds=bounds)
        adam.run(np.linspace(rate, 0, STEPS))
        bounded = adam.best
        tried.append((excess(objective, bounded), bounded))
        if tried[-1][0] <= clicks.ALLOWED:
            break
    return min(tried, key=lambda each: each[0])[1]


def _recovered(objective: Objective | MetricObjective, point: np.ndarray) -> bool:
    """By relative spectral error, since another metric may be small for a poor match."""
    if isinstance(objective, Objective):
        return objective(point)[0] < RECOVERED
    return relative_spectral_error(objective.target, objective.sound(point)) < RECOVERED


def envelope_bounds(
    space: Space | NaturalSpace, target: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A natural patch needs none, since it starts and ends in silence."""
    lower, upper = np.zeros(space.model.dimensions), np.ones(space.model.dimensions)
    rise, fall = _rise(target), _rise(target[::-1])
    if space.model.kind == "dynamic":
        seconds = len(target) / RATE
        quickest = np.array([rise, min(DECAY, seconds / 20), 0, fall]) / seconds
        space.unfold(lower)[..., ENVELOPE] = np.minimum(quickest / list(ADSR_LIMITS.values()), 1)
    elif space.model.kind == "shaped":
        levels = space.unfold(upper)[:, CARRIER, ENVELOPE]
        levels[:, 0], levels[:, -1] = rise < RAMP, fall < RAMP
    return lower, upper


def _rise(sound: np.ndarray) -> float:
    """Seconds, up to RAMP, until the sound first comes within 12 dB of its opening's peak."""
    level = np.abs(sound[: len(sound) // 8])
    return min(np.argmax(level >= level.max() / 4) / RATE, RAMP) if level.any() else RAMP


def click_penalty(target: np.ndarray, weight: float) -> Term:
    """The sum of the leaps past the target's. Only lowering one counts, not lifting its sides."""
    first, allowed = clicks.attack_end(target), clicks.click_measure(target) + AIM

    def frames(samples: int) -> Features:
        starts = np.arange(0, samples - clicks.SIZE + 1, clicks.HOP)
        window = np.hanning(clicks.SIZE + 1)[:-1]
        return Features(starts, window, sparse.eye_array(clicks.SIZE // 2 + 1), squared=False)

    def compare(got: np.ndarray) -> tuple[float, np.ndarray]:
        over = (clicks.leaps_in(got.T, first) - allowed).clip(0)
        counted = (got > clicks.FLOOR * got.max()) & (over > 0)
        return over.sum(), counted * np.float32(20 / np.log(10) / len(got)) / (got + 1e-12)

    return Term(weight, frames, lambda _wanted: compare)
