"""Importing uploaded sounds: a job to understand them, corrections, and a job to make the set.

Each upload is kept apart, and all are gathered afresh by each job. So a repair replaces a broken
file without destroying it, and any upload can be taken back.
"""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from werkzeug.datastructures import FileStorage

from evalapp.console import sets
from evalapp.console.uploads import Uploads
from evalapp.errors import EvalappError
from evalapp.jobs import queue
from evalapp.storage.tables import Account, Job, StimulusSet
from matcher import MatcherError
from matcher.common.files import remove, whole_file
from matcher.common.progress import Progress
from matcher.common.settings import mistake
from matcher.sets.importing.plan import ImportOptions, ImportPlan

MOST_UPLOADS = 100
SURVEY = "survey.json"


class Importing(sets.Named, ImportOptions):
    pass


class Survey(BaseModel):
    """What was understood, and of which uploads and settings."""

    plan: ImportPlan
    basis: dict[str, Any] = {}
    good: list[Path] = []  # sounds that need not be decoded again


def last_survey(uploads: Uploads) -> Survey:
    try:
        return Survey.model_validate_json((uploads.workroom / SURVEY).read_bytes())
    except FileNotFoundError:
        return Survey(plan=ImportPlan(refusal="the files have not been read yet"))


def receive(uploads: Uploads, files: Sequence[FileStorage], *, is_repair: bool = False) -> None:
    if len(uploads.parts) >= MOST_UPLOADS and any(files):
        raise mistake("files", f"a set takes at most {MOST_UPLOADS} uploads; zip them into one")
    if refused := uploads.new_part(is_repair=is_repair).keep(files):
        raise mistake("files", "; ".join(refused[:3]))


def take_back(uploads: Uploads, tokens: Collection[str]) -> None:
    for path in [top for part in uploads.parts if part.token in tokens for top in part.tops]:
        remove(path)


def start_import(
    account: Account, settings: Importing, uploads: Uploads, *, make: bool = False
) -> StimulusSet:
    """Have the uploads surveyed. With `make`, and if the last survey still holds, make the set."""
    if not uploads.parts:
        raise mistake("files", "choose a zip, a folder, or sounds with their spreadsheet")
    last = last_survey(uploads)
    is_as_shown = last.basis == _basis(settings, uploads) and not last.plan.refusal
    kind = "import" if make and is_as_shown else "survey"
    return sets.start_job(account, settings.name, uploads, kind, settings.model_dump())


def _basis(settings: Importing, uploads: Uploads) -> dict[str, Any]:
    reading = settings.model_dump(exclude={"name", "levels", "rate"})
    return reading | {"uploads": [part.token for part in uploads.parts]}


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

    uploads, settings = sets.uploads_of(job), Importing(**job.request["settings"])
    inventory = Inventory(uploads.workroom, good=last_survey(uploads).good)
    try:
        for part in uploads.parts:
            if part.is_repair:
                inventory.repair(part.folder)
            else:
                inventory.add(part.tops)
    except MatcherError as error:
        plan = ImportPlan(refusal=str(error))
    else:
        plan = understand(inventory, settings, sets.WORKERS, progress)
    found = Survey(plan=plan, basis=_basis(settings, uploads), good=list(inventory.good))
    with whole_file(uploads.workroom / SURVEY) as partial:
        partial.write_text(found.model_dump_json(), encoding="utf-8")
    return plan
