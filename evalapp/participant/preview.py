"""A preview stores nothing: its cookie holds all that there is to know of its sitting."""

import secrets
from dataclasses import asdict
from functools import lru_cache
from typing import Any

from flask import current_app
from itsdangerous import BadSignature, URLSafeSerializer

from evalapp.methods.base import Task
from evalapp.sittings.admission import new_sitting
from evalapp.sittings.answers import Standing
from evalapp.sittings.plans import replayed
from evalapp.storage.tables import Sitting, Study, db, new_id, new_withdrawal_code
from evalapp.studies.catalogue import contents

ORDERS = 1000  # of which a preview is shown one


def begin(study: Study) -> tuple[str, str]:
    """The id of a new sitting, and its cookie."""
    columns = {"id": new_id(), "slot": secrets.randbelow(ORDERS)}
    columns |= asdict(Standing(0, "started", 0, None)) | {"withdrawal_code": new_withdrawal_code()}
    return str(columns["id"]), _signer().dumps([study.revision, columns, {}])


def resume(study: Study, cookie: str) -> Sitting | None:
    """The cookie's sitting, unless the study has changed since it began."""
    try:
        revision, columns, steering = _signer().loads(cookie)
    except BadSignature:
        return None
    if revision != study.revision:
        return None
    plan = _plan(study.id, revision, columns["slot"], columns["id"])
    if columns["state"] == "started" and plan[columns["position"]].get("pending"):
        answers = {int(position): answer for position, answer in steering.items()}
        plan = replayed(contents(study), plan, answers, columns["position"])
    return Sitting(**columns, study_id=study.id, simulated=True, plan=plan)


def advance(study: Study, cookie: str, progress: Standing, answer: dict[str, Any]) -> str:
    """The cookie after an answer. It keeps those answers that later pages depend on."""
    revision, columns, steering = _signer().loads(cookie)
    page = _plan(study.id, revision, columns["slot"], columns["id"])[columns["position"]]
    step = contents(study).step(page["step"])
    if isinstance(step, Task) and step.adaptive:
        steering[columns["position"]] = answer | {"comment": ""}
    return _signer().dumps([revision, columns | asdict(progress), steering])


@lru_cache(maxsize=16)
def _plan(study_id: str, revision: str, slot: int, sitting_id: str) -> list[dict[str, Any]]:
    return new_sitting(db.session.get_one(Study, study_id), slot, sitting_id=sitting_id).plan


def _signer() -> URLSafeSerializer:
    return URLSafeSerializer(current_app.config["SECRET_KEY"], salt="previewed sitting")
