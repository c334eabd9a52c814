"""Keeping envelopes from moving so fast that they click, unless the target's do.

Frames smear a jump over their whole length, so a metric hardly minds one. A finished patch is
therefore put within bounds on its envelopes' speed, and descends again with a penalty on any leap
of the spectrum's floor that passes the target's.
"""

from functools import partial

import numpy as np
from scipy import ndimage, sparse

from matcher.search.losses import Comparison, Features, Term
from matcher.search.metric_objective import MetricObjective
from matcher.search.objective import Objective
from matcher.search.pursuit.descent import Descent
from matcher.sound import RATE, clicks
from matcher.sound.metrics import find_metric
from matcher.synth.envelopes import ADSR_LIMITS
from matcher.synth.models import CARRIER, ENVELOPE
from matcher.synth.natural import NaturalSpace
from matcher.synth.rendering import render
from matcher.synth.space import Space

RAMP, DECAY = 0.008, 0.02  # seconds: the quickest attack or release, and decay, that do not click
RECOVERED = 0.01  # an error so small that the target must be such a patch itself
AIM, ALLOWED = 0.5, 1.0  # dB over the target's click measure, leaving room for 16-bit rounding
ATTEMPTS = ((0.01, 0.15), (0.1, 0.15), (1, 0.15), (1, 0.7), (10, 0.7))
"""The share of the error that a decibel of leap costs, and the pace. Gentle is often enough."""
STEPS = 40


def without_clicks(objective: Objective | MetricObjective, point: np.ndarray) -> np.ndarray:
    if objective.model.steady:
        return point
    own = clicks.click_measure(objective.target)

    def excess(point: np.ndarray) -> float:
        return clicks.click_measure(render(objective.patch(point))) - own

    bounds = _bounds(objective.space, objective.target)
    bounded = np.clip(point, *bounds)
    if excess(point) <= ALLOWED and ((bounded == point).all() or _recovered(objective, point)):
        return point
    whole = MetricObjective.like(objective) if isinstance(objective, Objective) else objective
    whole = whole if whole.loss else whole.by(find_metric("blended_distance"))
    (error,), tried = whole(bounded), []
    for penalty, pace in ATTEMPTS:
        term = Term(penalty * max(error, RECOVERED), _frames, partial(_leaps, allowed=own + AIM))
        descent = Descent(whole.plus(term), bounded, in_tune=True, bounds=bounds)
        descent.run(np.linspace(pace, 0, STEPS))
        bounded = descent.best
        tried.append((excess(bounded), bounded))
        if tried[-1][0] <= ALLOWED:
            break
    return min(tried, key=lambda each: each[0])[1]


def _recovered(objective: Objective | MetricObjective, point: np.ndarray) -> bool:
    return objective(point)[0] < RECOVERED


def _bounds(space: Space | NaturalSpace, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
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


def _frames(samples: int) -> Features:
    starts = np.arange(0, samples - clicks.SIZE + 1, clicks.HOP)
    window = np.hanning(clicks.SIZE + 1)[:-1]
    return Features(starts, window, sparse.eye_array(clicks.SIZE // 2 + 1), squared=False)


def _leaps(_wanted: np.ndarray, allowed: float) -> Comparison:
    """The sum of the leaps past `allowed`. Only lowering a leap counts, not lifting its sides."""

    def compare(got: np.ndarray) -> tuple[float, np.ndarray]:
        lowest = max(clicks.FLOOR * got.max(), 1e-12)
        floored = np.maximum(got, lowest)
        floors = 20 * np.log10(floored).mean(axis=0)
        over = floors - ndimage.median_filter(floors, clicks.NEIGHBOURS, mode="nearest") - allowed
        over[: round(clicks.ATTACK * RATE / clicks.HOP)] = 0
        slopes = (got > lowest) * (over > 0) * np.float32(20 / np.log(10) / len(got)) / floored
        return over.clip(0).sum(), slopes

    return compare
