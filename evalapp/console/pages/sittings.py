"""While a study runs: its sittings, their comments, exclusions and the payment list."""

from functools import partial

from flask import Response, abort, flash, request, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import select

from evalapp.console import sittings
from evalapp.console.pages.site import confirmation, csv_download, go, page, paged, study_route
from evalapp.errors import EvalappError
from evalapp.methods.page import Page
from evalapp.storage.tables import Answer, Recording, Sitting, Study, db
from evalapp.studies import withdrawal
from matcher.common.wording import counted

MOST_FOUND = 10_000


def _sitting(study: Study, sitting_id: str) -> Sitting:
    return db.first_or_404(select(Sitting).filter_by(id=sitting_id, study_id=study.id))


@study_route("/sittings", "analyst")
def list_sittings(study: Study) -> ResponseReturnValue:
    only, sought = request.args.get("only", ""), request.args.get("find", "").strip()
    query = sittings.listing(study, only)
    if sought:
        found = sittings.called(study, sought, partly=True)
        query = query.where(Sitting.id.in_(found[:MOST_FOUND]))
    listed, tally = paged(query), sittings.tally(study)
    remarks = sittings.remarks(study, [row[0] for row in listed.rows])
    return page("sittings", listed=listed, only=only, sought=sought, tally=tally, remarks=remarks)


@study_route("/sittings/<sitting_id>", "analyst")
def show_sitting(study: Study, sitting_id: str, error: str = "") -> str:
    sitting = _sitting(study, sitting_id)
    answers = select(Answer).filter_by(sitting_id=sitting.id).order_by(Answer.position)
    spoken = select(Recording.position).filter_by(sitting_id=sitting.id)
    status = select(sittings.status_column(study)).where(Sitting.id == sitting.id)
    return page(
        "sitting",
        sitting=sitting,
        status=db.session.scalar(status),
        answers=[
            (Page.model_validate(sitting.plan[a.position]), a) for a in db.session.scalars(answers)
        ],
        remarks=sittings.remarks(study, [sitting])[sitting.id],
        spoken=set(db.session.scalars(spoken)),
        error=error,
    )


@study_route("/sittings/<sitting_id>/exclude", "experimenter", "POST")
def exclude(study: Study, sitting_id: str) -> ResponseReturnValue:
    try:
        sittings.exclude(_sitting(study, sitting_id), request.form.get("reason", ""))
    except EvalappError as error:
        return show_sitting(study, sitting_id, str(error)), 400
    return go("show_sitting", sitting_id=sitting_id)


@study_route("/sittings/<sitting_id>/include", "experimenter", "POST")
def include(study: Study, sitting_id: str) -> ResponseReturnValue:
    sittings.include(_sitting(study, sitting_id))
    flash("The exclusion is undone.")
    return go("show_sitting", sitting_id=sitting_id)


@study_route("/sittings/<sitting_id>/delete", "experimenter", "GET", "POST")
def delete_sitting(study: Study, sitting_id: str) -> ResponseReturnValue:
    sitting = _sitting(study, sitting_id)
    if request.method == "POST":
        withdrawal.withdraw(sitting)
        flash(f"{sitting.participant} is deleted.")
        return go("list_sittings")
    answers = counted(db.session.query(Answer).filter_by(sitting_id=sitting_id).count(), "answer")
    spoken = db.session.query(Recording.position).filter_by(sitting_id=sitting_id).count()
    consequences = [
        f"This deletes {answers} and {counted(spoken, 'recording')}, and its payment line.",
        "It counts as a withdrawal: no backup or archive will bring it back.",
        "To leave it out of the results and keep it, exclude it instead.",
    ]
    back = url_for(".show_sitting", sitting_id=sitting_id)
    return confirmation(f"Delete {sitting.participant}?", consequences, "Delete sitting", back)


@study_route("/sittings/<sitting_id>/recordings/<int(max=100000):position>", "analyst")
def recording(study: Study, sitting_id: str, position: int) -> ResponseReturnValue:
    spoken = db.session.get(Recording, (_sitting(study, sitting_id).id, position))
    if spoken is None:
        abort(404)
    # A participant's browser chose the type, so it is never shown as a page.
    headers = {"Content-Disposition": "attachment", "Content-Security-Policy": "sandbox"}
    response = Response(spoken.audio, content_type=spoken.media_type, headers=headers)
    return response.make_conditional(request, accept_ranges=True, complete_length=len(spoken.audio))


@study_route("/comments", "analyst")
def comments(study: Study) -> ResponseReturnValue:
    listed = paged(sittings.commented(study))
    return page("comments", listed=listed, comments=sittings.read_comments(listed.rows))


@study_route("/payments.csv", "analyst")
def payments(study: Study) -> ResponseReturnValue:
    return csv_download(f"{study.name}-payments.csv", partial(sittings.write_payments, study))
