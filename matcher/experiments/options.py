"""An experiment's options."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from matcher.common.errors import SettingError, no_such
from matcher.experiments.names import EXPERIMENTS
from matcher.search.settings import ModelName, SearchOptions, Seed
from matcher.sets.batch.recipe import OneOrMore, Unrepeated


class Options(SearchOptions):
    """What is left unset is as in the thesis."""

    algorithms: Annotated[list[str | tuple[str, dict[str, Any]]], OneOrMore] = Field(
        [], max_length=50
    )
    settings: dict[str, Any] = Field({})
    runs: int | None = Field(None, ge=1, le=10_000)
    seed: Seed = 0
    all_rows: bool = False

    models: Annotated[list[ModelName], OneOrMore, Unrepeated] = Field([])
    stimuli: bool = False
    sounds: Annotated[list[Path], OneOrMore] = Field([])


def check_options(name: str, options: Options) -> None:
    """Refuse an option that the experiment would ignore, or that would make it unfair."""
    if name not in EXPERIMENTS:
        raise SettingError(no_such("experiment", name, EXPERIMENTS))
    for option in options.model_dump(exclude_defaults=True):
        if option not in EXPERIMENTS[name].options:
            takers = ", ".join(key for key, each in EXPERIMENTS.items() if option in each.options)
            raise SettingError(f"{option} is not an option of {name}, only of {takers}")
    if options.all_rows and options.algorithms:
        raise SettingError("give either algorithms or all_rows, not both")
    if options.stimuli and len(options.models) > 1:
        raise SettingError("stimuli compare algorithms on one model; name only one")
