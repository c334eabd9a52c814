"""An account's stimulus sets: making, finding, packing and deleting them. Needs an app context."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Literal
from zipfile import ZipFile

from pydantic import AfterValidator, Field
from sqlalchemy import ColumnElement, delete, select, update
from sqlalchemy.exc import IntegrityError

import matcher
from evalapp.console.uploads import Uploads, clear_forgotten
from evalapp.console.wording import counted
from evalapp.errors import EvalappError
from evalapp.jobs import queue
from evalapp.storage.folder import data_folder
from evalapp.storage.tables import Account, Job, JobState, StimulusSet, db, new_id
from matcher.common.errors import no_such
from matcher.common.files import safe_name
from matcher.common.progress import Progress
from matcher.common.settings import InvalidSettings, Settings, check_settings, mistake
from matcher.sets.manifest import Manifest

if TYPE_CHECKING:
    from evalapp.studies.materials import Locate

Levels = Literal["relative", "equal", "as-is"]

FRAMES = 40  # quicker than all; with ten, matches click between the frames
WORKERS = max((os.cpu_count() or 1) - 1, 1)  # one core is left to participants


def _visible(name: str) -> str:
    if not name.strip() or not name.isprintable():
        raise ValueError("needs visible characters")
    return name.strip()


SetName = Annotated[str, Field(max_length=100), AfterValidator(_visible)]


class Named(Settings):
    name: SetName = Field(description="What you will call the set in studies.")


class Matching(Named):
    """The part of a recipe that the console offers."""

    contrived: int = Field(
        0,
        ge=0,
        le=1_000,
        title="Contrived targets",
        description="Random FM tones to match as well as, or in place of, recordings.",
    )
    model: Literal["dynamic", "static", "shaped"] = Field(
        "dynamic", description="Static has no envelopes, dynamic has ADSR, shaped has free ones."
    )
    # A control called `elements` or `matches` would hide that member of its form from scripts.
    size: int = Field(
        3, ge=1, title="Elements", description="Pairs of a carrier and its modulator."
    )
    choose: Literal["ladder", "best", "disagreement"] = Field(
        "ladder", title="Matches to keep", description="A ladder suits ranking and rating."
    )
    count: int | None = Field(
        None, ge=1, title="Number of matches", description="By default five, or one of the best."
    )
    algorithms: list[str] = Field(
        ["pursuit", "ces"],
        description="A ladder needs poor matches too, which `ces` gives and `pursuit` does not. "
        "To compare algorithms, keep the best of each.",
    )
    seconds: float | None = Field(None, description="The longest excerpt of a target to match.")
    evaluations: int = Field(30_000, description="The budget of each search.")
    frames: int | None = Field(
        None, description=f"How many a search fits. By default {FRAMES}, or one if static."
    )
    seed: int = Field(0, ge=0, description="The same seed and sounds give the same set.")
    as_is: bool = Field(False, description="No trimming, excerpt or change of level.")

    def recipe(self, targets: list[Path]) -> "matcher.Recipe":
        given = self.model_dump(
            exclude={"name", "model", "size", "count", "seed"}, exclude_none=True
        )
        given |= {"models": f"{self.model}-{self.size}", "seeds": self.seed, "matches": self.count}
        if self.model != "static":
            given.setdefault("frames", FRAMES)
        return check_settings(given | {"targets": targets}, matcher.Recipe)


class Importing(Named):
    levels: Levels | None = Field(
        None, description="By default one gain for each trial, and no change to a downloaded set."
    )


def owned_by(account: Account | None) -> ColumnElement[bool]:
    """True of an account's sets. None stands for the first account, which may not exist yet."""
    return StimulusSet.owner_id == _owner_id(account)


def _owner_id(account: Account | None) -> str | None:
    return None if account is None or account.is_first else account.id


def sets_of(account: Account | None) -> list[StimulusSet]:
    return list(db.session.scalars(select(StimulusSet).where(owned_by(account)).order_by("name")))


