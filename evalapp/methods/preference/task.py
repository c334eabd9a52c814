from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pydantic import Field

from evalapp.errors import EvalappError
from evalapp.methods.base import (
    MOST_SLOTS,
    Chosen,
    Ear,
    Item,
    Row,
    Task,
    require_sounds,
    spectral_errors,
)
from evalapp.methods.columns import Columns, Fault
from evalapp.methods.page import REFERENCE, Answer, AnswerError, Line, Name, Page
from matcher.common.errors import suggest
from matcher.sets.manifest import Trial

if TYPE_CHECKING:
    import pandas as pd


def _faults(rows: "pd.DataFrame") -> Iterator[Fault]:
    yield ~rows["preferred"].isin([0, 1]), "preferred must be 1 or 0"
    yield rows["stimulus"] == rows["opponent"], "{stimulus!r} is its own opponent"
    ordered = rows["stimulus"] < rows["opponent"]
    pair = [rows["stimulus"].where(side, rows["opponent"]) for side in (ordered, ~ordered)]
    answers = [rows["participant"], rows["trial"], rows["role"], *pair]
    unpaired = (ordered.groupby(answers).transform("mean") != 0.5) | (
        rows["preferred"].groupby(answers).transform("mean") != 0.5
    )
    yield unpaired, "a choice needs two rows, one preferred: for {stimulus!r} and {opponent!r}"


class Preference(Task):
    """Choose one sound from each pair of a trial's stimuli."""

    label: ClassVar[str] = "Paired preference"
    columns: ClassVar[Columns] = Columns(
        {"preferred": "1 if this stimulus was chosen over its opponent, else 0."},
        _faults,
        texts={"opponent": "The other stimulus of the pair, which has a row of its own."},
        judged=("trial", "stimulus", "opponent"),
    )

    kind: Literal["preference"] = "preference"
    question: Line = Field(
        "", description="By default: which is more like the target, or without one, preferred."
    )
    show_target: bool = Field(True, description="Offer the target too, where a trial has one.")
    baseline: Name | None = Field(
        None, description="Pair this stimulus with each other one. By default, all pairs are heard."
    )

    def items(self, trial: Trial) -> list[Item]:
        require_sounds(trial, len(trial.stimuli), least=2, most=MOST_SLOTS)
        names = [stimulus.name for stimulus in trial.stimuli]
        if self.baseline and self.baseline not in names:
            hint = suggest(self.baseline, names)
            raise EvalappError(f"trial {trial.name!r} has no stimulus {self.baseline!r}; {hint}")
        pairs = combinations(trial.stimuli, 2)
        return [Item.of(trial, a, b) for a, b in pairs if self.baseline in (None, a.name, b.name)]

    def arrange(self, item: Item, order: list[int], turn: int) -> dict[str, Any]:
        shown = item if self.show_target else replace(item, target=None)
        return super().arrange(shown, order, turn)

    def catch(self, item: Item, trial: Trial) -> Item:
        """The hidden target against the trial's furthest stimulus, the easiest pair there is."""
        if not self.show_target:
            raise EvalappError("catch trials need `show_target`")
        errors = spectral_errors(trial)
        *_, other, furthest = sorted(trial.stimuli, key=lambda s: errors.get(s.name, 0))
        return super().catch(Item.of(trial, other, furthest), trial)

    def check_answer(self, page: Page, submitted: Any) -> Answer:
        chosen = Chosen.model_validate(submitted)
        if chosen.choice is None:
            raise AnswerError("A or B must be chosen")
        return chosen.model_dump()

    def passes_catch(self, page: Page, answer: Answer) -> bool:
        return page.slots[answer["choice"]].name == REFERENCE

    def rows(self, page: Page, answer: Answer) -> list[Row]:
        return [
            {"slot": slot, "opponent": other.name, "preferred": int(slot == answer["choice"])}
            for slot, other in zip(page.slots, page.sounds[::-1], strict=True)
        ]

    @staticmethod
    def simulate(view: dict[str, Any], ear: Ear) -> Answer:
        """The sound that seems closer to the target, or without one the better."""
        return {"choice": min(ear.slots, key=ear.distance)}


TASK = Preference
