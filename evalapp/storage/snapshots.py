"""Consistent copies of a live database. A copy is a SQLite file, whatever it was taken from."""

from pathlib import Path

from sqlalchemy import Connection, Engine, MetaData, Table, insert, select

from evalapp.storage import schema
from evalapp.storage.engines import file_engine
from evalapp.storage.folder import data_folder
from evalapp.storage.tables import db, now
from matcher.common.files import whole_file

ROWS_AT_ONCE = 1000
RECORDINGS_AT_ONCE = 10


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
