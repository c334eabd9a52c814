"""Stimulus sets: making or importing one, following its job, auditioning and downloading it."""

from functools import partial
from pathlib import Path
from typing import Any

from flask import abort, flash, request, send_from_directory, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import select

import matcher
from evalapp.console import sets
from evalapp.console.pages.forms import Form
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
from matcher.common.files import distinct, safe_name
from matcher.common.settings import InvalidSettings, Problem, check_settings

MODELS: dict[str, type[sets.Matching | sets.Importing]] = {
    "match": sets.Matching,
    "import": sets.Importing,
}
LABELS = {
    "model": {"dynamic": "Dynamic FM", "static": "Static FM", "shaped": "Shaped FM"},
    "choose": {
        "ladder": "A ladder from close to poor",
        "best": "The best of each algorithm",
        "disagreement": "Those on which two metrics disagree",
    },
    "levels": {
        "relative": "One gain for each trial",
        "equal": "Every sound equally loud",
        "as-is": "Leave as they are",
    },
}
AUDITION_POLICY = "style-src 'self'; img-src 'self'; media-src 'self'"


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
    if request.method != "POST":
        taken = [each.name for each in sets.sets_of(me())]
        name = distinct(["matches" if kind == "match" else "sounds"], taken=taken)[0]
        return _set_form(kind, {"name": name}, Uploads.of(me().id))
    data, uploads = (
        _form(kind).read(request.form),
        Uploads.of(me().id, request.form.get("uploads", "")),
    )
    if (earlier := db.session.get(Job, uploads.token)) and earlier.is_active:  # sent twice
        return go("show_set", set_id=_mine(uploads.token).id)
    uploads.drop(request.form.getlist("drop"))
    refused = uploads.keep(request.files.getlist("files"), partial(_check_file, kind))
    try:
        settings = check_settings(data, MODELS[kind])
        if refused:
            return _set_form(kind, data, uploads, refused=refused), 400
        return go("show_set", set_id=sets.start_set(me(), settings, uploads).id)
    except InvalidSettings as error:
        return _set_form(kind, data, uploads, error.problems, refused), 400


def _check_file(kind: str, path: Path, name: str) -> None:
    """An import's files are checked as it runs, since its spreadsheet says which matter."""
    if kind == "match":
        matcher.read_sound(path, name=name)


def _form(kind: str) -> Form:
    return Form(MODELS[kind], LABELS | {"algorithms": {name: name for name in matcher.ALGORITHMS}})


def _set_form(
    kind: str,
    data: dict[str, Any],
    uploads: Uploads,
    problems: list[Problem] | None = None,
    refused: list[str] | None = None,
) -> str:
    form = _form(kind).controls(data)
    renamed: dict[str | int, str] = {
        "models": "size",
        "matches": "count",
        "seeds": "seed",
        "settings": "algorithms",
    }
    placed = [p._replace(path=tuple(renamed.get(s, s) for s in p.path)) for p in problems or []]
    blamed = form.blame(placed)
    return page("set_form", kind=kind, form=form, blamed=blamed, uploads=uploads, refused=refused)


@blueprint.get("/sets/<set_id>")
def show_set(set_id: str) -> ResponseReturnValue:
    stored = _mine(set_id)
    is_done = sets.state_of(stored) == "done"
    failures = matcher.read_manifest(sets.folder_of(stored.id)).failures if is_done else []
    can_change = bool(stored.job) and bool(failures or not is_done)
    return page("set", stored=stored, job=stored.job, failures=failures, can_change=can_change)


@blueprint.get("/sets/<set_id>/change")
def change_set(set_id: str) -> ResponseReturnValue:
    """The form again, as it was typed and with its files."""
    job = _mine(set_id).job
    if not job or job.is_active:
        return go("show_set", set_id=set_id)
    return _set_form(job.kind, job.request["settings"], Uploads.of(me().id, job.id))


@blueprint.post("/sets/<set_id>/<any(cancel, resume):action>")
def steer_set(set_id: str, action: str) -> ResponseReturnValue:
    job = _mine(set_id).job or abort(404)
    if action == "cancel":
        queue.cancel(job)
    elif job.state in ("cancelled", "failed"):
        queue.submit(job)
    return go("show_set", set_id=set_id)


@blueprint.get("/sets/<set_id>/files/<path:file>")
def set_file(set_id: str, file: str) -> ResponseReturnValue:
    folder = sets.folder_of(_mine(set_id, ready=True).id)
    return private(send_from_directory(folder, file), AUDITION_POLICY)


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
