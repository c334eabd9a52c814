"""Refining batches of patches by Levenberg-Marquardt least squares, within a budget."""

from typing import NamedTuple, Self

import numpy as np

from matcher.search.objective import Objective
from matcher.sound import RATE
from matcher.synth.compiled.levenberg_marquardt import RETRIES, LeastSquares, levenberg_marquardt
from matcher.synth.models import FREQUENCY


class Fits(NamedTuple):
    """Unfolded points and their errors."""

    points: np.ndarray
    errors: np.ndarray

    def take(self, places: np.ndarray | list[int]) -> Self:
        return type(self)(self.points[places], self.errors[places])

    def best(self, count: int | None = None) -> Self:
        return self.take(np.argsort(self.errors, kind="stable")[:count])

    @classmethod
    def join(cls, *parts: "Fits") -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Refiner:
    """Measures and improves patches, and counts the frames that it transforms in doing so."""

    def __init__(self, objective: Objective, allowance: float = np.inf) -> None:
        self.objective, self.allowance = objective, allowance
        self.spent = 0
        frames = objective.starts, objective.weights, objective.wanted, objective.scales
        self._problem = LeastSquares(*frames, objective.space.knots, objective.space.highest / RATE)

    def measure(self, points: np.ndarray) -> Fits:
        self.spent += len(points) * len(self.objective.starts)
        return Fits(points, self.objective.errors(points))

    def residual(self, point: np.ndarray) -> np.ndarray:
        """What one patch leaves of the target's smoothed spectra."""
        if not len(point):
            return self.objective.wanted
        self.spent += len(self.objective.starts)
        return self.objective.wanted - self.objective.spectra(point[None])[0]

    def refine(self, fits: Fits, steps: int, *, leeway: float = 0.0) -> Fits:
        """Take up to `steps` steps from each patch, none of which raises its error.

        A frequency may move by the share `leeway` of itself: 0 holds it, and `inf` frees it.
        """
        points, errors = fits.points.copy(), fits.errors.copy()
        frames, tuning = len(self.objective.starts), leeway > 0
        dearest_step = frames * (points.shape[1] * (4 if tuning else 2) + 1 + RETRIES)
        for p, bounds in enumerate(_bounds(points, leeway)):
            affordable = int(min(steps, (self.allowance - self.spent) / dearest_step))
            errors[p], cost = levenberg_marquardt(
                self._problem, points[p : p + 1], errors[p], bounds, tuning, affordable
            )
            self.spent += cost * frames
        return Fits(points, errors)


def _bounds(points: np.ndarray, leeway: float) -> np.ndarray:
    """By patch: lower and upper bounds, by oscillator and parameter."""
    oscillators = points.reshape(len(points), 1, -1, points.shape[-1])
    bounds = np.concatenate([np.zeros_like(oscillators), np.ones_like(oscillators)], axis=1)
    if 0 < leeway < np.inf:
        bounds[..., FREQUENCY] = np.minimum(
            oscillators[..., FREQUENCY] * [[1 - leeway], [1 + leeway]], 1
        )
    return bounds
