"""The one table of search algorithms: pursuit, then whatever `OPTIMISERS` holds now.

Importing it compiles nothing.
"""

from collections.abc import Iterator, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from pydantic import BaseModel, Field

from matcher import evolution
from matcher.common import settings
from matcher.common.errors import one_of
from matcher.common.progress import Progress
from matcher.evolution.run import Result
from matcher.search import thesis
from matcher.synth.models import Model

if TYPE_CHECKING:
    from matcher.search.metric_objective import MetricObjective
    from matcher.search.objective import Objective

FRAMES_A_THREAD = 400  # fewer take less time than handing them over


@dataclass(frozen=True)
class Task:
    """What an algorithm is asked to do, and what it may use."""

    objective: "Objective | MetricObjective"
    settings: dict[str, Any]
    matches: int
    seed: int
    budget: int | None
    progress: Progress | None
    pool: Executor
    threads: int


class PursuitSettings(settings.Settings):
    population: int | None = Field(
        None,
        ge=1,
        le=256,
        description="Patches improved side by side: 8 frame by frame, and 4 on the whole sound",
    )
    in_tune: bool = Field(True, description="Hold a pitched target's match to its harmonics")


class Pursuit:
    summary = "Grows patches from the target's partials, and refines them by their derivatives"
    settings = PursuitSettings
    evolutionary = False
    default_model = "natural-6"

    def check(self, model: Model, given: Mapping[str, Any]) -> dict[str, Any]:
        chosen = settings.check_settings(dict(given), PursuitSettings, source="pursuit")
        if model.dx7 and chosen.population:
            raise settings.mistake(
                "population", "has no effect on dx7, which sets it by the budget"
            )
        return chosen.model_dump()

    def run(self, task: Task) -> Result:
        from matcher.search.dx7.racing import pursue_voice
        from matcher.search.pursuit import pursuit

        return pursue_voice(task) if task.objective.model.dx7 else pursuit(task)


@dataclass(frozen=True)
class Evolutionary:
    """An entry of `OPTIMISERS`, with the thesis's settings for each model."""

    name: str
    summary: str
    settings: type[BaseModel]
    evolutionary: ClassVar[bool] = True
    default_model: ClassVar[str] = "dynamic-3"

    def check(self, model: Model, given: Mapping[str, Any]) -> dict[str, Any]:
        chosen = thesis.defaults(self.name, model) | dict(given)
        evolution.optimiser_settings(self.name, chosen, model.dimensions)
        return chosen

    def run(self, task: Task) -> Result:
        return evolution.optimise(
            self.name,
            partial(_share_out, task),
            [(0, 1)] * task.objective.dimensions,
            seed=task.seed,
            budget=task.budget,
            progress=task.progress,
            **task.settings,
        )


def _share_out(task: Task, points: np.ndarray) -> np.ndarray:
    frames = len(points) * task.objective.frames_each
    shares = min(task.threads, len(points), frames // FRAMES_A_THREAD)
    if shares < 2:
        return task.objective(points)
    return np.concatenate(list(task.pool.map(task.objective, np.array_split(points, shares))))


class _Algorithms(Mapping[str, Pursuit | Evolutionary]):
    """A view, so that an optimiser added at any time is an algorithm at once."""

    own: ClassVar = {"pursuit": Pursuit()}

    def __getitem__(self, name: str) -> Pursuit | Evolutionary:
        if name in self.own:
            return self.own[name]
        optimiser = evolution.OPTIMISERS[name]
        return Evolutionary(name, optimiser.summary, optimiser.settings)

    def __iter__(self) -> Iterator[str]:
        return iter(self.own | evolution.OPTIMISERS)

    def __len__(self) -> int:
        return len(self.own | evolution.OPTIMISERS)


ALGORITHMS = _Algorithms()


def check_algorithm(name: str) -> str:
    """The table's spelling of an algorithm's name, or a `SettingError`."""
    return one_of("algorithm", name, ALGORITHMS)


def algorithm_settings(
    algorithm: str, model: Model | str, given: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """The given settings over the algorithm's defaults for this model, or a `SettingError`."""
    return ALGORITHMS[check_algorithm(algorithm)].check(Model.parse(model), given or {})
