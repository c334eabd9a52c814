"""What is known of a part beyond its answers, and how an exported table carries that along."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

import soundfile
from pydantic import BaseModel, Field, ValidationError

from evalapp import methods
from evalapp.methods.base import Task
from evalapp.methods.page import REFERENCE, Playback
from evalapp.reports.sections import wording as say
from matcher.common.errors import MatcherError
from matcher.common.settings import check_settings
from matcher.sets.manifest import MANIFEST, Manifest, RelativePath, Selection, Trial, read_manifest

if TYPE_CHECKING:
    from evalapp.reports.results import Results

DESIGN = "design"  # the column of an exported table
NOT_EXPORTED = {"stimuli", "trials", "practice_trials"}  # a local path, and lists of any length
TEXTS = {"name", "title", "text"}  # in which pooled parts differ without being run differently

Values = dict[str, Any]  # a study's or a part's settings


@dataclass(frozen=True)
class Design:
    """A table from elsewhere knows only its method.

    If several parts are pooled, `settings` are the first one's, and `pool` has each part's name
    with the settings in which it differs from those.
    """

    method: str = ""
    settings: Values = field(default_factory=dict)
    pool: dict[str, Values] = field(default_factory=dict)
    selection: Selection | None = None
    targets: dict[str, Path] = field(default_factory=dict)  # by trial
    sounds: dict[tuple[str, str], Path] = field(default_factory=dict)  # by trial and stimulus
    added_metrics: frozenset[str] = frozenset()  # after the study had begun
    fitted_metrics: frozenset[str] = frozenset()  # to these very answers
    account: tuple[str, ...] = ()  # sentences on the stimuli, and on how they were presented
    sets: tuple[RelativePath, ...] = ()  # in a published supplement, the folders of its sounds

    @classmethod
    def of(cls, method: str, manifest: Manifest, folder: Path) -> Self:
        """For the trials of a set, whose files are in `folder`."""
        account = tuple(_stimuli([manifest], manifest.trials, folder))
        design = cls(method, selection=manifest.selection, account=account)
        return design.with_sounds(manifest.trials, folder)

    @classmethod
    def of_study(
        cls, tasks: Mapping[str, Task], sets: Mapping[str, Manifest], folder: Path, study: Values
    ) -> Self:
        """For the parts that are reported under one name. `sets` has each one's trials as heard."""
        scored = {name: task for name, task in tasks.items() if not task.is_all_practice} or tasks
        first, *_ = each = [_as_run(task, study) for task in scored.values()]
        keys = [key for key in first if key not in NOT_EXPORTED | TEXTS]
        changes = [{key: own[key] for key in keys if own[key] != first[key]} for own in each]
        manifests = [sets[name] for name in scored]
        heard = ((trial, task) for name, task in scored.items() for trial in sets[name].trials)
        trials = [trial for trial, task in heard if trial.name not in task.practice_trials]
        design = cls(
            first["kind"],
            first,
            pool=dict(zip(scored, changes, strict=True)) if any(changes) else {},
            selection=manifests[0].selection,
            account=(*_stimuli(manifests, trials, folder), *_presentation(study)),
        )
        return design.with_sounds([t for name in tasks for t in sets[name].trials], folder)

    def with_sounds(self, trials: list[Trial], folder: Path) -> Self:
        targets = {t.name: folder / t.target for t in trials if t.target}
        sounds = {(t.name, s.name): folder / s.file for t in trials for s in t.stimuli}
        return replace(self, targets=self.targets | targets, sounds=self.sounds | sounds)

    @property
    def files(self) -> dict[tuple[str, str], Path]:
        """Every sound by trial and stimulus, with each target as its trial's reference."""
        return {(trial, REFERENCE): path for trial, path in self.targets.items()} | self.sounds

    def stated(self, setting: str) -> list[Any]:
        """A setting's value in each part that gives it one."""
        each = (self.settings | changes for changes in self.pool.values() or [{}])
        return [settings[setting] for settings in each if settings.get(setting)]


def _as_run(task: Task, study: Values) -> Values:
    playback = task.playback_under(Playback(**study["playback"]))
    return task.model_dump() | {"playback": playback.model_dump()}


def _named(values: Iterable[object], most: int = 12) -> str:
    return say.listed([str(value) for value in dict.fromkeys(values) if value is not None], most)


def _called(noun: str, values: Iterable[object]) -> str:
    """Such as "model static-1", or "models static-1 and static-2". Empty if there is none."""
    distinct = [value for value in dict.fromkeys(values) if value is not None]
    return f"{noun}{'s' * (len(distinct) > 1)} {_named(distinct)}" if distinct else ""


def _stimuli(sets: list[Manifest], trials: list[Trial], folder: Path) -> Iterator[str]:
    yield from _sources(trials)
    yield from _making(sets, trials)
    yield from _form(trials, folder)


def _sources(trials: list[Trial]) -> Iterator[str]:
    if recordings := _named(t.source or t.name for t in trials if t.target and not t.target_patch):
        yield f"The targets came from {recordings}."
    if made := [t.target_patch.model for t in trials if t.target_patch]:
        yield f"{say.counted(len(made), 'target')} came from the {_called('model', made)}."
    credits = (", ".join(filter(None, [t.credit, t.licence])) or None for t in trials)
    if credited := _named(credits):
        yield f"The recordings are credited to {credited}."


