"""Withdrawal: a participant's sitting, answers and recordings are deleted for good."""

import re
import shutil
from collections.abc import Collection
from contextlib import suppress
from datetime import timedelta
from functools import partial
from pathlib import Path

from flask import has_request_context
from sqlalchemy import Connection, delete, select
from sqlalchemy.exc import DBAPIError

from evalapp.storage import engines
from evalapp.storage.folder import data_folder
from evalapp.storage.group_commit import committed
from evalapp.storage.tables import Sitting, Study, db, now
from matcher.common.files import whole_file

# A withdrawal's progress is in the name of a note, so that it outlasts a crash.
PENDING, UNWIPED = ".pending", ".unwiped"
QUICKLY_REWRITTEN_BYTES = 20_000_000
LULL = timedelta(minutes=1)
IDS_AT_ONCE = 10_000


def spaced(code: str) -> str:
    """A withdrawal code as participants see it: ABCD-EFGH-JKMN."""
    return "-".join(code[start : start + 4] for start in range(0, len(code), 4))


def find_by_code(code: str, study: Study | None = None) -> Sitting | None:
    """The sitting of a withdrawal code, however it was spaced or capitalised."""
    query = select(Sitting).filter_by(withdrawal_code=re.sub("[^A-Z0-9]", "", code.upper()))
    return db.session.scalar(query.filter_by(study_id=study.id) if study else query)


def withdraw(sitting: Sitting) -> None:
    """Delete a sitting from the database, and from its log, its copies and stored exports."""
    # Noted first: should the deletion fail, the wish is still known, and `finish` carries it out.
    _note(f"{PENDING}.{sitting.study_id}.{sitting.id}")
    _note(sitting.id)
    finish()


def withdraw_again() -> None:
    """Delete any withdrawn sitting that an older database has brought back."""
    for ids in _batches(withdrawn_sittings()):
        for sitting in db.session.scalars(select(Sitting).where(Sitting.id.in_(ids))).all():
            withdraw(sitting)


def withdrawn_sittings() -> set[str]:
    """The identifiers of sittings that no backup or archive may bring back."""
    return {note.name for note in data_folder().withdrawn.glob("[!.]*")}


def finish() -> None:
    """Carry on with the withdrawals that are not yet complete. The server calls this regularly."""
    folder = data_folder()
    for note in list(folder.withdrawn.glob(f"{PENDING}.*")):
        study_id, sitting_id = note.name.split(".")[-2:]
        committed(partial(_delete, sitting_id))
        shutil.rmtree(folder.exports / study_id, ignore_errors=True)
        with suppress(FileNotFoundError):  # another process did the same
            note.replace(folder.withdrawn / f"{UNWIPED}.{sitting_id}")
    notes = list(folder.withdrawn.glob(f"{UNWIPED}.*"))
    if notes and _wipe([note.name.split(".")[-1] for note in notes]):
        for note in notes:
            note.unlink(missing_ok=True)


def delete_sittings(connection: Connection, sittings: Collection[str]) -> int:
    deletions = (delete(Sitting).where(Sitting.id.in_(ids)) for ids in _batches(sittings))
    return sum(connection.execute(deletion).rowcount for deletion in deletions)


def _delete(sitting_id: str) -> None:
    delete_sittings(db.session.connection(), [sitting_id])


def _wipe(sittings: list[str]) -> bool:
    """Clear the files of deleted sittings' bytes. False if some of that has to wait."""
    purged = [_purge(copy, sittings) for copy in data_folder().copies.glob("*.sqlite3")]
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
    is_busy = select(Sitting.slot).where(Sitting.active_at > now() - LULL).exists()
    is_small = data_folder().database.stat().st_size < QUICKLY_REWRITTEN_BYTES
    return is_small or not db.session.scalar(select(is_busy))


def _purge(copy: Path, sittings: Collection[str]) -> bool:
    with suppress(DBAPIError), engines.file_engine(copy).connect() as connection:
        if delete_sittings(connection, sittings):
            connection.commit()
            connection.exec_driver_sql("VACUUM")
        return True
    return False


def _note(name: str) -> None:
    with whole_file(data_folder().withdrawn / name) as note:
        note.touch()


def _batches(ids: Collection[str]) -> list[list[str]]:
    listed = list(ids)
    return [listed[start : start + IDS_AT_ONCE] for start in range(0, len(listed), IDS_AT_ONCE)]
