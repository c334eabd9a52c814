"""The clustering evolution strategy (section 4.2): figure 4.1 with hard clusters.

Parents mate and offspring compete only within their species, so each species holds a niche.
"""

from matcher.evolution.clustering import cluster
from matcher.evolution.operators import initialise, mutate, recombine, select
from matcher.evolution.run import Generations, Run
from matcher.evolution.settings import CESSettings


def ces(run: Run, settings: CESSettings) -> Generations:
    parents = initialise(run.dimensions, settings, run.rng)
    parents.errors = run.evaluate(parents.x)
    while True:
        species = cluster(parents, settings.k, run.rng)
        yield parents.representatives().solutions()
        offspring = recombine(parents, species, settings, run.rng)
        offspring = mutate(offspring, settings, run.rng)
        offspring.errors = run.evaluate(offspring.x)
        parents = select(parents, offspring, settings, settings.scope)
