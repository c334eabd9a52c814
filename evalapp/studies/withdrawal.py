"""Withdrawal: a participant's sitting, answers and recordings are deleted for good."""

import hmac
import re
from contextlib import suppress
from functools import partial

from flask import current_app
from sqlalchemy import select

from evalapp.storage import wiping
from evalapp.storage.folder import data_folder
from evalapp.storage.group_commit import committed
from evalapp.storage.tables import Sitting, Study, WithdrawalMark, db

PENDING = (
    ".pending"  # a withdrawal's progress is in the name of a note, so that it outlasts a crash
)


def spaced(code: str) -> str:
    """A withdrawal code as participants see it: ABCD-EFGH-JKMN."""
    return "-".join(code[start : start + 4] for start in range(0, len(code), 4))


def find_by_code(code: str, study: Study | None = None) -> Sitting | None:
    """The sitting of a withdrawal code, however it was spaced or capitalised."""
    query = select(Sitting).filter_by(withdrawal_code=_plain(code))
    return db.session.scalar(query.filter_by(study_id=study.id) if study else query)


def was_withdrawn(study: Study, code: str) -> bool:
    """Whether this withdrawal code has been used."""
    return _is_marked(study.id, f"code {_plain(code)}")


def is_withdrawn(sitting_id: str) -> bool:
    is_id = re.fullmatch("[0-9a-f]{32}", sitting_id)
    return bool(is_id) and (data_folder().withdrawn / sitting_id).exists()


def is_barred(study: Study, identifier: str) -> bool:
    """Whether this person has withdrawn a sitting, and may not begin another."""
    return _is_marked(study.id, f"person {identifier}")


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
    """Leave marks by which its code, and a person who may not start again, can be recognised."""
    facts = Sitting.study_id, Sitting.withdrawal_code, Sitting.identifier, Sitting.state
    query = select(*facts, Study.definition["entry"].as_string()).join(Study)
    found = db.session.execute(query.where(Sitting.id == sitting_id)).first()
    if not found or not wiping.delete_rows(db.session.connection(), Sitting, [sitting_id]):
        return
    study_id, code, identifier, state, entry = found
    marks = [f"code {code}"]
    # A lab's code may be given to someone else, so it is never barred.
    if identifier and (entry == "prolific" or (entry, state) == ("invitation", "screened_out")):
        marks.append(f"person {identifier}")
    for mark in marks:
        db.session.merge(WithdrawalMark(study_id=study_id, digest=_digest(study_id, mark)))


def _is_marked(study_id: str, mark: str) -> bool:
    return db.session.get(WithdrawalMark, (study_id, _digest(study_id, mark))) is not None


def _digest(study_id: str, mark: str) -> str:
    """Keyed, so that a copy of the database does not say who took part."""
    secret = current_app.config["SECRET_KEY"].encode()
    return hmac.new(secret, f"{study_id} {mark}".encode(), "sha256").hexdigest()


def _plain(code: str) -> str:
    return re.sub("[^A-Z0-9]", "", code.upper())
