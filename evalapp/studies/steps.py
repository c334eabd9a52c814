"""The steps of a study that are not listening tests: text, consent, screening and questions."""

import math
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from evalapp.methods.page import (
    Answer,
    AnswerError,
    Line,
    Name,
    Outcome,
    Page,
    Step,
    Submitted,
    Typed,
)
from matcher.common.settings import Settings


class PlainStep(Step):
    folder: ClassVar[str] = "participant"


class Text(PlainStep):
    """A page to read."""

    kind: Literal["text"] = "text"


class Agreed(Submitted):
    agreed: bool


class Consent(PlainStep):
    """Ask for consent, and store the reply."""

    kind: Literal["consent"] = "consent"
    required: bool = Field(True, description="End the sitting of whoever declines.")

    def check_answer(self, page: Page, submitted: Any) -> Answer:
        return Agreed.model_validate(submitted).model_dump()

    def outcome(self, page: Page, answer: Answer) -> Outcome:
        if self.required and not answer["agreed"]:
            return Outcome(ending="no_consent", reason="did not consent")
        return Outcome()


class Level(Submitted):
    decibels: float = Field(ge=-60, le=0)


class Volume(PlainStep):
    """Set the volume on the study's loudest sound, starting low."""

    kind: Literal["volume"] = "volume"

    def check_answer(self, page: Page, submitted: Any) -> Answer:
        return Level.model_validate(submitted).model_dump()


class Intervals(Submitted):
    intervals: dict[str, Literal[1, 2, 3]]


class Headphones(PlainStep):
    """The Huggins check: find the faint tone that only headphones reveal, six times in six."""

    trials: ClassVar[int] = 6

    kind: Literal["headphones"] = "headphones"
    attempts: int = Field(2, ge=1, le=3, description="Tries before the sitting is screened out.")

    def view(self, page: Page) -> dict[str, Any]:
        return {"attempt": page.extra["attempt"]}

    def must_hear(self, page: Page) -> dict[str, float]:
        return dict.fromkeys(page.slots, 0.0)  # the example is optional

    def check_answer(self, page: Page, submitted: Any) -> Answer:
        chosen = Intervals.model_validate(submitted).intervals
        if chosen.keys() != page.slots.keys():
            raise AnswerError("every sound needs an answer")
        # A noise is named after the interval that holds its tone.
        correct = sum(str(chosen[slot]) == sound.name for slot, sound in page.slots.items())
        return {"intervals": chosen, "correct": correct}

    def outcome(self, page: Page, answer: Answer) -> Outcome:
        attempts_left = self.attempts - page.extra["attempt"]
        if answer["correct"] == self.trials:
            return Outcome(skip=attempts_left)
        if attempts_left:
            return Outcome()
        return Outcome(ending="screened_out", reason="failed the headphone check")


class Question(Settings):
    """One item of a questionnaire."""

    name: Name = Field(description="Names the question in results.")
    label: Line = Field(description="The question as participants read it.")
    type: Literal["text", "long_text", "number", "choice", "choices"] = Field(
        "text", description="`choice` takes one of the options, and `choices` any of them."
    )
    options: list[Line] = Field([], max_length=300, description="What can be chosen.")
    minimum: float | None = Field(None, description="The least number allowed.")
    maximum: float | None = Field(None, description="The greatest number allowed.")
    optional: bool = Field(False, description="May be left empty.")
    screen_out: list[Line] = Field([], description="Options that end the sitting.")

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        if self.type.startswith("choice") != bool(self.options):
            raise ValueError('`options` go with type "choice" or "choices", and only with those')
        if len(set(self.options)) < len(self.options) or "" in self.options:
            raise ValueError("options must be different, and not empty")
        if unknown := set(self.screen_out) - set(self.options):
            raise ValueError(f"`screen_out` names {min(unknown)!r}, which is not an option")
        if self._bounds[0] > self._bounds[1]:
            raise ValueError("`minimum` is above `maximum`")
        return self

    @property
    def _bounds(self) -> tuple[float, float]:
        return (
            -math.inf if self.minimum is None else self.minimum,
            math.inf if self.maximum is None else self.maximum,
        )

    def accepts(self, reply: str | float | list[str] | None) -> bool:
        match self.type, reply:
            case _, None | "" | []:
                return self.optional
            case "text" | "long_text", str():
                return True
            case "number", int() | float() as number:
                return self._bounds[0] <= number <= self._bounds[1]
            case "choice", str():
                return reply in self.options
            case "choices", list(chosen):
                return set(chosen) <= set(self.options) and len(set(chosen)) == len(chosen)
        return False


class Replies(Submitted):
    replies: list[Typed | int | float | list[Typed] | None]


class Questionnaire(PlainStep):
    """Ask questions, and optionally screen participants by their replies."""

    kind: Literal["questionnaire"] = "questionnaire"
    questions: list[Question] = Field(min_length=1, max_length=100, description="In order.")

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        if len({question.name for question in self.questions}) < len(self.questions):
            raise ValueError("two questions have the same name")
        return self

    def view(self, page: Page) -> dict[str, Any]:
        secret = {"name", "screen_out"}
        return {"questions": [question.model_dump(exclude=secret) for question in self.questions]}

    def check_answer(self, page: Page, submitted: Any) -> Answer:
        """The replies by their questions' names."""
        replies = Replies.model_validate(submitted).replies
        if len(replies) != len(self.questions):
            raise AnswerError("every question needs a reply, even if empty")
        answer = {}
        for question, reply in zip(self.questions, replies, strict=True):
            if not question.accepts(reply):
                raise AnswerError(f"the reply to {question.label!r} is missing or not allowed")
            answer[question.name] = reply
        return answer

    def outcome(self, page: Page, answer: Answer) -> Outcome:
        for question in self.questions:
            reply = answer[question.name]
            if set(reply if isinstance(reply, list) else [reply]) & set(question.screen_out):
                return Outcome(ending="screened_out", reason=f"screened out by {question.name!r}")
        return Outcome()
