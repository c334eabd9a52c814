"""What is known of a part beyond its answers, and how an exported table carries that along."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

import soundfile
from pydantic import BaseModel, Field, ValidationError

from evalapp import methods
from evalapp.reports.sections import wording as say
from matcher.common.errors import MatcherError
from matcher.common.settings import check_settings
from matcher.sets.manifest import MANIFEST, Manifest, RelativePath, Selection, read_manifest

if TYPE_CHECKING:
    from evalapp.reports.results import Results

DESIGN = "design"  # the column of an exported table
NOT_EXPORTED = {"stimuli", "trials", "practice_trials"}  # a local path, and lists of any length


@dataclass(frozen=True)
class Design:
    """A table from elsewhere knows only its method."""

    method: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    selection: Selection | None = None
    targets: dict[str, Path] = field(default_factory=dict)  # by trial
    sounds: dict[tuple[str, str], Path] = field(default_factory=dict)  # by trial and stimulus
    added_metrics: frozenset[str] = frozenset()  # after the study had begun
    fitted_metrics: frozenset[str] = frozenset()  # to these very answers
    account: tuple[str, ...] = ()  # sentences on the stimuli, and on how they were presented
    sets: tuple[RelativePath, ...] = ()  # in a published supplement, the folders of its sounds

    @classmethod
    def of(
        cls, method: str, manifest: Manifest, folder: Path, study: dict[str, Any] | None = None
    ) -> Self:
        """For the trials of a set, whose files are in `folder`. `study` is a study's settings."""
        trials = manifest.trials
        return cls(
            method,
            selection=manifest.selection,
            targets={t.name: folder / t.target for t in trials if t.target},
            sounds={(t.name, s.name): folder / s.file for t in trials for s in t.stimuli},
            account=(
                *_sources(manifest),
                *_making(manifest),
                *_form(manifest, folder),
                *(_presentation(study) if study else ()),
            ),
        )

    def pooled(self, other: Self) -> Self:
        """With another part that is reported under the same name."""
        is_asked_alike = self.settings.get("question") == other.settings.get("question")
        return replace(
            self,
            settings=self.settings if is_asked_alike else {**self.settings, "question": ""},
            targets=other.targets | self.targets,
            sounds=other.sounds | self.sounds,
            account=tuple(dict.fromkeys(self.account + other.account)),
        )


def _named(values: Iterable[object], most: int = 12) -> str:
    return say.listed([str(value) for value in dict.fromkeys(values) if value is not None], most)


def _called(noun: str, values: Iterable[object]) -> str:
    """Such as "model static-1", or "models static-1 and static-2". Empty if there is none."""
    distinct = [value for value in dict.fromkeys(values) if value is not None]
    return f"{noun}{'s' * (len(distinct) > 1)} {_named(distinct)}" if distinct else ""


def _sources(manifest: Manifest) -> Iterator[str]:
    trials = [trial for trial in manifest.trials if trial.target]
    if recordings := _named(t.source or t.name for t in trials if not t.target_patch):
        yield f"The targets came from {recordings}."
    if made := [t.target_patch.model for t in trials if t.target_patch]:
        yield f"{say.counted(len(made), 'target')} came from the {_called('model', made)}."
    credits = (", ".join(filter(None, [t.credit, t.licence])) or None for t in manifest.trials)
    if credited := _named(credits):
        yield f"The recordings are credited to {credited}."


def _making(manifest: Manifest) -> Iterator[str]:
    made = [stimulus for trial in manifest.trials for stimulus in trial.stimuli if stimulus.patch]
    searches = [stimulus.search for stimulus in made if stimulus.search]
    if made:
        program = f" by matcher {manifest.version}" if manifest.version else ""
        models = _called("model", (stimulus.patch.model for stimulus in made if stimulus.patch))
        yield f"The stimuli were synthesised{program} with the FM {models}."
    if algorithms := _called("algorithm", (search.get("algorithm") for search in searches)):
        seeds = (manifest.recipe or {}).get("seeds") or [s.get("seed") for s in searches]
        yield f"Matches were found by the {algorithms}, with {_called('seed', seeds)}."
    if objectives := _named(
        say.metric_name(s["objective"]) for s in searches if s.get("objective")
    ):
        yield f"The search minimised {objectives}."
    if selection := manifest.selection:
        chosen = say.uncapital(selection.description.rstrip("."))
        yield f"The stimuli were chosen as follows: {chosen}."


def _form(manifest: Manifest, folder: Path) -> Iterator[str]:
    with suppress(soundfile.SoundFileError):  # a set that has lost its sounds still has metrics
        files = {file for trial in manifest.trials for file in trial.files}
        sounds = [soundfile.info(folder / file) for file in files]
        seconds = [sound.duration for sound in sounds]
        rates = _named(f"{rate / 1000:g}" for rate in sorted(s.samplerate for s in sounds))
        channels = _named(
            "stereo" if many else "mono" for many in sorted(s.channels > 1 for s in sounds)
        )
        length = say.bounds(min(seconds), max(seconds))
        yield f"The sounds were {channels}, lasted {length} s, and were sampled at {rates} kHz."


def _presentation(study: dict[str, Any]) -> Iterator[str]:
    level = (
        "listeners set their own volume"
        if study["set_volume"]
        else "the volume was not adjustable in the test"
    )
    ceiling = say.number(study["loudness_ceiling"], 0)
    yield f"They were played in a web browser, at no more than {ceiling} LUFS, and {level}."
    if "headphones" in _kinds(study):
        yield "Listeners had to pass a Huggins-pitch headphone check."


def _kinds(block: dict[str, Any]) -> Iterator[str]:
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
        task = check_settings(design.settings | {"stimuli": "."}, methods.task_of(design.method))
        design = replace(design, settings=task.model_dump())
    for folder in (beside / name for name in design.sets) if beside else ():
        if (folder / MANIFEST).exists():
            given = given.pooled(Design.of(design.method, read_manifest(folder), folder))
    reasons = [] if results.simulated_left_out else Counter(record.without_answers).elements()
    return replace(
        results,
        title=record.title,
        designs=results.designs
        | {record.part: replace(design, targets=given.targets, sounds=given.sounds)},
        rules=record.rules,
        seed=record.seed,
        without_answers={f"no answers {n}": reason for n, reason in enumerate(reasons, 1)},
    )
