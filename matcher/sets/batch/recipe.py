"""A recipe: which targets to match, with which searches, and which matches to keep.

`plan` turns it into jobs, one for each trial.
"""

import glob
import hashlib
import json
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    InstanceOf,
    PlainSerializer,
    PrivateAttr,
    model_validator,
)

from matcher.common.errors import SettingError, SoundError, no_such, suggest
from matcher.common.files import distinct, natural_order, printable, safe_name
from matcher.common.settings import (
    InvalidSettings,
    Place,
    Settings,
    TypedPath,
    mistake,
    mistakes,
    read_settings,
)
from matcher.search.algorithms import ALGORITHMS, algorithm_settings
from matcher.search.settings import AlgorithmName, ModelName, SearchOptions, Seed, default_model
from matcher.sets.manifest import RECEIPT, SET_FILES
from matcher.sound.audio import is_sound, open_sound
from matcher.sound.metrics import Metric, find_metric, find_metrics
from matcher.sound.prepare import MAX_SECONDS, MIN_SECONDS
from matcher.synth.dx7.engine import dexed
from matcher.synth.models import Model

MAX_TARGETS = 100_000
MAX_BYTES = 500_000_000  # of a target's file
MAX_STIMULI = 1000  # kept or tried, in one trial
CHOSEN = 5  # matches in a ladder or a disagreement, as in the thesis
DEFAULT_METRICS = ["relative_spectral_error", "log_mel_distance"]
NICHE_SETTINGS = ("candidates", "redraws", "gap", "close", "poor")
APPLIES_TO = {
    **{name: ["ladder"] for name in ("distances", "around_match", "gap", "close", "poor")},
    **{name: ["ladder", "disagreement"] for name in ("candidates", "redraws")},
}


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float | PathLike | Model | Metric) else value


def _unrepeated(values: list) -> list:
    return list({getattr(value, "name", value): value for value in values}.values())


def _check_metric(given: Any) -> Any:
    """A name is checked now. A file or a function is opened only by `Recipe.load_metrics`."""
    if isinstance(given, Metric):
        return find_metric(given)
    if not isinstance(given, str | PathLike):
        raise ValueError(f"should be the name of a metric, not {given!r:.60}")
    text = str(given).strip()
    return text if ":" in text or text.lower().endswith(".json") else find_metric(text).name


OneOrMore = BeforeValidator(_listed)
Unrepeated = AfterValidator(_unrepeated)
AnyMetric = Annotated[
    str | InstanceOf[Metric],
    BeforeValidator(_check_metric),
    TypedPath,
    PlainSerializer(lambda metric: getattr(metric, "name", metric)),
]
Distance = Annotated[float, Field(ge=0)]


class Combination(NamedTuple):
    """What sets one of a recipe's searches apart. No objective means the model's own."""

    model: str
    algorithm: str
    objective: Metric | None
    seed: int


class Credit(Settings):
    """Whose a recording is, and on what terms it may be used."""

    credit: str | None = Field(None, max_length=2000)
    licence: str | None = Field(None, max_length=2000)


