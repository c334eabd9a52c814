"""Any metric of any model's whole sound, as a function on the unit cube."""

import copy
from typing import Self

import numpy as np

from matcher.common.errors import SoundError
from matcher.search.breakpoints import place_breakpoints, place_natural_breakpoints
from matcher.search.losses import LOSSES, Loss, Term, error_term
from matcher.search.objective import Objective, check_target, distinct
from matcher.search.settings import ERROR
from matcher.sound.metrics import Metric, find_metric
from matcher.sound.pitch import harmonic_pitch, strongest_frequency
from matcher.sound.pitch_curve import find_curve, flatten
from matcher.sound.spectra import HOP, Frames, frame_scales, smoothed_spectra
from matcher.synth.models import CURVE_POINTS, FUNDAMENTAL, Model
from matcher.synth.natural import NaturalSpace
from matcher.synth.patch import Patch
from matcher.synth.space import Space


class MetricObjective:
    """Call it with an (n, dimensions) array of points for their n distances from the target.

    A built-in spectral metric has a compiled `loss`, and so a gradient. Any other is called on
    each rendered sound. `error` is (frames, window) if the metric is relative spectral error.
    """

    def __init__(
        self,
        target: np.ndarray,
        model: Model,
        metric: Metric,
        *,
        error: tuple[Frames, int] | None = None,
        fundamental: float | None = None,
    ) -> None:
        self.target = target = check_target(target)
        self.model, self.dimensions = model, model.dimensions
        frame_scales(smoothed_spectra(target))  # refuses one that is short, silent or not finite
        self._aim(metric, [error_term(*error)] if error else LOSSES.get(metric.name, []))
        self.cents = find_curve(target, CURVE_POINTS) if model.natural or model.dx7 else np.zeros(2)
        self.flat = flatten(target, self.cents)
        """The target with its pitch curve, `cents`, undone."""
        self.pitch = harmonic_pitch(self.flat)
        self.is_error = bool(error)
        self._make_space(fundamental)

    def _make_space(self, fundamental: float | None) -> None:
        target, model, cents = self.target, self.model, self.cents
        self.space: Space | NaturalSpace
        if model.natural:
            fundamental = fundamental or self.pitch or strongest_frequency(self.flat)
            times, gain = place_natural_breakpoints(target), 2 * np.abs(target).max()
            self.space = NaturalSpace(model, len(target), fundamental, times, cents, gain)
        else:
            times = place_breakpoints(target)
            self.space = Space(model, len(target), fundamental or FUNDAMENTAL, times)

    @classmethod
    def like(cls, objective: Objective) -> Self:
        """The same function as one that renders single frames, but with a gradient."""
        target, space, metric = objective.target, objective.space, find_metric(ERROR)
        return cls(
            target, space.model, metric, error=objective.error, fundamental=space.fundamental
        )

    def _aim(self, metric: Metric, terms: list[Term]) -> None:
        self.metric, self._terms = metric, terms
        self.loss = Loss(self.target, terms) if terms else None
        self._distance = self.loss or metric.against(self.target)
        if not self.loss:
            self._distance(self.target)  # a metric that this target does not suit says so now

    def by(self, metric: Metric) -> Self:
        """The same target and space under another metric."""
        other = copy.copy(self)
        other._aim(metric, LOSSES.get(metric.name, []))
        return other

    def plus(self, term: Term) -> Self:
        """This objective with a penalty."""
        other = copy.copy(self)
        other._aim(self.metric, [*self._terms, term])
        return other

    @property
    def frames_each(self) -> int:
        """The work of an evaluation that threads may share. A user's function may not bear them."""
        return len(self.target) // HOP if self.loss else 0

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return np.array([self.distance(self.sound(point)) for point in np.atleast_2d(points)])

    def sound(self, point: np.ndarray) -> np.ndarray:
        return self.space.wave(point)[0].render_plainly(len(self.target))

    def distance(self, sound: np.ndarray) -> float:
        try:
            return self._distance(sound if self.loss else sound.astype(float))
        except SoundError:
            return np.inf

    def with_gradient(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """Render, features and residual; and then back through each."""
        assert self.loss
        wave, pull = self.space.wave(point)
        distance, by_sample = self.loss.with_gradient(wave.render_plainly(len(self.target)))
        return distance, pull(wave.pull(by_sample))

    def patch(self, point: np.ndarray) -> Patch:
        return self.space.patch(point)

    def distinct(self, points: np.ndarray, count: int) -> list[int]:
        """The places of up to `count` points that differ in sound."""
        frames = min(32, len(self.target) // HOP)
        scales = frame_scales(smoothed_spectra(self.target, frames=frames))
        spectra = (smoothed_spectra(self.sound(point), frames=frames) for point in points)
        return distinct(spectra, scales, count)
