"""Importing uploaded sounds: a job to understand them, corrections, and a job to make the set.

Each upload is kept apart, and all are gathered afresh by each job. So a repair replaces a broken
file without destroying it, and any upload can be taken back.
"""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from evalapp.console import sets
from evalapp.console.uploads import Uploads
from evalapp.errors import EvalappError
from evalapp.jobs import queue
from evalapp.storage.tables import Account, Job, StimulusSet
from matcher import MatcherError
from matcher.common.files import remove, whole_file
from matcher.common.progress import Progress
from matcher.common.settings import mistake
from matcher.common.tables import listed
from matcher.sets.importing.plan import ImportOptions, ImportPlan

MOST_UPLOADS = 100


class Importing(sets.Named, ImportOptions):
    pass


class Upload(NamedTuple):
    """Files that were sent together: their folder among the set's uploads, and what they were."""

    folder: str
    label: str


class _Survey(BaseModel):
    plan: ImportPlan
    good: list[Path] = []  # sounds that need not be decoded again


def uploads_to(job: Job) -> list[Upload]:
    """A job of release 1.0.0 had one upload, in the folder itself."""
    return [Upload(*each) for each in job.request.get("uploads", [(".", "Your files")])]


def describe(files: Uploads) -> Upload:
    tops = dict.fromkeys(name.partition("/")[0] for name in files.names)
    return Upload(files.folder.name, listed(tops))


def plan_of(job: Job) -> ImportPlan | None:
    """What the latest survey understood."""
    survey = _last_survey(job)
    return survey.plan if survey else None


def start_survey(
    account: Account, settings: Importing, uploads: Uploads, parts: Sequence[Upload]
) -> StimulusSet:
    if not parts:
        raise mistake("files", "choose a zip, a folder, or sounds with their spreadsheet")
    if len(parts) > MOST_UPLOADS:
        raise mistake("files", f"a set takes at most {MOST_UPLOADS} uploads; zip them into one")
    request = {"settings": settings.model_dump(), "uploads": parts}
    return sets.start_job(account, settings.name, uploads, "survey", **request)


def start_making(account: Account, settings: Importing, job: Job) -> StimulusSet:
    request = {"settings": settings.model_dump(), "uploads": uploads_to(job)}
    return sets.start_job(account, settings.name, sets.uploads_of(job), "import", **request)


@queue.task("survey", lane="studies")  # someone is waiting for it
def survey(job: Job, progress: Progress) -> str:
    _understand(job, progress)
    return ""


@queue.task("import", lane="sets")
def make_import(job: Job, progress: Progress) -> str:
    from matcher.sets.importing.making import write_set  # imports SciPy

    plan, folder = _understand(job, progress), sets.uploads_of(job).workroom / "set"
    if plan.refusal:
        raise EvalappError(plan.refusal)
    remove(folder)
    folder.mkdir()
    manifest = write_set(plan, folder, Importing(**job.request["settings"]), sets.WORKERS, progress)
    return sets.publish(job, manifest, folder)


def _understand(job: Job, progress: Progress) -> ImportPlan:
    from matcher.sets.importing.inventory import Inventory
    from matcher.sets.importing.understanding import understand

    uploads, last = sets.uploads_of(job), _last_survey(job)
    inventory = Inventory(uploads.workroom, good=last.good if last else [])
    try:
        for each in uploads_to(job):
            inventory.add(sorted((uploads.folder / each.folder).glob("[!.]*")))
    except MatcherError as error:
        plan = ImportPlan(refusal=str(error))
    else:
        plan = understand(inventory, Importing(**job.request["settings"]), sets.WORKERS, progress)
    with whole_file(uploads.workroom / "survey.json") as partial:
        partial.write_text(_Survey(plan=plan, good=list(inventory.good)).model_dump_json(), "utf-8")
    return plan


def _last_survey(job: Job) -> _Survey | None:
    with suppress(FileNotFoundError):
        file = sets.uploads_of(job).workroom / "survey.json"
        return _Survey.model_validate_json(file.read_bytes())
    return None
