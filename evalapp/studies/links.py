"""The links that lead to a study: its own, personal ones, and signed ones for trying it out."""

from contextlib import suppress
from typing import Literal, cast

from flask import current_app
from itsdangerous import BadSignature, URLSafeTimedSerializer
from sqlalchemy import and_, bindparam, select

from evalapp.storage.tables import Account, Invitation, Sitting, Study, db
from evalapp.studies.catalogue import role_column

PREFIX = "/t"
TRIAL_RUN_SECONDS = 24 * 3600
PROLIFIC_QUERY = (
    "PROLIFIC_PID={{%PROLIFIC_PID%}}&STUDY_ID={{%STUDY_ID%}}&SESSION_ID={{%SESSION_ID%}}"
)

# Every request of a participant makes one of these queries, and most make no other.
_WITH_SITTING = select(Study, Sitting).outerjoin(
    Sitting, and_(Sitting.study_id == Study.id, Sitting.key == bindparam("key"))
)
_BY_LINK = _WITH_SITTING.where(Study.link == bindparam("link"))
_BY_ID = _WITH_SITTING.where(Study.id == bindparam("study"))

# A pilot's sittings are stored as simulated, and a preview's are not stored. Both work on a draft.
Purpose = Literal["real", "pilot", "preview"]


def study_path(study: Study, purpose: Purpose = "real", *, holder: Account | None = None) -> str:
    """The path of a study's link.

    Those for a pilot or a preview expire after a day, or once their `holder` cannot see the study.
    """
    claim = [study.id, purpose, holder and holder.id]
    return f"{PREFIX}/{study.link if purpose == 'real' else _signer().dumps(claim)}"


def invitation_path(study: Study, invitation: Invitation) -> str:
    return f"{study_path(study)}?invitation={invitation.token}"


def prolific_path(study: Study) -> str:
    """The path to give Prolific, which fills in its placeholders."""
    return f"{study_path(study)}?{PROLIFIC_QUERY}"


def follow(link: str, key: str | None = None) -> tuple[Study | None, Purpose, Sitting | None]:
    """The study that the last segment of a link leads to, why, and its sitting of that key."""
    found, purpose = None, "real"
    if "." in link:  # only signed links have dots
        with suppress(BadSignature, ValueError):
            study_id, purpose, holder = _signer().loads(link, max_age=TRIAL_RUN_SECONDS)
            if holder is None or _may_see(holder, study_id):
                found = db.session.execute(_BY_ID, {"study": study_id, "key": key}).first()
    elif link.isprintable():
        found = db.session.execute(_BY_LINK, {"link": link, "key": key}).first()
    study, sitting = found or (None, None)
    return study, cast(Purpose, purpose), sitting


def _may_see(account_id: str, study_id: str) -> bool:
    account = db.session.get(Account, account_id)
    role = account and select(role_column(account)).select_from(Study).filter_by(id=study_id)
    return role is not None and bool(db.session.scalar(role))


def _signer() -> URLSafeTimedSerializer:
    return URLSafeTimedSerializer(current_app.config["SECRET_KEY"], salt="trial run")
