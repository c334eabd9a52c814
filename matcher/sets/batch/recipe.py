"""A recipe: which targets to match, with which searches, and which matches to keep.

`plan` turns it into jobs, one for each trial.
"""

import glob
import hashlib
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from matcher.common.errors import SettingError, SoundError, suggest
from matcher.common.files import distinct, natural_order, printable, safe_name
from matcher.common.settings import InvalidSettings, Place, Problem, read_settings
from matcher.search.algorithms import check_settings
from matcher.search.settings import AlgorithmName, MetricName, ModelName, SearchOptions, Seed
from matcher.sets.manifest import SET_FILES, Failure
from matcher.sound.audio import is_sound, open_sound
from matcher.sound.prepare import MAX_SECONDS, MIN_SECONDS
from matcher.synth.models import Model

MAX_TARGETS = 100_000
MAX_BYTES = 500_000_000  # of a target's file
MAX_STIMULI = 1000  # kept or tried, in one trial
CHOSEN = 5  # matches in a ladder or a disagreement, as in the thesis
APPLIES_TO = {
    "metrics": ["disagreement"],
    **{name: ["ladder"] for name in ("gap", "close", "poor")},
    **{name: ["ladder", "disagreement"] for name in ("candidates", "redraws")},
}


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | int | PathLike | Model) else value


def _unrepeated(values: list) -> list:
    return list(dict.fromkeys(values))


OneOrMore = BeforeValidator(_listed)
Unrepeated = AfterValidator(_unrepeated)


def default_algorithm(choose: object) -> str:
    """A ladder or a disagreement needs poor matches too, and pursuit finds only close ones."""
    return "ces" if choose in ("ladder", "disagreement") else "pursuit"


class Search(NamedTuple):
    model: str
    algorithm: str
    seed: int


class Recipe(SearchOptions):
    """Every target is searched with every model, algorithm and seed."""

    targets: Annotated[list[Path], OneOrMore] = Field(default_factory=list, max_length=MAX_TARGETS)
    contrived: int = Field(0, ge=0, le=MAX_TARGETS)
    contrived_model: ModelName | None = None
    seconds: float | None = Field(None, ge=MIN_SECONDS, le=MAX_SECONDS)
    as_is: bool = False

    models: Annotated[list[ModelName], OneOrMore, Unrepeated] = Field(["dynamic-3"], min_length=1)
    algorithms: Annotated[list[AlgorithmName], OneOrMore, Unrepeated] = Field(
        ["pursuit"], min_length=1
    )
    seeds: Annotated[list[Seed], OneOrMore, Unrepeated] = Field([0], min_length=1)
    settings: dict[str, dict[str, Any]] = Field(default_factory=dict)

    choose: Literal["best", "ladder", "disagreement"] = "best"
    matches: int | None = Field(None, ge=1, le=100)
    levels: Literal["equal", "as-matched"] | None = None
    metrics: Annotated[list[MetricName], OneOrMore, Unrepeated] | None = None
    candidates: int = Field(40, ge=2, le=MAX_STIMULI)
    gap: float = Field(0.05, gt=0)
    close: float = Field(0.25, gt=0)
    poor: float = Field(0.6, ge=0, le=1)
    redraws: int = Field(30, ge=0, le=1000)

    @model_validator(mode="before")
    @classmethod
    def _default_algorithm(cls, given: Any) -> Any:
        if isinstance(given, dict):
            return {"algorithms": default_algorithm(given.get("choose"))} | given
        return given

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        mistakes = {**self._mistakes_of_choice(), **self._mistakes_of_search()}
        if not self.targets and not self.contrived:
            mistakes["targets",] = "name some sounds, or ask for contrived targets"
        if mistakes:
            raise InvalidSettings("", [Problem(at, None, cause) for at, cause in mistakes.items()])
        return self

    def _mistakes_of_choice(self) -> dict[Place, str]:
        for name, choices in APPLIES_TO.items():
            changed = getattr(self, name) != type(self).model_fields[name].default
            if changed and self.choose not in choices:
                return {(name,): f'has no effect with choose = "{self.choose}"'}
        if self.metrics is not None and len(self.metrics) != 2:
            return {("metrics",): "takes two different metrics"}
        if self.choose != "best" and self.kept < 2:
            return {("matches",): f"a {self.choose} needs at least 2"}
        if self.choose == "ladder" and self.gap * (self.kept - 1) >= 1:
            return {("gap",): f"{self.kept} rungs {self.gap:g} apart do not fit errors of 0 to 1"}
        count = len(self.models) * len(self.algorithms) * len(self.seeds) * self.wanted
        if count > MAX_STIMULI:
            return {(): f"a trial would take {count} matches, and the limit is {MAX_STIMULI}"}
        if count < self.kept:
            return {("candidates",): f"{self.kept} matches cannot be chosen from {count}"}
        return {}

    def _mistakes_of_search(self) -> dict[Place, str]:
        mistakes: dict[Place, str] = {}
        for name in sorted(self.settings.keys() - self.algorithms):
            mistakes["settings", name] = f"is not in algorithms; {suggest(name, self.algorithms)}"
        for name, model in product(self.algorithms, self.models):
            try:
                check_settings(name, Model.parse(model), self.settings.get(name, {}))
            except InvalidSettings as error:
                mistakes |= {("settings", name, *each.path): each.cause for each in error.problems}
            except SettingError as error:
                named = [key for key in self.settings.get(name, {}) if key in str(error)]
                mistakes["settings", name, *named[:1]] = str(error)
        return mistakes

    @property
    def searches(self) -> list[Search]:
        return [Search(*each) for each in product(self.models, self.algorithms, self.seeds)]

    @property
    def kept(self) -> int:
        """How many matches are kept: of each search if the best, and otherwise of each trial."""
        return self.matches or (1 if self.choose == "best" else CHOSEN)

    @property
    def wanted(self) -> int:
        """How many matches each search is asked for."""
        return self.kept if self.choose == "best" else self.candidates

    @property
    def levelling(self) -> str:
        """Worse matches are quieter, so those chosen for a listening test are equalised."""
        return self.levels or ("as-matched" if self.choose == "best" else "equal")

    @property
    def chosen_by(self) -> list[str]:
        if self.choose == "disagreement":
            return self.metrics or ["relative_spectral_error", "log_mel_distance"]
        return ["relative_spectral_error"]


