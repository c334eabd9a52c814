"""Checking an answer, and storing it exactly once."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from pydantic import Field, ValidationError
from sqlalchemy import bindparam, delete, func, insert, select, update

from evalapp.methods.base import Task
from evalapp.methods.page import AnswerError, Page, Submitted
from evalapp.sittings import exclusion
from evalapp.sittings.plans import replayed
from evalapp.sittings.stored_plan import page_at, page_count, whole_plan
from evalapp.storage.group_commit import committed
from evalapp.storage.tables import Answer, Recording, Sitting, SittingState, db, now
from evalapp.studies.contents import Contents
from evalapp.studies.steps import Consent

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
    decibels: float | None = Field(None, ge=-60, le=0)


@dataclass(frozen=True)
class Standing:
    """The columns of a sitting that an answer moves on."""

    position: int
    state: SittingState
    failed_catches: int
    excluded_by_rule: str | None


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
        if heard is None or not (heard.plays and heard.seconds) or heard.seconds < seconds:
            raise AnswerError(f"sound {slot} has not been heard for long enough")
    return submission


def progress_after(contents: Contents, sitting: Sitting, answer: dict[str, Any]) -> Standing:
    """Where a checked answer to its current page takes a sitting."""
    page = page_at(sitting, sitting.position)
    step = contents.step_of(page)
    outcome = step.outcome(page, answer)
    position = sitting.position + 1 + outcome.skip
    failed, reason = sitting.failed_catches, sitting.excluded_by_rule or outcome.reason
    if isinstance(step, Consent) and not answer["agreed"]:
        reason = reason or exclusion.declined(contents.definition.exclude, page.step)
    if page.role == "catch" and isinstance(step, Task) and not step.passes_catch(page, answer):
        failed += 1
        reason = exclusion.failed_catches(contents.definition.exclude, failed) or reason
    going_on: SittingState = "started" if position < page_count(sitting) else "finished"
    return Standing(position, outcome.ending or going_on, failed, reason)


def store_answer(contents: Contents, sitting: Sitting, submission: Submission) -> Standing | None:
    """Store the answer to a sitting's current page. None if another request got there first."""
    progress = progress_after(contents, sitting, submission.answer)
    started_at = _start_by_this_clock(sitting, submission)
    columns: dict[str, Any] = {"started_at": started_at} if started_at != sitting.started_at else {}
    if progress.state == "finished" and not progress.excluded_by_rule:
        reason = _final_rule(contents, sitting, submission, now() - started_at)
        progress = replace(progress, excluded_by_rule=reason)
    if progress.state == "started" and page_at(sitting, progress.position).pending:
        answers = _answers(sitting, submission)
        columns["plan"] = replayed(contents, whole_plan(sitting), answers, progress.position)
    here = {"sitting_id": sitting.id, "position": sitting.position}
    row = submission.model_dump(exclude={"answer"}) | {"content": submission.answer}
    step = contents.step_of(page_at(sitting, sitting.position))
    discards_recording = step.records_speech and not submission.answer["spoken"]

    def write() -> Standing | None:
        # Only one request can move the sitting on from here, and only that one stores its answer.
        if not _move(here, **vars(progress), **columns):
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


def _start_by_this_clock(sitting: Sitting, submission: Submission) -> datetime:
    """When the sitting began. If the server's clock has been set back, its start goes back too."""
    last_seen = max(sitting.active_at, sitting.started_at)
    if last_seen <= now():
        return sitting.started_at
    taken = last_seen - sitting.started_at + timedelta(seconds=submission.response_seconds)
    return now() - taken


def _final_rule(
    contents: Contents, sitting: Sitting, last: Submission, taken: timedelta
) -> str | None:
    """The reason to exclude a sitting that can be seen only at its end, if there is one."""
    rules = contents.definition.exclude
    # Simulated listeners take no time to listen.
    if rules.faster_than_minutes and not sitting.simulated:
        # A clock set back by less than a page's time goes unnoticed, except by the browser's.
        earlier = select(func.sum(Answer.response_seconds)).filter_by(sitting_id=sitting.id)
        on_pages = timedelta(seconds=(db.session.scalar(earlier) or 0) + last.response_seconds)
        if reason := exclusion.too_fast(rules, max(taken, on_pages)):
            return reason
    if rules.retest_below is None:
        return None
    plan, answers = whole_plan(sitting), _answers(sitting, last)
    answered = ((Page.model_validate(plan[place]), answer) for place, answer in answers.items())
    return exclusion.inconsistent(contents.definition.parts, answered, rules.retest_below)


def _answers(sitting: Sitting, last: Submission) -> dict[int, dict[str, Any]]:
    """The sitting's answers by position, with the one that is being stored."""
    query = select(Answer.position, Answer.content).filter_by(sitting_id=sitting.id)
    return dict(db.session.execute(query).all()) | {sitting.position: last.answer}
