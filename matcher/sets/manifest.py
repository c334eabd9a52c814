"""A stimulus set's `manifest.json`. Paths in it are relative to its folder, and stay inside."""

from collections import Counter
from collections.abc import Iterable, Sequence
from operator import not_
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, Field, model_validator

from matcher.common.errors import SoundError
from matcher.common.files import inside, read_json, whole_file
from matcher.common.settings import Settings, check_settings
from matcher.synth.patch import Patch

SET_FILES = ("manifest.json", "index.html", "audition.css", "audition.js")
MANIFEST, PAGE, STYLES, SCRIPT = SET_FILES
RECEIPT = "trial.json"  # in each finished trial's folder, by which a batch resumes
PHRASE = ".phrase.flac"  # in place of ".wav", names a few notes played with a match

Fault = Literal["pitch", "click", "clipping", "loudness", "length", "copy"]
FAULTS: dict[Fault, str] = {
    "pitch": "Wrong pitch",
    "click": "Clicks",
    "clipping": "Clipping",
    "loudness": "Unequal loudness",
    "length": "Unequal length",
    "copy": "Near copies",
}


def _inside(path: str) -> str:
    if relative := inside(path):
        return relative
    raise ValueError(f"{path!r} is not a path inside the set's folder")


def _refuse_repeats(kind: str, names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"{count} {kind} are named {name!r}")


MAX_NAME = 200
Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME)]
RelativePath = Annotated[str, Field(max_length=1000), AfterValidator(_inside)]


class Stimulus(Settings):
    """A sound to be judged. `search` and `patch` say how it was made, if it was made here."""

    name: Name
    file: RelativePath
    condition: Name | None = None
    metrics: dict[Name, float] = Field(default_factory=dict)
    search: dict[str, Any] | None = None
    patch: Patch | None = None


class Finding(Settings):
    """Something about a stimulus, or else its target, that listeners could judge it by."""

    kind: Fault
    stimulus: Name | None = None
    message: str  # completes "This sound ..."


class Trial(Settings):
    """Stimuli to be judged together. `preparation` says what was done to the source sounds.

    `findings` is None until the trial has been checked.
    """

    name: Name
    target: RelativePath | None = None
    stimuli: list[Stimulus] = Field(min_length=1)
    source: str | None = None
    source_sha256: str | None = None
    credit: str | None = None
    licence: str | None = None
    preparation: list[str] = Field(default_factory=list)
    target_patch: Patch | None = None
    findings: list[Finding] | None = None

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        _refuse_repeats("stimuli", (stimulus.name for stimulus in self.stimuli))
        return self

    @property
    def files(self) -> list[str]:
        """The target's file, if there is one, and then the stimuli's."""
        return [*filter(None, [self.target]), *(stimulus.file for stimulus in self.stimuli)]


class Selection(Settings):
    """How a set's sounds were chosen, which decides what a study of them can show."""

    method: Literal["best", "ladder", "disagreement", "imported"]
    metrics: list[str] = Field(default_factory=list)
    levels: str
    description: str


class Failure(Settings):
    """A trial or file that was left out of a set. `cause` is a whole message."""

    name: str
    cause: str


class Manifest(Settings):
    """`version` is that of the program that made the set, and `notes` are what it has to say.

    `directions` says whether a smaller or a larger value of the user's own metrics means closer.
    """

    format: Literal[1] = 1
    version: str | None = None
    selection: Selection | None = None
    recipe: dict[str, Any] | None = None
    trials: list[Trial]
    failures: list[Failure] = Field(default_factory=list)
    notes: list[str] = Field(default_factory=list, exclude_if=not_)
    directions: dict[Name, Literal["smaller", "larger"]] = Field(
        default_factory=dict, exclude_if=not_
    )

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        _refuse_repeats("trials", (trial.name for trial in self.trials))
        return self


def gather(outcomes: Sequence[Trial | Failure], selection: Selection) -> Manifest:
    """The manifest of the trials that were made. If there are none, their failures are raised."""
    trials = [each for each in outcomes if isinstance(each, Trial)]
    failures = list({each.cause: each for each in outcomes if isinstance(each, Failure)}.values())
    if not trials:
        raise SoundError("\n".join(each.cause for each in failures) or "there are no trials")
    return Manifest(selection=selection, trials=trials, failures=failures)


def summarise_findings(trials: Sequence[Trial]) -> list[str]:
    """A sentence for each kind of finding in these trials, with an example."""
    total = sum(len(trial.files) for trial in trials)
    lines = []
    for kind, label in FAULTS.items():
        found = [(t, each) for t in trials for each in t.findings or [] if each.kind == kind]
        if found:
            trial, first = found[0]
            example = f"in {trial.name}, {first.stimulus or 'the target'} {first.message}"
            such = "for example, " if len(found) > 1 else ""
            lines.append(f"{label} in {len(found)} of {total} sounds: {such}{example}.")
    return lines


def read_manifest(folder: str | PathLike[str]) -> Manifest:
    """Read and check the manifest of a stimulus set. Its sounds are not opened."""
    path = Path(folder) / MANIFEST
    return check_settings(read_json(path), Manifest, source=str(path))


def write_manifest(manifest: Manifest, folder: str | PathLike[str]) -> None:
    write_json(manifest, Path(folder) / MANIFEST)


def write_json(record: BaseModel, path: Path) -> None:
    with whole_file(path) as partial:
        text = record.model_dump_json(indent=1, exclude_none=True)
        partial.write_text(text + "\n", encoding="utf-8")
