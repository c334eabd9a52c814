"""The cooperative coevolution strategy (sections 3.7 and 5.4.3).

Each group of parameters has its own strategy. An offspring earns the best error of its
collaborations with the other groups' parents, and the three variants differ only in who those are.
"""

from collections.abc import Callable, Sequence

import numpy as np

from matcher.evolution.cooperation import (
    assemble,
    collaborate,
    every_choice,
    initialise_subpopulations,
    mix,
    random_partners,
)
from matcher.evolution.operators import marry, mutate, recombine, select
from matcher.evolution.run import Floats, Generations, Indices, Run, Solutions
from matcher.evolution.settings import CCES1Settings

# From the run, all parents (fittest first), the groups, whose turn it is and the offspring count,
# to partners of shape (collaborations, offspring or 1, dimensions).
Collaboration = Callable[[Run, Floats, Sequence[Indices], int, int], Floats]


def cces(run: Run, settings: CCES1Settings, collaboration: Collaboration) -> Generations:
    groups = settings.decomposition(run.dimensions)
    subpopulations = initialise_subpopulations(run, groups, settings)
    ranked = assemble([parents.x[parents.errors.argsort()] for parents in subpopulations], groups)
    while True:
        for p, group in enumerate(groups):
            offspring = recombine(subpopulations[p], marry(settings, run.rng), settings, run.rng)
            offspring = mutate(offspring, settings, run.rng)
            partners = collaboration(run, ranked, groups, p, len(offspring))
            points = collaborate(offspring.x, group, partners).reshape(-1, run.dimensions)
            errors = run.evaluate(points)
            offspring.errors = errors.reshape(-1, len(offspring)).min(axis=0)
            subpopulations[p] = select(subpopulations[p], offspring, settings)
            ranked[:, group] = subpopulations[p].x
        yield Solutions(points, errors).best(settings.mu)


def single_best(run: Run, ranked: Floats, groups: Sequence[Indices], p: int, count: int) -> Floats:
    """CCES1: the fittest parent of every other group."""
    return ranked[None, :1]


def best_and_random(
    run: Run, ranked: Floats, groups: Sequence[Indices], p: int, count: int
) -> Floats:
    """CCES2: the fittest, and then parents drawn anew for each offspring."""
    return np.stack([ranked[:1].repeat(count, axis=0), random_partners(run, ranked, groups, count)])


def complete(run: Run, ranked: Floats, groups: Sequence[Indices], p: int, count: int) -> Floats:
    """CCES-mu: every combination of the other groups' parents."""
    choices = np.insert(every_choice(len(ranked), len(groups) - 1), p, 0, axis=1)
    return mix(ranked, groups, choices)[:, None]
