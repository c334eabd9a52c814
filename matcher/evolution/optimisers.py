"""The table of algorithms, and the one way to run any of them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from matcher.common.errors import SettingError, one_of
from matcher.common.progress import Progress
from matcher.common.registry import Registry
from matcher.common.settings import check_settings
from matcher.evolution import settings as kinds
from matcher.evolution.baselines import ga, random_search
from matcher.evolution.ccces import ccces
from matcher.evolution.cces import best_and_random, cces, complete, single_best
from matcher.evolution.ces import ces
from matcher.evolution.es import es
from matcher.evolution.fces import fces
from matcher.evolution.mses import mses
from matcher.evolution.run import Floats, Generations, Objective, Result, Run


@dataclass(frozen=True)
class Optimiser:
    search: Callable[[Run, Any], Generations]
    settings: type[kinds.OptimiserSettings]
    summary: str


_THESIS = {
    "es": Optimiser(es, kinds.ESSettings, "Evolution strategy with one population"),
    "mses": Optimiser(mses, kinds.MSESSettings, "Many (1+1) strategies under the one-fifth rule"),
    "cces1": Optimiser(
        partial(cces, collaboration=single_best),
        kinds.CCES1Settings,
        "Cooperative coevolution with the best collaborators",
    ),
    "cces2": Optimiser(
        partial(cces, collaboration=best_and_random),
        kinds.CCES2Settings,
        "Cooperative coevolution with the best and with random collaborators",
    ),
    "cces-mu": Optimiser(
        partial(cces, collaboration=complete),
        kinds.CCESMuSettings,
        "Cooperative coevolution with all collaborators",
    ),
    "fces": Optimiser(fces, kinds.FCESSettings, "Evolution strategy that mates in fuzzy clusters"),
    "ces": Optimiser(ces, kinds.CESSettings, "Clustering evolution strategy: a solution a niche"),
    "ccces": Optimiser(ccces, kinds.CCCESSettings, "Cooperative coevolution of linked niches"),
    "ga": Optimiser(ga, kinds.GASettings, "Canonical binary genetic algorithm"),
    "random": Optimiser(random_search, kinds.RandomSettings, "Uniform random search"),
}
OPTIMISERS = Registry(f"{__name__}:OPTIMISERS", _THESIS)


def optimise(
    name: str,
    objective: Objective,
    bounds: ArrayLike,
    *,
    seed: int = 0,
    budget: int | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Result:
    """Minimise `objective`, which maps (n, d) points to (n,) errors, within (d, 2) `bounds`.

    The search stops after exactly `budget` evaluations or its `generations` setting, whichever is
    given and comes first; with neither, after the thesis's number of generations. It calls
    `progress(done, total, best_error)` after each batch. The same seed gives the same result.
    """
    box = _check_bounds(bounds)
    name = one_of("algorithm", name, OPTIMISERS)
    checked = optimiser_settings(name, settings, len(box))
    if not isinstance(seed, Integral) or seed < 0:
        raise SettingError(f"seed must be a whole number from 0 up, not {seed!r}")
    if budget is not None and (not isinstance(budget, Integral) or budget < 1):
        raise SettingError(f"budget must be a whole number from 1 up, not {budget!r}")
    run = Run(objective, box, seed, checked.evaluations(len(box), budget), progress)
    return run.finish(OPTIMISERS[name].search(run, checked))


def optimiser_settings(
    name: str, given: Mapping[str, Any], dimensions: int
) -> kinds.OptimiserSettings:
    """An optimiser's settings for a problem of this size, or `InvalidSettings`."""
    checked = check_settings(dict(given), OPTIMISERS[name].settings, source=name)
    checked.check_size(dimensions)
    return checked


def _check_bounds(bounds: ArrayLike) -> Floats:
    wanted = "bounds must be one (low, high) pair of numbers for each parameter"
    try:
        box = np.array(bounds, dtype=float)
    except (TypeError, ValueError):
        raise SettingError(wanted) from None
    if box.ndim != 2 or box.shape[1] != 2 or not len(box):
        raise SettingError(f"{wanted}, not an array of shape {box.shape}")
    for i, (low, high) in enumerate(box.tolist()):
        if not 0 < high - low < np.inf:
            raise SettingError(f"bounds[{i}] must be finite with low < high, not ({low}, {high})")
    return box
