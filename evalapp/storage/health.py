"""What is wrong with storage, in words that tell the experimenter what to mend."""

import errno
import os
import sqlite3
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from flask import current_app
from sqlalchemy import exc, text

from evalapp.storage.folder import data_folder
from evalapp.storage.tables import db

RECHECK_SECONDS = 2
REMEMBERED_SECONDS = 10  # browsers retry every five, so a lasting fault is met again within this
SPARE_BYTES = 65_536

FULL = "the disk is full"
LOCKED = "the database is locked"
MISSING = "the database is missing"
UNREACHABLE = "the database cannot be reached"
DAMAGED = "the database is damaged"
UNWRITABLE = "storage cannot be read or written"
NO_SOUND = "a sound is missing"
OVERLOADED = "the database is too slow"

REMEDIES = {
    FULL: "Free some space.",
    LOCKED: "Close any other program that has it open.",
    MISSING: "Put it back, or use `evalapp restore`.",
    UNREACHABLE: "Check that PostgreSQL is running, and check the database URL.",
    DAMAGED: "Move it away and use `evalapp restore`.",
    UNWRITABLE: "Check the disk and its permissions.",
    NO_SOUND: "Put it back from the folder `sounds` of a backup.",
    OVERLOADED: "Check the load on its machine and disk.",
}
_SQLITE = {
    sqlite3.SQLITE_FULL: FULL,
    sqlite3.SQLITE_BUSY: LOCKED,
    sqlite3.SQLITE_LOCKED: LOCKED,
    sqlite3.SQLITE_CORRUPT: DAMAGED,
    sqlite3.SQLITE_NOTADB: DAMAGED,
    sqlite3.SQLITE_CANTOPEN: UNWRITABLE,
    sqlite3.SQLITE_IOERR: UNWRITABLE,
    sqlite3.SQLITE_PERM: UNWRITABLE,
    sqlite3.SQLITE_READONLY: UNWRITABLE,
}
_POSTGRESQL = {
    "53100": FULL,
    "55P03": LOCKED,
    "40P01": LOCKED,
    "25006": UNWRITABLE,
    "42501": UNWRITABLE,
    "58030": UNWRITABLE,
    "42P01": MISSING,
    "XX001": DAMAGED,
}
_FILES = {
    errno.ENOSPC: FULL,
    errno.EDQUOT: FULL,
    errno.EFBIG: FULL,
    errno.EACCES: UNWRITABLE,
    errno.EPERM: UNWRITABLE,
    errno.EROFS: UNWRITABLE,
    errno.EIO: UNWRITABLE,
}


@dataclass(frozen=True)
class Fault:
    """`cause` may be shown to anyone. As a string, the fault is for the experimenter."""

    cause: str
    place: str

    def __str__(self) -> str:
        return f"{self.cause} ({self.place}). {REMEDIES[self.cause]}"


@dataclass
class _Watch:
    fault: Fault | None = None
    until: float = 0
    also: Callable[[], Fault | None] = lambda: None


def storage_fault() -> Fault | None:
    """What keeps participants from going on, if anything does. Needs an app context.

    It tries a durable write, at most every two seconds.
    """
    watch = _watch()
    if time.monotonic() >= watch.until:
        watch.until = time.monotonic() + RECHECK_SECONDS  # so that other threads do not join in
        watch.fault = probe() or watch.also()
    return watch.fault


def watch_also(check: Callable[[], Fault | None]) -> None:
    """Have `storage_fault` look for what only the layers above know, such as a missing sound."""
    _watch().also = check


def remember(fault: Fault) -> None:
    """Note what a request ran into, which a probe's small write might not."""
    watch = _watch()
    watch.fault, watch.until = fault, time.monotonic() + REMEMBERED_SECONDS


def _watch() -> _Watch:
    return current_app.extensions.setdefault("storage watch", _Watch())


def probe() -> Fault | None:
    """Write to the data folder and to the database, changing neither."""
    try:
        with db.engine.begin() as connection:
            connection.execute(text("UPDATE alembic_version SET version_num = version_num"))
            connection.execute(text("DELETE FROM answer WHERE 1 = 0"))
        with tempfile.TemporaryFile(dir=data_folder().root, buffering=0) as file:
            file.write(bytes(SPARE_BYTES))
            os.fsync(file.fileno())
    except (OSError, exc.SQLAlchemyError) as error:
        return diagnose(error) or Fault(UNWRITABLE, str(data_folder().root))
    return None


def diagnose(error: BaseException) -> Fault | None:
    """The fault behind an error, or None if the error is not storage's."""
    folder = data_folder()
    if isinstance(error, OSError):
        is_sound = isinstance(error.filename, str) and Path(error.filename).parent == folder.sounds
        if is_sound and error.errno == errno.ENOENT:
            return Fault(NO_SOUND, error.filename)
        cause = _FILES.get(error.errno or 0)
        return Fault(cause, f"{folder.root}: {error.strerror}") if cause else None
    if isinstance(error, exc.TimeoutError):
        return Fault(OVERLOADED, database_name())
    if not isinstance(error, exc.DBAPIError) or not (cause := _database_cause(error)):
        return None
    # Only the driver's words tell a wrong password from a server that is down.
    is_turned_away = cause == UNREACHABLE and error.statement is None
    reason = f": {str(error.orig).splitlines()[0]}" if is_turned_away else ""
    return Fault(cause, database_name() + reason)


def _database_cause(error: exc.DBAPIError) -> str | None:
    if not isinstance(error.orig, sqlite3.Error):
        otherwise = UNREACHABLE if isinstance(error, exc.OperationalError) else None
        return _POSTGRESQL.get(getattr(error.orig, "sqlstate", ""), otherwise)
    if not data_folder().database.exists():
        return MISSING
    return _SQLITE.get(getattr(error.orig, "sqlite_errorcode", 0) & 0xFF)


def database_name() -> str:
    url = db.engine.url
    if db.engine.name == "sqlite":
        return str(url.database)
    return url.set(drivername="postgresql", query={}).render_as_string()  # without its password
