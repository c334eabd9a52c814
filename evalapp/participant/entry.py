"""The way in: by an open link, an invitation, Prolific or a lab code."""

import re
from datetime import timedelta

from flask import Response, make_response, redirect, render_template, request
from flask_babel import gettext as _
from werkzeug.wrappers import Response as AnyResponse

from evalapp.participant import preview
from evalapp.participant.leaving import deleted_page
from evalapp.participant.pages import sitting_page
from evalapp.participant.visit import Visit, as_key, blueprint, current, refusal, refuse
from evalapp.serving.limits import NEW_SITTINGS, limiter
from evalapp.sittings import admission
from evalapp.sittings.admission import NotAdmitted
from evalapp.storage.tables import Invitation, Sitting, db, new_token, now

PROLIFIC_ID = re.compile(r"[0-9a-z]{1,100}")
DOUBLE_PRESS = timedelta(seconds=3)


@blueprint.get("", strict_slashes=False)
def welcome() -> Response:
    """The first page, or by an open link the sitting that this browser holds. Stores nothing."""
    visit = current()
    if visit.entry == "open" and (sitting := visit.sitting()):
        return sitting_page(visit, sitting)
    identifier = _identifier(visit)
    returning = bool(identifier and admission.find_sitting(visit.study, identifier))
    may_return = returning or (identifier is None and visit.entry != "open")
    if visit.purpose == "real" and not may_return:
        admission.require_room(visit.study, identifier)
    response = _welcome_page(visit, identifier, returning=returning)
    # With its key settled now, pressing Start twice begins one sitting.
    needs_key = visit.entry == "open" and visit.key is None
    return visit.hand_key(response, new_token()) if needs_key else response


@blueprint.post("", strict_slashes=False)
@limiter.limit(NEW_SITTINGS)
def begin() -> AnyResponse:
    visit = current()
    if visit.purpose == "preview":
        return _enter(visit, *preview.begin(visit.study))
    identifier = _identifier(visit)
    if visit.purpose == "pilot" or "simulated" in request.form:
        sitting = _simulated(visit)
        return _enter(visit, sitting.id, sitting.key)
    if visit.entry != "open" and identifier is None:
        return _welcome_page(visit, None, error=_("Please check this and try again."), status=400)
    if visit.entry == "open" and visit.key is None:
        refuse(400, _("This study needs a cookie to keep your place. Please allow it, and reload."))
    sitting = _admitted(visit, identifier)
    if visit.entry == "lab" and sitting.state != "started":
        return _welcome_page(visit, None, error=_("That code has been used already."), status=409)
    if _may_be_mistyped(sitting):
        return make_response(render_template("participant/resume.html", code=identifier))
    return _enter(visit, sitting.id, sitting.key)


def _enter(visit: Visit, sitting_id: str, key: str) -> Response:
    """A sitting has an address of its own, so that reloading it never leads to another."""
    response = make_response(redirect(visit.sitting_path(sitting_id), 303))
    return visit.hand_key(response, key, sitting_id)


def _may_be_mistyped(sitting: Sitting) -> bool:
    """Whether a typed code has led to an unfinished sitting, which may be someone else's."""
    is_new = sitting.position == 0 and abs(now() - sitting.started_at) < DOUBLE_PRESS
    is_typed = sitting.identifier is not None and "code" in request.form
    return is_typed and sitting.state == "started" and not is_new and "resume" not in request.form


@blueprint.errorhandler(NotAdmitted)
def _not_admitted(error: NotAdmitted) -> Response:
    if error.why == "withdrawn":
        return make_response(deleted_page(_("You cannot take part in this study again.")), 403)
    message = {
        "draft": _("This study has not opened yet."),
        "paused": _("This study is paused. Please try again later."),
        "closed": _("This study has closed."),
        "full": _("This study has all the participants it needs."),
        "busy": _("Every place is taken at the moment. Please try again later."),
    }[error.why]
    return refusal(403, _("Thank you for your interest"), message, "full")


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
