"""The way in: by an open link, an invitation, Prolific or a lab code."""

import re
import secrets

from flask import Response, make_response, redirect, render_template, request
from flask_babel import gettext as _
from werkzeug.wrappers import Response as AnyResponse

from evalapp.participant.pages import sitting_page
from evalapp.participant.visit import Visit, as_key, blueprint, current, refusal, refuse
from evalapp.serving.limits import NEW_SITTINGS, limiter
from evalapp.sittings import admission
from evalapp.sittings.admission import NotAdmitted
from evalapp.storage.tables import Invitation, Sitting, db, new_token

PROLIFIC_ID = re.compile(r"[0-9a-z]{1,100}")


@blueprint.get("", strict_slashes=False)
def welcome() -> Response:
    """The first page, or the sitting that this browser has begun. Stores nothing."""
    visit = current()
    sitting, identifier = visit.sitting(), _identifier(visit)
    if sitting and identifier in (None, sitting.identifier):
        return sitting_page(visit, sitting)
    returning = bool(identifier and admission.find_sitting(visit.study, identifier))
    may_return = returning or (identifier is None and visit.entry != "open")
    if visit.purpose == "real" and not may_return:
        admission.require_room(visit.study)
    response = _welcome_page(visit, identifier, returning=returning)
    # With its key settled now, pressing Start twice begins one sitting.
    needs_key = visit.entry == "open" and visit.key is None
    return visit.hand_key(response, new_token()) if needs_key else response


@blueprint.post("", strict_slashes=False)
@limiter.limit(NEW_SITTINGS)
def begin() -> AnyResponse:
    visit = current()
    response = make_response(redirect(visit.path, 303))
    if visit.purpose == "preview":
        sitting = admission.new_sitting(visit.study, secrets.randbelow(1000))
        return visit.hand_key(response, visit.preview_key(sitting))
    identifier = _identifier(visit)
    if visit.purpose == "pilot" or "simulated" in request.form:
        return visit.hand_key(response, _simulated(visit).key)
    if visit.entry != "open" and identifier is None:
        return _welcome_page(visit, None, error=_("Please check this and try again."), status=400)
    if visit.entry == "open" and visit.key is None:
        refuse(400, _("This study needs a cookie to keep your place. Please allow it, and reload."))
    sitting = _admitted(visit, identifier)
    if visit.entry == "lab" and sitting.state != "started":
        return _welcome_page(visit, None, error=_("That code has been used already."), status=409)
    return visit.hand_key(response, sitting.key)


@blueprint.errorhandler(NotAdmitted)
def _not_admitted(error: NotAdmitted) -> Response:
    message = {
        "draft": _("This study has not opened yet."),
        "paused": _("This study is paused. Please try again later."),
        "closed": _("This study has closed."),
        "full": _("This study has all the participants it needs."),
        "busy": _("Every place is taken at the moment. Please try again later."),
    }[error.why]
    return refusal(403, _("Thank you for your interest"), message)


def _identifier(visit: Visit) -> str | None:
    """Who the request says has come, if the study's entry asks that."""
    match visit.entry:
        case "invitation" if token := request.args.get("invitation"):
            invitation = db.session.get(Invitation, token) if token.isprintable() else None
            if invitation is None or invitation.study_id != visit.study.id:
                refuse(404, _("This invitation is not valid. Please check that it is complete."))
            return invitation.label
        case "prolific":
            typed = request.form.get("code") or request.args.get("PROLIFIC_PID", "")
            typed = typed.strip().lower().removesuffix("@email.prolific.com")
            return typed if PROLIFIC_ID.fullmatch(typed) else None
        case "lab":
            typed = " ".join(request.form.get("code", "").upper().split())
            return typed if 0 < len(typed) <= 100 and typed.isprintable() else None
    return None


def _admitted(visit: Visit, identifier: str | None) -> Sitting:
    if identifier is None:
        return admission.admit(visit.study, key=visit.key)
    sent = {name: request.args.get(name, "") for name in ("STUDY_ID", "SESSION_ID")}
    recruitment = {name: value for name, value in sent.items() if PROLIFIC_ID.fullmatch(value)}
    return admission.admit(visit.study, identifier=identifier, recruitment=recruitment)


def _simulated(visit: Visit) -> Sitting:
    """By the study's own link, a simulated listener gets in only where a person could."""
    if visit.purpose == "real":
        if visit.study.state != "open":
            raise NotAdmitted(visit.study.state)
        if visit.entry == "invitation" and _identifier(visit) is None:
            refuse(403, _("Please use the personal link in your invitation."))
    # The simulator brings a key, so that trying again after a lost reply begins no second sitting.
    return admission.admit_simulated(visit.study, as_key(request.form.get("key", "")) or visit.key)


def _welcome_page(
    visit: Visit, identifier: str | None, *, status: int = 200, **state: object
) -> Response:
    if visit.entry == "invitation" and identifier is None:
        refuse(403, _("Please use the personal link in your invitation."))
    asks_code = visit.entry != "open" and identifier is None
    page = render_template("participant/welcome.html", asks_code=asks_code, **state)
    return make_response(page, status)
