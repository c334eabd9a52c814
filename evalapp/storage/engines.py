"""Connections to SQLite and PostgreSQL, set up so that what is committed is on disk."""

import sqlite3
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, NullPool, create_engine, make_url
from sqlalchemy.exc import ArgumentError, DisconnectionError

from evalapp.errors import EvalappError

LOCK_SECONDS = 5  # a browser gives up on a try after 15
# One for each request that has its turn, since those beyond the size are opened anew every time.
POOL = {"pool_size": 16, "max_overflow": 4, "pool_timeout": LOCK_SECONDS}
PRAGMAS = (
    "synchronous=FULL",
    "fullfsync=ON",  # on macOS, a plain fsync leaves data in the drive's cache
    "foreign_keys=ON",
    "secure_delete=ON",
    "journal_size_limit=16000000",
)
_WRITERS_LOCK = 0x6576616C  # "eval", among PostgreSQL's advisory locks


def postgresql_url(given: str) -> URL:
    try:
        url = make_url(given)
    except (ArgumentError, ValueError):
        url = URL.create("unknown")
    if url.get_backend_name() not in ("postgres", "postgresql"):
        raise EvalappError("the database URL must look like postgresql://USER:PASSWORD@HOST/NAME")
    return url.set(drivername="postgresql+psycopg")


def postgresql_options() -> dict[str, Any]:
    connecting = {"connect_timeout": LOCK_SECONDS, "tcp_user_timeout": 30_000}
    events = [(_set_up_session, "connect")]
    return POOL | {"hide_parameters": True, "connect_args": connecting, "pool_events": events}


def _set_up_session(connection: Any, record: Any) -> None:
    """By statements, since PgBouncer turns away a connection that brings `options`."""
    connection.execute(f"SET synchronous_commit = on; SET lock_timeout = '{LOCK_SECONDS}s'")
    connection.commit()


def sqlite_options(path: Path) -> dict[str, Any]:
    creator = partial(_connect, path, "journal_mode=WAL")
    return POOL | {"hide_parameters": True, "creator": creator, "pool_use_lifo": True}


def file_engine(path: Path) -> Engine:
    """For a copy of the database, which is one file with no write-ahead log beside it."""
    creator = partial(_connect, path, "journal_mode=DELETE")
    return create_engine("sqlite://", creator=creator, poolclass=NullPool, hide_parameters=True)


class _Anchored(sqlite3.Connection):
    """A connection that knows which files it opened."""

    files: dict[Path, int]  # with their inode numbers

    def is_adrift(self) -> bool:
        try:
            return any(path.stat().st_ino != inode for path, inode in self.files.items())
        except OSError:
            return True


def _connect(path: Path, journal: str) -> _Anchored:
    address = f"{path.resolve().as_uri()}?mode=rw"  # a missing file is an error, not a new database
    connection = sqlite3.connect(
        address, timeout=LOCK_SECONDS, check_same_thread=False, factory=_Anchored, uri=True
    )
    try:
        for pragma in (*PRAGMAS, journal, "schema_version"):  # reading makes the log appear
            connection.execute(f"PRAGMA {pragma}").fetchall()
    except sqlite3.Error:
        connection.close()
        raise
    files = (path, path.with_name(f"{path.name}-wal"))
    connection.files = {file: file.stat().st_ino for file in files if file.exists()}
    return connection


def refuse_adrift(connection: _Anchored, record: Any, proxy: Any) -> None:
    """SQLite would go on writing to a deleted file, and answers would be acknowledged and lost."""
    if connection.is_adrift():
        error = DisconnectionError("the database's files have been moved or deleted")
        error.invalidate_pool = True
        raise error


def begin_alone(connection: Connection) -> None:
    """Begin a transaction that waits for any other begun this way, and that covers DDL too."""
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    else:
        connection.exec_driver_sql("SET LOCAL lock_timeout = '10min'")
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_WRITERS_LOCK})")


def empty_log(engine: Engine) -> bool:
    """Wipe SQLite's write-ahead log, which keeps deleted rows. False if a reader still needs it."""
    if engine.name != "sqlite":
        return True
    with engine.connect() as connection:
        connection.detach()
        connection.exec_driver_sql("PRAGMA busy_timeout=100")  # while this waits, so do answers
        return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one().busy
