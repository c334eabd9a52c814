"""The one model of a search's settings, for Python, recipes, experiments and the console."""

from collections.abc import Iterable
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from matcher.common.settings import Place, Settings, mistakes
from matcher.search.algorithms import ALGORITHMS, check_algorithm
from matcher.sound.metrics import Metric, find_metric
from matcher.sound.spectra import MAX_FRAMES, MAX_WINDOW, WINDOW, Frames
from matcher.synth.models import Model

MAX_MATCHES = 1000
ERROR = "relative_spectral_error"
# Its variants are metrics in their own right, which fix one of its settings.
_VARIANTS: dict[str, dict[str, Any]] = {
    ERROR: {},
    "unsmoothed_error": {"window": 1},
    "one_frame_error": {"frames": 1},
    "ten_frame_error": {"frames": 10},
}


def _check_frames(frames: Any) -> Any:
    if str(frames).strip().lower() == "all":
        return "all"
    if not (str(frames).isdecimal() and 1 <= int(frames) <= MAX_FRAMES):
        raise ValueError(f'should be "all" or from 1 to {MAX_FRAMES}, not {frames!r}')
    return int(frames)


ModelName = Annotated[str, BeforeValidator(lambda name: Model.parse(name).name)]
AlgorithmName = Annotated[str, AfterValidator(check_algorithm)]
Seed = Annotated[int, Field(ge=0, lt=2**63)]


def default_model(algorithm: str) -> str:
    return ALGORITHMS[algorithm].default_model


def _open_options(objective: object) -> set[str]:
    """Which of `frames` and `window` an objective leaves open. None stands for the default."""
    name = getattr(objective, "name", objective) or ERROR
    return {"frames", "window"} - _VARIANTS[name].keys() if name in _VARIANTS else set()


class SearchOptions(Settings):
    """What several searches may share. Recipes and experiments extend it with lists of the rest."""

    frames: Annotated[Frames, BeforeValidator(_check_frames)] | None = Field(
        None,
        description="Frames on which relative spectral error is fitted: a number, or all. "
        "By default 1 for static models and all for others. "
        "A number makes that error the default objective.",
    )
    window: int = Field(
        WINDOW,
        ge=1,
        le=MAX_WINDOW,
        description="Width of that error's spectral smoothing, in bins; 1 is none.",
    )
    evaluations: int | None = Field(
        None, ge=1, description="The budget of each search. By default, the algorithm's own."
    )
    fundamental: float | None = Field(
        None,
        ge=10,
        le=5000,
        description="The frequency in hertz of which oscillators are multiples. "
        "By default the note's own pitch for natural models, and 440 for others.",
    )

    def options_for(self, objective: Metric | None) -> dict[str, Any]:
        """These options, as `find_matches` takes them for one of several objectives."""
        closed = {"frames", "window"} - _open_options(objective)
        return self.model_dump(include=SearchOptions.model_fields.keys() - closed)

    def unused_options(self, objectives: Iterable[object]) -> dict[Place, str]:
        """A mistake for each option that all of these metrics, or their names, would ignore."""
        used = set().union(*map(_open_options, objectives or [None]))
        cause = f"has no effect unless an objective is {ERROR}"
        return {(name,): cause for name in self._error_options() if name not in used}

    def _error_options(self) -> list[str]:
        """Those that change relative spectral error from the metric of that name."""
        changed = {"frames": self.frames not in (None, "all"), "window": self.window != WINDOW}
        return [name for name in changed if changed[name]]


class Search(SearchOptions):
    """One search. Once it is checked, its defaults are filled in and `objective` is a `Metric`."""

    algorithm: AlgorithmName = "pursuit"
    model: ModelName = ""
    objective: Any = None
    """Anything that `find_metric` takes, or a function of a target and a sound."""
    seed: Seed = 0
    matches: int = Field(1, ge=1, le=MAX_MATCHES)
    settings: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _fill_defaults(self) -> Self:
        self.model = self.model or default_model(self.algorithm)
        if callable(self.objective) and not isinstance(self.objective, Metric):
            self.objective = Metric(getattr(self.objective, "__name__", "own"), self.objective)
        model = Model.parse(self.model)
        usual = ERROR if self._error_options() else model.default_objective
        self.objective = find_metric(self.objective or usual)
        if unused := self.unused_options([self.objective]):
            raise mistakes(unused)
        fixed = _VARIANTS.get(self.objective.name, {"frames": "all"})
        self.frames = fixed.get("frames") or self.frames or (1 if model.steady else "all")
        self.window = fixed.get("window", self.window)
        return self

    @property
    def error(self) -> tuple[Frames, int] | None:
        """The frames and window, if the objective is a form of relative spectral error."""
        return (self.frames or "all", self.window) if self.objective.name in _VARIANTS else None
