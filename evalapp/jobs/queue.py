"""Background jobs: queueing, following and cancelling them. Needs an app context."""

import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal, NamedTuple

from huey import SqliteHuey
from huey.api import TaskWrapper
from sqlalchemy import select, update

from evalapp.errors import EvalappError
from evalapp.serving.logs import log, without_values
from evalapp.storage.folder import data_folder
from evalapp.storage.health import diagnose
from evalapp.storage.tables import Job, JobKind, JobState, db
from matcher import MatcherError

Lane = Literal["sets", "studies"]  # apart, so that a report never waits for an hour's batch
Progress = Callable[..., None]  # (done, total, note)

MOST_CRASHES = 3
SECONDS_BETWEEN_NOTES = 1.0


class Work(NamedTuple):
    lane: Lane
    function: str  # takes the job and a Progress, and returns the note to leave


WORK: dict[JobKind, Work] = {
    "match": Work("sets", "evalapp.console.sets:make_set"),
    "import": Work("sets", "evalapp.console.sets:make_set"),
    "export": Work("studies", "evalapp.console.exports:make_export"),
    "pilot": Work("studies", "evalapp.console.pilots:run_pilot"),
    "load": Work("studies", "evalapp.console.loading:load_upload"),
}


class Cancelled(Exception):
    """Raised inside a job's progress report once nobody wants its result."""


def submit(job: Job) -> Job:
    """Commit a new, stopped or failed job, with whatever else the session holds, and queue it."""
    job.state, job.note, job.crashes = "waiting", "", 0
    db.session.add(job)
    db.session.commit()
    queue(WORK[job.kind].lane)(job.id)
    return job


def cancel(job: Job) -> None:
    for state in ("waiting", "running"):
        _move(job.id, state, state="cancelled", note="")


def queue(lane: Lane) -> TaskWrapper:
    """A lane's one task. Calling it with a job's id queues that job."""
    return _queue(data_folder().root, lane)


@cache
def _queue(root: Path, lane: Lane) -> TaskWrapper:
    huey = SqliteHuey(lane, filename=str(root / "queue.sqlite3"), results=False)
    return huey.task()(perform)


def requeue(lane: Lane, *, crashed: bool = False) -> None:
    """Queue again whatever a stopped worker left, except a job that keeps killing it."""
    task = queue(lane)
    task.huey.flush()
    kinds = [kind for kind, work in WORK.items() if work.lane == lane]
    left = select(Job).where(Job.kind.in_(kinds), Job.state.in_(["waiting", "running"]))
    for job in db.session.scalars(left.order_by(Job.created_at)).all():
        crashes = job.crashes + crashed
        if crashes >= MOST_CRASHES:
            note = "The worker kept dying, perhaps for lack of memory."
            _move(job.id, "running", state="failed", note=note)
        _move(job.id, "running", state="waiting", crashes=crashes)
        task(job.id)
    db.session.commit()


def perform(job_id: str) -> None:
    """Do a job, unless it was cancelled or taken meanwhile, and record how it ended."""
    if not _move(job_id, "waiting", state="running"):
        return
    job = db.session.get_one(Job, job_id, populate_existing=True)
    kind = job.kind
    db.session.commit()  # or PostgreSQL would hold a transaction open for the whole job
    try:
        ending = {"state": "done", "note": resolve_name(WORK[kind].function)(job, _noting(job))}
    except Cancelled:
        db.session.rollback()
        return
    except (EvalappError, MatcherError) as error:
        ending = {"state": "failed", "note": str(error)}
    except Exception as error:
        log.error("a job of kind %s failed:\n%s", kind, without_values(error).rstrip())
        cause = diagnose(error) or "something went wrong, and the server's log says what"
        ending = {"state": "failed", "note": str(cause)}
    db.session.rollback()
    _move(job_id, "running", state=ending["state"], note=ending["note"].replace("\0", "")[:20_000])


def _noting(job: Job) -> Progress:
    job_id, engine, noted = job.id, db.engine, 0.0

    def progress(done: float, total: float, note: object = "") -> None:
        nonlocal noted
        if time.monotonic() - noted < SECONDS_BETWEEN_NOTES:
            return
        noted = time.monotonic()
        running = update(Job).filter_by(id=job_id, state="running")
        with engine.begin() as connection:  # its own: the caller may be any thread
            values = running.values(fraction=done / (total or 1), note=str(note or ""))
            if not connection.execute(values).rowcount:
                raise Cancelled

    return progress


def _move(job_id: str, was: JobState, **values: Any) -> bool:
    moving = update(Job).filter_by(id=job_id, state=was).values(**values)
    moved = db.session.connection().execute(moving).rowcount
    db.session.commit()
    return bool(moved)
