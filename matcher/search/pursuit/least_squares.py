"""Pursuit frame by frame, where the error is a sum of squares.

It explores on a few of the objective's frames, goes on with more, and polishes on all of them.
"""

import numpy as np

from matcher.evolution.run import Result
from matcher.search.algorithms import Task
from matcher.search.objective import Objective
from matcher.search.pursuit.refine import Fits
from matcher.search.pursuit.rounds import EXACT, Rounds
from matcher.search.pursuit.seeds import Seeds, find_seeds

SKETCHES = {"static": (4, 8), "dynamic": (24, 80), "shaped": (48, 144)}
"""The most frames that the search looks at: at first, and later."""
EFFORT = {"static": (10_000, 10_000), "dynamic": (20_000, 20_000), "shaped": (12_000, 8_000)}
"""The default budget, in evaluations of the finer sketch: a base, and so many an element."""
POPULATION = 8
POLISH = 500
"""Evaluations kept back for refining each finalist on every frame."""
PROBED, TUNED, EXPLORED = 0.06, 0.65, 0.75
"""How much of the budget has gone by the end of each stage of exploring."""
MUCH_CLOSER = 0.5
"""Free frequencies always fit a little better, so they must halve the error to be believed."""


def by_least_squares(task: Task) -> Result:
    objective, matches, budget, progress = task.objective, task.matches, task.budget, task.progress
    assert isinstance(objective, Objective)
    coarse, fine = (objective.sketch(count) for count in SKETCHES[objective.model.kind])
    frames, finalists = len(objective.starts), max(matches, 2)
    reserve = POLISH * finalists * frames
    base, each = EFFORT[objective.model.kind]
    effort = (base + each * objective.model.elements) * len(fine.starts)
    total = budget * frames if budget else effort + reserve
    searching = total - min(reserve, total // 4) if budget else effort
    rng = np.random.default_rng(task.seed)
    population = task.settings["population"] or POPULATION
    rounds = Rounds(objective, rng, task.pool, total, progress, matches, population)
    kept, seeds = _explore(rounds, coarse, searching, task.settings["in_tune"])
    kept = rounds.evolve(kept, seeds, fine, searching)
    points, errors = rounds.polish(kept, seeds, finalists)
    if progress:
        progress(total // frames, total // frames, float(errors[0]))
    history = np.array(rounds.history)
    return Result(points.reshape(len(points), -1), errors, rounds.evaluations, history)


def _explore(rounds: Rounds, sketch: Objective, budget: int, in_tune: bool) -> tuple[Fits, Seeds]:
    """Search coarsely, and settle whether frequencies are free or held to a pitch's harmonics."""
    nothing = Fits(sketch.space.unfold(np.empty((0, sketch.dimensions))), np.empty(0))
    free, tuned = find_seeds(rounds.objective, rounds.rng)
    if not (tuned and tuned.tuning):
        return rounds.evolve(nothing, free, sketch, EXPLORED * budget), free
    # What seems a pitched note may be FM that only nearly repeats, so free frequencies get a try.
    freed = rounds.evolve(nothing, free, sketch, PROBED * budget)
    if freed.errors[0] < EXACT:
        return freed, free
    held = rounds.evolve(nothing, tuned, sketch, TUNED * budget)
    freed = rounds.evolve(Fits.join(held, freed), free, sketch, EXPLORED * budget)
    much_closer = freed.errors[0] < MUCH_CLOSER * held.errors[0]
    if not in_tune or (much_closer and tuned.tuning.has_pitch(freed.points[0])):
        return freed, free
    return held, tuned
