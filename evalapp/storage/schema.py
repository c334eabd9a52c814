"""Versions of the database's tables, and moving from one to the next."""

from collections.abc import Callable
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, Engine

from evalapp.errors import EvalappError
from evalapp.storage.engines import begin_alone

MIGRATIONS = Path(__file__).parent / "migrations"


def revisions() -> list[str]:
    """All that this release knows, oldest first."""
    return [script.revision for script in ScriptDirectory(str(MIGRATIONS)).walk_revisions()][::-1]


def revision_of(connection: Connection) -> str | None:
    """None for an empty database."""
    return MigrationContext.configure(connection).get_current_revision()


def upgrade(
    engine: Engine, name: str, *, to: str | None = None, before: Callable[[str], None] | None = None
) -> None:
    """Migrate wholly or not at all, calling `before(revision)` if there is data to lose."""
    known = revisions()
    wanted = to or known[-1]
    with engine.connect() as connection:
        if revision_of(connection) == wanted:
            return
        connection.detach()  # its settings are about to change, so the pool must not have it back
        if engine.name == "sqlite":
            # SQLite alters a table by dropping it, which would delete the rows that refer to it.
            connection.exec_driver_sql("PRAGMA foreign_keys=OFF")
        begin_alone(connection)
        found = revision_of(connection)  # another process may have got here first
        if found not in (None, *known):
            raise EvalappError(
                f"{name} was written by a newer release of evalapp (its tables are at version "
                f"{found}, and this release knows up to {known[-1]}); upgrade evalapp"
            )
        if before and found and found != wanted:
            before(found)
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        command.upgrade(config, wanted)
        connection.commit()
