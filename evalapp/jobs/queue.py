"""The queue of background jobs, which is the `job` table. Needs an app context.

To add a kind of job, decorate its function with `task`, and `submit` a `Job` of that kind.
"""

import time
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from sqlalchemy import Select, select, update

from evalapp.errors import EvalappError
from evalapp.serving.logs import log, without_values
from evalapp.storage.health import diagnose
from evalapp.storage.tables import Job, JobState, db
from matcher import MatcherError
from matcher.common.progress import Progress

Lane = Literal["sets", "studies"]  # apart, so that a report never waits for an hour's batch
Work = Callable[[Job, Progress], str]  # returns the note to leave

MOST_CRASHES = 3
SECONDS_BETWEEN_NOTES = 1.0


class _Kind(NamedTuple):
    lane: Lane
    work: Work
    give_up: Callable[[Job], None] | None


_KINDS: dict[str, _Kind] = {}


class Cancelled(Exception):
    """Raised inside a job's progress report once nobody wants its result."""


def task(
    kind: str, *, lane: Lane, give_up: Callable[[Job], None] | None = None
) -> Callable[[Work], Work]:
    """Have a function do the jobs of a kind. The app must import the function's module.

    `give_up` tidies up after a job that kept killing the worker, and so could not do that itself.
    """

    def register(work: Work) -> Work:
        _KINDS[kind] = _Kind(lane, work, give_up)
        return work

    return register


def submit(job: Job) -> Job:
    """Queue a new, stopped or failed job, committing whatever else the session holds."""
    if job.kind not in _KINDS:
        raise LookupError(f"no function is the task of {job.kind!r} jobs")
    job.state, job.note, job.crashes = "waiting", "", 0
    db.session.add(job)
    db.session.commit()
    return job


def cancel(job: Job) -> None:
    _move(job.id, "waiting", "running", state="cancelled", note="")


def requeue(lane: Lane, *, crashed: bool = False) -> None:
    """Queue again whatever a stopped worker left, except a job that keeps killing it."""
    for job in db.session.scalars(_jobs(lane, "running")).all():
        if job.crashes + crashed >= MOST_CRASHES:
            if give_up := _KINDS[job.kind].give_up:
                give_up(job)
            note = "The worker kept dying, perhaps for lack of memory."
            _move(job.id, "running", state="failed", note=note)
        else:
            _move(job.id, "running", state="waiting", crashes=job.crashes + crashed)


def perform_next(lane: Lane) -> bool:
    """Do the lane's oldest waiting job. Returns whether there was one."""
    job = db.session.scalar(_jobs(lane, "waiting").limit(1))
    if job and _move(job.id, "waiting", state="running"):  # unless it was cancelled meanwhile
        _perform(job.id)
    return job is not None


def _jobs(lane: Lane, state: JobState) -> Select[Job]:
    kinds = [name for name, kind in _KINDS.items() if kind.lane == lane]
    return select(Job).where(Job.kind.in_(kinds), Job.state == state).order_by(Job.created_at)


def _perform(job_id: str) -> None:
    job = db.session.get(Job, job_id, populate_existing=True)
    if job is None:  # its study was deleted this moment
        return
    kind = job.kind
    db.session.commit()  # or PostgreSQL would hold a transaction open for the whole job
    try:
        state, note = "done", _KINDS[kind].work(job, _noting(job))
    except Cancelled:
        db.session.rollback()
        return
    except (EvalappError, MatcherError) as error:
        state, note = "failed", str(error)
    except Exception as error:
        log.error("a job of kind %s failed:\n%s", kind, without_values(error).rstrip())
        cause = diagnose(error) or "something went wrong, and the server's log says what"
        state, note = "failed", str(cause)
    db.session.rollback()
    _move(job_id, "running", state=state, note=note.replace("\0", "")[:20_000])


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


def _move(job_id: str, *was: JobState, **values: Any) -> bool:
    moving = update(Job).where(Job.id == job_id, Job.state.in_(was)).values(**values)
    moved = db.session.connection().execute(moving).rowcount
    db.session.commit()
    return bool(moved)
