"""Initialisation, recombination, mutation and selection, as every strategy uses them."""

from math import pi, sqrt

import numpy as np
from numpy.random import Generator

from matcher.evolution.population import Families, Population
from matcher.evolution.run import Floats
from matcher.evolution.settings import Boundary, ESSettings, Scope, StrategySettings

ALPHA = 1.4


def initialise(dimensions: int, settings: StrategySettings, rng: Generator) -> Population:
    """Mu parents, uniform in the unit cube."""
    x = rng.random((settings.mu, dimensions))
    return Population.unevaluated(x, np.full_like(x, settings.step), np.zeros(len(x), np.intp))


def marry(settings: ESSettings, rng: Generator) -> Families:
    """Families of rho different parents: one for each offspring, or one of everybody."""
    mu, rho = settings.mu, settings.rho
    if rho == mu:
        return Families(np.arange(mu), np.array([mu]))
    per_shuffle = mu // rho
    shuffles = rng.permuted(np.tile(np.arange(mu), (-(-settings.lam // per_shuffle), 1)), axis=1)
    return Families.of_rows(shuffles[:, : per_shuffle * rho].reshape(-1, rho))


def recombine(
    parents: Population, families: Families, settings: StrategySettings, rng: Generator
) -> Population:
    """Lambda offspring, each of a random family (eq. 2.4 and 2.5; sections 4.1.2.2 and 4.2.3)."""
    family = rng.integers(len(families), size=settings.lam)
    if settings.recombination != "discrete":
        x, sigma = families.means(parents.x)[family], families.means(parents.sigma)[family]
        return Population.unevaluated(x, sigma, family)
    n = parents.x.shape[1]
    alleles = families.draw(family, n, rng) * n + np.arange(n)
    if settings.step_recombination == "inherited":
        sigma = parents.sigma.take(alleles)
    else:
        sigma = families.means(parents.sigma)[family]
    return Population.unevaluated(parents.x.take(alleles), sigma, family)


def mutate(offspring: Population, settings: StrategySettings, rng: Generator) -> Population:
    """Move every offspring, and adapt its step sizes."""
    adapt = _derandomised if settings.mutation == "derandomised" else _log_normal
    move, sigma = adapt(offspring.sigma, settings.damping or offspring.x.shape[1], rng)
    x = confine(offspring.x + move, settings.boundary)
    return Population.unevaluated(x, np.minimum(sigma, settings.sigma_max), offspring.species)


def _derandomised(sigma: Floats, n: int, rng: Generator) -> tuple[Floats, Floats]:
    beta, beta_scal = sqrt(1 / n), 1 / n
    xi = np.where(rng.random((len(sigma), 1)) < 0.5, ALPHA, 1 / ALPHA)
    z = rng.standard_normal(sigma.shape)
    move = xi * sigma * z  # eq. 2.14
    return move, xi**beta * np.exp(beta_scal * (np.abs(z) - sqrt(2 / pi))) * sigma  # eq. 2.15


def _log_normal(sigma: Floats, n: int, rng: Generator) -> tuple[Floats, Floats]:
    shared = rng.standard_normal((len(sigma), 1)) / sqrt(2 * n)
    own = rng.standard_normal(sigma.shape) / sqrt(2 * sqrt(n))
    sigma = sigma * np.exp(shared + own)  # eq. 2.10 to 2.12, which misprint the two rates
    return sigma * rng.standard_normal(sigma.shape), sigma  # eq. 2.8


def confine(x: Floats, boundary: Boundary) -> Floats:
    """Bring points back into the unit cube."""
    if boundary == "clip":
        return np.clip(x, 0, 1)
    return np.abs(x - 2 * np.rint(x / 2))  # a triangle wave, so any overshoot folds back


def select(
    parents: Population, offspring: Population, settings: StrategySettings, scope: Scope = "global"
) -> Population:
    """The next mu parents: the fittest of all, or the fittest mu / k of each species (4.2.1)."""
    pool = offspring + parents if settings.selection == "plus" else offspring
    if scope == "global":
        return pool[pool.errors.argsort(kind="stable")[: settings.mu]]
    return pool[np.lexsort((pool.errors, pool.ranks_in_species()))[: settings.mu]]
