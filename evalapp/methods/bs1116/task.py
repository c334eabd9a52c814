from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from evalapp.methods.base import Commented, Ear, Row
from evalapp.methods.columns import Columns, outside
from evalapp.methods.page import Answer, AnswerError, Page
from evalapp.methods.reference import HiddenPair, stimulus_slot

IMPERCEPTIBLE = 5.0


class Graded(Commented):
    ratings: dict[str, Annotated[float, Field(ge=1, le=IMPERCEPTIBLE, multiple_of=0.1)]]


class Bs1116(HiddenPair):
    """Grade a sound and the hidden reference, from 5.0 (imperceptible) to 1.0 (very annoying)."""

    label: ClassVar[str] = "BS.1116 small impairments"
    columns: ClassVar[Columns] = Columns(
        {
            "rating": "The sound’s grade, from 1.0 (very annoying) to 5.0 (imperceptible).",
            "reference_rating": "The hidden reference’s grade on the same page.",
        },
        outside(1, 5, "rating", "reference_rating"),
    )

    kind: Literal["bs1116"] = "bs1116"
    practice: int = Field(1, ge=0, le=20, description="Unscored pages for training.")

    def check_answer(self, page: Page, submitted: Any) -> Answer:
        graded = Graded.model_validate(submitted)
        if graded.ratings.keys() != page.slots.keys():
            raise AnswerError("both sounds must be graded")
        if IMPERCEPTIBLE not in graded.ratings.values():
            raise AnswerError("one sound is the reference, so one grade must be 5.0")
        return graded.model_dump()

    def passes_catch(self, page: Page, answer: Answer) -> bool:
        return answer["ratings"][stimulus_slot(page)] < IMPERCEPTIBLE

    def rows(self, page: Page, answer: Answer) -> list[Row]:
        slot, grades = stimulus_slot(page), answer["ratings"]
        hidden = grades[page.extra["hidden"]]
        return [{"slot": slot, "rating": grades[slot], "reference_rating": hidden}]

    def score_of(self, row: Row) -> float:
        return row["rating"] - row["reference_rating"]

    @staticmethod
    def simulate(view: dict[str, Any], ear: Ear) -> Answer:
        """The closer sound is taken for the reference. The other loses by how far behind it is."""
        (near, reference), (far, other) = sorted((ear.distance(slot), slot) for slot in ear.slots)
        return {"ratings": {reference: 5.0, other: round(max(5 - 4 * (far - near), 1.0), 1)}}


TASK = Bs1116
