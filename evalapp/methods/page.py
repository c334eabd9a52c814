"""One page of a sitting's plan, and the step of a study that gives it meaning."""

from dataclasses import dataclass
from string import ascii_uppercase
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from evalapp.errors import EvalappError
from matcher.common.settings import Settings

REFERENCE = "reference"  # the target's name where it is hidden among the stimuli
TARGET = "target"  # the target's slot; the other sounds of a page are A, B, C...
TEXT_LIMIT = 5_000  # characters that a participant may type in one field

Role = Literal["main", "repeat", "catch", "practice"]
Ending = Literal["finished", "screened_out", "no_consent"]
Answer = dict[str, Any]


def _storable(text: str) -> str:
    if "\0" in text:  # PostgreSQL cannot hold it
        raise ValueError("holds a null character")
    return text


def _not_one(labels: list[str]) -> list[str]:
    if len(labels) == 1:
        raise ValueError("needs two or more labels, or none")
    return labels


Name = Annotated[str, Field(min_length=1, max_length=100), AfterValidator(_storable)]
Line = Annotated[str, Field(max_length=500), AfterValidator(_storable)]
Labels = Annotated[list[Line], Field(max_length=11), AfterValidator(_not_one)]  # of a slider
Markdown = Annotated[str, Field(max_length=50_000, json_schema_extra={"format": "markdown"})]
Typed = Annotated[str, Field(max_length=TEXT_LIMIT), AfterValidator(_storable)]


class AnswerError(EvalappError):
    """A submitted answer does not fit its page."""


class Submitted(BaseModel):
    """Base of the shapes that browsers send: nothing unknown, nothing coerced."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class Sound(BaseModel, frozen=True):
    """A stimulus's name and its file among the stored sounds. Neither reaches a browser."""

    name: str
    file: str


class Page(BaseModel, frozen=True):
    """What one screen of a sitting shows, with its sounds in the order shown."""

    step: str
    role: Role | None = None  # None unless the page is a trial
    trial: str | None = None
    target: Sound | None = None
    sounds: tuple[Sound, ...] = ()
    examples: tuple[Sound, ...] = ()  # in its text, to be played or not
    number: tuple[int, int] | None = None  # "3 of 12", within its part
    retry: bool = False  # skipped by whoever got the page before it right
    pending: bool = False  # its sounds are chosen when it is reached, from the answers before it
    extra: dict[str, Any] = {}  # whatever else a step settled for this sitting

    @property
    def slots(self) -> dict[str, Sound]:
        """The sounds other than the target, by the letter that a browser knows them by."""
        return dict(zip(ascii_uppercase, self.sounds, strict=False))

    @property
    def hidden(self) -> str:
        """The slot of the target, on a page that hides it among the sounds."""
        return next(slot for slot, sound in self.slots.items() if sound.name == REFERENCE)

    @property
    def playable(self) -> dict[str, Sound]:
        return self.to_hear | {example_slot(n): sound for n, sound in enumerate(self.examples)}

    @property
    def to_hear(self) -> dict[str, Sound]:
        return ({TARGET: self.target} if self.target else {}) | self.slots


def example_slot(index: int) -> str:
    return f"example{index + 1}"


@dataclass(frozen=True)
class Outcome:
    """Where an answer leads, if not simply to the next page."""

    skip: int = 0
    ending: Ending | None = None
    reason: str | None = None


class StudySettings(Settings):
    """Settings that are part of a study's identity, which is a hash of them.

    A field that came after the first release is named in its class's `added`. It counts only when
    it is changed, so that older studies keep their identity.
    """

    added: ClassVar[frozenset[str]] = frozenset()

    def meaning(self) -> dict[str, Any]:
        meant = self.model_dump(mode="json")
        added = {key for cls in type(self).__mro__ for key in vars(cls).get("added", ())}
        for key, field in type(self).model_fields.items():
            value = getattr(self, key)
            if key in added and value == field.default:
                del meant[key]
            elif isinstance(value, StudySettings):
                meant[key] = value.meaning()
            elif isinstance(value, list) and value and isinstance(value[0], StudySettings):
                meant[key] = [each.meaning() for each in value]
        return meant


class Playback(Settings):
    """How sounds are played."""

    loop: bool = Field(False, description="Repeat a sound until it is stopped.")
    keep_position: bool = Field(
        False, description="On switching, go on from the same moment instead of restarting."
    )
    hold: bool = Field(False, description="Play only while a button or key is held down.")


class Step(StudySettings):
    """An entry in a study's list of pages. It says what is shown and which answers are valid.

    Its template is `FOLDER/KIND.html`, and its script, where a plain form is not enough,
    `FOLDER/KIND.js`.
    """

    folder: ClassVar[str]
    added: ClassVar[frozenset[str]] = frozenset({"groups"})

    kind: str
    name: Name | None = Field(None, description="Names it in results. By default, its kind.")
    title: Line = Field("", description="The heading. By default, one that suits its kind.")
    text: Markdown = Field("", description="What participants read, in Markdown.")
    groups: list[Name] = Field([], description="Show it only to these groups. By default, to all.")

    def view(self, page: Page) -> dict[str, Any]:
        """What the page's script and a simulated listener need to know. Must keep the blind."""
        return {}

    def check_answer(self, page: Page, submitted: Any) -> Answer:
        """The answer to store. Raises AnswerError, or pydantic's ValidationError."""
        return Submitted.model_validate(submitted).model_dump()

    def must_hear(self, page: Page) -> dict[str, float]:
        """The slots that have to be played before answering, and for how many seconds."""
        return dict.fromkeys(page.to_hear, 0.0)

    def outcome(self, page: Page, answer: Answer) -> Outcome:
        return Outcome()

    @property
    def records_speech(self) -> bool:
        return False
