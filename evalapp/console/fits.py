"""Fitting a metric to a study's answers, in the worker, and adding it to the study."""

from pathlib import Path

from sqlalchemy import select

import matcher
from evalapp import methods
from evalapp.console import exports
from evalapp.jobs import queue
from evalapp.storage.folder import data_folder
from evalapp.storage.tables import Job, Study, db
from evalapp.studies import catalogue, metrics
from matcher.common.progress import Progress


def latest_fit(study: Study) -> Job | None:
    fits = select(Job).filter_by(study_id=study.id, kind="fit")
    return db.session.scalar(fits.order_by(Job.created_at.desc()).limit(1))


def start_fit(study: Study, *, simulated: bool) -> Job:
    """A new fit, unless one is under way."""
    catalogue.lock(study)
    if (job := latest_fit(study)) and job.is_active:
        db.session.commit()
        return job
    return queue.submit(Job(kind="fit", study_id=study.id, request={"simulated": simulated}))


def path_of(job: Job) -> Path:
    """Among the exports, which are deleted when anyone withdraws."""
    return exports.path_of(job).with_name("fitted.json")


@queue.task("fit", lane="studies")
def run_fit(job: Job, progress: Progress) -> str:
    from evalapp.reports import build_report, fitting  # these import pandas
    from evalapp.studies.export import study_results

    study = db.session.get_one(Study, job.study_id)
    results = study_results(study.name, simulated=job.request["simulated"])
    fitted = fitting.fit_metric(build_report(results))
    progress(1, 2, "")
    fitted.write(path_of(job))
    note = add_fitted(study, path_of(job))
    job.request = job.request | {"shown": fitting.shown(fitted)}
    db.session.commit()
    return note


def add_fitted(study: Study, path: Path) -> str:
    """Measure the study's stimuli by a metric that was fitted to it, and say what was added."""
    from matcher.sound.audio import read_mono  # these import NumPy
    from matcher.sound.timbre import IN_SAMPLE

    metric, contents = matcher.find_metric(path), catalogue.contents(study)
    values: metrics.Values = {}
    sounds = data_folder().sounds
    for part, task in contents.definition.parts.items():
        trials = contents.materials.parts[part].trials
        for trial in [] if methods.columns_of(task.kind).against else trials:
            if trial.target:
                distance = metric.against(read_mono(sounds / trial.target))
                values.setdefault(part, {})[trial.name] = {
                    s.name: round(distance(read_mono(sounds / s.file)), 6) for s in trial.stimuli
                }
    if not values:
        return "The study keeps metrics only of sounds against a target, so none was added to it."
    metrics.add_metrics(study, {metric.name + IN_SAMPLE: values})
    return f"It was added to the study as {metric.name}{IN_SAMPLE}. Reports give it no verdict."
