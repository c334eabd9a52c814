"""A study as a whole: sharing, duplicating and deleting it, and loading archives."""

from typing import cast

from flask import abort, flash, request, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import select

from evalapp.console import access, accounts, loading, sittings
from evalapp.console.pages.builder import free_name
from evalapp.console.pages.site import blueprint, confirmation, go, me, page, study_route
from evalapp.console.uploads import Uploads
from evalapp.errors import EvalappError
from evalapp.storage.tables import Account, Job, Role, Study, db
from evalapp.studies import catalogue


@study_route("/manage", "experimenter")
def manage(study: Study, error: str = "") -> str:
    return page("manage", members=access.members(study), error=error)


@study_route("/members", "owner", "POST")
def add_member(study: Study) -> ResponseReturnValue:
    name, role = request.form.get("name", ""), request.form.get("role")
    account = accounts.account_named(name)
    if account is None or role not in access.ROLES:
        return manage(study, f"there is no account {name[:100]!r}"), 400
    if role == "owner" and account.id != me().id:
        return go("hand_over", account_id=account.id)
    try:
        access.share(study, account, cast(Role, role))
    except EvalappError as error:
        return manage(study, str(error)), 400
    flash(f"{account.name} is now {'the' if role == 'owner' else 'an'} {role}.")
    return go("manage")


@study_route("/members/<account_id>/own", "owner", "GET", "POST")
def hand_over(study: Study, account_id: str) -> ResponseReturnValue:
    account = db.get_or_404(Account, account_id)
    if request.method != "POST":
        consequences = [
            "You become an experimenter, and can no longer share or delete the study.",
            f"Only {account.name} can give it back, and can also remove you.",
        ]
        question = f"Hand the study over to {account.name}?"
        return confirmation(question, consequences, "Hand over", url_for(".manage"))
    access.share(study, account, "owner")
    flash(f"{account.name} is now the owner.")
    return go("manage")


@study_route("/members/<account_id>/remove", "owner", "GET", "POST")
def remove_member(study: Study, account_id: str) -> ResponseReturnValue:
    members: dict[str, Account] = {account.id: account for account, _ in access.members(study)}
    if account_id not in members:
        abort(404)
    if request.method != "POST":
        question = f"Stop sharing with {members[account_id].name}?"
        consequences = ["They can no longer see the study. Nothing that they added is deleted."]
        return confirmation(question, consequences, "Stop sharing", url_for(".manage"))
    access.share(study, members[account_id], None)
    return go("manage")


@study_route("/duplicate", "experimenter", "POST")
def duplicate(study: Study) -> ResponseReturnValue:
    copy = catalogue.duplicate_study(study, free_name(f"{study.name}-copy"), me())
    flash("This is a copy, with the same sounds and no sittings.")
    return go("design", study_id=copy.id)


@study_route("/delete", "owner", "GET", "POST")
def delete_study(study: Study) -> ResponseReturnValue:
    if request.method != "POST":
        consequences = [
            f"This deletes {sittings.what_goes_with(study)}.",
            "Its link stops working. Your stimulus sets stay.",
            "Only an archive or a backup could bring it back.",
        ]
        question = f"Delete the study “{study.name}”?"
        return confirmation(question, consequences, "Delete study", url_for(".manage"))
    catalogue.delete_study(study)
    flash(f"The study “{study.name}” is deleted.")
    return go("home")


@blueprint.route("/archives", methods=["GET", "POST"])
def load_archive() -> ResponseReturnValue:
    name = request.values.get("name", "").strip()
    if request.method != "POST":
        return page("load", name=name, error="")
    uploads = Uploads.of(me().id)
    refused = uploads.keep(request.files.getlist("files")[:1])
    if refused or not uploads.names:
        return page("load", name=name, error=refused[0] if refused else "choose an archive"), 400
    return go("loading_archive", job_id=loading.start_loading(me(), uploads, name).id)


@blueprint.route("/archives/<job_id>", methods=["GET", "POST"])
def loading_archive(job_id: str) -> ResponseReturnValue:
    gone = "This merge was cancelled, or dropped when someone withdrew. Load the archive again."
    mine = select(Job).filter_by(id=job_id, kind="load", account_id=me().id)
    job = db.first_or_404(mine, description=gone)
    outlook = job.request.get("outlook") if job.state == "done" else None
    if outlook and request.method == "POST":
        if request.form.get("action") == "cancel":
            loading.abandon(job)
            flash("Nothing was merged.")
            return go("home")
        loading.agree(job, request.form.getlist("agreed"))
        return go("loading_archive", job_id=job_id)
    if outlook:
        return page("merge", name=job.request["name"], **outlook)
    if job.state == "done":
        flash(job.note)
        return go("overview", study_id=job.study_id)
    return page("load", job=job, name=job.request["name"], error="" if job.is_active else job.note)
