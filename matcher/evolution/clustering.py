"""Hard and fuzzy cluster analysis of a parent population."""

import numpy as np
from numpy.random import Generator

from matcher.evolution.population import Families, Population
from matcher.evolution.run import Floats, Indices

MOST_ITERATIONS = 100
FUZZY_TOLERANCE = 0.001


def cluster(parents: Population, k: int, rng: Generator) -> Families:
    """Divide the parents into k species, none empty. Each is told its species."""
    parents.species = k_means(parents.x, furthest_points(parents.x, k, rng))
    return Families.of_species(parents.species)


def cluster_fuzzily(parents: Population, k: int, m: float, rng: Generator) -> Families:
    """Make k families of everybody, by membership. A parent's species is its nearest cluster."""
    u = fuzzy_c_means(parents.x, k, m, rng)
    parents.species = u.argmax(axis=0)
    everybody = np.tile(np.arange(len(parents)), (k, 1))
    return Families.of_rows(everybody, u / u.sum(axis=1, keepdims=True))


def furthest_points(x: Floats, k: int, rng: Generator) -> Indices:
    """A random row, then each time the row furthest from all that are chosen (eq. 4.10)."""
    chosen = [rng.integers(len(x))]
    nearest = np.full(len(x), np.inf)
    while len(chosen) < k:
        offsets = x - x[chosen[-1]]
        nearest = np.minimum(nearest, np.vecdot(offsets, offsets))
        nearest[chosen[-1]] = -1  # never twice, even among equal points
        chosen.append(nearest.argmax())
    return np.array(chosen)


def k_means(x: Floats, seeds: Indices) -> Indices:
    """Each row's cluster, starting from centroids at the given rows (figure 4.3)."""
    k = len(seeds)
    labels = _squared_distances(x[seeds], x).argmin(axis=0)
    labels[seeds] = np.arange(k)
    for _ in range(MOST_ITERATIONS):
        centroids = Families.of_species(labels).means(x)  # eq. 4.9
        nearest = _squared_distances(centroids, x).argmin(axis=0)
        if (nearest == labels).all() or not np.bincount(nearest, minlength=k).all():
            break
        labels = nearest
    return labels


def fuzzy_c_means(x: Floats, k: int, m: float, rng: Generator) -> Floats:
    """The (k, rows) partition matrix, whose columns sum to 1 (figure 4.2)."""
    u = rng.dirichlet(np.ones(k), len(x)).T  # eq. 4.5
    for _ in range(MOST_ITERATIONS):
        weights = u**m
        centroids = weights @ x / weights.sum(axis=1, keepdims=True)  # eq. 4.6
        distances = _squared_distances(centroids, x)
        closeness = (distances.min(axis=0) / distances) ** (1 / (m - 1)) + 1e-20
        previous, u = u, closeness / closeness.sum(axis=0)  # eq. 4.7
        if np.abs(u - previous).max() < FUZZY_TOLERANCE:  # eq. 4.8
            break
    return u


def _squared_distances(centroids: Floats, x: Floats) -> Floats:
    """(centroids, rows), never quite zero. Centring keeps a converged population's digits."""
    centroids, x = centroids - x[0], x - x[0]
    squares = np.vecdot(centroids, centroids)[:, None] + np.vecdot(x, x) - 2 * centroids @ x.T
    return np.maximum(squares, 1e-200)
