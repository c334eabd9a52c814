from dataclasses import replace
from itertools import combinations
from typing import Any, ClassVar, Literal

from pydantic import Field

from evalapp.errors import EvalappError
from evalapp.methods.base import MOST_SLOTS, Item, Row, Task, require_sounds, spectral_errors
from evalapp.methods.choosing import Chosen
from evalapp.methods.page import REFERENCE, Answer, AnswerError, Line, Name, Page
from matcher.common.errors import suggest
from matcher.sets.manifest import Trial


class Preference(Task):
    """Choose one sound from each pair of a trial's stimuli."""

    label: ClassVar[str] = "Paired preference"
    score: ClassVar[str] = "preferred"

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
            {
                "stimulus": sound.name,
                "opponent": other.name,
                "preferred": int(s == answer["choice"]),
            }
            for (s, sound), other in zip(page.slots.items(), page.sounds[::-1], strict=True)
        ]


TASK = Preference
