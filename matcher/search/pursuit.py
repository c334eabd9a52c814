"""Pursuit: grow patches an element at a time, refine them by least squares, and regrow the best.

The search runs in rounds. In each, a fixed number of children are bred side by side, each from its
own random numbers, so the result does not depend on how many threads there are.
"""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import cache, partial

import numpy as np
from threadpoolctl import ThreadpoolController

from matcher.evolution.run import Progress, Result
from matcher.search.bank import Bank
from matcher.search.breeding import Breeder
from matcher.search.distinct import distinct
from matcher.search.objective import Objective
from matcher.search.refine import Fits, Refiner
from matcher.search.seeds import Seeds, find_seeds
from matcher.sound.patch import Patch
from matcher.sound.pitch import estimate_pitch
from matcher.sound.space import FREQUENCY
from matcher.sound.synthesis import render

BROOD = 8
EXACT = 1e-3
"""An error that ends the search, being about that of a 16-bit copy of a quiet sound."""
NICHE, LEAST_NICHE = 0.5, 0.02
"""Parents differ in sound by this share of the best error, and at least by the second figure."""
EFFORT = {"static": 40_000, "dynamic": 80_000, "shaped": 60_000}
"""The default budget, in evaluations of the finer sketch."""
SKETCHES = {"static": (4, 8), "dynamic": (24, 80), "shaped": (48, 144)}
"""The most frames that the search looks at: at first, and later."""
PROBE_SHARE, IN_TUNE_SHARE, COARSE_SHARE = 0.06, 0.65, 0.75
"""How much of the budget has gone by the end of each stage of `_explore`."""
POLISH = 500
"""Evaluations kept back for refining each finalist on every frame."""
POLISH_STEPS = 15

CENT = 2 ** (1 / 1200) - 1
DETUNINGS = 1 + CENT * np.arange(-6, 7)
LEEWAY = 3 * CENT
IN_TUNE = 5 * CENT
WORTH_FREEING = 0.5

_libraries = cache(ThreadpoolController)


