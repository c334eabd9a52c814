from dataclasses import replace
from random import Random
from typing import Any, ClassVar, Literal

from pydantic import Field

from evalapp.methods.base import Chosen, Ear, Item, Row
from evalapp.methods.columns import Columns, not_right_or_wrong
from evalapp.methods.page import Answer, Line, Page
from evalapp.methods.reference import HiddenPair, stimulus_slot
from matcher.sets.manifest import Trial


class Abx(HiddenPair):
    """Say which of A and B is X. One of the two is the reference, and the other a stimulus."""

    label: ClassVar[str] = "ABX"
    columns: ClassVar[Columns] = Columns(
        {"correct": "1 for a correct answer, 0 for a wrong one, empty if undecided."},
        not_right_or_wrong("1, 0, or nothing for undecided"),
        asked_again=True,
        blank_is_answer=True,
    )

    kind: Literal["abx"] = "abx"
    presentations: int = Field(1, ge=1, le=100, description="Scored pages for each stimulus.")
    x: Literal["either", "reference"] = Field(
        "either", description="What X is: either sound equally often, or always the reference."
    )
    undecided: Line = Field("", description="The label of a third choice. By default, none.")

    def items(self, trial: Trial) -> list[Item]:
        pairs = super().items(trial)
        return [replace(pair, variant=n) for pair in pairs for n in range(self.presentations)]

    def arrange(self, item: Item, order: list[int], turn: int) -> dict[str, Any]:
        # The order flips with every showing, so X flips with every second one.
        first = Random(f"{item.trial}/{item.sounds[1].name}/{item.variant}").randrange(2)
        x = (first + item.showing // 2) % 2 if self.x == "either" else 0
        arranged = super().arrange(replace(item, target=item.sounds[x]), order, turn)
        arranged["extra"]["x"] = "AB"[order.index(x)]
        return arranged

    def view(self, page: Page) -> dict[str, Any]:
        # Where X can be either sound, its waveform would show which.
        return super().view(page) if self.x == "reference" else {"waveform": None}

    def check_answer(self, page: Page, submitted: Any) -> Answer:
        return Chosen.checked(submitted, may_be_undecided=bool(self.undecided))

    def passes_catch(self, page: Page, answer: Answer) -> bool:
        return answer["choice"] == page.extra["x"]

    def rows(self, page: Page, answer: Answer) -> list[Row]:
        correct = int(answer["choice"] == page.extra["x"]) if answer["choice"] else None
        return [{"slot": stimulus_slot(page), "correct": correct}]

    @staticmethod
    def simulate(view: dict[str, Any], ear: Ear) -> Answer:
        return {"choice": min(ear.slots, key=ear.distance)}


TASK = Abx
