"""The interface of a method: a task turns trials into pages, checks answers and tabulates them."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pydantic import Field

from evalapp.errors import EvalappError
from evalapp.methods.page import (
    REFERENCE,
    Answer,
    Line,
    Name,
    Page,
    Playback,
    Sound,
    Step,
    Submitted,
    Typed,
)
from matcher import Stimulus, Trial

if TYPE_CHECKING:
    from numpy.typing import NDArray

MOST_SOUNDS = 12

Row = dict[str, Any]
Processor = Callable[["NDArray[Any]", int], "NDArray[Any]"]  # samples and their rate in


@dataclass(frozen=True)
class Item:
    """Sounds to be judged on one page, before a sitting puts them in order."""

    trial: str
    target: Sound | None
    sounds: tuple[Sound, ...]

    @classmethod
    def of(cls, trial: Trial, *stimuli: Stimulus) -> Item:
        target = Sound(name=REFERENCE, file=trial.target) if trial.target else None
        return cls(trial.name, target, tuple(Sound(name=s.name, file=s.file) for s in stimuli))


class Commented(Submitted):
    """Base of every method's answer."""

    comment: Typed = ""
    spoken: bool = False  # a recording goes with the answer


class Task(Step):
    """A part of a study: one method applied to a stimulus set. Its fields are its settings."""

    folder: ClassVar[str] = "methods"
    label: ClassVar[str]  # the method's name in the console
    score: ClassVar[str]  # the column of `rows` that holds the judgement

    stimuli: Line = Field(description="The stimulus set: a folder, or its name in the console.")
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

    def processors(self) -> dict[str, Processor]:
        """Stimuli that the method makes from each target, such as anchors, by name."""
        return {}

    @abstractmethod
    def items(self, trial: Trial) -> list[Item]:
        """The pages that a trial makes. Raises EvalappError if it does not suit the method."""

    def arrange(self, item: Item, order: list[int], turn: int) -> dict[str, Any]:
        """The `target`, `sounds` and `extra` of an item's page.

        `order` is the sitting's order of the item's sounds, and `turn` counts up across sittings,
        for anything else that should alternate.
        """
        return {"target": item.target, "sounds": tuple(item.sounds[i] for i in order)}

    def catch(self, item: Item, trial: Trial) -> Item:
        """The item with the target hidden in place of its closest sound, which may be its equal."""
        if item.target is None:
            raise EvalappError(f"trial {trial.name!r} has no target to hide in a catch trial")
        if REFERENCE in (stimulus.name for stimulus in trial.stimuli):
            raise EvalappError(f"trial {trial.name!r}: catch trials need the name {REFERENCE!r}")
        errors = {s.name: s.metrics.get("relative_spectral_error", 0) for s in trial.stimuli}
        closest = min(item.sounds, key=lambda sound: errors.get(sound.name, 0))
        return replace(item, sounds=tuple(item.target if s is closest else s for s in item.sounds))

    @abstractmethod
    def passes_catch(self, page: Page, answer: Answer) -> bool:
        """Whether the answer to a catch trial found the hidden target."""

    @abstractmethod
    def rows(self, page: Page, answer: Answer) -> list[Row]:
        """The answer's rows of the answers table: each has `stimulus`, and the method's columns."""

    def must_hear(self, page: Page) -> dict[str, float]:
        return dict.fromkeys(page.playable, self.minimum_listening)

    @property
    def records_speech(self) -> bool:
        return self.comments == "spoken"


def require_target(trial: Trial) -> None:
    if trial.target is None:
        raise EvalappError(f"trial {trial.name!r} has no target, which this method needs")


def require_sounds(trial: Trial, count: int, *, least: int, most: int = MOST_SOUNDS) -> None:
    if not least <= count <= most:
        raise EvalappError(
            f"trial {trial.name!r} would show {count} sounds; this method takes {least} to {most}"
        )
