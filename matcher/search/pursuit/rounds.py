"""Pursuit's population, its rounds of breeding, and the accounts of its budget.

In each round a fixed number of children are bred side by side, each from its own random numbers,
so the result does not depend on how many threads there are.
"""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from matcher.common.progress import Progress
from matcher.search.objective import Objective
from matcher.search.pursuit.bank import Bank
from matcher.search.pursuit.breeding import Breeder
from matcher.search.pursuit.refine import Fits, Refiner
from matcher.search.pursuit.seeds import Seeds
from matcher.search.pursuit.tuning import refine_in_tune

BROOD = 8  # children bred side by side, and so the most threads that help
EXACT = 1e-3
"""An error that ends the search."""
NICHE, LEAST_NICHE = 0.5, 0.02
"""Parents differ in sound by this share of the best error, and by no less than the second."""
POLISH_STEPS = 30  # a ceiling: refining stops by itself once it gains nothing

Work = Callable[[Refiner, Fits], Fits]


@dataclass
class Rounds:
    """One search. `total`, `spent` and every `until` count frames transformed."""

    objective: Objective
    rng: np.random.Generator
    pool: Executor
    total: int
    progress: Progress | None
    matches: int
    population: int
    spent: int = 0
    history: list[tuple[int, float]] = field(default_factory=list)
    _leader: np.ndarray = field(default_factory=lambda: np.empty(0))
    _best: float = np.inf

    @property
    def evaluations(self) -> int:
        return -(-self.spent // len(self.objective.starts))

    def evolve(self, kept: Fits, seeds: Seeds, sketch: Objective, until: float) -> Fits:
        """Breed on a sketch of the objective until that much is spent, or the match is exact."""
        kept = self._measure(kept, sketch)
        adapted = self._rework(kept, partial(Refiner.refine, steps=4), sketch, until)
        kept = self._survivors(Fits.join(adapted, kept), seeds, sketch)
        bank, cost = None, 0
        while not len(kept.points) or (self.spent + cost < until and not self._done(kept)):
            bank = bank or Bank(sketch, seeds.pairs, self.rng)
            before = self.spent
            children = self._breed(kept.points[: self.population], bank, seeds, until)
            kept = self._survivors(Fits.join(kept, *children), seeds, sketch)
            cost = self.spent - before
            self._record(kept)
        return kept

    def polish(self, kept: Fits, seeds: Seeds, finalists: int) -> Fits:
        """Everything kept, measured on every frame, and the best of it also refined there."""
        work = refine_in_tune if seeds.tuning else partial(Refiner.refine, leeway=np.inf)
        plain = self._measure(kept, self.objective)
        steps = partial(work, steps=POLISH_STEPS)
        polished = self._rework(plain.best(finalists), steps, self.objective, self.total)
        fits = _allowed(Fits.join(polished, plain), seeds)
        self._record(fits)
        return fits

    def _breed(self, parents: np.ndarray, bank: Bank, seeds: Seeds, until: float) -> list[Fits]:
        refiners = [Refiner(bank.objective, (until - self.spent) / BROOD) for _ in range(BROOD)]
        breeders = map(partial(Breeder, bank, seeds), refiners, self.rng.spawn(BROOD))
        children = list(self.pool.map(lambda breeder: breeder.child(parents), breeders))
        self.spent += sum(refiner.spent for refiner in refiners)
        return children

    def _measure(self, fits: Fits, objective: Objective) -> Fits:
        self.spent += len(fits.points) * len(objective.starts)
        return Fits(fits.points, objective.errors(fits.points))

    def _rework(self, fits: Fits, work: Work, objective: Objective, until: float) -> Fits:
        """Work on each patch, side by side."""
        singles = [fits.take([place]) for place in range(len(fits.points))]
        refiners = [Refiner(objective, (until - self.spent) / len(singles)) for _ in singles]
        worked = Fits.join(fits.best(0), *self.pool.map(work, refiners, singles))
        self.spent += sum(refiner.spent for refiner in refiners)
        return worked

    def _survivors(self, fits: Fits, seeds: Seeds, sketch: Objective) -> Fits:
        """The next parents, and after them any others that may be wanted as matches."""
        fits = _allowed(fits, seeds)
        niche = max(NICHE * fits.errors.min(initial=1), LEAST_NICHE)
        parents = sketch.distinct(fits.points, self.population, niche)
        matches = sketch.distinct(fits.points, self._candidates)
        return fits.take(list(dict.fromkeys(parents + matches)))

    @property
    def _candidates(self) -> int:
        return 2 * self.matches - 1  # some will merge when they are polished

    def _done(self, kept: Fits) -> bool:
        if kept.errors[0] >= EXACT:
            return False
        return len(self.objective.distinct(kept.points, self._candidates)) == self._candidates

    def _record(self, fits: Fits) -> None:
        """Note the best error so far, on every frame, whichever frames the search is looking at."""
        frames = len(self.objective.starts)
        if not np.array_equal(fits.points[:1], self._leader):
            self._leader = fits.points[:1]
            self._best = min(self._best, float(self.objective.errors(self._leader)[0]))
            self.spent += frames
        self.history.append((self.evaluations, self._best))
        if self.progress:
            total = self.total // frames
            self.progress(min(self.evaluations, total), total, self._best)


def _allowed(fits: Fits, seeds: Seeds) -> Fits:
    """Best first, without any in the wrong octave."""
    return (seeds.tuning.in_octave(fits) if seeds.tuning else fits).best()
