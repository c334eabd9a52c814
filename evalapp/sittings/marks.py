"""What outlasts a withdrawal: marks that recognise its code, and a person who may not start again.

A mark is a keyed hash, so a copy of the database does not say who took part.
"""

import hmac
from typing import Literal

from evalapp.storage.folder import data_folder
from evalapp.storage.tables import WithdrawalMark, db

Kind = Literal["code", "person"]


def add_mark(study_id: str, kind: Kind, text: str) -> None:
    db.session.merge(WithdrawalMark(study_id=study_id, digest=_digest(study_id, kind, text)))


def is_marked(study_id: str, kind: Kind, text: str) -> bool:
    return db.session.get(WithdrawalMark, (study_id, _digest(study_id, kind, text))) is not None


def _digest(study_id: str, kind: Kind, text: str) -> str:
    folder = data_folder()
    secret = folder.key(folder.marks_key).encode()
    return hmac.new(secret, f"{study_id} {kind} {text}".encode(), "sha256").hexdigest()
