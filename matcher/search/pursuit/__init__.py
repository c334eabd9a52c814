"""Pursuit: grow patches an element at a time, refine them by derivatives, and regrow the best.

A natural model, or any metric but relative spectral error, is fitted to the `whole_sound`:

    outline = the target's bands, partials and noise, with its pitch curve undone   (outline)
    several times, side by side:                                                    (arranging)
        add the element that best fits the outline, until the patch is whole
        until a third of the budget is spent, make one move and keep it if it helps:
            exchange  add an element, and drop the one that is then missed least
            replace   drop an element or two, and grow others
            retune    move a carrier to one of its sidebands
    follow the metric's gradient briefly from each patch, and on from the best      (adam)
    slow any envelope that would click where the target does not                    (clicks)
    if the metric has no gradient, do all that by blended distance, then climb      (climbing)

Under relative spectral error, a static, dynamic or shaped model is fitted `frame_by_frame`:

    seeds = pairs of frequencies from the target's partials, or its harmonics       (seeds)
    for a coarse sketch of the frames, and then a finer one:
        until the sketch's share of the budget is spent:
            breed children side by side, each by one move from a good parent:       (breeding)
                regrow    drop elements, and add those that best explain the rest   (bank)
                retune    move a carrier to one of its sidebands
                reshape   redraw part of an envelope
                cross     take an element from another parent
            refine them by the Levenberg-Marquardt method                           (refine)
            keep the best that differ in sound, and are in the target's octave
    refine the finalists on every frame
    slow any envelope that would click where the target does not                    (clicks)
"""

from dataclasses import replace

import numpy as np

from matcher.evolution.run import Result
from matcher.search.algorithms import Task
from matcher.search.objective import Objective
from matcher.search.pursuit.clicks import best_without_clicks
from matcher.search.pursuit.frame_by_frame import frame_by_frame
from matcher.search.pursuit.whole_sound import whole_sound


def pursuit(task: Task) -> Result:
    """Search for patches among which `matches` are distinct, within `budget` evaluations."""
    objective = task.objective
    if isinstance(objective, Objective):
        found = frame_by_frame(task)
        points = best_without_clicks(task, objective, found.solutions)
        errors = objective(points)
    else:
        found = whole_sound(task)
        points, errors = found.solutions, found.errors
    history = found.history.copy()
    # A patch that is out of tune, or clicks, does not count as the best so far.
    history[:, 1] = np.maximum(history[:, 1], errors[0])
    history[-1, 1] = errors[0]
    return replace(found, solutions=points, errors=errors, history=history)
