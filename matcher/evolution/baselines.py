"""The canonical binary genetic algorithm (figure 2.2), and random search.

A chromosome is a row of whole numbers, one gene for each parameter, read as a single string of
bits with each gene's highest bit first.
"""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from matcher.evolution.run import SHORTLIST, Floats, Generations, Indices, Run, Solutions
from matcher.evolution.settings import GASettings, RandomSettings

Chromosomes = NDArray[np.int64]


def random_search(run: Run, settings: RandomSettings) -> Generations:
    kept = Solutions(np.empty((0, run.dimensions)), np.empty(0))
    while True:
        x = run.rng.random((settings.population, run.dimensions))
        errors = run.evaluate(x)
        kept = Solutions(np.vstack([kept.x, x]), np.append(kept.errors, errors)).best(SHORTLIST)
        yield kept


def ga(run: Run, settings: GASettings) -> Generations:
    levels = 2**settings.bits
    genes = run.rng.integers(levels, size=(settings.population, run.dimensions))
    while True:
        x = genes / (levels - 1)
        errors = run.evaluate(x)
        yield Solutions(x, errors).best(SHORTLIST)
        pool = genes[roulette(errors, run.rng)]
        genes = flip_bits(cross_over(pool, settings, run.rng), settings, run.rng)


def roulette(errors: Floats, rng: Generator) -> Indices:
    """A mating pool, drawn in proportion to how far each error is below the worst."""
    finite = np.isfinite(errors)
    fitness = np.where(finite, errors[finite].max() - errors, 0) if finite.any() else finite
    total = fitness.sum()
    return rng.choice(len(errors), len(errors), p=fitness / total if total else None)


def cross_over(pool: Chromosomes, settings: GASettings, rng: Generator) -> Chromosomes:
    """Single-point crossover: each string's head, then the tail of its neighbour in the pool."""
    count, n = pool.shape
    length = n * settings.bits
    crossing = rng.random(count) < settings.crossover_rate
    cuts = np.where(crossing, rng.integers(1, max(length, 2), size=count), length)
    gene_ends = settings.bits * np.arange(1, n + 1)
    tails = (1 << np.clip(gene_ends - cuts[:, None], 0, settings.bits)) - 1
    return (pool & ~tails) | (np.roll(pool, 1, axis=0) & tails)


def flip_bits(genes: Chromosomes, settings: GASettings, rng: Generator) -> Chromosomes:
    """Invert each bit with the same small chance, drawing only the places that flip."""
    total = genes.size * settings.bits
    places = rng.choice(total, rng.binomial(total, settings.mutation_rate), replace=False)
    gene, bit = np.divmod(places, settings.bits)
    flipped = genes.flatten()
    np.bitwise_xor.at(flipped, gene, 1 << bit)
    return flipped.reshape(genes.shape)
