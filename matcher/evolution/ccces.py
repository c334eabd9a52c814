"""The clustering cooperative coevolution strategy (figure 5.4).

Each group of parameters has its own CES. Every species is linked to one species of each other
group, and its offspring are evaluated with the representatives of those.
"""

from collections.abc import Sequence

import numpy as np

from matcher.evolution.clustering import cluster
from matcher.evolution.cooperation import Decomposition, every_choice, initialise_subpopulations
from matcher.evolution.operators import mutate, recombine, select
from matcher.evolution.run import Floats, Generations, Indices, Run, Solutions
from matcher.evolution.settings import CCCESSettings


def ccces(run: Run, settings: CCCESSettings) -> Generations:
    problem = Decomposition(settings.decomposition(run.dimensions))
    parents = initialise_subpopulations(run, problem, settings)
    species = [cluster(subpopulation, settings.k, run.rng) for subpopulation in parents]
    representatives = [subpopulation.representatives().x for subpopulation in parents]
    links, linked = calculate_linkage(run, problem, representatives)
    yield linked
    while True:
        for p in range(len(problem)):
            offspring = recombine(parents[p], species[p], settings, run.rng)
            offspring = mutate(offspring, settings, run.rng)
            partners = linked_partners(offspring.species, links[:, p], linked)
            offspring.errors = run.evaluate(problem.collaborate(p, offspring.x, partners))
            parents[p] = select(parents[p], offspring, settings, settings.scope)
            species[p] = cluster(parents[p], settings.k, run.rng)
            representatives[p] = parents[p].representatives().x
            links, linked = calculate_linkage(run, problem, representatives)
            yield linked


def linked_partners(species: Indices, linked_species: Indices, linked: Solutions) -> Floats:
    """Each offspring's collaborators: the point made by the one link that its species is in."""
    link_of_species = linked_species.argsort()
    return linked.x[link_of_species[species]]


def calculate_linkage(
    run: Run, problem: Decomposition, representatives: Sequence[Floats]
) -> tuple[Indices, Solutions]:
    """Try every combination of species. Return the (k, groups) links, and the points they make."""
    combinations = every_choice(len(representatives[0]), len(problem))
    points = problem.mix(problem.assemble(representatives), combinations)
    errors = run.evaluate(points)
    chosen = exclusive_links(combinations, errors)
    return combinations[chosen], Solutions(points[chosen], errors[chosen])


def exclusive_links(combinations: Indices, errors: Floats) -> Indices:
    """The fittest combination, then the fittest that shares no species with it, and so on."""
    left, chosen = errors.argsort(kind="stable"), []
    while left.size:
        chosen.append(left[0])
        left = left[(combinations[left] != combinations[left[0]]).all(axis=1)]
    return np.array(chosen)
