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

Either way, slow any envelope that would click where the target does not            (clicks)

A metric with no derivatives gets the matches by blended distance, and then hill climbing (climbing)
"""

from dataclasses import replace

import numpy as np

from matcher.evolution.run import Result
from matcher.search.algorithms import Task
from matcher.search.objective import Objective
from matcher.search.pursuit.clicks import best_without_clicks
from matcher.search.pursuit.least_squares import by_least_squares
from matcher.search.pursuit.whole_sound import by_descent


def pursuit(task: Task) -> Result:
    """Search for patches among which `matches` are distinct, within `budget` evaluations."""
    objective = task.objective
    if isinstance(objective, Objective):
        found = by_least_squares(task)
        points = best_without_clicks(task, objective, found.solutions)
    else:
        found = by_descent(task)
        points = found.solutions
    errors, history = objective(points), found.history.copy()
    # A patch that is out of tune, or clicks, does not count as the best so far.
    history[:, 1] = np.maximum(history[:, 1], errors[0])
    history[-1, 1] = errors[0]
    return replace(found, solutions=points, errors=errors, history=history)
