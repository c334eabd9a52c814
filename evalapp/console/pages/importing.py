"""The pages that import sounds: choosing files, and checking what was understood of them."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

from flask import request
from flask.typing import ResponseReturnValue
from werkzeug.datastructures import FileStorage

from evalapp.console import importing, sets
from evalapp.console.importing import Importing
from evalapp.console.pages.site import go, me, page
from evalapp.console.uploads import Uploads
from evalapp.storage.tables import Job, StimulusSet
from matcher.common.files import SOUND_SUFFIXES
from matcher.common.settings import InvalidSettings
from matcher.sets.importing.plan import LAYOUTS, NO_TARGET, ROLES, ImportPlan

LEVELS = {
    "": "Keep their differences",
    "equal": "Every sound equally loud",
    "as-is": "Leave as they are",
}


def first_page(uploads: Uploads, name: str = "", errors: dict[str, str] | None = None) -> str:
    name = name or sets.free_name("sounds", me())
    return page("set_import", uploads=uploads, name=name, errors=errors or {})


def submit(uploads: Uploads) -> ResponseReturnValue:
    name = request.form.get("name", "")
    try:
        importing.receive(uploads, request.files.getlist("files"))
        stored = importing.start_import(me(), Importing(name=name), uploads)
    except InvalidSettings as error:
        return first_page(uploads, name, error.by_field()), 400
    return go("show_set", set_id=stored.id)


def review_page(
    stored: StimulusSet,
    job: Job,
    typed: dict[str, Any] | None = None,
    errors: dict[str, str] | None = None,
) -> str:
    uploads = sets.uploads_of(job)
    return page(
        "set_review",
        stored=stored,
        uploads=uploads,
        plan=importing.last_survey(uploads).plan,
        settings=typed or job.request["settings"],
        suffixes=tuple(SOUND_SUFFIXES),
        errors=errors or {},
        words={"layouts": LAYOUTS, "roles": ROLES, "levels": LEVELS, "none": NO_TARGET},
    )


def review(stored: StimulusSet, job: Job) -> ResponseReturnValue:
    uploads = sets.uploads_of(job)
    plan = importing.last_survey(uploads).plan
    typed = _corrected(Importing(**job.request["settings"]), plan)
    try:
        importing.receive(uploads, request.files.getlist("files"))
        importing.receive(uploads, _repairs(), is_repair=True)
        importing.take_back(uploads, request.form.getlist("drop"))
        importing.start_import(me(), Importing(**typed), uploads, make="make" in request.form)
    except InvalidSettings as error:
        return review_page(stored, job, typed, error.by_field()), 400
    return go("show_set", set_id=stored.id)


def _corrected(before: Importing, plan: ImportPlan) -> dict[str, Any]:
    """The form shows what was understood. Only what the user changes becomes a setting."""
    form, settings = request.form, before.model_dump()
    settings["name"], settings["levels"] = form.get("name", ""), form.get("levels") or None
    lines = map(str.strip, form.get("leave_out", "").split("\n"))
    settings["leave_out"] = list(filter(None, lines))
    shown = {column.heading: column.role for column in plan.columns}
    roles = _by_name("role-", form)
    told = {key: role for key, role in before.columns.items() if key in shown}
    settings["columns"] = told | {
        key: role for key, role in roles.items() if role != shown.get(key, role)
    }
    if (target := form.get("target", plan.target) or None) != plan.target:
        settings["target"] = target
    if (layout := form.get("layout", plan.layout)) != plan.layout:
        settings |= {"layout": layout, "target": None}  # its conditions will be others
    return settings


def _repairs() -> list[FileStorage]:
    """Files chosen beside those that could not be used, under the names of those."""
    chosen = _by_name("repair-", request.files).items()
    return [FileStorage(file.stream, name) for name, file in chosen if file]


def _by_name(prefix: str, fields: Mapping[str, Any]) -> dict[str, Any]:
    """Fields say which file or column they are for, since an older page may list others."""
    named = (key for key in fields if key.startswith(prefix))
    return {unquote(key.removeprefix(prefix)): fields[key] for key in named}
