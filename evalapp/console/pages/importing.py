"""The pages that import sounds: choosing files, and checking what was understood of them."""

from typing import Any

from flask import request
from flask.typing import ResponseReturnValue
from werkzeug.datastructures import FileStorage

from evalapp.console import importing, sets
from evalapp.console.importing import Importing, Upload
from evalapp.console.pages.site import go, me, page
from evalapp.console.uploads import Uploads
from evalapp.storage.tables import Job, StimulusSet
from matcher.common.settings import InvalidSettings, check_settings, mistake
from matcher.sets.importing.plan import LAYOUTS, NO_TARGET, ROLES, ImportOptions, ImportPlan
from matcher.sound.audio import SUFFIXES

LEVELS = {
    "": "Keep their differences",
    "equal": "Every sound equally loud",
    "as-is": "Leave as they are",
}
MAKING_ONLY = {"name", "levels", "rate"}  # settings that change nothing of what is understood


def first_page(uploads: Uploads, name: str = "", errors: dict[str, str] | None = None) -> str:
    name = name or sets.free_name("sounds", me())
    kept = [importing.describe(part) for part in uploads.parts]
    return page("set_import", uploads=uploads, kept=kept, name=name, errors=errors or {})


def submit(uploads: Uploads) -> ResponseReturnValue:
    name = request.form.get("name", "")
    try:
        _receive(uploads, request.files.getlist("files"))
        parts = [importing.describe(part) for part in uploads.parts]
        stored = importing.start_survey(me(), Importing(name=name), uploads, parts)
    except InvalidSettings as error:
        return first_page(uploads, name, error.by_field()), 400
    return go("show_set", set_id=stored.id)


def _receive(uploads: Uploads, files: list[FileStorage]) -> list[Upload]:
    part = uploads.new_part()
    if refused := part.keep(files):
        part.clear()
        raise mistake("files", refused[0])
    return [importing.describe(part)] if part.names else []


def review_page(
    stored: StimulusSet,
    job: Job,
    typed: dict[str, Any] | None = None,
    errors: dict[str, str] | None = None,
) -> str:
    plan = importing.plan_of(job) or ImportPlan(refusal="the files have not been read yet")
    return page(
        "set_review",
        stored=stored,
        plan=plan,
        settings=typed or job.request["settings"],
        parts_sent=importing.uploads_to(job),
        suffixes=tuple(SUFFIXES),
        errors=errors or {},
        words={"layouts": LAYOUTS, "roles": ROLES, "levels": LEVELS, "none": NO_TARGET},
    )


def review(stored: StimulusSet, job: Job) -> ResponseReturnValue:
    """Make the set if it is as it was shown. After any correction, show it again first."""
    plan, uploads = importing.plan_of(job), sets.uploads_of(job)
    before, earlier = Importing(**job.request["settings"]), importing.uploads_to(job)
    typed = _corrected(before, plan or ImportPlan())
    try:
        settings = check_settings(typed, Importing)
        parts = [each for each in earlier if each.folder not in request.form.getlist("drop")]
        parts += _receive(uploads, request.files.getlist("files"))
        parts += _receive(uploads, _repairs(plan or ImportPlan()))
        is_as_shown = parts == earlier and _reading(settings) == _reading(before)
        if is_as_shown and plan and not plan.refusal and "make" in request.form:
            importing.start_making(me(), settings, job)
        else:
            importing.start_survey(me(), settings, uploads, parts)
    except InvalidSettings as error:
        return review_page(stored, job, typed, error.by_field()), 400
    return go("show_set", set_id=stored.id)


def _reading(settings: ImportOptions) -> dict[str, Any]:
    return settings.model_dump(exclude=MAKING_ONLY)


def _corrected(before: Importing, plan: ImportPlan) -> dict[str, Any]:
    """The form shows what was understood. Only what the user changes becomes a setting."""
    form, settings = request.form, before.model_dump()
    settings["name"], settings["levels"] = form.get("name", ""), form.get("levels") or None
    settings["leave_out"] = list(
        filter(None, map(str.strip, form.get("leave_out", "").split("\n")))
    )
    shown = {column.heading: column.role for column in plan.columns}
    roles = dict(zip(shown, form.getlist("role"), strict=False))
    told = {key: role for key, role in before.columns.items() if key in shown}
    settings["columns"] = told | {key: role for key, role in roles.items() if role != shown[key]}
    if (target := form.get("target", plan.target) or None) != plan.target:
        settings["target"] = target
    if (layout := form.get("layout", plan.layout)) != plan.layout:
        settings |= {"layout": layout, "target": None}  # its conditions will be others
    return settings


def _repairs(plan: ImportPlan) -> list[FileStorage]:
    """Files chosen beside those that could not be used, under the names of those."""
    repairs = []
    for number, failure in enumerate(plan.failures):
        if (file := request.files.get(f"repair-{number}")) and file.filename:
            file.filename = failure.name
            repairs.append(file)
    return repairs
