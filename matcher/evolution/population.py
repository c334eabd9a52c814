"""Individuals (eq. 2.4), and the families that they breed in."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from matcher.evolution.run import Floats, Indices, Solutions


@dataclass(slots=True)
class Population:
    """A row for each individual."""

    x: Floats
    sigma: Floats
    errors: Floats
    """Infinite until evaluated."""
    species: Indices
    """The cluster that a parent belongs to, or that an offspring was bred in."""

    @classmethod
    def unevaluated(cls, x: Floats, sigma: Floats, species: Indices) -> "Population":
        return cls(x, sigma, np.full(len(x), np.inf), species)

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: Indices) -> "Population":
        return Population(self.x[rows], self.sigma[rows], self.errors[rows], self.species[rows])

    def __add__(self, other: "Population") -> "Population":
        return Population(
            np.concatenate([self.x, other.x]),
            np.concatenate([self.sigma, other.sigma]),
            np.concatenate([self.errors, other.errors]),
            np.concatenate([self.species, other.species]),
        )

    def ranks_in_species(self) -> Indices:
        """Each individual's place in its own species, 0 for the fittest."""
        order = np.lexsort((self.errors, self.species))
        sorted_species = self.species[order]
        ranks = np.empty(len(self), dtype=np.intp)
        ranks[order] = np.arange(len(self)) - sorted_species.searchsorted(sorted_species)
        return ranks

    def representatives(self) -> "Population":
        """The fittest of each species, in the order of the species."""
        fittest = np.flatnonzero(self.ranks_in_species() == 0)
        return self[fittest[self.species[fittest].argsort()]]

    def solutions(self) -> Solutions:
        return Solutions(self.x, self.errors)


@dataclass(slots=True)
class Families:
    """Who may mate with whom: a whole population, a few parents, or a hard or fuzzy cluster."""

    members: Indices
    """Rows of the parent population, family after family."""
    sizes: Indices
    shares: Floats | None = None
    """A row for each family of its members' shares, where they are not equal."""

    @classmethod
    def of_rows(cls, table: Indices, shares: Floats | None = None) -> "Families":
        sizes = np.full(len(table), table.shape[1])
        return cls(table.ravel(), sizes, shares)

    @classmethod
    def of_species(cls, species: Indices) -> "Families":
        return cls(species.argsort(kind="stable"), np.bincount(species))

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def starts(self) -> Indices:
        return self.sizes.cumsum() - self.sizes

    def means(self, values: Floats) -> Floats:
        """Each family's centre of mass."""
        shares = np.repeat(1 / self.sizes, self.sizes) if self.shares is None else self.shares
        return np.add.reduceat(values[self.members] * shares.reshape(-1, 1), self.starts)

    def draw(self, families: Indices, count: int, rng: Generator) -> Indices:
        """`count` members of each of the given families, drawn by their shares."""
        if self.shares is None:
            places = rng.random((len(families), count)) * self.sizes[families][:, None]
            return self.members.take(places.astype(np.intp) + self.starts[families][:, None])
        # Stochastic universal sampling, then a shuffle: the same chances as draw by draw, sooner.
        draws = count * np.bincount(families, minlength=len(self))
        edges = self.shares.cumsum(axis=1)
        passed = (edges / edges[:, -1:] * draws[:, None] + rng.random((len(self), 1))).astype(int)
        pool = self.members.repeat(np.diff(passed, prepend=0).ravel())
        for family in np.split(pool, draws.cumsum()):
            rng.shuffle(family)
        return pool.reshape(-1, count)[families.argsort(kind="stable").argsort()]
