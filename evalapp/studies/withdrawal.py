"""Withdrawal: a participant's sitting, answers and recordings are deleted for good."""

import re
from contextlib import suppress
from functools import partial

from sqlalchemy import delete, select

from evalapp.sittings.marks import add_mark, is_marked
from evalapp.storage import wiping
from evalapp.storage.folder import data_folder
from evalapp.storage.group_commit import committed
from evalapp.storage.tables import Job, Sitting, Study, db

# A withdrawal's progress is in the name of a note, so that it outlasts a crash.
PENDING = ".pending"
SITTING_ID = re.compile(r"[0-9a-f]{32}")


def spaced(code: str) -> str:
    """A withdrawal code as participants see it: ABCD-EFGH-JKMN."""
    return "-".join(code[start : start + 4] for start in range(0, len(code), 4))


def find_by_code(code: str, study: Study | None = None) -> Sitting | None:
    """The sitting of a withdrawal code, however it was spaced or capitalised."""
    query = select(Sitting).filter_by(withdrawal_code=_plain(code))
    return db.session.scalar(query.filter_by(study_id=study.id) if study else query)


def was_withdrawn(study: Study, code: str) -> bool:
    """Whether this withdrawal code has been used."""
    return is_marked(study.id, "code", _plain(code))


def is_withdrawn(sitting_id: str) -> bool:
    is_id = SITTING_ID.fullmatch(sitting_id)
    return bool(is_id) and (data_folder().withdrawn / sitting_id).exists()


def withdraw(sitting: Sitting) -> None:
    """Delete a sitting from the database, and from its log, its copies and stored exports."""
    # Noted first: should the deletion fail, the wish is still known, and `finish` carries it out.
    wiping.note(f"{PENDING}.{sitting.study_id}.{sitting.id}")
    wiping.note(sitting.id)
    finish()


def withdraw_again() -> None:
    """Delete any withdrawn sitting that an older database has brought back."""
    for ids in wiping.batches(withdrawn_sittings()):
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
        folder.discard_exports(study_id)
        with suppress(FileNotFoundError):  # another process did the same
            note.replace(folder.withdrawn / f"{wiping.UNWIPED}.{sitting_id}")
    wiping.finish()


def _delete(sitting_id: str) -> None:
    facts = Sitting.study_id, Sitting.withdrawal_code, Sitting.identifier, Sitting.state
    query = select(*facts, Study.definition["entry"].as_string()).join(Study)
    found = db.session.execute(query.where(Sitting.id == sitting_id)).first()
    if not found or not wiping.delete_rows(db.session.connection(), Sitting, [sitting_id]):
        return
    study_id, code, identifier, state, entry = found
    # A merge that awaits agreement names participants in its questions.
    db.session.execute(delete(Job).filter_by(study_id=study_id, kind="load", state="done"))
    add_mark(study_id, "code", code)
    # A lab's code may be given to someone else, so it is never barred.
    if identifier and (entry == "prolific" or (entry, state) == ("invitation", "screened_out")):
        add_mark(study_id, "person", identifier)


def _plain(code: str) -> str:
    return re.sub("[^A-Z0-9]", "", code.upper())