def pursuit(
    objective: Objective,
    pool: Executor,
    *,
    matches: int,
    seed: int,
    budget: int | None,
    progress: Progress | None,
    population: int,
    in_tune: bool,
) -> Result:
    """Search for at least `matches` distinct patches, within about `budget` evaluations."""
    coarse, fine = (objective.sketch(count) for count in SKETCHES[objective.model.kind])
    frames, finalists = len(objective.starts), max(matches, 2)
    reserve = POLISH * finalists * frames
    total = budget * frames if budget else EFFORT[objective.model.kind] * len(fine.starts) + reserve
    searching = total - min(reserve, total // 4)
    rng = np.random.default_rng(seed)
    search = _Search(objective, rng, pool, total, progress, matches, population)
    with _libraries().limit(limits=1, user_api="blas"):  # its threads would only fight with ours
        kept, seeds = _explore(search, coarse, searching, in_tune)
        kept = search.evolve(kept, seeds, fine, searching)
        points, errors = search.polish(kept, seeds, finalists)
    if progress:
        progress(total // frames, total // frames, float(errors[0]))
    history = np.array(search.history)
    history[:, 1] = np.maximum(history[:, 1], errors[0])  # a patch out of tune does not count
    return Result(points.reshape(len(points), -1), errors, search.evaluations, history)


def _explore(
    search: "_Search", sketch: Objective, budget: int, in_tune: bool
) -> tuple[Fits, Seeds]:
    """Search coarsely, and settle whether frequencies are free or held to a pitch's harmonics."""
    objective = search.objective
    nothing = Fits(objective.space.unfold(np.empty((0, objective.dimensions))), np.empty(0))
    free, tuned = find_seeds(objective.target, objective.space.highest, search.rng)
    if tuned is None:
        return search.evolve(nothing, free, sketch, COARSE_SHARE * budget), free
    # What seems a pitched note may be FM that only nearly repeats, so free frequencies get a try.
    freed = search.evolve(nothing, free, sketch, PROBE_SHARE * budget)
    if freed.errors[0] < EXACT:
        return freed, free
    held = search.evolve(nothing, tuned, sketch, IN_TUNE_SHARE * budget)
    freed = search.evolve(Fits.join(held, freed), free, sketch, COARSE_SHARE * budget)
    much_closer = freed.errors[0] < WORTH_FREEING * held.errors[0]
    if not in_tune or (much_closer and _has_pitch(objective.patch(freed.points[0]), tuned.pitch)):
        return freed, free
    return held, tuned


def _has_pitch(patch: Patch, pitch: float) -> bool:
    return abs((estimate_pitch(render(patch)) or 0) / pitch - 1) < IN_TUNE


@dataclass
class _Search:
    objective: Objective
    rng: np.random.Generator
    pool: Executor
    total: int
    """The budget. Like `spent`, it counts frames transformed."""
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
        kept = self._each(partial(Refiner.refine, steps=4), kept, sketch, until)
        bank, cost = None, 0
        while not len(kept.points) or (self.spent + cost < until and not self._done(kept)):
            bank = bank or Bank(sketch, seeds.pairs, self.rng)
            refiners = [Refiner(sketch, (until - self.spent) / BROOD) for _ in range(BROOD)]
            breeders = [
                Breeder(bank, refiner, rng, pitched=seeds.pitch > 0)
                for refiner, rng in zip(refiners, self.rng.spawn(BROOD), strict=True)
            ]
            children = self.pool.map(
                Breeder.child, breeders, [kept.points[: self.population]] * BROOD
            )
            kept = self._survivors(Fits.join(kept, *children).best(), sketch)
            cost = sum(refiner.spent for refiner in refiners)
            self.spent += cost
            self._record(kept.points[:1])
        return kept

    def polish(self, kept: Fits, seeds: Seeds, finalists: int) -> Fits:
        """Everything kept, measured on every frame, and the best of it refined there."""
        fits = self._each(lambda _, fits: fits, kept, self.objective, self.total)
        how = (
            _polish_in_tune
            if seeds.pitch
            else partial(Refiner.refine, steps=2 * POLISH_STEPS, leeway=np.inf)
        )
        fits = Fits.join(
            self._each(how, fits.best(finalists), self.objective, self.total), fits
        ).best()
        self._record(fits.points[:1])
        return fits

    def _each(
        self, how: Callable[[Refiner, Fits], Fits], fits: Fits, objective: Objective, until: float
    ) -> Fits:
        """Measure each patch afresh and work on it, side by side. The best comes first."""
        refiners = [
            Refiner(objective, (until - self.spent) / len(fits.points)) for _ in fits.points
        ]
        parts = self.pool.map(
            lambda each, point: how(each, each.measure(point[None])), refiners, fits.points
        )
        fits = Fits.join(fits.best(0), *parts)
        self.spent += sum(refiner.spent for refiner in refiners)
        return fits.best()

    def _survivors(self, fits: Fits, sketch: Objective) -> Fits:
        """The next parents, and after them any others that may be wanted as matches."""
        niche = max(NICHE * fits.errors[0], LEAST_NICHE)
        parents = distinct(sketch, fits.points, self.population, niche)
        matches = distinct(sketch, fits.points, 2 * self.matches - 1)
        return fits.take(list(dict.fromkeys(parents + matches)))

    def _done(self, kept: Fits) -> bool:
        wanted = 2 * self.matches - 1  # some merge when they are polished
        return (
            kept.errors[0] < EXACT and len(distinct(self.objective, kept.points, wanted)) == wanted
        )

    def _record(self, leader: np.ndarray) -> None:
        """Note the best error so far, on every frame, whichever frames the search is looking at."""
        if not np.array_equal(leader, self._leader):
            self._leader, self._best = (
                leader,
                min(self._best, float(self.objective.errors(leader)[0])),
            )
            self.spent += len(self.objective.starts)
        self.history.append((self.evaluations, self._best))
        if self.progress:
            total = self.total // len(self.objective.starts)
            self.progress(min(self.evaluations, total), total, self._best)


def _polish_in_tune(refiner: Refiner, fits: Fits) -> Fits:
    # Moving all frequencies as one keeps the partials that elements share from beating.
    detuned = np.repeat(fits.points, len(DETUNINGS), axis=0)
    detuned[..., FREQUENCY] *= DETUNINGS[:, None, None]
    fits = refiner.refine(refiner.measure(np.minimum(detuned, 1)).best(1), POLISH_STEPS)
    return refiner.refine(fits, POLISH_STEPS, leeway=LEEWAY)
