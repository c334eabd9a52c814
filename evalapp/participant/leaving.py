"""The ways out: withdrawing, and handing the device to the next participant."""

from flask import Response, make_response, redirect, render_template, request
from flask_babel import gettext as _

from evalapp.participant.visit import blueprint, current, notice
from evalapp.serving.limits import WRONG_CODES, limiter
from evalapp.studies.withdrawal import SITTING_ID, find_by_code, spaced, was_withdrawn, withdraw


@blueprint.get("/withdraw")
def ask_for_code() -> str:
    held = current().sitting() if current().entry == "open" else None
    code = spaced(held.withdrawal_code) if held else ""
    return render_template("participant/withdraw.html", code=code)


@blueprint.post("/withdraw")
@limiter.limit(WRONG_CODES, deduct_when=lambda response: response.status_code == 404)
def withdraw_by_code() -> Response:
    """Asking again, as a reload or a double click does, gets the same reply."""
    visit, code = current(), request.form.get("code", "")
    response = make_response(deleted_page(_("Thank you for your time.")))
    if visit.purpose == "preview":
        return visit.take_key(response, _leaver())
    if sitting := find_by_code(code, visit.study):
        visit.take_key(response, sitting.id)
        withdraw(sitting)
    elif not was_withdrawn(visit.study, code):
        return make_response(render_template("participant/withdraw.html", unknown=True), 404)
    return response


def deleted_page(message: str) -> str:
    return notice(_("Your answers have been deleted"), message, "withdrawn")


@blueprint.post("/leave")
def leave() -> Response:
    """Forget the sitting in this browser. What it has stored stays stored."""
    return current().take_key(make_response(redirect(current().path, 303)), _leaver())


def _leaver() -> str:
    """The sitting whose page sent the form. Another tab may have begun a later one."""
    if SITTING_ID.fullmatch(named := request.form.get("sitting", "")):
        return named
    return held.id if (held := current().sitting()) else ""
