"""The table of search algorithms, and their settings. Importing it compiles nothing."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from pydantic import BaseModel, Field

from matcher import evolution
from matcher.common import settings
from matcher.common.errors import SettingError
from matcher.search import thesis
from matcher.synth.models import Model


class PursuitSettings(settings.Settings):
    population: int = Field(8, ge=1, le=256, description="Distinct patches kept as parents")
    in_tune: bool = Field(True, description="Hold a pitched target's match to its harmonics")


class Algorithm(NamedTuple):
    summary: str
    settings: type[BaseModel]


ALGORITHMS = {
    "pursuit": Algorithm(
        "Grows patches from the target's partials, and refines them by least squares",
        PursuitSettings,
    ),
    **{name: Algorithm(each.summary, each.settings) for name, each in evolution.OPTIMISERS.items()},
}


def check_settings(
    algorithm: str, model: Model | str, given: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """The given settings over the algorithm's defaults for this model, or a `SettingError`."""
    if algorithm not in ALGORITHMS:
        hint = settings.suggest(str(algorithm), ALGORITHMS)
        raise SettingError(f"there is no algorithm {algorithm!r}; {hint}")
    model = Model.parse(model)
    chosen = thesis.defaults(algorithm, model) | dict(given or {})
    if algorithm == "pursuit":
        return settings.check_settings(chosen, PursuitSettings, source=algorithm).model_dump()
    evolution.check_settings(algorithm, chosen, model.dimensions)
    return chosen
