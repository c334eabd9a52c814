"""Multidimensional scaling: points whose distances follow ratings of dissimilarity.

Ratings are taken as an interval scale, so distances are fitted to a + b * rating. Ordinal scaling
would let two clear clusters, such as struck and blown notes, collapse into two points. Ratings
are listed by pair, in the order of `np.triu_indices`, and a pair that nobody rated is NaN.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import orthogonal_procrustes
from scipy.spatial.distance import num_obs_y, pdist, squareform

from evalapp.analysis.estimate import SEED, TINY, Array, mean

STARTS = 8  # at random, beside the classical solution: stress has local minima
MOST_STEPS = 300
SETTLED = 1e-7  # the fall in squared stress at which the steps end
RESAMPLES = 200
FEWEST_RESAMPLED = 3  # listeners


@dataclass(frozen=True)
class Space:
    """`points` has a row for each sound, on principal axes. `stress` is Kruskal's stress-1."""

    ratings: Array
    points: Array
    stress: float

    @cached_property
    def disparities(self) -> Array:
        """The ratings, on the scale of the distances."""
        return _disparities(self.ratings, pdist(self.points))


def scale(ratings: Array, dimensions: int) -> Space:
    """The best of several fits by SMACOF (de Leeuw, 1977), in the units of the ratings."""
    rng, shape = np.random.default_rng(SEED), (num_obs_y(ratings), dimensions)
    starts = [_classical(ratings, dimensions), *rng.normal(size=(STARTS, *shape))]
    points, stress = min((_smacof(ratings, start) for start in starts), key=lambda fit: fit[1])
    points = points @ np.linalg.svd(points, full_matrices=False)[2].T
    points *= np.where((points**3).sum(axis=0) < 0, -1, 1)  # so that no machine mirrors the map
    return Space(ratings, points * np.sqrt(mean(ratings**2)), stress)


def covariances(space: Space, by_listener: Array) -> Array:
    """Each point's covariance over fits to resampled listeners, each turned to match the space.

    With too few listeners, as from a table of means, the fit's residuals are resampled instead.
    """
    rng, distances = np.random.default_rng(SEED), pdist(space.points)
    rated = np.isfinite(space.ratings)
    spare = max(rated.sum() - space.points.size, 1)  # the fit has absorbed the rest
    residuals = (space.disparities - distances)[rated] * np.sqrt(rated.sum() / spare)
    fits = []
    for _ in range(RESAMPLES):
        if len(by_listener) >= FEWEST_RESAMPLED:
            ratings = mean(rng.choice(by_listener, len(by_listener)), 0)
        else:
            ratings = np.where(rated, distances + rng.choice(residuals, len(rated)), np.nan)
        points, _ = _smacof(ratings, space.points, settled=100 * SETTLED)
        turn, overlap = orthogonal_procrustes(points, space.points)
        fits.append(points @ turn * overlap / (np.square(points).sum() + TINY))
    shifts = np.array(fits) - space.points
    return np.einsum("rsi,rsj->sij", shifts, shifts) / RESAMPLES


def _classical(ratings: Array, dimensions: int) -> Array:
    """Torgerson's solution."""
    squares = squareform(np.where(np.isfinite(ratings), ratings, mean(ratings)) ** 2)
    products = squares.mean(0) + squares.mean(1)[:, None] - squares.mean() - squares
    values, vectors = np.linalg.eigh(products)
    return (vectors * np.sqrt(np.maximum(values, TINY)))[:, : -dimensions - 1 : -1]


def _smacof(ratings: Array, points: Array, settled: float = SETTLED) -> tuple[Array, float]:
    rated, before = np.isfinite(ratings), np.inf
    for _ in range(MOST_STEPS):
        distances = np.maximum(pdist(points), TINY)
        wanted = _disparities(ratings, distances)
        stress = np.square(wanted - distances).sum() / np.square(distances[rated]).sum()
        # Held to a mean square of 1, or the points would shrink towards nothing.
        pulls = squareform(wanted / distances, checks=False) / np.sqrt(np.square(wanted).mean())
        points = (pulls.sum(axis=1)[:, None] * points - pulls @ points) / len(points)
        if abs(before - stress) < settled:
            break
        before = stress
    return points, float(np.sqrt(stress))


def _disparities(ratings: Array, distances: Array) -> Array:
    """The rising line through distance against rating. An unrated pair is content where it is."""
    rated = np.isfinite(ratings)
    x, y = ratings[rated] - ratings[rated].mean(), distances[rated]
    wanted = distances.copy()
    wanted[rated] = np.maximum(y.mean() + x * max(x @ y, 0) / (x @ x + TINY), 0)
    return wanted
