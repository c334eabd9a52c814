"""What an import is told, and what it has understood, before any set is made."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, BeforeValidator, Field

from matcher.common.directions import Direction
from matcher.common.settings import Settings
from matcher.common.wording import listed
from matcher.sets.manifest import Failure, Manifest

Layout = Literal[
    "trial/condition",
    "condition/trial",
    "trial_condition",
    "condition_trial",
    "trial",
    "sheet",
    "set",
]
LAYOUTS: dict[Layout, str] = {
    "trial/condition": "A folder for each trial",
    "condition/trial": "A folder for each system",
    "trial_condition": "Names such as flute_opus",
    "condition_trial": "Names such as opus_flute",
    "trial": "Each file is a trial of its own",
    "sheet": "As the spreadsheet lists them",
    "set": "A finished stimulus set",
}
Role = Literal[
    "trial",
    "target",
    "file",
    "stimulus",
    "condition",
    "smaller",
    "larger",
    "metric",
    "credit",
    "licence",
    "ignore",
]
ROLES: dict[Role, str] = {
    "trial": "The trial's name",
    "target": "The target's file",
    "file": "A stimulus's file",
    "stimulus": "The stimulus's name",
    "condition": "The condition",
    "smaller": "A metric: smaller is closer",
    "larger": "A metric: larger is closer",
    "metric": "A metric: direction not known",
    "credit": "The recording's credit",
    "licence": "The recording's licence",
    "ignore": "Not used",
}
Levels = Literal["relative", "equal", "as-is"]
NO_TARGET = "none"
MAX_RATE = 96_000

Patterns = Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


class ImportOptions(Settings):
    """Corrections to what an import would understand by itself, and how it treats the sounds."""

    layout: Layout | None = None
    target: str | None = Field(None, description='The condition that is the target, or "none".')
    columns: dict[str, Role] = Field({}, description="What a spreadsheet's columns hold.")
    leave_out: Patterns = Field([], description="Files or folders. * stands for any text.")
    levels: Levels | None = None
    rate: int | None = Field(None, ge=8000, le=MAX_RATE)


@dataclass(frozen=True)
class SourceSound:
    """A file that is to become a stimulus, with any metrics of the experimenter's own."""

    name: str
    path: Path
    condition: str | None = None
    metrics: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class SourceTrial:
    name: str
    target: Path | None
    sounds: Sequence[SourceSound]
    credit: str | None = None
    licence: str | None = None

    @property
    def paths(self) -> list[Path]:
        return [*filter(None, [self.target]), *(sound.path for sound in self.sounds)]


class Entry(NamedTuple):
    """What a layout says of one file, which it calls by its name in the inventory."""

    trial: str
    file: str
    stimulus: str = ""
    condition: str = ""
    is_target: bool = False
    metrics: Mapping[str, float] = {}
    credit: str = ""
    licence: str = ""


class Column(NamedTuple):
    heading: str
    role: Role
    example: str


class Guess(NamedTuple):
    """A reading that could well be wrong, and the option that corrects it."""

    option: str
    text: str


class ImportPlan(BaseModel):
    """What would be made. Printing it gives a summary.

    `failures` are the files that cannot be used, by name, and `notes` say what else is left out.
    With a `refusal`, nothing can be made, and the rest is as much as was understood.
    """

    layout: Layout = "trial/condition"
    layouts: list[Layout] = []  # that could be chosen
    target: str | None = None
    conditions: list[str] = []  # that could be the target
    columns: list[Column] = []
    metrics: list[str] = []  # of the user's own
    directions: dict[str, Direction] = {}  # of those whose name or user says
    trials: list[SourceTrial] = []
    names: dict[Path, str] = {}  # of the trials' files, as their owner knows them
    failures: list[Failure] = []
    notes: list[str] = []
    guesses: list[Guess] = []
    refusal: str | None = None
    origin: Manifest | None = Field(None, exclude=True)  # if the source is a set already
    phrases: dict[str, Path] = Field({}, exclude=True)  # of that set, by their stimuli's files

    @property
    def facts(self) -> dict[str, str]:
        """A line for each of its trials, targets, stimuli, conditions and metrics."""
        sounds = [sound for trial in self.trials for sound in trial.sounds]
        targets = [self.names[trial.target] for trial in self.trials if trial.target]
        sizes = sorted({len(trial.sounds) for trial in self.trials}) or [0]
        spread = f"{sizes[0]:,} to {sizes[-1]:,}" if sizes[1:] else f"{sizes[0]:,}"
        conditions = dict.fromkeys(sound.condition for sound in sounds if sound.condition)
        ways = {name: f"{way} is closer" for name, way in self.directions.items()}
        metrics = [f"{name} ({ways.get(name, 'direction not known')})" for name in self.metrics]
        return {
            "Trials": _counted([trial.name for trial in self.trials]),
            "Targets": _counted(targets) if targets else "none, and so no built-in metrics",
            "Stimuli": f"{len(sounds):,}, with {spread} in each trial",
            "Conditions": _counted(list(conditions)),
            "Your metrics": ", ".join(metrics) or "none",
        }

    def __str__(self) -> str:
        facts = {"Layout": f"{LAYOUTS[self.layout]} ({self.layout})"} | self.facts
        lines = [f"{label + ':':<14}{fact}" for label, fact in facts.items()]
        sections = {
            "Cannot be used": [failure.cause for failure in self.failures],
            "Notes": self.notes,
            "Please check": [f"{g.text} (--{g.option.replace('_', '-')})" for g in self.guesses],
        }
        for heading, texts in sections.items():
            lines += [f"{heading}:", *(f"  {text}" for text in texts)] if texts else []
        return "\n".join(lines)


def _counted(names: list[str]) -> str:
    return f"{len(names):,} ({listed(names)})" if names else "none"
