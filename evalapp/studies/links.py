"""The links that lead to a study: its own, personal ones, and signed ones for trying it out."""

from typing import Literal

from flask import current_app
from itsdangerous import BadSignature, URLSafeTimedSerializer
from sqlalchemy import bindparam, select

from evalapp.studies.tables import Invitation, Study, db

PREFIX = "/t"
TRIAL_RUN_SECONDS = 24 * 3600
PROLIFIC_QUERY = (
    "PROLIFIC_PID={{%PROLIFIC_PID%}}&STUDY_ID={{%STUDY_ID%}}&SESSION_ID={{%SESSION_ID%}}"
)
_BY_LINK = select(Study).filter_by(link=bindparam("link"))  # built once: every request runs it

# A pilot's sittings are stored as simulated, and a preview's are not stored. Both work on a draft.
Purpose = Literal["real", "pilot", "preview"]


def study_path(study: Study, purpose: Purpose = "real") -> str:
    """The path of a study's link. Those for a pilot or a preview expire after a day."""
    return f"{PREFIX}/{study.link if purpose == 'real' else _signer().dumps([study.id, purpose])}"


def invitation_path(study: Study, invitation: Invitation) -> str:
    return f"{study_path(study)}?invitation={invitation.token}"


def prolific_path(study: Study) -> str:
    """The path to give Prolific, which fills in its placeholders."""
    return f"{study_path(study)}?{PROLIFIC_QUERY}"


def follow(link: str) -> tuple[Study | None, Purpose]:
    """The study that the last segment of a link leads to, and why."""
    if "." not in link:  # only signed links have dots
        return db.session.scalar(_BY_LINK, {"link": link}), "real"
    try:
        study_id, purpose = _signer().loads(link, max_age=TRIAL_RUN_SECONDS)
    except BadSignature:
        return None, "real"
    return db.session.get(Study, study_id), purpose


def _signer() -> URLSafeTimedSerializer:
    return URLSafeTimedSerializer(current_app.config["SECRET_KEY"], salt="trial run")
