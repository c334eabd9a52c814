"""Wiping deleted sittings and studies from the database's log, its free pages and its copies.

What is still to be wiped is in the names of empty notes, so that it outlasts a crash.
"""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from flask import has_request_context
from sqlalchemy import Connection, delete
from sqlalchemy.exc import DBAPIError

from evalapp.storage import engines
from evalapp.storage.folder import data_folder
from evalapp.storage.group_commit import is_busy
from evalapp.storage.tables import Sitting, Study, db
from matcher.common.files import whole_file

UNWIPED = ".unwiped"
QUICKLY_REWRITTEN_BYTES = 20_000_000
IDS_AT_ONCE = 10_000


def note(name: str) -> None:
    with whole_file(data_folder().withdrawn / name) as partial:
        partial.touch()


def wipe_later(deleted_id: str) -> None:
    """Note a sitting or study that has left the database, for `finish` to wipe."""
    note(f"{UNWIPED}.{deleted_id}")


def finish() -> None:
    """Wipe whatever is noted, as far as can be done without holding up participants."""
    data_folder().sweep()
    notes = list(data_folder().withdrawn.glob(f"{UNWIPED}.*"))
    if notes and _wipe([each.name.split(".")[-1] for each in notes]):
        for each in notes:
            each.unlink(missing_ok=True)


def delete_rows(connection: Connection, table: type[Sitting | Study], ids: Collection[str]) -> int:
    deletions = (delete(table).where(table.id.in_(some)) for some in batches(ids))
    return sum(connection.execute(deletion).rowcount for deletion in deletions)


def batches(ids: Collection[str], size: int = IDS_AT_ONCE) -> list[list[str]]:
    listed = list(ids)
    return [listed[start : start + size] for start in range(0, len(listed), size)]


def _wipe(ids: list[str]) -> bool:
    """False if some of it has to wait."""
    purged = [_purge(copy, ids) for copy in data_folder().copies.glob("*.sqlite3")]
    if db.engine.name != "sqlite":
        return all(purged)
    if not (engines.empty_log(db.engine) and all(purged) and _may_rewrite()):
        return False
    # SQLite overwrites a deleted row, but not the fragments left where it once moved that row from.
    with suppress(DBAPIError), db.engine.connect() as connection:
        connection.exec_driver_sql("VACUUM")
        return engines.empty_log(db.engine)
    return False


def _may_rewrite() -> bool:
    """Answers wait while the database is rewritten, so no visitor can set that off at will."""
    if has_request_context():
        return False
    is_small = data_folder().database.stat().st_size < QUICKLY_REWRITTEN_BYTES
    return is_small or not is_busy()


def _purge(copy: Path, ids: Collection[str]) -> bool:
    with suppress(DBAPIError), engines.file_engine(copy).connect() as connection:
        if delete_rows(connection, Sitting, ids) + delete_rows(connection, Study, ids):
            connection.commit()
            connection.exec_driver_sql("VACUUM")
        return True
    return False
