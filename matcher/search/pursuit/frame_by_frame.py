"""Pursuit frame by frame, where the error is a sum of squares.

It explores on a few of the objective's frames, goes on with more, and polishes on all of them.
In each round a fixed number of children are bred side by side, each from its own random numbers,
so the result does not depend on how many threads there are.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from matcher.evolution.run import Result
from matcher.search.algorithms import Task
from matcher.search.objective import Objective
from matcher.search.pursuit.bank import Bank
from matcher.search.pursuit.breeding import Breeder
from matcher.search.pursuit.refine import Fits, Refiner
from matcher.search.pursuit.seeds import Seeds, find_seeds, refine_in_tune

SKETCHES = {"static": (4, 8), "dynamic": (24, 80), "shaped": (48, 144)}
"""The most frames that the search looks at: at first, and later."""
EFFORT = {"static": (10_000, 10_000), "dynamic": (20_000, 20_000), "shaped": (12_000, 8_000)}
"""The default budget, in evaluations of the finer sketch: a base, and so many an element."""
POPULATION = 8  # enough for parents of several kinds, few enough for each to have children
POLISH = 500
"""Evaluations kept back for refining each finalist on every frame."""
PROBED, TUNED, EXPLORED = 0.06, 0.65, 0.75
"""How much of the budget has gone by the end of each stage of exploring."""
MUCH_CLOSER = 0.5
"""Free frequencies always fit a little better, so they must halve the error to be believed."""
BROOD = 8  # children bred side by side, and so the most threads that help
EXACT = 1e-3
"""An error that ends the search."""
NICHE, LEAST_NICHE = 0.5, 0.02
"""Parents differ in sound by this share of the best error, and by no less than the second."""
POLISH_STEPS = 30  # a ceiling: refining stops by itself once it gains nothing

Work = Callable[[Refiner, Fits], Fits]


def frame_by_frame(task: Task) -> Result:
    objective = task.objective
    assert isinstance(objective, Objective)
    coarse, fine = (objective.sketch(count) for count in SKETCHES[objective.model.kind])
    frames, finalists = len(objective.starts), max(task.matches, 2)
    reserve = POLISH * finalists * frames
    base, each = EFFORT[objective.model.kind]
    searching = (base + each * objective.model.elements) * len(fine.starts)
    total = searching + reserve
    if task.budget:
        total = task.budget * frames
        searching = total - min(reserve, total // 4)
    search = _Search(task, objective, total, np.random.default_rng(task.seed))
    kept, seeds = search.explore(coarse, searching)
    kept = search.evolve(kept, seeds, fine, searching)
    points, errors = search.polish(kept, seeds, finalists)
    if task.progress:
        task.progress(total // frames, total // frames, float(errors[0]))
    history = np.array(search.history)
    return Result(points.reshape(len(points), -1), errors, search.evaluations, history)


@dataclass
class _Search:
    """`total`, `spent` and every `until` count frames transformed."""

    task: Task
    objective: Objective
    total: int
    rng: np.random.Generator
    spent: int = 0
    history: list[tuple[int, float]] = field(default_factory=list)
    _leader: np.ndarray = field(default_factory=lambda: np.empty(0))
    _best: float = np.inf

    @property
    def evaluations(self) -> int:
        return -(-self.spent // len(self.objective.starts))

    def explore(self, sketch: Objective, budget: int) -> tuple[Fits, Seeds]:
        """Search coarsely, and settle whether frequencies are free or held to harmonics."""
        nothing = Fits(sketch.space.unfold(np.empty((0, sketch.dimensions))), np.empty(0))
        free, tuned = find_seeds(self.objective, self.rng)
        if not (tuned and tuned.tuning):
            return self.evolve(nothing, free, sketch, EXPLORED * budget), free
        # What seems pitched may be FM that only nearly repeats, so free frequencies get a try.
        freed = self.evolve(nothing, free, sketch, PROBED * budget)
        if freed.errors[0] < EXACT:
            return freed, free
        held = self.evolve(nothing, tuned, sketch, TUNED * budget)
        freed = self.evolve(Fits.join(held, freed), free, sketch, EXPLORED * budget)
        in_tune = self.task.settings["in_tune"]
        much_closer = freed.errors[0] < MUCH_CLOSER * held.errors[0]
        if not in_tune or (much_closer and tuned.tuning.has_pitch(freed.points[0])):
            return freed, free
        return held, tuned

    def evolve(self, kept: Fits, seeds: Seeds, sketch: Objective, until: float) -> Fits:
        """Breed on a sketch of the objective until that much is spent, or the match is exact."""
        kept = self._measure(kept, sketch)
        adapted = self._rework(kept, partial(Refiner.refine, steps=4), sketch, until)
        kept = self._survivors(Fits.join(adapted, kept), seeds, sketch)
        bank, cost = None, 0
        while not len(kept.points) or (self.spent + cost < until and not self._done(kept)):
            bank = bank or Bank(sketch, seeds.pairs, self.rng)
            before = self.spent
            children = self._breed(kept.points[: self._population], bank, seeds, until)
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
        children = list(self.task.pool.map(lambda breeder: breeder.child(parents), breeders))
        self.spent += sum(refiner.spent for refiner in refiners)
        return children

    def _measure(self, fits: Fits, objective: Objective) -> Fits:
        self.spent += len(fits.points) * len(objective.starts)
        return Fits(fits.points, objective.errors(fits.points))

    def _rework(self, fits: Fits, work: Work, objective: Objective, until: float) -> Fits:
        """Work on each patch, side by side."""
        singles = [fits.take([place]) for place in range(len(fits.points))]
        refiners = [Refiner(objective, (until - self.spent) / len(singles)) for _ in singles]
        worked = Fits.join(fits.best(0), *self.task.pool.map(work, refiners, singles))
        self.spent += sum(refiner.spent for refiner in refiners)
        return worked

    def _survivors(self, fits: Fits, seeds: Seeds, sketch: Objective) -> Fits:
        """The next parents, and after them any others that may be wanted as matches."""
        fits = _allowed(fits, seeds)
        niche = max(NICHE * fits.errors.min(initial=1), LEAST_NICHE)
        parents = sketch.distinct(fits.points, self._population, niche)
        matches = sketch.distinct(fits.points, self._candidates)
        return fits.take(list(dict.fromkeys(parents + matches)))

    @property
    def _population(self) -> int:
        return self.task.settings["population"] or POPULATION

    @property
    def _candidates(self) -> int:
        return 2 * self.task.matches - 1  # some will merge when they are polished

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
        if self.task.progress:
            total = self.total // frames
            self.task.progress(min(self.evaluations, total), total, self._best)


def _allowed(fits: Fits, seeds: Seeds) -> Fits:
    """Best first, without any in the wrong octave."""
    return (seeds.tuning.in_octave(fits) if seeds.tuning else fits).best()
