"""How pursuit makes one child: by growing or varying a patch, and then refining it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from matcher.search.pursuit.bank import Bank
from matcher.search.pursuit.refine import Fits, Refiner
from matcher.search.pursuit.seeds import Seeds
from matcher.synth.models import DEPTH, FREQUENCY

PROPOSALS = 12  # measuring one costs far less than refining it, so more are measured than run
# Proposals race. Each stage has a number of runners, and the steps of refinement that they take.
TRIAL, HEAT, FINAL = (5, 3), (2, 4), (1, 10)
GREED = 3  # the best of eight parents is chosen half of the time
WORTH_FREEING = 0.93
"""Freed frequencies also bend to hide other faults, so they must cut the error to this share."""


@dataclass
class Breeder:
    """Has its own random numbers and allowance, so that many can work at once."""

    bank: Bank
    seeds: Seeds
    refiner: Refiner
    rng: np.random.Generator

    def child(self, parents: np.ndarray) -> Fits:
        """A child of `parents`, which are best first and may be none; then rivals that it beat."""
        runners = self._vary(parents) if len(parents) else self._grow([])
        winner = self._run(self._run(runners, *HEAT), *FINAL)
        rivals = runners.take(np.argsort(runners.errors, kind="stable")[HEAT[0] :])
        return Fits.join(winner if self.seeds.tuning else self._freed(winner), rivals)

    def _vary(self, parents: np.ndarray) -> Fits:
        parent = parents[int(len(parents) * self.rng.random() ** GREED)]
        moves = self._moves(self.bank.objective.model.kind == "dynamic")
        move = list(moves)[self.rng.choice(len(moves), p=list(moves.values()))]
        return move(parent, parents)

    def _moves(self, adsr: bool) -> dict[Callable[[np.ndarray, np.ndarray], Fits], float]:
        """Each move and its chance. Only an ADSR has local minima that reshaping must escape."""
        return {
            self._retune: 0.15,
            self._reshape: 0.3 if adsr else 0.0,
            self._cross: 0.08 if adsr else 0.13,
            self._regrow: 0.47 if adsr else 0.72,
        }

    def _regrow(self, parent: np.ndarray, _parents: np.ndarray) -> Fits:
        """Drop an element, or less often several, and grow others in their place."""
        dropped = self.rng.geometric(0.6)
        return self._grow(list(self.rng.permutation(parent)[dropped:]))

    def _grow(self, elements: list[np.ndarray]) -> Fits:
        """Add the most rewarding of the bank's proposals, again and again, up to a whole patch."""
        among = self.rng.choice(self.seeds.shortlists)
        while True:
            residual = self.refiner.residual(np.array(elements))
            proposals = self.bank.propose(residual, PROPOSALS, among, self.rng)
            runners = self._trial(np.array([[*elements, each] for each in proposals]))
            elements = list(runners.best(1).points[0])
            if len(elements) == self.bank.objective.model.elements:
                return runners

    def _retune(self, point: np.ndarray, _parents: np.ndarray) -> Fits:
        """Copies with one carrier moved to a sideband, or to the bank's nearest pair to that."""
        e = self.rng.integers(len(point))
        carrier, modulator = point[e, :, FREQUENCY]
        moved = np.abs([[carrier + k * modulator, modulator] for k in (-2, -1, 0, 1, 2)])
        distances = np.abs(moved[:, None] - self.bank.pairs).sum(axis=2)
        pairs = np.concatenate([moved, self.bank.pairs[distances.argmin(axis=1)]])
        pairs = pairs[(pairs <= 1).all(axis=1) & (pairs != [carrier, modulator]).any(axis=1)]
        points = np.repeat(point[None], len(pairs), axis=0)
        points[:, e, :, FREQUENCY] = pairs
        return self._trial(points if len(points) else point[None])

    def _reshape(self, point: np.ndarray, _parents: np.ndarray) -> Fits:
        """Copies with some of one element's depths and envelopes drawn afresh."""
        points = np.repeat(point[None], TRIAL[0], axis=0)
        for each in points:
            shape = each[self.rng.integers(len(point)), :, DEPTH:]
            redrawn = self.rng.random(shape.shape) < 0.3
            shape[redrawn] = self.rng.random(redrawn.sum())
        return self._trial(points)

    def _cross(self, point: np.ndarray, parents: np.ndarray) -> Fits:
        """Copies with one element taken from any parent."""
        points = np.repeat(point[None], PROPOSALS, axis=0)
        for each in points:
            each[self.rng.integers(len(point))] = self.rng.choice(self.rng.choice(parents))
        return self._trial(points)

    def _trial(self, points: np.ndarray) -> Fits:
        return self._run(self.refiner.measure(points), *TRIAL)

    def _run(self, fits: Fits, runners: int, steps: int) -> Fits:
        return self.refiner.refine(fits.best(runners), steps, leeway=self.seeds.leeway)

    def _freed(self, held: Fits) -> Fits:
        freed = self.refiner.refine(held, TRIAL[1], leeway=np.inf)
        if freed.errors[0] > WORTH_FREEING * held.errors[0]:
            return held
        return self.refiner.refine(freed, FINAL[1], leeway=np.inf)
