"""What the cooperative strategies share: subpopulations, and whole points made from their parts."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from matcher.evolution.operators import initialise
from matcher.evolution.population import Population
from matcher.evolution.run import Floats, Indices, Run
from matcher.evolution.settings import CooperativeSettings


class Decomposition:
    """A problem's parameters, shared out among groups."""

    def __init__(self, groups: Sequence[Indices]) -> None:
        self.groups = groups
        self._order = np.concatenate(groups).argsort()
        self._owner = np.repeat(np.arange(len(groups)), [len(g) for g in groups])[self._order]

    def __len__(self) -> int:
        return len(self.groups)

    def assemble(self, parts: Sequence[Floats]) -> Floats:
        """Whole points, row by row, from equally many parts of every group."""
        return np.hstack(parts)[:, self._order]

    def mix(self, whole: Floats, choices: Indices) -> Floats:
        """A point for each row of `choices`, which names a row of `whole` for each group."""
        n = whole.shape[1]
        return whole.take(choices.take(self._owner, axis=1) * n + np.arange(n))

    def mix_at_random(self, whole: Floats, count: int, rng: Generator) -> Floats:
        return self.mix(whole, rng.integers(len(whole), size=(count, len(self))))

    def collaborate(self, p: int, parts: Floats, partners: Floats) -> Floats:
        """Put each of group p's parts into its partner, or all into a single partner."""
        points = np.empty((*partners.shape[:-2], len(parts), partners.shape[-1]))
        points[...] = partners
        points[..., self.groups[p]] = parts
        return points


def initialise_subpopulations(
    run: Run, problem: Decomposition, settings: CooperativeSettings
) -> list[Population]:
    """Parents for each group, each evaluated with random members of the others (section 3.7)."""
    subpopulations = [initialise(len(group), settings, run.rng) for group in problem.groups]
    whole = problem.assemble([parents.x for parents in subpopulations])
    for p, parents in enumerate(subpopulations):
        partners = problem.mix_at_random(whole, len(parents), run.rng)
        parents.errors = run.evaluate(problem.collaborate(p, parents.x, partners))
    return subpopulations


def every_choice(rows: int, groups: int) -> Indices:
    """Every way to choose one row for each group."""
    return np.arange(rows**groups)[:, None] // rows ** np.arange(groups) % rows
