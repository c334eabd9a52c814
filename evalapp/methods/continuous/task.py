from dataclasses import replace
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from evalapp.methods.base import Ear, Item, OptionalTarget, Row, Scored
from evalapp.methods.columns import Columns, Faults, Rows, outside
from evalapp.methods.page import Answer, Labels, Line, Name, Page
from evalapp.methods.scales import RATINGS, rated_items
from matcher.common.settings import mistake
from matcher.sets.manifest import Trial


def _faults(rows: Rows) -> Faults:
    yield from outside(0, 100, "rating")(rows)
    yield from RATINGS.faults(rows.assign(points=float("nan")))


class Continuous(OptionalTarget):
    """Rate a trial's sounds side by side, each on a slider with your own labels."""

    label: ClassVar[str] = "Continuous rating (sliders)"
    columns: ClassVar[Columns] = replace(
        RATINGS, numbers={"rating": "From 0 at the first label to 100 at the last."}, faults=_faults
    )

    kind: Literal["continuous"] = "continuous"
    question: Line = Field("", description="Shown above the sliders.")
    labels: Labels = Field(
        [],
        description="From 0 to 100: two poles, or names for equal bands. By default, Bad to "
        "Excellent.",
    )
    good: Literal["low", "high"] | None = Field(
        None, description="With your own labels: the end that means good, if either does."
    )
    scale: Name | None = Field(
        None, description="Names the scale in results. By default, after its labels."
    )
    show_target: bool = Field(False, description="Offer the target too, where a trial has one.")
    together: bool = Field(True, description="Show all of a trial's sounds on one page.")

    @model_validator(mode="after")
    def _can_catch(self) -> Self:
        if self.catch_trials and not (self.good_end and self.show_target):
            raise mistake("catch_trials", "need `show_target`, and a `good` end")
        if self.good == "low" and not self.labels:
            raise mistake("good", "is high on the default scale; give `labels` of your own")
        return self

    @property
    def good_end(self) -> str | None:
        return self.good if self.labels else "high"

    @property
    def scale_name(self) -> str:
        poles = f"{self.labels[0]}–{self.labels[-1]}" if self.labels else "quality"
        return self.scale or poles

    def items(self, trial: Trial) -> list[Item]:
        return rated_items(trial, together=self.together)

    def view(self, page: Page) -> dict[str, Any]:
        return {"good": self.good_end}

    def check_answer(self, page: Page, submitted: Any) -> Answer:
        return Scored.checked(submitted, page)

    def passes_catch(self, page: Page, answer: Answer) -> bool:
        """The hidden target must be in the better half of the scale."""
        rating = answer["ratings"][page.hidden]
        return rating > 50 if self.good_end == "high" else rating < 50

    def rows(self, page: Page, answer: Answer) -> list[Row]:
        scale = {"scale": self.scale_name, "good_end": self.good_end or "neither"}
        return [{"slot": slot, "rating": answer["ratings"][slot]} | scale for slot in page.slots]

    @staticmethod
    def simulate(view: dict[str, Any], ear: Ear) -> Answer:
        """Close sounds go to the good end. A scale without one is answered at random."""

        def rating(slot: str) -> int:
            badness = min(max(ear.distance(slot), 0), 1) if view["good"] else ear.random.random()
            return round(100 * (1 - badness if view["good"] == "high" else badness))

        return {"ratings": {slot: rating(slot) for slot in ear.slots}}


TASK = Continuous
