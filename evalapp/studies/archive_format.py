"""What an archive holds. It is a zip file of:

    archive.json              a `Header`
    sittings.jsonl            an `ArchivedSitting` on each line, oldest first
    sounds/NAME.wav           the study's sounds, each named after its content
    recordings/ID-POSITION    spoken comments

No member is ever unpacked under a name that the archive chose. Sittings' cookie keys and the
tokens of links are left out.
"""

from typing import Annotated, Any, Literal

from pydantic import Field, NaiveDatetime

from evalapp.methods.page import Line, Name
from evalapp.sittings.answers import LONGEST_SECONDS, Listening
from evalapp.sittings.plans import MOST_PAGES
from evalapp.storage.tables import SittingState, StudyState
from evalapp.studies.catalogue import MOST_INVITATIONS
from evalapp.studies.contents import Materials
from evalapp.studies.definition import Definition
from matcher.common.settings import Settings

FORMAT = 1
SUFFIX = ".evalapp.zip"
HEADER, SITTINGS = "archive.json", "sittings.jsonl"

Identifier = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]
Position = Annotated[int, Field(ge=0, le=MOST_PAGES)]


class AddedMetric(Settings):
    higher_is_closer: bool
    values: dict[str, dict[str, dict[str, float]]]  # by part, trial and stimulus


class Header(Settings):
    format: Literal[1]
    state: StudyState
    definition: Definition
    materials: Materials
    added_metrics: dict[Name, AddedMetric]
    invitations: list[Name] = Field(max_length=MOST_INVITATIONS)
    withdrawn: list[Identifier] = Field(max_length=100_000)


class ArchivedAnswer(Settings):
    position: Position
    content: dict[str, Any]
    listening: dict[Name, Listening]
    response_seconds: float = Field(ge=0, le=LONGEST_SECONDS)
    sample_rate: int | None = Field(ge=1, le=1_000_000)
    stored_at: NaiveDatetime


class ArchivedRecording(Settings):
    position: Position
    media_type: str = Field(max_length=100, pattern=r"^(audio|video)/[ -~]+$")


class ArchivedSitting(Settings):
    id: Identifier
    withdrawal_code: str = Field(pattern=r"^[A-Z0-9]{12}$")
    identifier: Name | None
    recruitment: dict[Name, Name]
    simulated: bool
    slot: int = Field(ge=0, lt=2**31)
    position: Position
    state: SittingState
    failed_catches: Position
    excluded_by_rule: Line | None
    excluded_by_hand: Line | None
    started_at: NaiveDatetime
    active_at: NaiveDatetime
    plan: list[dict[str, Any]] = Field(min_length=1, max_length=MOST_PAGES)
    answers: list[ArchivedAnswer]
    recordings: list[ArchivedRecording]


SITTING_COLUMNS = [
    key for key in ArchivedSitting.model_fields if key not in ("answers", "recordings")
]


def sound_member(file: str) -> str:
    return f"sounds/{file}"


def recording_member(sitting_id: str, position: int) -> str:
    return f"recordings/{sitting_id}-{position}"
