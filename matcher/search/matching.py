"""From a recording to a target, and from a target to its matches by any algorithm."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from matcher.common.errors import SettingError, SoundError
from matcher.common.progress import Progress
from matcher.common.settings import check_settings
from matcher.common.workers import cores
from matcher.search.algorithms import ALGORITHMS, Task, algorithm_settings
from matcher.search.dx7.objective import VoiceObjective
from matcher.search.metric_objective import MetricObjective
from matcher.search.objective import Objective
from matcher.search.settings import Search
from matcher.sound import audio
from matcher.sound.metrics import MetricLike
from matcher.sound.pitch import estimate_pitch
from matcher.sound.prepare import Target, prepare_sound
from matcher.sound.spectra import Frames
from matcher.synth.models import FUNDAMENTAL, Model
from matcher.synth.patch import Patch
from matcher.synth.rendering import render

_libraries = cache(ThreadpoolController)


class Match(NamedTuple):
    patch: Patch
    error: float
    """By the search's own objective, frames and window."""


@dataclass(frozen=True)
class Found:
    matches: list[Match]
    """Distinct by sound, best first."""
    evaluations: int
    history: np.ndarray
    """Rows of the evaluations so far and the best error so far."""
    frames: Frames
    objective: str
    """The name of the metric that was minimised."""
    window: int | None
    """Of the smoothing, if that metric is a form of relative spectral error."""


def prepare_target(
    source: audio.Source,
    model: Model | str = "dynamic-3",
    *,
    seconds: float | None = None,
    as_is: bool = False,
    name: str | None = None,
) -> Target:
    """Read a recording and make it a target for `model`, or raise `SoundError` saying why not.

    A static model gets a steady excerpt (1 s unless `seconds` is given), and any other the note
    from its onset (up to 3 s). `as_is` only mixes and resamples.
    """
    steady = Model.parse(model).steady
    return prepare_sound(source, steady=steady, seconds=seconds, as_is=as_is, name=name)


def find_matches(
    target: np.ndarray,
    *,
    model: Model | str | None = None,
    algorithm: str | None = None,
    objective: MetricLike | Callable[[np.ndarray, np.ndarray], float] | None = None,
    matches: int | None = None,
    frames: Frames | None = None,
    window: int | None = None,
    evaluations: int | None = None,
    seed: int | None = None,
    fundamental: float | None = None,
    settings: Mapping[str, Any] | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Found:
    """Find up to `matches` patches that sound like `target`, which is mono at 44.1 kHz.

    The options and their defaults are those of `Search`. It runs on every core unless `threads`
    is given, and the result depends on `seed` but not on `threads`.
    `progress(done, total, best_error)` is called from the caller's thread.
    """
    given = {k: v for k, v in locals().items() if k in Search.model_fields and v is not None}
    search = check_settings(given, Search)
    chosen = algorithm_settings(search.algorithm, search.model, search.settings)
    if threads is not None and (not isinstance(threads, Integral) or threads < 1):
        raise SettingError(f"threads must be a whole number from 1 up, not {threads!r}")
    threads = threads or cores()
    # The threads of BLAS would only fight with ours, and their number can change its rounding.
    with ThreadPoolExecutor(threads) as pool, _libraries().limit(limits=1, user_api="blas"):
        goal = make_objective(target, search)
        task = Task(
            goal, chosen, search.matches, search.seed, search.evaluations, progress, pool, threads
        )
        result = ALGORITHMS[search.algorithm].run(task)
    if not np.isfinite(result.errors[0]):
        raise SoundError(f"{search.objective.label} is not defined for any sound that was tried")
    found = [
        Match(_with_pitch(goal.patch(result.solutions[i])), float(result.errors[i]))
        for i in goal.distinct(result.solutions, search.matches)
    ]
    frames, window = search.error or ("all", None)
    return Found(found, result.evaluations, result.history, frames, search.objective.name, window)


def make_objective(target: np.ndarray, search: Search) -> Objective | MetricObjective:
    """What every algorithm minimises. Where it can, it renders only the frames that it measures."""
    model, fundamental = Model.parse(search.model), search.fundamental
    if model.natural or model.dx7 or not search.error:
        kind = VoiceObjective if model.dx7 else MetricObjective
        return kind(target, model, search.objective, error=search.error, fundamental=fundamental)
    (frames, window), fundamental = search.error, fundamental or FUNDAMENTAL
    return Objective(target, model, frames=frames, window=window, fundamental=fundamental)


def _with_pitch(patch: Patch) -> Patch:
    pitch = estimate_pitch(render(patch))
    return patch.model_copy(update={"pitch": pitch and round(pitch, 3)})
