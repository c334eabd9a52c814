"""The multi-membered evolution strategy (figure 2.3)."""

from matcher.evolution.operators import initialise, marry, mutate, recombine, select
from matcher.evolution.run import Generations, Run
from matcher.evolution.settings import ESSettings


def es(run: Run, settings: ESSettings) -> Generations:
    parents = initialise(run.dimensions, settings, run.rng)
    parents.errors = run.evaluate(parents.x)
    while True:
        yield parents.solutions()
        offspring = recombine(parents, marry(settings, run.rng), settings, run.rng)
        offspring = mutate(offspring, settings, run.rng)
        offspring.errors = run.evaluate(offspring.x)
        parents = select(parents, offspring, settings)
