"""The ways out: withdrawing, and handing the device to the next participant."""

from flask import Response, make_response, redirect, render_template, request
from flask_babel import gettext as _

from evalapp.participant.visit import blueprint, current, notice
from evalapp.serving.limits import WRONG_CODES, limiter
from evalapp.studies.withdrawal import find_by_code, spaced, withdraw


@blueprint.get("/withdraw")
def ask_for_code() -> str:
    held = current().sitting()
    code = spaced(held.withdrawal_code) if held else ""
    return render_template("participant/withdraw.html", code=code)


@blueprint.post("/withdraw")
@limiter.limit(WRONG_CODES, deduct_when=lambda response: response.status_code == 404)
def withdraw_by_code() -> Response:
    visit = current()
    held = visit.sitting()
    sitting = find_by_code(request.form.get("code", ""), visit.study)
    if visit.purpose == "preview":
        sitting = held
    elif sitting is None:
        return make_response(render_template("participant/withdraw.html", unknown=True), 404)
    else:
        withdraw(sitting)
    response = make_response(
        notice(_("Your answers have been deleted"), _("Thank you for your time."))
    )
    return visit.take_key(response) if sitting is held else response


@blueprint.post("/leave")
def leave() -> Response:
    """Forget the sitting in this browser. What it has stored stays stored."""
    return current().take_key(make_response(redirect(current().path, 303)))
