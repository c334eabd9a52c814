"""Each algorithm's settings, and the number of evaluations that they imply."""

from itertools import chain
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import ConfigDict, Field, model_validator

from matcher.common.settings import Settings, mistake
from matcher.evolution.run import Indices

OFFSPRING_PER_PARENT = 7
PARENTS_PER_CLUSTER = 5
TRIALS_TO_CONVERGE = 50  # for each parameter: a (1+1) strategy's progress falls as 1 / n
CLIMBERS = (100, 1400)  # the fewest and the most that the thesis sets on a sound
LARGEST_ARRAY = 50_000_000  # numbers that one step of a generation may hold

Size = Annotated[int, Field(ge=1, le=100_000)]
Step = Annotated[float, Field(gt=0, le=1)]
Probability = Annotated[float, Field(ge=0, le=1)]
Boundary = Literal["reflect", "clip"]
Scope = Literal["restricted", "global"]


class OptimiserSettings(Settings):
    """What all algorithms have: generations, each of a known cost."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)
    usual_generations: ClassVar[int] = 50

    generations: Annotated[int, Field(ge=1, le=1_000_000)] | None = None
    """When to stop: by default at the budget or, without one, after the thesis's number."""

    def evaluations(self, dimensions: int, budget: int | None = None) -> int:
        """How many evaluations a search with these settings makes."""
        if budget and not self.generations:
            return budget
        planned = self._cost(dimensions, self.generations or self.usual_generations)
        return min(planned, budget or planned)

    def check_size(self, dimensions: int) -> None:
        """Refuse settings that do not fit a problem of this many parameters."""
        if self._rows(dimensions) * dimensions > LARGEST_ARRAY:
            raise mistake(
                (),
                f"with {dimensions} parameters, one generation would hold more than "
                f"{LARGEST_ARRAY:,} numbers; use a smaller population, or fewer clusters or groups",
            )

    def _cost(self, dimensions: int, generations: int) -> int:
        return generations * self._rows(dimensions)

    def _rows(self, dimensions: int) -> int:
        """The most points that a generation holds at once."""
        raise NotImplementedError


class RandomSettings(OptimiserSettings):
    population: Size = 1400
    """Points drawn in each generation."""

    def _rows(self, dimensions: int) -> int:
        return self.population


class GASettings(RandomSettings):
    population: Annotated[int, Field(ge=2, le=10_000)] = 1400
    """Chromosomes in each generation."""
    bits: Annotated[int, Field(ge=1, le=32)] = 16
    """Length of each parameter's gene."""
    crossover_rate: Probability = 0.6
    """Chance that a child has two parents."""
    mutation_rate: Probability = 0.01
    """Chance that each bit flips."""


class StepSettings(OptimiserSettings):
    """What every evolution strategy has."""

    step: Step = 0.1
    """First step size, as a share of each parameter's range."""
    largest_step: Step | None = None
    """No step size grows past this: by default the first."""
    boundary: Boundary = "reflect"
    """What happens to a step that leaves the bounds."""

    @property
    def sigma_max(self) -> float:
        return self.largest_step or self.step

    @model_validator(mode="after")
    def _starts_within_limit(self) -> Self:
        if self.step > self.sigma_max:
            raise mistake("step", f"cannot exceed largest_step ({self.sigma_max})")
        return self


