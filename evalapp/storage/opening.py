"""Opening an installation's storage: creating it, checking it, and bringing it up to date."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

from flask import Flask
from flask_migrate import Migrate
from sqlalchemy import URL, event
from sqlalchemy.exc import SQLAlchemyError

from evalapp.errors import EvalappError
from evalapp.storage import engines, health, schema, snapshots
from evalapp.storage.folder import DataFolder
from evalapp.storage.tables import db
from matcher.common.files import whole_file


def init_app(
    app: Flask, folder: DataFolder, database_url: str | None, *, restoring: bool = False
) -> None:
    """Raises EvalappError for a database that has been lost, unless it is about to be restored."""
    database_url = database_url or os.environ.get("EVALAPP_DATABASE_URL")
    kind = "postgresql" if database_url else "sqlite"
    _configure(app, folder, database_url)
    is_new = not folder.database_kind.exists()
    if not is_new:
        _refuse_other_kind(folder, kind)
    with app.app_context(), explaining_faults():
        folder.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        if kind == "sqlite":
            event.listen(db.engine, "checkout", engines.refuse_adrift)
            if (is_new or restoring) and not folder.database.exists():
                _create_file(folder.database)
        if not (is_new or restoring):
            _refuse_empty_database()
        schema.upgrade(db.engine, health.database_name(), before=_copy_before_migrating)
        if is_new:
            with whole_file(folder.database_kind) as note:
                note.write_text(kind)
        app.secret_key = folder.key(folder.secret)
        folder.sweep()
        folder.keep_reserve()


@contextmanager
def explaining_faults() -> Iterator[None]:
    """Raise the database's failures as EvalappError. Needs an app context."""
    try:
        yield
    except SQLAlchemyError as error:
        fault = health.diagnose(error)
        if fault is None:
            raise
        raise EvalappError(str(fault)) from None


def _configure(app: Flask, folder: DataFolder, database_url: str | None) -> None:
    if database_url:
        url = engines.postgresql_url(database_url)
        options = engines.postgresql_options()
        if not find_spec("psycopg"):
            raise EvalappError("PostgreSQL needs its driver: install evalapp[postgres]")
    else:
        url = URL.create("sqlite", database=str(folder.database))
        options = engines.sqlite_options(folder.database)
    app.config.update(
        DATA_FOLDER=folder, SQLALCHEMY_DATABASE_URI=url, SQLALCHEMY_ENGINE_OPTIONS=options
    )
    db.init_app(app)
    Migrate(app, db, directory=str(schema.MIGRATIONS))


def _create_file(database: Path) -> None:
    # Not touch(): closing a file drops every lock that this process's connections hold on it.
    with suppress(FileExistsError):
        os.close(os.open(database, os.O_CREAT | os.O_EXCL, 0o600))


def _refuse_other_kind(folder: DataFolder, kind: str) -> None:
    if folder.database_kind.read_text().strip() == kind:
        return
    if kind == "sqlite":
        raise EvalappError(
            f"{folder.root} keeps its answers in PostgreSQL; set EVALAPP_DATABASE_URL"
        )
    raise EvalappError(
        f"{folder.root} keeps its answers in SQLite, but a database URL is set; to move to "
        "PostgreSQL, take a backup without the URL and restore it into a new data folder with it"
    )


def _refuse_empty_database() -> None:
    with db.engine.connect() as connection:
        if schema.revision_of(connection) is None:
            fault = health.Fault(health.MISSING, f"{health.database_name()} is empty")
            raise EvalappError(str(fault))


def _copy_before_migrating(revision: str) -> None:
    snapshots.keep_copy(f"migrating-from-{revision}")