class Recipe(SearchOptions, Credit):
    """Every target is searched with every model, algorithm, objective and seed."""

    targets: Annotated[list[Annotated[Path, TypedPath]], OneOrMore] = Field(
        [], max_length=MAX_TARGETS
    )
    credits: dict[str, Credit] = {}  # by a recording's name, where they differ
    contrived: int = Field(0, ge=0, le=MAX_TARGETS)
    contrived_model: ModelName | None = None
    seconds: float | None = Field(None, ge=MIN_SECONDS, le=MAX_SECONDS)
    as_is: bool = False

    models: Annotated[list[ModelName], OneOrMore, Unrepeated] = Field([], min_length=1)
    algorithms: Annotated[list[AlgorithmName], OneOrMore, Unrepeated] = Field([], min_length=1)
    objectives: Annotated[list[AnyMetric], OneOrMore, Unrepeated] = []
    seeds: Annotated[list[Seed], OneOrMore, Unrepeated] = Field([0], min_length=1)
    settings: dict[str, dict[str, Any]] = {}

    choose: Literal["best", "ladder", "disagreement"] = "best"
    matches: int | None = Field(None, ge=1, le=100)
    levels: Literal["equal", "as-matched"] | None = None
    metrics: Annotated[list[AnyMetric], OneOrMore, Unrepeated] | None = None
    distances: Annotated[list[Distance], OneOrMore, Unrepeated] | None = Field(
        None, min_length=1, max_length=100
    )
    around_match: bool = False
    candidates: int = Field(40, ge=2, le=MAX_STIMULI)
    gap: float = Field(0.05, gt=0)
    close: float = Field(0.25, gt=0)
    poor: float = Field(0.6, ge=0, le=1)
    redraws: int = Field(30, ge=0, le=1000)

    _folder: Path = PrivateAttr(Path())  # where files of metrics are looked for

    @model_validator(mode="after")
    def _complete(self) -> Self:
        self.settings = {name.strip().lower(): table for name, table in self.settings.items()}
        if not self.algorithms:
            niches = "ces" in self.settings or any(map(self._changed, NICHE_SETTINGS))
            niches |= self.levels == "as-matched"
            self.algorithms = ["ces" if niches and self.choose != "best" else "pursuit"]
        if not self.models:  # algorithms that are compared share a model that all can search
            self.models = [default_model((self._evolutionary or self.algorithms)[0])]
        causes = self._mistakes_of_choice() | self._mistakes_of_search()
        if not self.targets and not self.contrived:
            causes["targets",] = "name some sounds, or ask for contrived targets"
        if causes:
            raise mistakes(causes)
        return self

    def _changed(self, name: str) -> bool:
        return getattr(self, name) != type(self).model_fields[name].default

    def _mistakes_of_choice(self) -> dict[Place, str]:
        for name in filter(self._changed, APPLIES_TO):
            if self.choose not in APPLIES_TO[name]:
                return {(name,): f'has no effect with choose = "{self.choose}"'}
            if self.graded and name in NICHE_SETTINGS:
                return {(name,): "has no effect unless an evolutionary algorithm is named"}
            if not self.graded and name not in NICHE_SETTINGS:
                return {(name,): f"needs pursuit: {self._evolutionary[0]} has only its niches"}
        if self.graded and "dx7" in (*self.models, self.around_match and self.contrived_model):
            cause = f"dx7 gives a {self.choose} only from the niches of an algorithm such as ces"
            return {("models",): cause}
        if self.graded and self.levels == "as-matched":
            return {("levels",): f"every sound of pursuit's {self.choose} is as loud as its target"}
        if self.choose == "disagreement" and len(self.metrics or DEFAULT_METRICS) != 2:
            return {("metrics",): "takes two different metrics"}
        if self.choose == "ladder" and len(self.metrics or []) > 1:
            return {("metrics",): "a ladder is graded by one metric"}
        if self.distances and self.matches not in (None, len(self.distances)):
            return {("matches",): f"is {self.matches}, and there are {self.kept} distances"}
        if self.choose != "best" and self.kept < 2 and not self.distances:
            return {("matches",): f"a {self.choose} needs at least 2"}
        if (count := self._kinds * len(self.seeds) * self.wanted) > MAX_STIMULI:
            return {(): f"a trial would take {count} matches, and the limit is {MAX_STIMULI}"}
        if self.choose == "best" or self.graded:
            return {}
        if self.choose == "ladder" and not self.metrics and self.gap * (self.kept - 1) >= 1:
            return {("gap",): f"{self.kept} rungs {self.gap:g} apart do not fit errors of 0 to 1"}
        if count < self.kept:
            return {("candidates",): f"{self.kept} matches cannot be chosen from {count}"}
        return {}

    def _mistakes_of_search(self) -> dict[Place, str]:
        causes = self.unused_options(self.objectives)
        for name in sorted(self.settings.keys() - self.algorithms):
            causes["settings", name] = f"is not in algorithms; {suggest(name, self.algorithms)}"
        for name, model in product(self.algorithms, self.models):
            try:
                algorithm_settings(name, model, self.settings.get(name))
            except InvalidSettings as error:
                causes |= {p.path: p.cause for p in error.within("settings", name).problems}
            except SettingError as error:
                causes["models",] = str(error)
        return causes

    @property
    def _evolutionary(self) -> list[str]:
        return [name for name in self.algorithms if ALGORITHMS[name].evolutionary]

    @property
    def _kinds(self) -> int:
        """How many kinds of search there are, seeds apart."""
        return len(self.models) * len(self.algorithms) * max(1, len(self.objectives))

    @property
    def graded(self) -> bool:
        """Whether the stimuli are made from the best match, and not picked from many."""
        return self.choose != "best" and not self._evolutionary

    @property
    def kept(self) -> int:
        """How many matches are kept: of each search if the best, and otherwise of each trial."""
        return len(self.distances or []) or self.matches or (1 if self.choose == "best" else CHOSEN)

    @property
    def wanted(self) -> int:
        """How many matches each search is asked for."""
        return self.kept if self.choose == "best" else 1 if self.graded else self.candidates

    @property
    def levelling(self) -> str:
        """Worse matches are quieter, so any that listeners will compare are made equally loud."""
        compared = self._kinds > 1 or self.choose != "best"
        return self.levels or ("equal" if compared else "as-matched")

    def load_metrics(self, field: Literal["objectives", "metrics"]) -> list[Metric]:
        """The metrics of this field. It runs the code of any that is a user's own function."""
        found = []
        for place, given in enumerate(getattr(self, field) or []):
            try:
                found.append(find_metric(given, folder=self._folder))
            except SettingError as error:
                raise mistake((field, place), str(error)) from None
        return find_metrics(found)

    def credit_for(self, path: Path) -> Credit:
        own = next((c for name, c in self.credits.items() if _is_named(path, name)), Credit())
        return Credit(credit=own.credit or self.credit, licence=own.licence or self.licence)


