"""An account's stimulus sets: making, finding, packing and deleting them. Needs an app context."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Any, Literal
from zipfile import ZipFile

from pydantic import AfterValidator, BaseModel, Field
from sqlalchemy import ColumnElement, delete, select, update
from sqlalchemy.exc import IntegrityError

import matcher
from evalapp.console.uploads import Uploads, clear_forgotten
from evalapp.errors import EvalappError
from evalapp.jobs import queue
from evalapp.storage.folder import data_folder
from evalapp.storage.tables import Account, Job, JobState, StimulusSet, db, new_id
from matcher.common.errors import no_such
from matcher.common.files import distinct, safe_name, whole_file, whole_folder
from matcher.common.progress import Progress
from matcher.common.settings import InvalidSettings, Settings, mistake
from matcher.common.wording import counted
from matcher.sets.manifest import SCRIPT, Manifest, summarise_findings

if TYPE_CHECKING:
    from evalapp.studies.materials import Locate

WORKERS = max((os.cpu_count() or 1) - 1, 1)  # one core is left to participants
OVERVIEW = ".overview.json"


def _visible(name: str) -> str:
    if not name.strip() or not name.isprintable():
        raise ValueError("needs visible characters")
    return name.strip()


SetName = Annotated[str, Field(max_length=100), AfterValidator(_visible)]


class Named(Settings):
    name: SetName = Field(description="What you will call the set in studies.")


class Overview(BaseModel):
    """What a set's page says of it. A large set's manifest is too slow to read for each visit."""

    failures: list[str]
    findings: list[str]


def owned_by(account: Account | None) -> ColumnElement[bool]:
    """True of an account's sets. None stands for the first account, which may not exist yet."""
    return StimulusSet.owner_id == _owner_id(account)


def _owner_id(account: Account | None) -> str | None:
    return None if account is None or account.is_first else account.id


def sets_of(account: Account | None) -> list[StimulusSet]:
    return list(db.session.scalars(select(StimulusSet).where(owned_by(account)).order_by("name")))


def ready_sets(account: Account | None) -> dict[str, StimulusSet]:
    return {each.name: each for each in sets_of(account) if each.summary}


def free_name(wish: str, account: Account | None) -> str:
    return distinct([wish], taken=[each.name for each in sets_of(account)])[0]


def state_of(stored: StimulusSet) -> JobState | Literal["surveyed"]:
    if stored.job and (stored.job.kind, stored.job.state) == ("survey", "done"):
        return "surveyed"
    return stored.job.state if stored.job else "done"


def note_on(stored: StimulusSet) -> str:
    """What it holds, or else how its job stands."""
    return stored.job.note if stored.job and stored.job.state != "done" else stored.summary or ""


def find_set(name: str, account: Account | None = None) -> StimulusSet:
    ready = ready_sets(account)
    if name not in ready:
        raise EvalappError(no_such("finished stimulus set", name, ready))
    return ready[name]


def folder_of(set_id: str) -> Path:
    return data_folder().sets / set_id


def locator(account: Account) -> "Locate":
    """Finds a part's `stimuli` among the account's sets, and never by a path."""

    def locate(name: str) -> tuple[Manifest, Path]:
        folder = folder_of(find_set(name, account).id)
        return matcher.read_manifest(folder), folder

    return locate


def start_job(
    account: Account, name: str, uploads: Uploads, kind: str, settings: dict[str, Any]
) -> StimulusSet:
    """Queue work on a set, which has the id of its uploads, and is new unless they are old."""
    mine = select(StimulusSet).filter_by(id=uploads.token).where(owned_by(account))
    stored = db.session.scalar(mine) or StimulusSet(id=uploads.token)
    job = stored.job = stored.job or Job(id=uploads.token)
    if job.is_active:  # the form was sent twice
        return stored
    job.kind, job.account_id, job.fraction = kind, account.id, 0.0
    job.request = {"settings": settings, "uploader": uploads.account_id}
    uploads.workroom.mkdir(parents=True, exist_ok=True)
    with _named(stored, name, account):
        queue.submit(job)
    return stored


def add_set(
    source: Path,
    *,
    name: str | None = None,
    owner: Account | None = None,
    levels: str | None = None,
    progress: Progress | None = None,
) -> Manifest:
    """Make a set now: of a recipe's TOML file, or of a folder, zip or spreadsheet of sounds."""
    name = Named(name=name or source.resolve().stem).name
    is_recipe = source.suffix.lower() == ".toml"
    if is_recipe and levels:
        raise mistake("levels", "a recipe has its own setting; give it there")
    _refuse_taken(name, owner)
    stored = StimulusSet(id=new_id())
    folder = folder_of(stored.id)
    try:
        if is_recipe:
            manifest = matcher.run_batch(source, folder, progress=progress)
        else:
            manifest = matcher.import_sounds(source, folder, levels=levels, progress=progress)
        stored.summary = summary(manifest)
        _write_overview(manifest, folder)
        with _named(stored, name, owner):
            db.session.commit()
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    return manifest


