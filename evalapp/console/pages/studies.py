"""The list of studies, and a study's overview: its state, links, counts and pilots."""

import io
from functools import partial

import segno
from flask import Response, abort, flash, redirect, request, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import and_, func, select

from evalapp.console import pilots, saving, sets, sittings
from evalapp.console.pages.site import (
    address,
    blueprint,
    confirmation,
    csv_download,
    go,
    me,
    page,
    paged,
    study_route,
    warn,
)
from evalapp.errors import EvalappError
from evalapp.storage.tables import Invitation, Job, Sitting, Study, StudyState, db
from evalapp.studies import catalogue, links
from matcher.common.tables import write_csv
from matcher.common.wording import counted

STATES: dict[str, StudyState] = {"open": "open", "pause": "paused", "close": "closed"}
LOOPBACK = ("127.0.0.1", "localhost", "[::1]")


@blueprint.get("", strict_slashes=False)
def home() -> ResponseReturnValue:
    role, title = catalogue.role_column(me()), Study.definition["title"].as_string()
    query = select(Study, title, Study.definition["quota"].as_integer(), role)
    listed = paged(query.where(role.is_not(None)).order_by(Study.created_at.desc()))
    shown = Sitting.study_id.in_([row[0].id for row in listed.rows])
    counts = select(Sitting.study_id, func.count(), func.count().filter(sittings.IS_EXCLUDED))
    counts = counts.where(shown, sittings.IS_FINISHED, Sitting.simulated.is_(False))
    finished = {row[0]: row[1:] for row in db.session.execute(counts.group_by(Sitting.study_id))}
    has_sets = bool(listed.rows or sets.ready_sets(me()))
    loose = saving.loose_ends(me())
    return page("studies", listed=listed, finished=finished, has_sets=has_sets, loose_ends=loose)


@study_route("", "analyst")
def overview(study: Study) -> ResponseReturnValue:
    pilots_of = select(Job).filter_by(study_id=study.id, kind="pilot")
    return page(
        "overview",
        contents=catalogue.contents(study),
        tally=sittings.tally(study),
        median=sittings.median_time(study),
        is_held=sittings.is_held(study),
        is_frozen=catalogue.is_frozen(study),
        link=address(links.study_path(study)),
        prolific_link=address(links.prolific_path(study)),
        is_local=request.host.startswith(LOOPBACK),
        pilot=db.session.scalar(pilots_of.order_by(Job.created_at.desc()).limit(1)),
        loose_ends=[job for job in saving.loose_ends(me()) if job.study_id == study.id],
        most_listeners=pilots.MOST_LISTENERS,
    )


@study_route("/<any(open, pause, close):verb>", "experimenter", "POST")
def set_state(study: Study, verb: str) -> ResponseReturnValue:
    """The button of a page left open must not undo what has been decided since."""
    was = request.args.get("was", "open" if verb == "pause" else None)
    if not catalogue.set_state(study, STATES[verb], was=was) and study.state != STATES[verb]:
        warn(f"Nothing was changed: the study had meanwhile become {study.state}.")
    return go("overview")


@study_route("/preview", "analyst")
def preview(study: Study) -> ResponseReturnValue:
    return redirect(request.script_root + links.study_path(study, "preview", holder=me()), 303)


@study_route("/qr.svg", "experimenter")
def qr_code(study: Study) -> ResponseReturnValue:
    picture = io.BytesIO()
    code = segno.make_qr(address(links.study_path(study)))
    code.save(picture, kind="svg", scale=8, light="white", omitsize=True)
    return Response(picture.getvalue(), mimetype="image/svg+xml")


@study_route("/pilot", "experimenter", "POST")
def pilot(study: Study) -> ResponseReturnValue:
    pilots.start_pilot(study, request.form.get("listeners", 0, int))
    return go("overview", _anchor="pilot")


@study_route("/pilot/delete", "experimenter", "GET", "POST")
def delete_pilot(study: Study) -> ResponseReturnValue:
    if request.method != "POST":
        count = counted(sittings.tally(study)["simulated"], "simulated sitting")
        consequences = [f"This deletes {count}, with their answers.", "Real sittings stay."]
        return confirmation(
            "Delete the pilots?", consequences, "Delete pilots", url_for(".overview")
        )
    sittings.delete_simulated(study)
    flash("The simulated sittings are deleted.")
    return go("overview")


@study_route("/invitations", "experimenter", "GET", "POST")
def invitations(study: Study) -> ResponseReturnValue:
    _require_invitations(study)
    labels, error = request.form.get("labels", "").splitlines(), ""
    if request.method == "POST":
        try:
            made = catalogue.invite(study, labels, tell=warn)
        except EvalappError as refusal:
            error = str(refusal)
        else:
            flash(f"{counted(len(made), 'invitation')} ready.")
            return go("invitations")
    theirs = and_(Sitting.study_id == study.id, Sitting.identifier == Invitation.label)
    query = select(Invitation, sittings.status_column(study)).outerjoin(Sitting, theirs)
    listed = paged(query.where(Invitation.study_id == study.id).order_by(Invitation.label))
    shown = page("invitations", listed=listed, error=error, link_of=partial(_link_of, study))
    return shown, 400 if error else 200


@study_route("/invitations/cancel", "experimenter", "GET", "POST")
def cancel_invitation(study: Study) -> ResponseReturnValue:
    label = request.args.get("label", "")
    db.first_or_404(select(Invitation).filter_by(study_id=study.id, label=label))
    if request.method != "POST":
        consequences = ["Its link stops working.", "A sitting that it has begun keeps its answers."]
        question, back = f"Cancel the invitation “{label}”?", url_for(".invitations")
        return confirmation(question, consequences, "Cancel invitation", back)
    catalogue.cancel_invitation(study, label)
    flash(f"The invitation “{label}” is cancelled.")
    return go("invitations")


@study_route("/invitations.csv", "experimenter")
def invitations_file(study: Study) -> ResponseReturnValue:
    _require_invitations(study)
    query = select(Invitation).filter_by(study_id=study.id).order_by(Invitation.label)
    rows = [(each.label, _link_of(study, each)) for each in db.session.scalars(query)]
    return csv_download(
        f"{study.name}-invitations.csv", lambda file: write_csv(file, ["label", "link"], rows)
    )


def _require_invitations(study: Study) -> None:
    if catalogue.contents(study).definition.entry != "invitation":
        abort(404, "This study is not entered by invitation. Its design can change that.")


def _link_of(study: Study, invitation: Invitation) -> str:
    return address(links.invitation_path(study, invitation))
