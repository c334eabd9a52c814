"""What the methods with an open and a hidden reference share: MUSHRA, BS.1116 and ABX."""

from typing import Any, ClassVar

from pydantic import Field

from evalapp.methods.base import Item, Processor, Task, require_target
from evalapp.methods.page import REFERENCE, TARGET, Page, Playback
from evalapp.methods.processing import add_noise
from matcher.sets.manifest import Stimulus, Trial

NOISY = "noisy-reference"  # the stimulus of a catch trial


class Switching(Playback):
    """How sounds are played where small differences are sought."""

    keep_position: bool = Field(
        True, description="On switching, go on from the same moment instead of restarting."
    )


class ReferenceTask(Task):
    """A task whose participants switch between a reference and versions of it."""

    playback: Switching | None = Field(
        None, description="By default, the study's playback, but switching keeps the position."
    )
    waveform: bool = Field(True, description="Draw the reference's waveform.")
    looping: bool = Field(True, description="Let participants loop a region of 500 ms or more.")

    def playback_under(self, study: Playback) -> Playback:
        return self.playback or Switching(loop=study.loop, hold=study.hold)

    def meaning(self) -> dict[str, Any]:
        # The first release stored the default in full, and identities must not change.
        return super().meaning() | {"playback": (self.playback or Switching()).model_dump()}

    def view(self, page: Page) -> dict[str, Any]:
        """`waveform` is the slot whose waveform may be drawn, if any."""
        return {"waveform": TARGET if self.waveform else None}


class HiddenPair(ReferenceTask):
    """A task whose every page holds one stimulus and the hidden reference."""

    unused: ClassVar[frozenset[str]] = frozenset({"shuffle_sounds"})  # or A would always be right

    catch_trials: int = Field(
        0, ge=0, le=50, description="Extra pages whose other sound is the reference in plain noise."
    )

    def processors(self) -> dict[str, Processor]:
        return {NOISY: add_noise} if self.catch_trials else {}

    def items(self, trial: Trial) -> list[Item]:
        scored = [s for s in trial.stimuli if s.name not in self.processors()]
        return [with_hidden_reference(trial, stimulus) for stimulus in scored]

    def arrange(self, item: Item, order: list[int], turn: int) -> dict[str, Any]:
        return super().arrange(item, order, turn) | {"extra": {"hidden": "AB"[order.index(0)]}}

    def catch(self, item: Item, trial: Trial) -> Item:
        return with_hidden_reference(trial, next(s for s in trial.stimuli if s.name == NOISY))


def with_hidden_reference(trial: Trial, *stimuli: Stimulus) -> Item:
    """An item whose first sound is the target again."""
    return Item.of(trial, Stimulus(name=REFERENCE, file=require_target(trial)), *stimuli)


def stimulus_slot(page: Page) -> str:
    """The slot of a pair that is not the hidden reference."""
    return "B" if page.extra["hidden"] == "A" else "A"