@contextmanager
def _named(stored: StimulusSet, name: str, owner: Account | None) -> Iterator[None]:
    """Add a set to the session, for the block to commit."""
    stored.name, stored.owner_id = name, _owner_id(owner)
    try:
        db.session.add(stored)
        db.session.flush()
        _refuse_taken(name, owner, but=stored.id)  # the table's constraint overlooks null owners
        yield
    except (IntegrityError, InvalidSettings):
        db.session.rollback()
        raise _taken(name) from None


def _refuse_taken(name: str, owner: Account | None, but: str = "") -> None:
    same = select(StimulusSet.id).where(owned_by(owner), StimulusSet.id != but).filter_by(name=name)
    if db.session.scalar(same):
        raise _taken(name)


def _taken(name: str) -> InvalidSettings:
    return mistake("name", f"a set {name!r} already exists")


def uploads_of(job: Job) -> Uploads:
    return Uploads(job.request.get("uploader", "nobody"), job.id)


def can_change(stored: StimulusSet) -> bool:
    """Whether what it was made from is still here."""
    job = stored.job
    return job is not None and not job.is_active and uploads_of(job).folder.is_dir()


def publish(job: Job, manifest: Manifest, made: Path) -> str:
    """Put a whole set, made in a folder of its job's, in the place of any earlier one."""
    _write_overview(manifest, made)
    with whole_folder(folder_of(job.id), replace=True) as partial:
        for each in made.iterdir():
            shutil.move(each, partial)
    made.rmdir()
    ready = update(StimulusSet).filter_by(id=job.id).values(summary=summary(manifest))
    if db.session.connection().execute(ready).rowcount:
        job.request = job.request | {"is_whole": not manifest.failures}
    else:  # deleted meanwhile
        shutil.rmtree(folder_of(job.id), ignore_errors=True)
    db.session.commit()
    uploads_of(job).keep_longer()
    clear_forgotten_uploads()
    return summary(manifest)


def clear_forgotten_uploads() -> None:
    """A set's uploads are kept until a day after it is made with nothing left out."""
    jobs = db.session.execute(select(Job.id, Job.request).join(StimulusSet))
    clear_forgotten({token for token, request in jobs if not request.get("is_whole")})


def overview_of(stored: StimulusSet) -> Overview:
    folder = folder_of(stored.id)
    if not (folder / OVERVIEW).exists():
        manifest = matcher.read_manifest(folder)
        if not (folder / SCRIPT).exists():  # release 1.0.0 put every trial on one page
            from matcher.sets.audition import write_audition

            write_audition(manifest, folder)
        _write_overview(manifest, folder)
    return Overview.model_validate_json((folder / OVERVIEW).read_bytes())


def _write_overview(manifest: Manifest, folder: Path) -> None:
    failures = [failure.cause for failure in manifest.failures]
    overview = Overview(failures=failures, findings=summarise_findings(manifest.trials))
    with whole_file(folder / OVERVIEW) as partial:
        partial.write_text(overview.model_dump_json(), encoding="utf-8")


def summary(manifest: Manifest) -> str:
    stimuli = sum(len(trial.stimuli) for trial in manifest.trials)
    left_out = f", {len(manifest.failures)} left out" if manifest.failures else ""
    return f"{counted(len(manifest.trials), 'trial')}, {counted(stimuli, 'stimulus')}{left_out}"


def pack_set(stored: StimulusSet, file: Path | IO[bytes]) -> None:
    """Write the set's folder as a zip."""
    folder = folder_of(stored.id)
    with ZipFile(file, "w") as zipped:
        for path in sorted(filter(Path.is_file, folder.rglob("[!.]*"))):
            zipped.write(path, Path(safe_name(stored.name), path.relative_to(folder)))


def delete_set(stored: StimulusSet) -> None:
    """Studies keep their own copies of its sounds."""
    set_id, job = stored.id, stored.job
    db.session.execute(delete(StimulusSet).filter_by(id=set_id))
    db.session.execute(delete(Job).filter_by(id=stored.job_id))
    db.session.commit()
    if job:
        uploads_of(job).clear()
    shutil.rmtree(folder_of(set_id), ignore_errors=True)
