"""The interface of a method: a task makes pages, and checks, tabulates and simulates answers."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from random import Random
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Protocol, Self

from pydantic import Field, model_validator

from evalapp.errors import EvalappError
from evalapp.methods.columns import Columns
from evalapp.methods.page import (
    REFERENCE,
    Answer,
    AnswerError,
    Line,
    Name,
    Page,
    Playback,
    Sound,
    Step,
    Submitted,
    Typed,
)
from matcher.common.settings import TypedPath, mistake, mistakes
from matcher.sets.manifest import Manifest, Stimulus, Trial

if TYPE_CHECKING:
    from numpy.typing import NDArray

MOST_SOUNDS = 12
MOST_SLOTS = 26  # a letter each

Row = dict[str, Any]
Processor = Callable[["NDArray[Any]", int], "NDArray[Any]"]  # samples and their rate in


@dataclass(frozen=True)
class Item:
    """Sounds to be judged on one page, before a sitting puts them in order."""

    trial: str
    target: Sound | None
    sounds: tuple[Sound, ...]
    variant: int = 0  # tells apart items that hold the same sounds
    showing: int = 0  # how many earlier sittings were dealt it

    @classmethod
    def of(cls, trial: Trial, *stimuli: Stimulus) -> Item:
        target = Sound(name=REFERENCE, file=trial.target) if trial.target else None
        return cls(trial.name, target, tuple(Sound(name=s.name, file=s.file) for s in stimuli))

    def require_sounds(self, least: int, most: int = MOST_SLOTS) -> Item:
        if not least <= (count := len(self.sounds)) <= most:
            raise EvalappError(
                f"trial {self.trial!r} would show {count} sounds; "
                f"this method takes {least} to {most}"
            )
        return self


class Commented(Submitted):
    """Base of every method's answer."""

    comment: Typed = ""
    spoken: bool = False  # a recording goes with the answer


class Chosen(Commented):
    """The answer of the methods in which one of two sounds is chosen."""

    choice: Literal["A", "B"] | None  # None is "undecided"

    @classmethod
    def checked(cls, submitted: Any, *, may_be_undecided: bool) -> Answer:
        chosen = cls.model_validate(submitted)
        if chosen.choice is None and not may_be_undecided:
            raise AnswerError("A or B must be chosen")
        return chosen.model_dump()


class Scored(Commented):
    """The answer of the methods with a slider from 0 to 100 for each sound."""

    ratings: dict[str, Annotated[int, Field(ge=0, le=100)]]

    @classmethod
    def checked(cls, submitted: Any, page: Page) -> Answer:
        scored = cls.model_validate(submitted)
        if scored.ratings.keys() != page.slots.keys():
            raise AnswerError("every sound must be rated")
        return scored.model_dump()


class Ear(Protocol):
    """One simulated listener on one page. It knows only what a browser is sent."""

    slots: list[str]  # the letters of the page's sounds, without the target
    random: Random
    noise: float

    def distance(self, slot: str, other: str = "target") -> float:
        """How unlike two of the page's sounds seem: a metric plus noise.

        Near 0 for the same sound and near 1 for very different ones. On a page without a target,
        the distance to "target" is a quality of the sound alone, on the same scale.
        """
        ...

    def exact(self, slot: str, other: str = "target") -> float:
        """The distance without noise, in the metric's own units."""
        ...


