"""Withdrawal: a participant's sitting, answers and recordings are deleted for good."""

import re
import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Connection, delete, select
from sqlalchemy.exc import DBAPIError

from evalapp.studies import engines
from evalapp.studies.commits import committed
from evalapp.studies.folder import data_folder
from evalapp.studies.tables import Sitting, Study, db
from matcher import whole_file

PENDING = ".pending"  # begins the name of a note that stays until no trace is left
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
    """Carry out the withdrawals that are noted as pending. The server calls this regularly."""
    folder = data_folder()
    notes = list(folder.withdrawn.glob(f"{PENDING}.*"))
    if not notes:
        return
    studies, sittings = zip(*(note.name.split(".")[-2:] for note in notes), strict=True)
    committed(lambda: delete_sittings(db.session.connection(), sittings))
    for study_id in studies:
        shutil.rmtree(folder.exports / study_id, ignore_errors=True)
    purged = [_purge(copy, sittings) for copy in folder.copies.glob("*.sqlite3")]
    if engines.empty_log(db.engine) and all(purged):
        for note in notes:
            note.unlink(missing_ok=True)


def delete_sittings(connection: Connection, sittings: Collection[str]) -> None:
    for ids in _batches(sittings):
        connection.execute(delete(Sitting).where(Sitting.id.in_(ids)))


def _purge(copy: Path, sittings: Collection[str]) -> bool:
    with suppress(DBAPIError), engines.file_engine(copy).connect() as connection:
        delete_sittings(connection, sittings)
        connection.commit()
        return True
    return False


def _note(name: str) -> None:
    with whole_file(data_folder().withdrawn / name) as note:
        note.touch()


def _batches(ids: Collection[str]) -> list[list[str]]:
    listed = list(ids)
    return [listed[start : start + IDS_AT_ONCE] for start in range(0, len(listed), IDS_AT_ONCE)]