def ready_sets(account: Account | None) -> dict[str, StimulusSet]:
    return {each.name: each for each in sets_of(account) if each.summary}


def state_of(stored: StimulusSet) -> JobState:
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


def start_set(account: Account, settings: Matching | Importing, uploads: Uploads) -> StimulusSet:
    """Queue the making of a set. With the uploads of a set that has stopped, it is made again."""
    if isinstance(settings, Matching):
        settings.recipe([uploads.folder / name for name in uploads.names])
    elif not uploads.names:
        raise mistake("targets", "choose a folder, a zip, or sounds with their spreadsheet")
    mine = select(StimulusSet).filter_by(id=uploads.token).where(owned_by(account))
    stored = db.session.scalar(mine) or StimulusSet(id=uploads.token)
    if stored.job and stored.job.is_active:  # the form was sent twice
        return stored
    stored.job = stored.job or Job(id=uploads.token)
    stored.job.kind = "match" if isinstance(settings, Matching) else "import"
    stored.job.account_id, stored.job.fraction = account.id, 0.0
    stored.job.request = {"settings": settings.model_dump(), "uploader": account.id}
    with _named(stored, settings.name, account):
        queue.submit(stored.job)
    return stored


def add_set(
    source: Path,
    *,
    name: str | None = None,
    owner: Account | None = None,
    levels: Levels | None = None,
    progress: Progress | None = None,
) -> Manifest:
    """Make a set now: of a recipe's TOML file, or of a folder, zip or spreadsheet of sounds."""
    name = check_settings({"name": name or source.resolve().stem}, Named).name
    _refuse_taken(name, owner)
    stored = StimulusSet(id=new_id())
    folder = folder_of(stored.id)
    try:
        if source.suffix.lower() == ".toml":
            manifest = matcher.run_batch(source, folder, progress=progress)
        else:
            manifest = matcher.import_sounds(source, folder, levels=levels, progress=progress)
        stored.summary = summary(manifest)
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


@queue.task("match", lane="sets")
@queue.task("import", lane="sets")
def make_set(job: Job, progress: Progress) -> str:
    """The worker's part. A batch takes up the trials that an earlier run finished."""
    set_id, uploads, settings = job.id, uploads_of(job), job.request["settings"]
    folder = folder_of(set_id)
    try:
        if job.kind == "match":
            manifest = _match(Matching(**settings), uploads, folder, progress)
        else:
            manifest = _import(Importing(**settings), uploads, folder, progress)
    except matcher.MatcherError as error:  # the server's paths mean nothing to the user
        raise EvalappError(str(error).replace(f"{uploads.folder}{os.sep}", "")) from None
    finally:
        if not db.session.scalar(select(Job.id).filter_by(id=set_id)):  # deleted meanwhile
            shutil.rmtree(folder, ignore_errors=True)
    db.session.execute(update(StimulusSet).filter_by(id=set_id).values(summary=summary(manifest)))
    db.session.commit()
    if not manifest.failures:
        uploads.clear()
    clear_forgotten(set(db.session.scalars(select(Job.id))))
    return summary(manifest)


def _match(settings: Matching, uploads: Uploads, out: Path, progress: Progress) -> Manifest:
    recipe = settings.recipe([uploads.folder / name for name in uploads.names])
    return matcher.run_batch(recipe, out, workers=WORKERS, overwrite=True, progress=progress)


def _import(settings: Importing, uploads: Uploads, out: Path, progress: Progress) -> Manifest:
    names = uploads.names
    is_zip = len(names) == 1 and names[0].lower().endswith(".zip")
    source = uploads.folder / names[0] if is_zip else uploads.folder
    shutil.rmtree(out, ignore_errors=True)
    return matcher.import_sounds(
        source, out, levels=settings.levels, workers=WORKERS, progress=progress
    )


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