class Task(Step):
    """A part of a study: one method applied to a stimulus set. Its fields are its settings."""

    folder: ClassVar[str] = "methods"
    label: ClassVar[str]  # the method's name in the console
    columns: ClassVar[Columns]
    unused: ClassVar[frozenset[str]] = frozenset()  # common settings that must keep their defaults
    same_in_pool: ClassVar[tuple[str, ...]] = ()  # settings that say what its answers mean
    adaptive: ClassVar[bool] = False  # whether it plans pending pages, for `next_page` to settle
    added: ClassVar[frozenset[str]] = frozenset({"metric", "compare"})

    stimuli: Annotated[Line, TypedPath] = Field(
        description="The stimulus set whose trials it plays."
    )
    trials: list[Name] = Field([], description="The set's trials to use. By default, all.")
    trials_per_sitting: int | None = Field(
        None, ge=1, description="Give each sitting this many of the trials, covering them evenly."
    )
    practice: int = Field(0, ge=0, le=20, description="Unscored pages drawn from the trials.")
    practice_trials: list[Name] = Field([], description="The set's trials kept for practice only.")
    repeats: int = Field(0, ge=0, le=50, description="Pages shown a second time, unannounced.")
    catch_trials: int = Field(
        0, ge=0, le=50, description="Extra pages with the target hidden among the sounds."
    )
    minimum_listening: float = Field(
        0, ge=0, le=600, description="Seconds for which each sound must be heard."
    )
    shuffle_trials: bool = Field(True, description="Counterbalance the order of pages.")
    shuffle_sounds: bool = Field(True, description="Counterbalance the sounds' places on a page.")
    introduction: bool = Field(True, description="Open with a page of instructions.")
    comments: Literal["none", "typed", "spoken"] = Field(
        "none", description="Invite a comment on each page; `spoken` also allows recording one."
    )
    playback: Playback | None = Field(None, description="By default, the study's playback.")
    report_as: Name | None = Field(
        None, description="Pool the answers with those of other parts under this name."
    )
    metric: Name | None = Field(
        None, description="The metric under test. By default, the relative spectral error."
    )
    compare: list[Name] = Field(
        [],
        description="Planned comparisons: a metric or condition, then those it is tested against.",
    )

    @model_validator(mode="after")
    def _leaves_unused_alone(self) -> Self:
        fields = type(self).model_fields
        changed = sorted(key for key in self.unused if getattr(self, key) != fields[key].default)
        if changed:
            raise mistakes({(key,): f"cannot be changed in a {self.kind} part" for key in changed})
        if len(set(self.compare)) == 1:
            raise mistake("compare", "needs two or more names")
        return self

    def playback_under(self, study: Playback) -> Playback:
        return self.playback or study

    def for_set(self, manifest: Manifest) -> Self:
        """With any defaults that depend on its set. Raises EvalappError if that does not suit."""
        return self

    def processors(self) -> dict[str, Processor]:
        """Stimuli that the method makes from each target, such as anchors, by name."""
        return {}

    @abstractmethod
    def items(self, trial: Trial) -> list[Item]:
        """The pages that a trial makes. Raises EvalappError if it does not suit the method."""

    def practice_items(self, trial: Trial) -> list[Item]:
        """The pages of a trial that is kept for practice."""
        return self.items(trial)

    def share(self, trial: Trial, turn: int, seed: str) -> dict[int, int]:
        """Which of the trial's items a sitting gets, each with how often it was dealt before."""
        return dict.fromkeys(range(len(self.items(trial))), turn)

    def opening(self, trials: list[Trial]) -> list[Item]:
        """Unscored pages that come before any practice, given the sitting's trials."""
        return []

    def warnings(self, trials: list[Trial]) -> list[str]:
        """What the experimenter should know of the part's trials, as they will be heard."""
        return []

    def arrange(self, item: Item, order: list[int], turn: int) -> dict[str, Any]:
        """The `target`, `sounds` and `extra` of an item's page.

        `order` is the sitting's order of the item's sounds, and `turn` counts up across sittings,
        for anything else that should alternate.
        """
        return {"target": item.target, "sounds": tuple(item.sounds[i] for i in order)}

    def next_page(self, page: Page, trial: Trial, history: list[tuple[Page, Answer]]) -> Page:
        """A pending page with its sounds. It depends on nothing but the part's answered pages."""
        raise NotImplementedError

    def catch(self, item: Item, trial: Trial) -> Item:
        """The item with the target hidden in place of its closest sound, which may be its equal."""
        if item.target is None:
            raise EvalappError(f"trial {trial.name!r} has no target to hide in a catch trial")
        if REFERENCE in (stimulus.name for stimulus in trial.stimuli):
            raise EvalappError(f"trial {trial.name!r}: catch trials need the name {REFERENCE!r}")
        errors = spectral_errors(trial)
        closest = min(item.sounds, key=lambda sound: errors.get(sound.name, 0))
        return replace(item, sounds=tuple(item.target if s is closest else s for s in item.sounds))

    def passes_catch(self, page: Page, answer: Answer) -> bool:
        """Whether the answer to a catch trial was right. Needed unless they are `unused`."""
        raise NotImplementedError

    @abstractmethod
    def rows(self, page: Page, answer: Answer) -> list[Row]:
        """The answer's rows: each has the `slot` of the sound judged, and the method's columns."""

    def table_rows(self, page: Page, answer: Answer) -> list[Row]:
        """The rows, each with the name of its `stimulus`."""
        sounds = page.slots
        return [{"stimulus": sounds[row["slot"]].name} | row for row in self.rows(page, answer)]

    @staticmethod
    @abstractmethod
    def simulate(view: dict[str, Any], ear: Ear) -> Answer:
        """What a simulated listener submits for a page."""

    def score_of(self, row: Row) -> float | None:
        """The judgement in a row, as the report takes it."""
        return row[self.columns.score]

    def must_hear(self, page: Page) -> dict[str, float]:
        return dict.fromkeys(page.to_hear, self.minimum_listening)

    @property
    def is_all_practice(self) -> bool:
        return bool(self.trials) and set(self.trials) <= set(self.practice_trials)

    @property
    def records_speech(self) -> bool:
        return self.comments == "spoken"


class OptionalTarget(Task):
    """A task that works with or without the target on its pages."""

    if TYPE_CHECKING:
        show_target: bool  # each declares it, with its own default and place in the form

    def arrange(self, item: Item, order: list[int], turn: int) -> dict[str, Any]:
        return super().arrange(item, order, turn) | ({} if self.show_target else {"target": None})

    def catch(self, item: Item, trial: Trial) -> Item:
        if not self.show_target:
            raise EvalappError("catch trials need `show_target`")
        return super().catch(item, trial)


def spectral_errors(trial: Trial) -> dict[str, float]:
    """The relative spectral error of each stimulus that has one, by name."""
    metric = "relative_spectral_error"
    return {s.name: s.metrics[metric] for s in trial.stimuli if metric in s.metrics}


def require_target(trial: Trial) -> str:
    if trial.target is None:
        raise EvalappError(f"trial {trial.name!r} has no target, which this method needs")
    return trial.target
