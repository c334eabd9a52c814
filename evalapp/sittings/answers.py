"""Checking an answer, and storing it exactly once."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from pydantic import Field, ValidationError
from sqlalchemy import bindparam, delete, insert, select, update

from evalapp.methods.base import Task
from evalapp.methods.page import AnswerError, Page, Submitted
from evalapp.sittings import exclusion
from evalapp.storage.group_commit import committed
from evalapp.storage.tables import Answer, Recording, Sitting, SittingState, db, now
from evalapp.studies.contents import Contents

LONGEST_SECONDS = 1e9

# Built once, since building a statement takes longer than running it.
_NEW_ANSWER = insert(Answer)
_MOVE = update(Sitting).filter_by(
    id=bindparam("sitting"), position=bindparam("page"), state="started"
)


class Listening(Submitted):
    plays: int = Field(ge=0, le=1_000_000)
    seconds: float = Field(ge=0, le=LONGEST_SECONDS)


class Submission(Submitted):
    """What a browser sends for one page."""

    answer: dict[str, Any]
    listening: dict[str, Listening] = {}
    response_seconds: float = Field(ge=0, le=LONGEST_SECONDS)
    sample_rate: int | None = Field(None, ge=1, le=1_000_000)


@dataclass(frozen=True)
class Progress:
    """The columns of a sitting that an answer moves on."""

    position: int
    state: SittingState
    failed_catches: int
    excluded_by_rule: str | None


def page_at(sitting: Sitting, position: int) -> Page:
    return Page.model_validate(sitting.plan[position])


def check_submission(contents: Contents, page: Page, body: bytes) -> Submission:
    """Parse a browser's JSON, and have the page's step check it. Raises AnswerError."""
    step = contents.step_of(page)
    try:
        submission = Submission.model_validate_json(body)
        submission.answer = step.check_answer(page, submission.answer)
    except ValidationError as error:
        first = error.errors()[0]
        raise AnswerError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    if not submission.listening.keys() <= page.playable.keys():
        raise AnswerError("listening: names a sound that is not on this page")
    for slot, seconds in step.must_hear(page).items():
        heard = submission.listening.get(slot)
        if heard is None or not heard.plays or heard.seconds < seconds:
            raise AnswerError(f"sound {slot} has not been heard for long enough")
    return submission


def progress_after(contents: Contents, sitting: Sitting, answer: dict[str, Any]) -> Progress:
    """Where a checked answer to its current page takes a sitting."""
    page = page_at(sitting, sitting.position)
    step = contents.step_of(page)
    outcome = step.outcome(page, answer)
    position = sitting.position + 1 + outcome.skip
    failed, reason = sitting.failed_catches, sitting.excluded_by_rule or outcome.reason
    if page.role == "catch" and isinstance(step, Task) and not step.passes_catch(page, answer):
        failed += 1
        reason = exclusion.failed_catches(contents.definition.exclude, failed) or reason
    going_on: SittingState = "started" if position < len(sitting.plan) else "finished"
    return Progress(position, outcome.ending or going_on, failed, reason)


def store_answer(contents: Contents, sitting: Sitting, submission: Submission) -> Progress | None:
    """Store the answer to a sitting's current page. None if another request got there first."""
    progress = progress_after(contents, sitting, submission.answer)
    if progress.state == "finished" and not progress.excluded_by_rule:
        progress = replace(progress, excluded_by_rule=_final_rule(contents, sitting, submission))
    here = {"sitting_id": sitting.id, "position": sitting.position}
    row = submission.model_dump(exclude={"answer"}) | {"content": submission.answer}
    step = contents.step_of(page_at(sitting, sitting.position))
    discards_recording = step.records_speech and not submission.answer["spoken"]

    def write() -> Progress | None:
        # Only one request can move the sitting on from here, and only that one stores its answer.
        if not _move(here, **vars(progress)):
            return None
        db.session.connection().execute(_NEW_ANSWER, row | here)
        if discards_recording:
            db.session.connection().execute(delete(Recording).filter_by(**here))
        return progress

    return committed(write)


def store_recording(sitting: Sitting, media_type: str, audio: bytes) -> bool:
    """Keep a spoken comment for the current page, in place of any earlier take."""
    here = {"sitting_id": sitting.id, "position": sitting.position}

    def write() -> bool:
        if not _move(here):
            return False
        connection = db.session.connection()
        connection.execute(delete(Recording).filter_by(**here))
        connection.execute(insert(Recording), here | {"media_type": media_type, "audio": audio})
        return True

    return committed(write)


def _move(here: dict[str, Any], **columns: Any) -> bool:
    """Update a sitting if it is still at the page `here`."""
    values = {"sitting": here["sitting_id"], "page": here["position"], "active_at": now()}
    return bool(db.session.connection().execute(_MOVE, values | columns).rowcount)


def _final_rule(contents: Contents, sitting: Sitting, last: Submission) -> str | None:
    """The reason to exclude a sitting that can be seen only at its end, if there is one."""
    hasty = exclusion.too_fast(contents.definition.exclude, now() - sitting.started_at)
    if hasty and not sitting.simulated:  # simulated listeners take no time to listen
        return hasty
    return exclusion.inconsistent(contents.definition, _answered(sitting, last))


def _answered(sitting: Sitting, last: Submission) -> Iterator[tuple[Page, dict[str, Any]]]:
    query = select(Answer.position, Answer.content).filter_by(sitting_id=sitting.id)
    for position, content in [*db.session.execute(query), (sitting.position, last.answer)]:
        yield page_at(sitting, position), content
