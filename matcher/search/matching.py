"""From a target to its matches, by any algorithm."""

from collections.abc import Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from joblib import cpu_count

from matcher.common.errors import SettingError
from matcher.evolution import optimise
from matcher.evolution.run import Progress
from matcher.search.algorithms import check_settings
from matcher.search.distinct import distinct
from matcher.search.objective import Objective
from matcher.search.pursuit import pursuit
from matcher.sound.spectra import Frames
from matcher.synth.models import FUNDAMENTAL, Model
from matcher.synth.patch import Patch

MAX_MATCHES = 1000
FRAMES_A_THREAD = 400  # fewer take less time than handing them over


class Match(NamedTuple):
    patch: Patch
    error: float
    """On the search's own frames and window."""


@dataclass(frozen=True)
class Found:
    matches: list[Match]
    """Distinct by sound, best first."""
    evaluations: int
    history: np.ndarray
    """Rows of the evaluations so far and the best error so far."""
    frames: Frames


def find_matches(
    target: np.ndarray,
    *,
    model: Model | str = "dynamic-3",
    algorithm: str = "pursuit",
    matches: int = 1,
    frames: Frames | None = None,
    window: int = 5,
    evaluations: int | None = None,
    seed: int = 0,
    fundamental: float | None = None,
    settings: Mapping[str, Any] | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Found:
    """Find up to `matches` patches that sound like `target`, which is mono at 44.1 kHz.

    By default a static model is fitted to one frame and any other to all, within the algorithm's
    own budget, on every core. The result depends on `seed` but not on `threads`.
    `progress(done, total, best_error)` is called from the caller's thread.
    """
    model = Model.parse(model)
    chosen = check_settings(algorithm, model, settings)
    _check_counts(0, seed=seed)
    _check_counts(1, matches=matches, evaluations=evaluations, threads=threads)
    if matches > MAX_MATCHES:
        raise SettingError(f"matches must be at most {MAX_MATCHES}, not {matches}")
    if frames is None:
        frames = 1 if model.kind == "static" else "all"
    fundamental = FUNDAMENTAL if fundamental is None else fundamental
    objective = Objective(target, model, frames=frames, window=window, fundamental=fundamental)
    threads = threads or cpu_count()
    with ThreadPoolExecutor(threads) as pool:
        common: dict[str, Any] = {
            "seed": seed,
            "budget": evaluations,
            "progress": progress,
        } | chosen
        if algorithm == "pursuit":
            result = pursuit(objective, pool, matches=matches, **common)
        else:
            errors = partial(_share_out, objective, pool=pool, threads=threads)
            result = optimise(algorithm, errors, [(0, 1)] * model.dimensions, **common)
    places = distinct(objective, objective.space.unfold(result.solutions), matches)
    found = [Match(objective.patch(result.solutions[i]), float(result.errors[i])) for i in places]
    return Found(found, result.evaluations, result.history, frames)


def _check_counts(least: int, **counts: int | None) -> None:
    for name, count in counts.items():
        if count is not None and (not isinstance(count, Integral) or count < least):
            raise SettingError(f"{name} must be a whole number from {least} up, not {count!r}")


def _share_out(
    objective: Objective, points: np.ndarray, pool: Executor, threads: int
) -> np.ndarray:
    shares = min(threads, len(points), len(points) * len(objective.starts) // FRAMES_A_THREAD)
    if shares < 2:
        return objective(points)
    return np.concatenate(list(pool.map(objective, np.array_split(points, shares))))