def _is_named(path: Path, name: str) -> bool:
    return printable(name).casefold() in (printable(x).casefold() for x in (path.name, path.stem))


def read_recipe(path: str | PathLike[str]) -> Recipe:
    """Read a TOML recipe. Its targets, and any files of metrics, are relative to its own folder."""
    recipe = read_settings(path, Recipe)
    recipe._folder = Path(path).parent
    written = (Path(str(target).replace("\\", "/")).expanduser() for target in recipe.targets)
    recipe.targets = [recipe._folder / target for target in written]
    return recipe


@dataclass(frozen=True)
class TrialJob:
    """A trial to make: of the recording at `path`, or else of contrived target `number`."""

    name: str
    recipe: Recipe  # without its targets and their credits
    searches: list[Combination]
    metrics: list[Metric]  # those that choose its stimuli, or else that it also records
    path: Path | None = None
    number: int = 0

    @property
    def label(self) -> str:
        """What messages and the manifest call the target."""
        return printable(self.path.name or str(self.path)) if self.path else self.name

    @property
    def recorded(self) -> list[Metric]:
        """The metrics that it records besides the usual ones."""
        objectives = [each.objective for each in self.searches if each.objective]
        return find_metrics([*objectives, *self.metrics])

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
        versions = [(each.name, each.version) for each in self.recorded]
        models = [each.model for each in self.searches]
        settings = [self.recipe.model_dump(), versions, models, self.number]
        digest = hashlib.sha256(json.dumps(settings, sort_keys=True, default=str).encode())
        digest.update(content or b"")
        return digest.hexdigest()


def plan(recipe: Recipe, out: Path) -> list[TrialJob]:
    # A credit can be mended, and targets added, without making finished trials again.
    apart = {"targets": [], "contrived": 0, "credits": {}, "credit": None, "licence": None}
    bare = recipe.model_copy(update=apart)
    usual = DEFAULT_METRICS[: {"best": 0, "ladder": 1, "disagreement": 2}[recipe.choose]]
    metrics = recipe.load_metrics("metrics") or find_metrics(usual)
    if len(metrics) < len(usual):
        raise mistake("metrics", "takes two different metrics")
    objectives: Sequence[Metric | None] = recipe.load_metrics("objectives") or [None]
    crossed = product(recipe.models, recipe.algorithms, objectives, recipe.seeds)
    searches = [Combination(*each) for each in crossed]
    if "dx7" in (*recipe.models, recipe.contrived_model):
        dexed()  # says now if the extra is missing
    made = {receipt.parent.resolve() for receipt in out.glob(f"*/{RECEIPT}")}
    paths = find_sounds(recipe.targets, apart_from=made)
    for name in recipe.credits:
        if not any(_is_named(path, name) for path in paths):
            known = [path.name for path in paths]
            raise mistake(("credits", name), no_such("recording", name, known))
    groups = _by_preparation(searches, recipe.as_is)
    jobs = [
        TrialJob(safe_name(path.stem) + suffix, bare, group, metrics, path)
        for path in paths
        for suffix, group in groups.items()
    ]
    numbers = range(1, recipe.contrived + 1)
    jobs += [TrialJob(f"tone{n}", bare, searches, metrics, number=n) for n in numbers]
    if len(jobs) > MAX_TARGETS:
        raise SettingError(f"the recipe has {len(jobs):,} trials; the limit is {MAX_TARGETS:,}")
    names = distinct((job.name for job in jobs), taken=SET_FILES)
    return [replace(job, name=name) for job, name in zip(jobs, names, strict=True)]


def _by_preparation(searches: list[Combination], as_is: bool) -> dict[str, list[Combination]]:
    """Static models fit an excerpt and the rest the whole note, so they cannot share a trial."""
    static = [each for each in searches if Model.parse(each.model).steady]
    others = [each for each in searches if each not in static]
    if as_is or not (static and others):
        return {"": searches}
    return {"": others, "-steady": static}


def find_sounds(targets: Iterable[Path], apart_from: Collection[Path] = ()) -> list[Path]:
    """The files that files, folders and patterns such as `notes/*.wav` stand for, each once.

    A pattern passes over the folders `apart_from`, so that a set is never matched to itself.
    """
    found = []
    for target in targets:
        if target.is_dir():
            files = list(filter(is_sound, target.iterdir()))
        elif not target.exists() and re.search(r"[*?]", str(target)):
            pattern = str(target).replace("[", "[[]")  # brackets are common in folders' names
            paths = map(Path, glob.glob(pattern, recursive=True))  # noqa: PTH207
            files = [p for p in paths if is_sound(p) and p.parent.resolve() not in apart_from]
        else:
            files = [target]
        if not files:
            raise SettingError(f"{target}: there are no sound files here")
        found += sorted(files, key=natural_order)
    return list(dict.fromkeys(found))