def read_recipe(path: str | PathLike[str]) -> Recipe:
    """Read a TOML recipe. Its targets are relative to its own folder."""
    recipe = read_settings(path, Recipe)
    written = (Path(str(target).replace("\\", "/")).expanduser() for target in recipe.targets)
    recipe.targets = [Path(path).parent / target for target in written]
    return recipe


@dataclass(frozen=True)
class Job:
    """A trial to make: of the recording at `path`, or else of contrived target `number`."""

    name: str
    recipe: Recipe  # without its list of targets
    searches: list[Search]
    path: Path | None = None
    number: int = 0

    @property
    def label(self) -> str:
        """What messages and the manifest call the target."""
        return printable(self.path.name or str(self.path)) if self.path else self.name

    def failure(self, cause: str) -> Failure:
        return Failure(name=self.name, cause=f"{self.label}: {cause}")

    def content(self) -> bytes | None:
        """The recording's bytes, for a worker that may not share this disk."""
        if self.path is None:
            return None
        with open_sound(self.path, self.label):  # refuses an over-long file before it is loaded
            if self.path.stat().st_size > MAX_BYTES:
                raise SoundError(f"{self.label}: larger than {MAX_BYTES // 10**6} MB")
            return self.path.read_bytes()

    def key(self, content: bytes | None) -> str:
        """The same for two jobs only if they make the same trial."""
        settings = [self.recipe.model_dump(), self.searches, self.number]
        digest = hashlib.sha256(json.dumps(settings, sort_keys=True, default=str).encode())
        digest.update(content or b"")
        return digest.hexdigest()


def plan(recipe: Recipe) -> list[Job]:
    bare = recipe.model_copy(update={"targets": [], "contrived": 0})
    groups = _by_preparation(recipe)
    jobs = [
        Job(safe_name(path.stem) + suffix, bare, searches, path)
        for path in find_sounds(recipe.targets)
        for suffix, searches in groups.items()
    ]
    searches = recipe.searches
    jobs += [Job(f"tone{n}", bare, searches, number=n) for n in range(1, recipe.contrived + 1)]
    if len(jobs) > MAX_TARGETS:
        raise SettingError(f"the recipe has {len(jobs):,} trials; the limit is {MAX_TARGETS:,}")
    names = distinct((job.name for job in jobs), taken=SET_FILES)
    return [replace(job, name=name) for job, name in zip(jobs, names, strict=True)]


def _by_preparation(recipe: Recipe) -> dict[str, list[Search]]:
    """Static models fit an excerpt and the rest the whole note, so they cannot share a trial."""
    static = [each for each in recipe.searches if Model.parse(each.model).steady]
    others = [each for each in recipe.searches if each not in static]
    if recipe.as_is or not (static and others):
        return {"": recipe.searches}
    return {"": others, "-steady": static}


def find_sounds(targets: Iterable[Path]) -> list[Path]:
    """The files that files, folders and patterns such as `notes/*.wav` stand for, each once."""
    found = []
    for target in targets:
        if target.is_dir():
            files = list(filter(is_sound, target.iterdir()))
        elif not target.exists() and re.search(r"[*?]", str(target)):
            pattern = str(target).replace("[", "[[]")  # brackets are common in folders' names
            files = list(filter(is_sound, map(Path, glob.glob(pattern, recursive=True))))  # noqa: PTH207
        else:
            files = [target]
        if not files:
            raise SettingError(f"{target}: there are no sound files here")
        found += sorted(files, key=natural_order)
    return list(dict.fromkeys(found))
