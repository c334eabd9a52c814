"""Fitting a psychometric function to the answers of a three-alternative task."""

from dataclasses import dataclass

import numpy as np

from evalapp.analysis.estimate import Array

GUESSING = 1 / 3
LAPSES = 0.01
CRITERION = 0.5**0.5  # the share correct that defines the threshold
PLACES = 161  # thresholds tried
MARGIN = 0.5  # how far beyond the levels they reach, as a share of the levels' range
# On a logarithmic axis these are the Weibull's β, which is about 2 for most auditory tasks.
SLOPES = np.geomspace(1, 5, 9)
LINEAR_SPAN = 4  # a linear axis is scaled to the range of a ladder that grows e⁴-fold

_AT_THRESHOLD = -np.log(1 - (CRITERION - GUESSING) / (1 - GUESSING - LAPSES))


@dataclass(frozen=True)
class Axis:
    """Where levels lie for fitting and averaging. Larger is always easier to hear."""

    is_log: bool
    scale: float = 1

    @classmethod
    def of(cls, levels: Array, *, rising: bool) -> "Axis":
        """Logarithmic for distances. `rising` says that a larger level is easier to hear."""
        if rising and levels.min() > 0:
            return cls(True)
        return cls(False, (1 if rising else -1) * LINEAR_SPAN / (np.ptp(levels) or 1))

    def place(self, levels: Array) -> Array:
        return np.log(levels) if self.is_log else levels * self.scale

    def level(self, places: Array | float) -> Array:
        return np.exp(places) if self.is_log else np.divide(places, self.scale)


@dataclass(frozen=True)
class Fit:
    """A threshold's posterior median and 95% interval, and the mean slope, on an `Axis`."""

    place: float
    low: float
    high: float
    slope: float


def share_correct(beyond: Array, slope: Array | float) -> Array:
    """The Weibull function, at places that are `beyond` the threshold."""
    heard = -np.expm1(-_AT_THRESHOLD * np.exp(np.minimum(slope * beyond, 10)))
    return GUESSING + (1 - GUESSING - LAPSES) * heard


def fit(places: Array, correct: Array, ends: tuple[float, float]) -> Fit:
    """With flat priors on the threshold, around a ladder's `ends`, and on the slope's logarithm."""
    margin = MARGIN * (ends[1] - ends[0] or 1)
    grid = np.linspace(ends[0] - margin, ends[1] + margin, PLACES)
    tested, which = np.unique(places, return_inverse=True)
    right, asked = np.bincount(which, correct), np.bincount(which)
    p = share_correct(tested - grid[:, None, None], SLOPES[:, None])
    likelihood = np.log(p) @ right + np.log1p(-p) @ (asked - right)
    posterior = np.exp(likelihood - likelihood.max())
    posterior /= posterior.sum()
    mass = posterior.sum(axis=1)
    low, median, high = np.interp([0.025, 0.5, 0.975], np.cumsum(mass) - mass / 2, grid)
    return Fit(median, low, high, float(np.exp(posterior.sum(axis=0) @ np.log(SLOPES))))