def _making(sets: list[Manifest], trials: list[Trial]) -> Iterator[str]:
    made = [stimulus for trial in trials for stimulus in trial.stimuli if stimulus.patch]
    searches = [stimulus.search for stimulus in made if stimulus.search]
    if made:
        versions = _named(manifest.version for manifest in sets)
        program = f" by matcher {versions}" if versions else ""
        models = _called("model", (stimulus.patch.model for stimulus in made if stimulus.patch))
        yield f"The stimuli were synthesised{program} with the FM {models}."
    if algorithms := _called("algorithm", (search.get("algorithm") for search in searches)):
        given = [seed for manifest in sets for seed in (manifest.recipe or {}).get("seeds") or ()]
        seeds = given or [search.get("seed") for search in searches]
        yield f"Matches were found by the {algorithms}, with {_called('seed', seeds)}."
    if objectives := _named(
        say.metric_name(s["objective"]) for s in searches if s.get("objective")
    ):
        yield f"The search minimised {objectives}."
    ways = dict.fromkeys(each.selection.description for each in sets if each.selection)
    if chosen := "; or ".join(say.uncapital(way.rstrip(".")) for way in ways):
        yield f"The stimuli were chosen as follows: {chosen}."


def _form(trials: list[Trial], folder: Path) -> Iterator[str]:
    if not (files := {file for trial in trials for file in trial.files}):
        return
    with suppress(soundfile.SoundFileError):  # a set that has lost its sounds still has metrics
        sounds = [soundfile.info(folder / file) for file in files]
        seconds = [sound.duration for sound in sounds]
        rates = _named(f"{rate / 1000:g}" for rate in sorted(s.samplerate for s in sounds))
        channels = _named(
            "stereo" if many else "mono" for many in sorted(s.channels > 1 for s in sounds)
        )
        length = say.bounds(min(seconds), max(seconds))
        yield f"The sounds were {channels}, lasted {length} s, and were sampled at {rates} kHz."


def _presentation(study: Values) -> Iterator[str]:
    ceiling = say.number(study["loudness_ceiling"], 0)
    yield f"Sounds were played in a web browser, at no more than {ceiling} LUFS."
    if study["set_volume"]:
        yield "Listeners set their own volume."
    else:
        yield "The volume was not adjustable in the test."
    if study["groups"]:
        yield f"Listeners were assigned evenly to the {_called('group', study['groups'])}."
    if "headphones" in _kinds(study):
        yield "Listeners had to pass a Huggins-pitch headphone check."


def _kinds(block: Values) -> Iterator[str]:
    for page in block.get("pages", ()):
        if not page.get("groups"):  # what only some listeners met is not said of them all
            yield page["kind"]
            yield from _kinds(page)


class _Record(BaseModel):
    """One part's design, and what its study knows, as the JSON of one cell."""

    part: str
    design: Design
    title: str
    rules: list[str]
    seed: int | None
    without_answers: dict[str, Annotated[int, Field(ge=0, le=1_000_000)]]  # counts, by reason


def design_cell(results: "Results", part: str, design: Design) -> str:
    """What `with_designs` reads back. Empty if only the method is known."""
    if design == Design(design.method):
        return ""
    settings = {name: x for name, x in design.settings.items() if name not in NOT_EXPORTED}
    return _Record(
        part=part,
        design=replace(design, settings=settings, targets={}, sounds={}),
        title=results.title,
        rules=results.rules,
        seed=results.seed,
        without_answers=Counter(results.without_answers.values()),
    ).model_dump_json(exclude_defaults=True)


def with_designs(results: "Results", cells: Iterable[str], beside: Path | None = None) -> "Results":
    """The results of an exported table, with all that its `design` column says.

    `beside` is the table's folder, in which a published one has its sounds.
    """
    for cell in cells:
        try:
            record = _Record.model_validate_json(cell)
            results = _with_record(results, record, beside)
        except (ValidationError, MatcherError):
            note = f"A cell of the column {DESIGN} is not as a report wrote it, and was ignored."
            results = replace(results, notes=list(dict.fromkeys([*results.notes, note])))
    return results


def _with_record(results: "Results", record: _Record, beside: Path | None) -> "Results":
    given, design = results.designs.get(record.part), record.design
    if given is None or given.method != design.method:
        return results
    if design.settings:
        task = methods.task_of(design.method)
        settings, *_ = (
            check_settings(design.settings | changes | {"stimuli": "."}, task).model_dump()
            for changes in [{}, *design.pool.values()]
        )
        design = replace(design, settings=settings)
    design = replace(design, targets=given.targets, sounds=given.sounds)
    for folder in (beside / name for name in design.sets) if beside else ():
        if (folder / MANIFEST).exists():
            design = design.with_sounds(read_manifest(folder).trials, folder)
    reasons = [] if results.simulated_left_out else Counter(record.without_answers).elements()
    return replace(
        results,
        title=record.title,
        designs=results.designs | {record.part: design},
        rules=record.rules,
        seed=record.seed,
        without_answers={f"no answers {n}": reason for n, reason in enumerate(reasons, 1)},
    )
