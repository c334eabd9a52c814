"""Withdrawal: a participant's sitting, answers and recordings are deleted for good."""

import re

from sqlalchemy import delete, select

from evalapp.studies.folder import data_folder
from evalapp.studies.tables import Sitting, Study, db
from matcher import whole_file


def spaced(code: str) -> str:
    """A withdrawal code as participants see it: ABCD-EFGH-JKMN."""
    return "-".join(code[start : start + 4] for start in range(0, len(code), 4))


def find_by_code(code: str, study: Study | None = None) -> Sitting | None:
    """The sitting of a withdrawal code, however it was spaced or capitalised."""
    query = select(Sitting).filter_by(withdrawal_code=re.sub("[^A-Z0-9]", "", code.upper()))
    return db.session.scalar(query.filter_by(study_id=study.id) if study else query)


def withdraw(sitting: Sitting) -> None:
    # Noted first: should the deletion fail, the wish is still known.
    with whole_file(data_folder().withdrawn / sitting.id) as note:
        note.touch()
    db.session.execute(delete(Sitting).filter_by(id=sitting.id))
    db.session.commit()


def withdrawn_sittings() -> set[str]:
    """The identifiers of sittings that no backup or archive may bring back."""
    return {note.name for note in data_folder().withdrawn.glob("[!.]*")}