class MSESSettings(StepSettings):
    population: Annotated[int, Field(ge=1, le=10_000)] | None = None
    """Number of (1+1) strategies: by default as many as the budget lets converge."""
    period: Size | None = None
    """Generations between changes of step size: by default as many as there are parameters."""

    def climbers(self, dimensions: int, budget: int) -> int:
        if self.population or self.generations:
            return self._rows(dimensions)
        return int(np.clip(budget // (TRIALS_TO_CONVERGE * dimensions), *CLIMBERS))

    def _rows(self, dimensions: int) -> int:
        return self.population or max(CLIMBERS)


class StrategySettings(StepSettings):
    """What all the multi-membered strategies have."""

    parents: Annotated[int, Field(ge=1, le=10_000)] = 200
    """Mu: the parents in a population."""
    offspring: Size | None = None
    """Lambda: by default seven for each parent."""
    selection: Literal["comma", "plus"] = "comma"
    """Whether parents die (comma) or compete with their offspring (plus)."""
    recombination: Literal["discrete", "intermediate", "centroid"] = "discrete"
    """Copy each parameter from a parent, or take the parents' mean (intermediate or centroid)."""
    step_recombination: Literal["inherited", "averaged"] = "inherited"
    """Whether discrete recombination copies a step size with its parameter, or averages them."""
    mutation: Literal["derandomised", "log-normal"] = "derandomised"
    """How step sizes adapt."""
    damping: Size | None = None
    """The n in the rates of adaptation: by default the parameters that a population holds."""

    @property
    def mu(self) -> int:
        return self.parents

    @property
    def lam(self) -> int:
        return self.offspring or OFFSPRING_PER_PARENT * self.parents

    @model_validator(mode="after")
    def _has_enough_offspring(self) -> Self:
        if self.selection == "comma" and self.lam < self.mu:
            raise mistake(
                "offspring",
                f"comma selection cannot choose {self.mu} parents from {self.lam} offspring",
            )
        return self

    def _cost(self, dimensions: int, generations: int) -> int:
        return self.mu + generations * self.lam

    def _rows(self, dimensions: int) -> int:
        return self.mu + self.lam


class ESSettings(StrategySettings):
    mixing: Size | None = None
    """Rho: the parents of each offspring, by default all of them."""

    @property
    def rho(self) -> int:
        return self.mixing or self.parents

    @model_validator(mode="after")
    def _has_enough_mates(self) -> Self:
        if self.rho > self.mu:
            raise mistake("mixing", f"cannot exceed parents ({self.mu})")
        return self

    def _rows(self, dimensions: int) -> int:
        return max(super()._rows(dimensions), self.lam * self.rho if self.rho < self.mu else 0)


class CESSettings(StrategySettings):
    clusters: Annotated[int, Field(ge=1, le=2000)] | None = None
    """The number of species: by default one for every five parents."""
    scope: Scope = "restricted"
    """Whether offspring compete within their cluster or with everyone."""

    @property
    def k(self) -> int:
        return self.clusters or max(1, self.parents // PARENTS_PER_CLUSTER)

    @model_validator(mode="after")
    def _has_enough_members(self) -> Self:
        if self.k > self.mu:
            raise mistake("clusters", f"cannot exceed parents ({self.mu})")
        return self


class FCESSettings(CESSettings):
    scope: Scope = "global"
    """Whether offspring compete within their cluster or with everyone."""
    fuzziness: Annotated[float, Field(ge=1.05, le=10)] = 2.0
    """The exponent m of fuzzy c-means."""

    def _rows(self, dimensions: int) -> int:
        return max(super()._rows(dimensions), self.k * self.mu)


class CooperativeSettings(StrategySettings):
    """What the strategies that give each group of parameters its own population have."""

    usual_groups: ClassVar[int | None] = None  # None is one for each parameter

    parents: Annotated[int, Field(ge=1, le=10_000)] = 50
    """Mu: the parents in each subpopulation."""
    groups: Size | list[list[int]] | None = None
    """The decomposition: lists of parameter indices, or a number of groups of neighbours."""

    def decomposition(self, dimensions: int) -> list[Indices]:
        """The parameters of each subpopulation."""
        if isinstance(self.groups, list):
            if not all(self.groups) or sorted(chain(*self.groups)) != list(range(dimensions)):
                raise mistake(
                    "groups",
                    f"must hold each of the parameters 0 to {dimensions - 1} exactly "
                    "once, with no group empty",
                )
            return [np.array(group) for group in self.groups]
        count = self.groups or min(self.usual_groups or dimensions, dimensions)
        if count > dimensions:
            raise mistake("groups", f"{dimensions} parameters cannot make {count} groups")
        return np.array_split(np.arange(dimensions), count)


class CCES1Settings(CooperativeSettings, ESSettings):
    def _collaborations(self, groups: int) -> int:
        return 1

    def _cost(self, dimensions: int, generations: int) -> int:
        p = len(self.decomposition(dimensions))
        return p * (self.mu + generations * self.lam * self._collaborations(p))

    def _rows(self, dimensions: int) -> int:
        p = len(self.decomposition(dimensions))
        return max(super()._rows(dimensions), self.lam * self._collaborations(p))


class CCES2Settings(CCES1Settings):
    usual_generations: ClassVar[int] = 25

    def _collaborations(self, groups: int) -> int:
        return 2


class CCESMuSettings(CCES1Settings):
    usual_groups: ClassVar[int | None] = 2

    parents: Annotated[int, Field(ge=1, le=10_000)] = 12
    """Mu: the parents in each subpopulation."""

    def _collaborations(self, groups: int) -> int:
        return self.mu ** (groups - 1)


class CCCESSettings(CooperativeSettings, CESSettings):
    usual_groups: ClassVar[int | None] = 3

    def _cost(self, dimensions: int, generations: int) -> int:
        p = len(self.decomposition(dimensions))
        return p * self.mu + self.k**p + generations * p * (self.lam + self.k**p)

    def _rows(self, dimensions: int) -> int:
        return max(super()._rows(dimensions), self.k ** len(self.decomposition(dimensions)))
