"""The part of a recipe that the console offers. It needs NumPy, so it is imported when used."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

import matcher
from evalapp.console import sets
from evalapp.console.uploads import Uploads
from matcher.common.errors import one_of
from matcher.common.settings import InvalidSettings, check_settings, mistake
from matcher.search.settings import AlgorithmName, SearchOptions, Seed, default_model
from matcher.sound.metrics import METRICS
from matcher.synth.models import MAX_ELEMENTS, Model

# Where the form's fields differ from a recipe's. A control called `elements` or `matches` would
# hide that member of its form from scripts.
FIELDS = {"models": "model", "matches": "count", "seeds": "seed", "settings": "algorithms"}

# Only a name: the console never loads a file or a function that a request names.
KnownMetric = Annotated[str, AfterValidator(lambda name: one_of("metric", name, METRICS))]


class Matching(sets.Named, SearchOptions):
    contrived: int = Field(
        0,
        ge=0,
        le=1_000,
        title="Contrived targets",
        description="Random FM tones to match as well as, or in place of, recordings.",
    )
    credit: str | None = Field(None, description="Who made the recordings, for the set's record.")
    licence: str | None = Field(None, description="The terms on which they may be used.")

    choose: Literal["ladder", "best", "disagreement"] = Field("ladder", title="Matches to keep")
    algorithms: list[AlgorithmName] = Field(["pursuit"], min_length=1)
    count: int | None = Field(
        None, ge=1, title="Number of matches", description="By default five, or each search's best."
    )
    model: Literal["natural", "dynamic", "shaped", "static", "dx7"] | None = Field(
        None,
        description="By default natural, which follows vibrato and noise. "
        "The thesis's algorithms have dynamic.",
    )
    size: int | None = Field(
        None,
        ge=1,
        le=MAX_ELEMENTS,
        title="Elements",
        description="Pairs of a carrier and its modulator. By default six if natural, else three.",
    )
    objectives: list[KnownMetric] = Field(
        [],
        title="Search by",
        description="What the search minimises. With none ticked, it is a blend chosen for ears "
        "for the natural model, and relative spectral error for the others. To compare "
        "objectives, tick several and keep the best of each.",
    )
    metrics: list[KnownMetric] = Field(
        [],
        title="Grade by",
        description="One metric for a ladder's steps, or the two that are to disagree. With none "
        "ticked, relative spectral error, against log-mel distance for a disagreement.",
    )
    distances: list[float] = Field(
        [], description="Each rung's distance from the target. By default, from best to poor."
    )
    around_match: bool = Field(
        False,
        title="Build the ladder around the best match",
        description="That match becomes the target, so that distances can run down to nothing.",
    )
    seconds: float | None = Field(None, description="The longest excerpt of a target to match.")
    seed: Seed = Field(0, description="The same seed and sounds give the same set.")
    as_is: bool = Field(False, description="No trimming, excerpt or change of level.")

    def recipe(self, uploads: Uploads) -> "matcher.Recipe":
        """Uploaded .json files are fitted metrics to search by, and the rest are targets."""
        paths = [uploads.folder / name for name in uploads.names]
        given: dict[str, Any] = self.model_dump(exclude={"name", "size", *FIELDS.values()})
        given |= {
            "targets": [path for path in paths if not is_fitted(path)],
            "objectives": [*self.objectives, *map(str, filter(is_fitted, paths))],
            "algorithms": self.algorithms,
            "models": self._model(),
            "matches": self.count,
            "seeds": self.seed,
            "levels": "equal",  # its sets are for listeners
        }
        try:
            stated = {key: value for key, value in given.items() if value not in (None, [])}
            return check_settings(stated, matcher.Recipe)
        except InvalidSettings as error:
            problems = [
                each._replace(path=tuple(FIELDS.get(str(step), step) for step in each.path[:1]))
                for each in error.problems
            ]
            raise InvalidSettings("", problems) from None

    def _model(self) -> str | None:
        if self.model == "dx7" and self.size:
            raise mistake("size", "does not apply to a DX7 voice, which always has six operators")
        if self.model == "dx7" or not (self.model or self.size):
            return self.model
        usual = (Model.parse(default_model(name)) for name in self.algorithms)
        kind = self.model or min(usual, key=lambda model: model.dimensions).kind
        return f"{kind}-{self.size or (6 if kind == 'natural' else 3)}"


def is_fitted(path: Path) -> bool:
    return path.suffix.lower() == ".json"
