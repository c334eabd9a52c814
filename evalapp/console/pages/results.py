"""A study's live report and its exports."""

from typing import Any

from flask import abort, g, request, send_file, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import select

from evalapp import reports
from evalapp.console import exports
from evalapp.console.access import allows
from evalapp.console.exports import ARCHIVE, REPORT, SUPPLEMENT, Options
from evalapp.console.pages.forms import Control, Form
from evalapp.console.pages.site import go, page, private, study_route
from evalapp.reports.supplement_settings import Supplement
from evalapp.storage.tables import Job, Study, db
from evalapp.studies import catalogue, metrics
from evalapp.studies.archive import SUFFIX
from evalapp.studies.steps import Questionnaire
from matcher.common.settings import check_settings

MOST_CONDITIONS = 20  # to tick
REPORT_POLICY = "style-src 'unsafe-inline'; img-src data:; media-src data:"


def _options_form(study: Study) -> Form:
    """Its choices are the study's own metrics, conditions and questions."""
    contents = catalogue.contents(study)
    names = [*metrics.own_metrics(study), *study.added_metrics]
    labels = {name: name.replace("_", " ").capitalize() for name in names}
    trials = (trial for part in contents.materials.parts.values() for trial in part.trials)
    conditions = {s.condition: s.condition for t in trials for s in t.stimuli if s.condition}
    pages = (step for step in contents.definition.steps.values() if isinstance(step, Questionnaire))
    choices = {
        "metric": labels,
        "compare": labels | (conditions if 1 < len(conditions) <= MOST_CONDITIONS else {}),
        "by": {q.name: q.name for page in pages for q in page.questions if q.type == "choice"},
        "screening": {"auto": "Unless it removes most", "standard": "Always", "none": "Never"},
        "p_values": {"exact": "Exact", "t": "t approximation"},
    }
    return Form(Options, choices)


def _controls(study: Study, options: Options) -> list[Control]:
    """Without those that the study gives no use for."""
    screens = any(
        hasattr(task, "screening") for task in catalogue.contents(study).definition.parts.values()
    )
    form = _options_form(study)
    unused = {name for name, offered in form.choices.items() if not offered}
    unused |= set() if screens else {"screening"}
    return [c for c in form.controls(options.model_dump()).children if c.path not in unused]


def _as_query(options: Options) -> dict[str, Any]:
    return options.model_dump(exclude_defaults=True)


def _export_job(study: Study, job_id: str) -> Job:
    job = db.first_or_404(select(Job).filter_by(id=job_id, study_id=study.id, kind="export"))
    # An archive holds withdrawal codes, which can delete sittings.
    if job.request["file"] == ARCHIVE and not allows(g.console["role"], "experimenter"):
        abort(403)
    return job


@study_route("/report", "analyst")
def report(study: Study) -> ResponseReturnValue:
    """With `job`, the report that was being waited for, though answers may have come since."""
    options = check_settings(_options_form(study).read(request.args), Options)
    awaited = select(Job).filter_by(id=request.args.get("job"), study_id=study.id, kind="export")
    job = db.session.scalar(awaited) if "job" in request.args else None
    if (
        job is None
        or job.request["file"] != REPORT
        or (job.state == "done" and not exports.is_ready(job))
    ):
        job = exports.request_export(study, REPORT, options)
    return page(
        "report",
        job=job,
        form=_controls(study, options),
        supplement=Form(Supplement).controls(Supplement().model_dump()).children,
        query=_as_query(options),
        files=reports.EXPORTS,
        SUPPLEMENT=SUPPLEMENT,
    )


@study_route("/exports", "analyst", "POST")
def request_export(study: Study) -> ResponseReturnValue:
    """With no file, the choices are applied to the page."""
    file, about = request.form.get("file"), None
    options = check_settings(_options_form(study).read(request.values), Options)
    if not file:
        return go("report", **_as_query(options))
    if file == SUPPLEMENT:
        about = check_settings(Form(Supplement).read(request.form), Supplement)
    elif file not in reports.EXPORTS:
        abort(404)
    return go("export", job_id=exports.request_export(study, file, options, about).id)


@study_route("/archive", "experimenter", "POST")
def request_archive(study: Study) -> ResponseReturnValue:
    return go("export", job_id=exports.request_export(study, ARCHIVE, Options()).id)


@study_route("/exports/<job_id>", "analyst")
def export(study: Study, job_id: str) -> ResponseReturnValue:
    job = _export_job(study, job_id)
    query = _as_query(Options(**job.request["options"]))
    back = url_for(".manage") if job.request["file"] == ARCHIVE else url_for(".report", **query)
    return page(
        "export", job=job, name=_file_name(study, job), is_ready=exports.is_ready(job), back=back
    )


@study_route("/exports/<job_id>/file", "analyst")
def export_file(study: Study, job_id: str) -> ResponseReturnValue:
    job = _export_job(study, job_id)
    if not exports.is_ready(job):
        abort(404, "This file is no longer kept. Ask for it again.")
    is_shown = job.request["file"] == REPORT and "shown" in request.args
    name = _file_name(study, job)
    response = send_file(exports.path_of(job), as_attachment=not is_shown, download_name=name)
    return private(response, REPORT_POLICY)


def _file_name(study: Study, job: Job) -> str:
    file = job.request["file"]
    return study.name + SUFFIX if file == ARCHIVE else f"{study.name}-{file}"
