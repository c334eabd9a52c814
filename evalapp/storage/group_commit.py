"""Group commit: requests that write at the same time share one wait for the disk.

SQLite has one writer at a time, and the others poll for their turn, so under load some would
never get it. Here they queue, and whoever is first writes for all who are waiting.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from datetime import timedelta
from functools import partial
from threading import Lock
from typing import Any, TypeVar

from flask import current_app
from sqlalchemy import select

from evalapp.errors import EvalappError
from evalapp.storage.tables import Sitting, db, now

T = TypeVar("T")
Write = tuple[Callable[[], Any], Future[Any]]

LULL = timedelta(minutes=1)
PAUSE_SECONDS = 0.02


class _Queue:
    def __init__(self) -> None:
        self.waiting: list[Write] = []
        self.joining, self.writing = Lock(), Lock()


def committed(work: Callable[[], T]) -> T:
    """Call `work`, which writes through `db.session`, and return its result once that is on disk.

    Another thread may do the calling, so `work` takes and returns no stored objects. It may refuse
    by raising EvalappError, before it has changed anything.
    """
    outcome: Future[T] = Future()
    if db.engine.name != "sqlite":  # PostgreSQL groups commits by itself
        _write([(work, outcome)])
        return outcome.result()
    db.session.commit()  # hands back this thread's connection while it waits
    queue = current_app.extensions.setdefault("commits", _Queue())
    with queue.joining:
        queue.waiting.append((work, outcome))
        is_first = len(queue.waiting) == 1
    if is_first:
        with queue.writing:
            with queue.joining:
                group, queue.waiting = queue.waiting, []
            _write(group)
    return outcome.result()


def _write(group: list[Write]) -> None:
    try:
        endings = [_attempt(work, outcome) for work, outcome in group]
        db.session.commit()
    except BaseException as error:
        for _, outcome in group:
            outcome.set_exception(error)
        db.session.rollback()
    else:
        for end in endings:
            end()


def _attempt(work: Callable[[], T], outcome: Future[T]) -> Callable[[], None]:
    try:
        return partial(outcome.set_result, work())
    except EvalappError as refusal:
        return partial(outcome.set_exception, refusal)


def is_busy() -> bool:
    """Whether anyone has been taking part lately."""
    recent = select(Sitting.slot).where(Sitting.active_at > now() - LULL)
    return bool(db.session.scalar(select(recent.exists())))


def giving_way(batches: Iterable[T]) -> Iterator[T]:
    """Commit a long write batch by batch, leaving gaps in which participants' answers get in."""
    asked, pauses = 0.0, False
    for batch in batches:
        if time.monotonic() - asked > 1:
            asked, pauses = time.monotonic(), db.engine.name == "sqlite" and is_busy()
        yield batch
        db.session.commit()
        time.sleep(PAUSE_SECONDS * pauses)
