"""Reports and archives, which the worker makes so that participants never wait for one.

A file is kept under the data folder's `exports`, where a withdrawal deletes it.
"""

import hashlib
import zipfile
from datetime import timedelta
from importlib.metadata import version
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field
from sqlalchemy import func, select

from evalapp import reports
from evalapp.errors import EvalappError
from evalapp.jobs import queue
from evalapp.reports.supplement_settings import Supplement
from evalapp.storage.folder import data_folder
from evalapp.storage.tables import Job, Sitting, Study, db, now
from evalapp.studies.archive import write_archive
from evalapp.studies.withdrawal import withdrawn_sittings
from matcher.common.files import scratch_folder, whole_file
from matcher.common.progress import Progress
from matcher.common.settings import Settings

if TYPE_CHECKING:
    from evalapp.reports import Report

REPORT, ARCHIVE, SUPPLEMENT = "report.html", "archive", "supplement.zip"
STALE_AFTER = timedelta(minutes=10)  # time enough to download one that answers have overtaken
VERSION = version("evalapp")


class Options(Settings):
    """What a report covers."""

    metric: str | None = Field(
        None,
        max_length=200,
        title="Headline metric",
        description="By default, the design's, or the spectral error.",
    )
    compare: list[Annotated[str, Field(max_length=200)]] = Field(
        [],
        max_length=20,
        title="Planned comparison",
        description="Two metrics, or two conditions. By default, those that the design names.",
    )
    by: str | None = Field(
        None, max_length=200, title="Split by", description="By default, the group, if any."
    )
    screening: Literal["auto", "standard", "none"] | None = Field(
        None, title="Post-screening", description="For MUSHRA. By default, as the design says."
    )
    p_values: Literal["exact", "t"] = Field(
        "exact", title="P values", description="The t approximation is the thesis's."
    )
    simulated: bool = Field(False, title="Simulated listeners", description="Include pilots.")
    identifiers: bool = Field(
        False,
        title="Recruitment identifiers",
        description="Added to the workbook and CSV tables. These identify people.",
    )
    recordings: bool = Field(
        False,
        title="Spoken comments",
        description="Added to CSV tables. Voices identify people too.",
    )

    def choices(self) -> dict[str, Any]:
        """The keywords of `build_report`."""
        if len(self.compare) == 1:
            raise EvalappError("a planned comparison needs two ticks")
        chosen = self.model_dump(include={"metric", "by", "screening", "p_values"})
        return chosen | {"compare": list(combinations(self.compare, 2))}


def stamp(study: Study) -> str:
    """Changes whenever a report of the study would."""
    by_hand = func.aggregate_strings(Sitting.id + Sitting.excluded_by_hand, ",")
    totals = select(func.count(), func.sum(Sitting.position), func.max(Sitting.started_at), by_hand)
    sittings = db.session.execute(totals.where(Sitting.study_id == study.id)).one()
    state = VERSION, study.revision, study.added_metrics, sittings
    return hashlib.sha256(repr(state).encode()).hexdigest()


def request_export(
    study: Study, file: str, options: Options, about: Supplement | None = None
) -> Job:
    """The job that makes a file of the study as it stands: an earlier one if that will do."""
    request: dict[str, Any] = {"file": file, "options": options.model_dump(), "stamp": stamp(study)}
    request["about"] = about and about.model_dump()
    for job in _exports_of(study.id):
        same = job.request | {"stamp": ""} == request | {"stamp": ""}
        # An archive also holds what the stamp overlooks, such as invitations.
        is_fresh = job.request == request and file != ARCHIVE and (job.is_active or is_ready(job))
        if is_fresh or (same and job.state == "waiting"):
            return job
    return queue.submit(Job(kind="export", study_id=study.id, request=request))


def path_of(job: Job) -> Path:
    return data_folder().exports / str(job.study_id) / job.id


def is_ready(job: Job) -> bool:
    return job.state == "done" and path_of(job).exists()


@queue.task("export", lane="studies")
def make_export(job: Job, progress: Progress) -> str:
    """The worker's part. If anyone withdraws meanwhile, it starts again."""
    study = db.session.get_one(Study, job.study_id)
    while True:
        progress(0, 1, "")
        present, withdrawn = _sitting_ids(study), withdrawn_sittings()
        job.request = job.request | {"stamp": stamp(study)}
        db.session.commit()
        try:
            _write(study, job)
        except FileNotFoundError:  # a withdrawal deletes the folder being written to
            if withdrawn == withdrawn_sittings():
                raise
        db.session.commit()  # so that what follows is read afresh
        if present <= _sitting_ids(study) and withdrawn == withdrawn_sittings():
            break
        path_of(job).unlink(missing_ok=True)
    if not db.session.scalar(select(Study.id).filter_by(id=study.id)):  # deleted meanwhile
        data_folder().discard_exports(study.id)
    _prune(job)
    return ""


def _write(study: Study, job: Job) -> None:
    if job.request["file"] == ARCHIVE:
        write_archive(study, path_of(job))
        return
    options = Options(**job.request["options"])
    if job.request["file"] == SUPPLEMENT:
        _write_supplement(study, options, Supplement(**job.request["about"]), path_of(job))
        return
    content = reports.export_bytes(_report(study, options), job.request["file"])
    with whole_file(path_of(job)) as partial:
        partial.write_bytes(content)


def _write_supplement(study: Study, options: Options, about: Supplement, path: Path) -> None:
    from evalapp.studies.publishing import publish  # imports pandas

    with scratch_folder(path.parent) as scratch, whole_file(path) as partial:
        folder = scratch / f"{study.name}-supplement"
        publish(study.name, folder, about, simulated=options.simulated, **options.choices())
        with zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as archive:
            for file in sorted(folder.rglob("*")):
                archive.write(file, file.relative_to(scratch))


def _report(study: Study, options: Options) -> "Report":
    from evalapp.studies.export import study_results  # imports pandas

    chosen = options.model_dump(include={"simulated", "identifiers", "recordings"})
    results = study_results(study.name, **chosen)
    return reports.build_report(results, **options.choices())


def _sitting_ids(study: Study) -> set[str]:
    return set(db.session.scalars(select(Sitting.id).filter_by(study_id=study.id)))


def _exports_of(study_id: str | None) -> list[Job]:
    query = select(Job).filter_by(study_id=study_id, kind="export").order_by(Job.created_at.desc())
    return list(db.session.scalars(query))


def _prune(latest: Job) -> None:
    for job in _exports_of(latest.study_id):
        is_stale = job.request["stamp"] != latest.request["stamp"] or job.request["file"] == ARCHIVE
        if is_stale and not job.is_active and now() - job.created_at > STALE_AFTER:
            path_of(job).unlink(missing_ok=True)
            db.session.delete(job)
    db.session.commit()
