"""Consistent copies of a live database. A copy is a SQLite file, whatever it was taken from."""

import re
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Connection, Engine, MetaData, Table, insert, inspect, select, text
from sqlalchemy.exc import DBAPIError

from evalapp.storage import schema
from evalapp.storage.engines import file_engine
from evalapp.storage.folder import data_folder
from evalapp.storage.tables import db, now
from matcher.common.files import whole_file

ROWS_AT_ONCE = 1000
RECORDINGS_AT_ONCE = 10
STORED_SOUND = re.compile(r"[0-9a-f]{32}\.(?!flac)\w+")  # or picture; a FLAC file goes with its WAV


def snapshot(engine: Engine, path: Path) -> None:
    """Write the database as it is at one moment. Nobody's writes wait for this."""
    with whole_file(path) as partial, engine.connect() as source:
        partial.touch(mode=0o600)
        if engine.name == "sqlite":
            source.exec_driver_sql("VACUUM INTO ?", (str(partial),))
            return
        source.execution_options(isolation_level="REPEATABLE READ")
        copy = file_engine(partial)
        schema.upgrade(copy, path.name, to=schema.revision_of(source))
        with copy.begin() as destination:
            copy_rows(source, destination)


def keep_copy(event: str) -> Path:
    """Copy the site's database into its data folder, before an `event` that changes much."""
    path = data_folder().copies / f"{now():%Y%m%dT%H%M%S.%f}-before-{event}.sqlite3"
    snapshot(db.engine, path)
    return path


def sounds_of_copies(*, but_for: str = "") -> set[str]:
    """The stored sounds that going back to a kept copy would need, other than for one study."""
    found = set()
    for path in data_folder().copies.glob("*.sqlite3"):
        with suppress(DBAPIError), file_engine(path).connect() as copy:
            query = "SELECT content FROM study_materials WHERE study_id != :study"
            if not inspect(copy).has_table("study_materials"):  # as release 1.0.0 had it
                query = "SELECT materials FROM study WHERE id != :study"
            for materials in copy.scalars(text(query), {"study": but_for}):
                found.update(STORED_SOUND.findall(materials))
    return found


def tables_of(connection: Connection) -> list[Table]:
    """The tables as they are in this database, each after those that it refers to."""
    found = MetaData()
    found.reflect(connection)
    return [table for table in found.sorted_tables if table.name != "alembic_version"]


def copy_rows(source: Connection, destination: Connection) -> None:
    """Between databases of one version, of which at least one is a copy.

    The copy says which tables there are, since a PostgreSQL database may hold others' too.
    """
    for table in tables_of(source if source.dialect.name == "sqlite" else destination):
        # Reflection gives each side the types of its own dialect.
        read, written = (
            Table(table.name, MetaData(), autoload_with=c) for c in (source, destination)
        )
        size = RECORDINGS_AT_ONCE if table.name == "recording" else ROWS_AT_ONCE
        rows = source.execute(select(read).execution_options(yield_per=size)).mappings()
        for batch in rows.partitions():
            destination.execute(insert(written), [dict(row) for row in batch])
