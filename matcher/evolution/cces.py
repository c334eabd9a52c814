"""The cooperative coevolution strategy (sections 3.7 and 5.4.3).

Each group of parameters has its own strategy. An offspring earns the best error of its
collaborations with the other groups' parents, and the three variants differ only in who those are.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from matcher.evolution.cooperation import Decomposition, every_choice, initialise_subpopulations
from matcher.evolution.operators import marry, mutate, recombine, select
from matcher.evolution.run import Floats, Generations, Run, Solutions
from matcher.evolution.settings import CCES1Settings

# Given all parents as whole points (fittest first), whose turn it is and its number of offspring,
# their partners, of shape (collaborations, offspring or 1, dimensions).
Collaboration = Callable[[Decomposition, Floats, int, int, Generator], Floats]


def cces(run: Run, settings: CCES1Settings, collaboration: Collaboration) -> Generations:
    problem = Decomposition(settings.decomposition(run.dimensions))
    parents = initialise_subpopulations(run, problem, settings)
    ranked = problem.assemble([each.x[each.errors.argsort()] for each in parents])
    while True:
        for p, group in enumerate(problem.groups):
            offspring = recombine(parents[p], marry(settings, run.rng), settings, run.rng)
            offspring = mutate(offspring, settings, run.rng)
            partners = collaboration(problem, ranked, p, len(offspring), run.rng)
            points = problem.collaborate(p, offspring.x, partners).reshape(-1, run.dimensions)
            errors = run.evaluate(points)
            offspring.errors = errors.reshape(-1, len(offspring)).min(axis=0)
            parents[p] = select(parents[p], offspring, settings)
            ranked[:, group] = parents[p].x
        yield Solutions(points, errors).best(settings.mu)


def single_best(problem: Decomposition, ranked: Floats, p: int, lam: int, rng: Generator) -> Floats:
    """CCES1: the fittest parent of every other group."""
    return ranked[None, :1]


def best_and_random(
    problem: Decomposition, ranked: Floats, p: int, lam: int, rng: Generator
) -> Floats:
    """CCES2: the fittest, and then parents drawn anew for each offspring."""
    return np.array([ranked[:1].repeat(lam, axis=0), problem.mix_at_random(ranked, lam, rng)])


def complete(problem: Decomposition, ranked: Floats, p: int, lam: int, rng: Generator) -> Floats:
    """CCES-mu: every combination of the other groups' parents."""
    choices = np.insert(every_choice(len(ranked), len(problem) - 1), p, 0, axis=1)
    return problem.mix(ranked, choices)[:, None]
