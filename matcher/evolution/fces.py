"""The fuzzy clustering evolution strategy (figure 4.1)."""

from matcher.evolution.clustering import cluster_fuzzily
from matcher.evolution.operators import initialise, mutate, recombine, select
from matcher.evolution.run import Generations, Run
from matcher.evolution.settings import FCESSettings


def fces(run: Run, settings: FCESSettings) -> Generations:
    parents = initialise(run.dimensions, settings, run.rng)
    parents.errors = run.evaluate(parents.x)
    while True:
        yield parents.solutions()
        families = cluster_fuzzily(parents, settings.k, settings.fuzziness, run.rng)
        offspring = recombine(parents, families, settings, run.rng)
        offspring = mutate(offspring, settings, run.rng)
        offspring.errors = run.evaluate(offspring.x)
        parents = select(parents, offspring, settings, settings.scope)
