"""Stimulus sets: making or importing one, following its job, auditioning and downloading it."""

from functools import partial

from flask import abort, flash, request, send_from_directory, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import select

from evalapp.console import sets
from evalapp.console.pages import importing, matching
from evalapp.console.pages.site import (
    blueprint,
    confirmation,
    download,
    go,
    me,
    page,
    paged,
    private,
)
from evalapp.console.uploads import Uploads
from evalapp.jobs import queue
from evalapp.storage.tables import Job, StimulusSet, db
from matcher.common.files import safe_name

AUDITION_POLICY = "script-src 'self'; style-src 'self'; img-src 'self'; media-src 'self'"


def _mine(set_id: str, *, ready: bool = False) -> StimulusSet:
    stored = db.session.scalar(select(StimulusSet).filter_by(id=set_id).where(sets.owned_by(me())))
    if stored is None or (ready and not stored.summary):
        abort(404)
    return stored


@blueprint.get("/sets")
def list_sets() -> ResponseReturnValue:
    query = select(StimulusSet).where(sets.owned_by(me()))
    return page("sets", listed=paged(query.order_by(StimulusSet.created_at.desc())), sets=sets)


@blueprint.route("/sets/<any(match, import):kind>", methods=["GET", "POST"])
def new_set(kind: str) -> ResponseReturnValue:
    uploads = Uploads.of(me().id, request.form.get("uploads", ""))
    pages = matching if kind == "match" else importing
    if request.method != "POST":
        return pages.first_page(uploads)
    if db.session.get(Job, uploads.token):  # the form was sent before, and found again by Back
        stored = _mine(uploads.token)
        if stored.name != request.form.get("name", "").strip():
            return pages.submit(Uploads.of(me().id))
        if not sets.can_change(stored):
            return _unchanged(stored)
    return pages.submit(uploads)


def _unchanged(stored: StimulusSet) -> ResponseReturnValue:
    if request.method == "POST":
        is_busy = stored.job and stored.job.is_active
        why = "work on it had already begun" if is_busy else "its uploads are no longer here"
        flash(f"The set was not changed, since {why}.")
    return go("show_set", set_id=stored.id)


@blueprint.get("/sets/<set_id>")
def show_set(set_id: str) -> ResponseReturnValue:
    stored = _mine(set_id)
    state, can_change = sets.state_of(stored), sets.can_change(stored)
    if stored.job and state == "surveyed":
        if stored.summary and ("as-made" in request.args or not can_change):
            state = "done"
        elif can_change:
            return importing.review_page(stored, stored.job)
    overview = sets.overview_of(stored) if stored.summary else None
    return page(
        "set", stored=stored, job=stored.job, state=state, overview=overview, can_change=can_change
    )


@blueprint.route("/sets/<set_id>/change", methods=["GET", "POST"])
def change_set(set_id: str) -> ResponseReturnValue:
    """The form again, as it was typed and with its files."""
    stored = _mine(set_id)
    if not stored.job or not sets.can_change(stored):
        return _unchanged(stored)
    if stored.job.kind == "match":
        uploads = sets.uploads_of(stored.job)
        if request.method == "POST":
            return matching.submit(uploads)
        return matching.form_page(stored.job.request["settings"], uploads)
    if request.method == "POST":
        return importing.review(stored, stored.job)
    return importing.review_page(stored, stored.job)


@blueprint.post("/sets/<set_id>/<any(cancel, resume):action>")
def steer_set(set_id: str, action: str) -> ResponseReturnValue:
    stored = _mine(set_id)
    job = stored.job
    if job and action == "cancel":
        queue.cancel(job)
    elif job and job.state in ("cancelled", "failed") and sets.can_change(stored):
        queue.submit(job)
    return go("show_set", set_id=set_id)


@blueprint.get("/sets/<set_id>/files/<path:file>")
def set_file(set_id: str, file: str) -> ResponseReturnValue:
    folder = sets.folder_of(_mine(set_id, ready=True).id)
    media_type = "text/javascript" if file.endswith(".js") else None  # Windows may say otherwise
    return private(send_from_directory(folder, file, mimetype=media_type), AUDITION_POLICY)


@blueprint.get("/sets/<set_id>/download")
def download_set(set_id: str) -> ResponseReturnValue:
    stored = _mine(set_id, ready=True)
    return download(f"{safe_name(stored.name)}.zip", partial(sets.pack_set, stored))


@blueprint.route("/sets/<set_id>/delete", methods=["GET", "POST"])
def delete_set(set_id: str) -> ResponseReturnValue:
    stored = _mine(set_id)
    if request.method != "POST":
        lost = ["Its sounds, patches and pictures are deleted, with any files uploaded for it."]
        kept = ["Studies that use it keep their own copies of its sounds."]
        back = url_for(".show_set", set_id=set_id)
        return confirmation(f"Delete the set “{stored.name}”?", lost + kept, "Delete set", back)
    sets.delete_set(stored)
    flash(f"The set “{stored.name}” is deleted.")
    return go("list_sets")
