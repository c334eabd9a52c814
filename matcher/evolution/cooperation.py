"""What the cooperative strategies share: subpopulations, and whole points made from their parts."""

from collections.abc import Sequence

import numpy as np

from matcher.evolution.operators import initialise
from matcher.evolution.population import Population
from matcher.evolution.run import Floats, Indices, Run
from matcher.evolution.settings import CooperativeSettings


def initialise_subpopulations(
    run: Run, groups: Sequence[Indices], settings: CooperativeSettings
) -> list[Population]:
    """Parents for each group, each evaluated with random members of the others (section 3.7)."""
    subpopulations = [initialise(len(group), settings, run.rng) for group in groups]
    whole = assemble([parents.x for parents in subpopulations], groups)
    for group, parents in zip(groups, subpopulations, strict=True):
        partners = random_partners(run, whole, groups, len(parents))
        parents.errors = run.evaluate(collaborate(parents.x, group, partners))
    return subpopulations


def assemble(parts: Sequence[Floats], groups: Sequence[Indices]) -> Floats:
    """Whole points, row by row, from equally many parts of every group."""
    whole = np.empty((len(parts[0]), sum(map(len, groups))))
    whole[:, np.concatenate(groups)] = np.hstack(parts)
    return whole


def random_partners(run: Run, whole: Floats, groups: Sequence[Indices], count: int) -> Floats:
    """Points that take each group's parameters from a random row of `whole`."""
    return mix(whole, groups, run.rng.integers(len(whole), size=(count, len(groups))))


def every_choice(rows: int, groups: int) -> Indices:
    """Every way to choose one row for each group."""
    return np.arange(rows**groups)[:, None] // rows ** np.arange(groups) % rows


def mix(whole: Floats, groups: Sequence[Indices], choices: Indices) -> Floats:
    """A point for each row of `choices`, which says from which row of `whole` each group comes."""
    owner = np.empty(whole.shape[1], np.intp)
    owner[np.concatenate(groups)] = np.repeat(np.arange(len(groups)), [len(g) for g in groups])
    return whole[choices[:, owner], np.arange(len(owner))]


def collaborate(parts: Floats, group: Indices, partners: Floats) -> Floats:
    """Put each of one group's parts into its partner, or all into a single partner."""
    points = np.empty((*partners.shape[:-2], len(parts), partners.shape[-1]))
    points[...] = partners
    points[..., group] = parts
    return points
