"""Pursuit: grow patches an element at a time, refine them by least squares, and regrow the best.

seeds = pairs of carrier and modulator frequencies that the target suggests     (seeds)
for a coarse sketch of the frames, and then a finer one:                        (rounds)
    until the sketch's share of the budget is spent:
        breed children side by side, each by one move from a good parent:       (breeding)
            regrow    drop elements, and add those that best explain the rest   (bank)
            retune    move a carrier to one of its sidebands
            reshape   redraw part of an envelope
            cross     take an element from another parent
        refine them by the Levenberg-Marquardt method                           (refine)
        keep the best that differ in sound, and are in the target's octave      (tuning)
refine the finalists on every frame
"""

from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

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
POLISH = 500
"""Evaluations kept back for refining each finalist on every frame."""
PROBED, TUNED, EXPLORED = 0.06, 0.65, 0.75
"""How much of the budget has gone by the end of each stage of exploring."""
MUCH_CLOSER = 0.5
"""Free frequencies always fit a little better, so they must halve the error to be believed."""

_libraries = cache(ThreadpoolController)


def pursuit(task: Task) -> Result:
    """Search for patches among which `matches` are distinct, within `budget` evaluations."""
    objective, matches, budget, progress = task.objective, task.matches, task.budget, task.progress
    coarse, fine = (objective.sketch(count) for count in SKETCHES[objective.model.kind])
    frames, finalists = len(objective.starts), max(matches, 2)
    reserve = POLISH * finalists * frames
    base, each = EFFORT[objective.model.kind]
    effort = (base + each * objective.model.elements) * len(fine.starts)
    total = budget * frames if budget else effort + reserve
    searching = total - min(reserve, total // 4) if budget else effort
    rng = np.random.default_rng(task.seed)
    rounds = Rounds(
        objective, rng, task.pool, total, progress, matches, task.settings["population"]
    )
    with _libraries().limit(limits=1, user_api="blas"):  # its threads would only fight with ours
        kept, seeds = _explore(rounds, coarse, searching, task.settings["in_tune"])
        kept = rounds.evolve(kept, seeds, fine, searching)
        points, errors = rounds.polish(kept, seeds, finalists)
    if progress:
        progress(total // frames, total // frames, float(errors[0]))
    history = np.array(rounds.history)
    history[:, 1] = np.maximum(history[:, 1], errors[0])  # a patch out of tune does not count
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
