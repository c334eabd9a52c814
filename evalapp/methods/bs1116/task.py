from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from evalapp.methods.base import Commented, Row
from evalapp.methods.page import Answer, AnswerError, Page
from evalapp.methods.reference import HiddenPair, stimulus_of

IMPERCEPTIBLE = 5.0


class Graded(Commented):
    ratings: dict[str, Annotated[float, Field(ge=1, le=IMPERCEPTIBLE, multiple_of=0.1)]]


class Bs1116(HiddenPair):
    """Grade a sound and the hidden reference, from 5.0 (imperceptible) to 1.0 (very annoying)."""

    label: ClassVar[str] = "BS.1116 small impairments"
    score: ClassVar[str] = "rating"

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
        slot, _ = stimulus_of(page)
        return answer["ratings"][slot] < IMPERCEPTIBLE

    def rows(self, page: Page, answer: Answer) -> list[Row]:
        slot, sound = stimulus_of(page)
        grades = answer["ratings"]
        hidden = grades[page.extra["hidden"]]
        return [{"stimulus": sound.name, "rating": grades[slot], "reference_rating": hidden}]


TASK = Bs1116
