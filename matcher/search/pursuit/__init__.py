"""Pursuit: grow patches an element at a time, refine them by derivatives, and regrow the best.

Under relative spectral error, a static, dynamic or shaped model is fitted frame by frame:

    seeds = pairs of carrier and modulator frequencies that the target suggests     (seeds)
    for a coarse sketch of the frames, and then a finer one:                        (least_squares)
        until the sketch's share of the budget is spent:                            (rounds)
            breed children side by side, each by one move from a good parent:       (breeding)
                regrow    drop elements, and add those that best explain the rest   (bank)
                retune    move a carrier to one of its sidebands
                reshape   redraw part of an envelope
                cross     take an element from another parent
            refine them by the Levenberg-Marquardt method                           (refine)
            keep the best that differ in sound, and are in the target's octave      (tuning)
    refine the finalists on every frame

A natural model, or any other metric, is fitted to the whole sound:                 (whole_sound)

    outline = the target's bands, partials and noise, with its pitch curve undone   (outline)
    in several lines side by side:                                                  (arranging)
        grow elements on the outline, then exchange, replace and retune them
    race the lines' patches by descent on the metric's own derivatives              (descent)
    if the metric has none, descend on blended distance, then climb without them    (climbing)

Either way, slow any envelope that would click where the target does not            (clicks)
"""

from dataclasses import replace
from functools import partial

import numpy as np

from matcher.evolution.run import Result
from matcher.search.algorithms import Task
from matcher.search.objective import Objective
from matcher.search.pursuit.clicks import without_clicks
from matcher.search.pursuit.least_squares import by_least_squares
from matcher.search.pursuit.whole_sound import by_descent


def pursuit(task: Task) -> Result:
    """Search for patches among which `matches` are distinct, within `budget` evaluations."""
    objective = task.objective
    found = by_least_squares(task) if isinstance(objective, Objective) else by_descent(task)
    points = _finished(task, found.solutions)
    errors, history = objective(points), found.history.copy()
    # A patch that is out of tune, or clicks, does not count as the best so far.
    history[:, 1] = np.maximum(history[:, 1], errors[0])
    history[-1, 1] = errors[0]
    return replace(found, solutions=points, errors=errors, history=history)


def _finished(task: Task, solutions: np.ndarray) -> np.ndarray:
    """The best, without clicks. Two may then sound alike, and the next takes the place of one."""
    objective, points = task.objective, solutions[:0]
    waiting = solutions[objective.distinct(solutions, 3 * task.matches)]
    while len(waiting) and (wanted := task.matches - len(objective.distinct(points, task.matches))):
        batch, waiting = waiting[:wanted], waiting[wanted:]
        points = np.vstack([points, *task.pool.map(partial(without_clicks, objective), batch)])
        points = points[np.argsort(objective(points), kind="stable")]
    return points
