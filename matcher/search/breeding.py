"""How pursuit makes one child: by growing, regrowing or varying a patch, and then refining it."""

from dataclasses import dataclass

import numpy as np

from matcher.search.bank import Bank
from matcher.search.refine import Fits, Refiner
from matcher.sound.space import FREQUENCY

PROPOSALS = 12
# A race: how many of the best go on at each stage, and for how many steps.
TRIAL = (5, 3)
HEAT = (2, 4)
FINAL = (1, 10)
WORTH_RETUNING = 0.93
"""Freed frequencies also bend to hide other faults, so they must cut the error to this share."""


@dataclass
class Breeder:
    """Makes children with its own random numbers and allowance, so that many can work at once."""

    bank: Bank
    refiner: Refiner
    rng: np.random.Generator
    pitched: bool

    def child(self, parents: np.ndarray) -> Fits:
        """A child of one of `parents`, which are best first, followed by the rivals that it beat."""
        nothing = np.empty((0, *parents.shape[2:]))
        fits = (self._vary(parents) if len(parents) else self._grow(nothing)).best()
        rivals = fits.take(np.arange(HEAT[0], len(fits.points)))
        for count, steps in (HEAT, FINAL):
            fits = self.refiner.refine(fits.best(count), steps)
        return Fits.join(fits if self.pitched else self._freed(fits), rivals)

    def _freed(self, fits: Fits) -> Fits:
        freed = self.refiner.refine(fits, 3, leeway=np.inf)
        if freed.errors[0] > WORTH_RETUNING * fits.errors[0]:
            return fits
        return self.refiner.refine(freed, FINAL[1], leeway=np.inf)

    def _vary(self, parents: np.ndarray) -> Fits:
        parent = parents[int(len(parents) * self.rng.random() ** 3.0)]
        chance = self.rng.random()
        if chance < 0.15:
            return self._race(self._retuned(parent))
        if chance < 0.15 + 0.3 and self.bank.objective.model.kind == "dynamic":
            return self._race(self._reshaped(parent))
        if self.rng.random() < 0.15:
            return self._race(self._crossed(parent, parents))
        dropped = self.rng.geometric(0.6)
        return self._grow(self.rng.permutation(parent)[dropped:])

    def _race(self, points: np.ndarray) -> Fits:
        count, steps = TRIAL
        return self.refiner.refine(self.refiner.measure(points).best(count), steps)

    def _grow(self, point: np.ndarray) -> Fits:
        """Add the most rewarding of the bank's proposals, again and again, until the patch is whole."""
        everything = len(self.bank.pairs)
        among = everything if self.pitched else self.rng.choice([4, 8, 16, 64, everything])
        while True:
            elements = self.bank.propose(
                self.refiner.residual(point), PROPOSALS, self.rng, among=among
            )
            fits = self._race(np.array([[*point, element] for element in elements]))
            point = fits.best(1).points[0]
            if len(point) == self.bank.objective.model.elements:
                return fits

    def _reshaped(self, point: np.ndarray) -> np.ndarray:
        """Copies with part of one element's envelopes drawn afresh."""
        points = np.repeat(point[None], 5, axis=0)
        for each in points:
            envelopes = each[self.rng.integers(len(point)), :, 1:]
            redrawn = self.rng.random(envelopes.shape) < 0.3
            envelopes[redrawn] = self.rng.random(redrawn.sum())
        return points

    def _retuned(self, point: np.ndarray) -> np.ndarray:
        """Copies with one element's carrier moved to a sideband, or its pair to the bank's nearest."""
        e = self.rng.integers(len(point))
        carrier, modulator = point[e, :, FREQUENCY]
        moved = np.abs([[carrier + k * modulator, modulator] for k in (-2, -1, 0, 1, 2)])
        distances = np.abs(moved[:, None] - self.bank.pairs).sum(axis=2)
        pairs = np.concatenate([moved, self.bank.pairs[distances.argmin(axis=1)]])
        pairs = pairs[(pairs <= 1).all(axis=1) & (pairs != [carrier, modulator]).any(axis=1)]
        points = np.repeat(point[None], len(pairs), axis=0)
        points[:, e, :, FREQUENCY] = pairs
        return points if len(points) else point[None]

    def _crossed(self, point: np.ndarray, parents: np.ndarray) -> np.ndarray:
        """Copies with one element taken from another parent."""
        points = np.repeat(point[None], PROPOSALS, axis=0)
        donors, given, taken = self.rng.integers(
            [[len(parents)], [len(point)], [len(point)]], size=(3, PROPOSALS)
        )
        points[np.arange(PROPOSALS), taken] = parents[donors, given]
        return points
