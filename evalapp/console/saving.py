"""Saving a study's design. Whatever has to do with its sounds is done in the worker."""

from collections.abc import Collection
from datetime import UTC
from pathlib import Path

from sqlalchemy import select

from evalapp.console import sets
from evalapp.console.access import allows, role_in
from evalapp.console.uploads import Uploads
from evalapp.errors import EvalappError
from evalapp.jobs import queue
from evalapp.storage.folder import data_folder
from evalapp.storage.tables import Account, Job, Study, db
from evalapp.studies import catalogue, media
from evalapp.studies.contents import Source, blaming
from evalapp.studies.definition import Definition
from matcher.common.progress import Progress
from matcher.common.settings import InvalidSettings, Problem, check_settings
from matcher.sets.manifest import MANIFEST, Manifest


def changed_sets(study: Study, account: Account) -> list[str]:
    """The study's sets that the account has too, but not as they were when the study took them."""
    materials, changed = catalogue.contents(study).materials, []
    for name, stored in sets.ready_sets(account).items():
        manifest = sets.folder_of(stored.id) / MANIFEST
        if name in materials.sets and manifest.exists():
            status, source = manifest.stat(), materials.sources.get(name, Source())
            # 1.0.0 did not record which set it copied, but it cannot have been a later one.
            is_later = status.st_mtime > study.created_at.replace(tzinfo=UTC).timestamp()
            if status.st_mtime_ns != source.made_at if source.made_at else is_later:
                changed.append(name)
    return changed


def check_inclusion(file: Path, name: str) -> None:
    """Refuse an upload that no text could include. The worker reads it whole, on saving."""
    inclusion = media.Inclusion(name, "")
    if not inclusion.is_sound and inclusion.suffix not in media.PICTURES:
        raise EvalappError(f"{name}: is neither a picture (PNG, JPEG, GIF or WebP) nor a sound")


def save(
    account: Account,
    study: Study | None,
    definition: Definition,
    *,
    uploads: Uploads,
    renew: Collection[str] = (),
    text: str | None = None,
    tell: catalogue.Tell,
) -> Job | None:
    """Save a design at once if that is quick, or else return the job that will.

    The sets in `renew` are copied afresh. `text` is the design as typed, kept in case it fails.
    """
    catalogue.check_design(study, definition)
    if study and not (renew or uploads.names or catalogue.touches_sounds(study, definition)):
        catalogue.update_settings(study, definition, tell=tell)
        return None
    held = catalogue.contents(study).materials.sets if study else {}
    for name, task in definition.parts.items():
        if task.stimuli not in held:
            with blaming((*definition.places[name], "stimuli")):
                sets.find_set(task.stimuli, account)
    request = {
        "definition": definition.model_dump(mode="json"),
        "text": text,
        "uploads": uploads.token,
        "revision": study.revision if study else "",
        "renew": list(renew),
    }
    study_id = study.id if study else None
    if study and (renew or definition.meaning() != catalogue.contents(study).definition.meaning()):
        pilots = select(Job).filter_by(study_id=study.id, kind="pilot")
        for pilot in db.session.scalars(pilots).all():  # the save would wait, then delete its work
            queue.cancel(pilot)
    return queue.submit(Job(kind="save", account_id=account.id, study_id=study_id, request=request))


def loose_ends(account: Account) -> list[Job]:
    """The account's saves whose outcome it has not seen, and merges that await its agreement."""
    mine = select(Job).where(Job.account_id == account.id, Job.kind.in_(["save", "load"]))
    jobs = db.session.scalars(mine.order_by(Job.created_at.desc()).limit(20))
    unseen = (job for job in jobs if "seen" not in job.request)
    return [job for job in unseen if job.kind == "save" or "outlook" in job.request]


def mark_seen(job: Job) -> None:
    job.request = job.request | {"seen": True}
    db.session.commit()


def problems_of(job: Job) -> list[Problem]:
    """Why a job failed, at the settings concerned."""
    found = job.request.get("problems") or [([], job.note or "saving was stopped")]
    return [Problem(tuple(path), None, cause) for path, cause in found]


@queue.task("save", lane="studies")
def save_design(job: Job, progress: Progress) -> str:
    try:
        return "\n".join(_save(job, progress))
    except InvalidSettings as error:
        db.session.rollback()
        job.request = job.request | {"problems": [(p.path, p.cause) for p in error.problems]}
        db.session.commit()
        raise


def _save(job: Job, progress: Progress) -> list[str]:
    account, study = db.session.get(Account, job.account_id or ""), None
    if job.study_id:
        study = db.session.get_one(Study, job.study_id)
    if account is None or (study and not allows(role_in(study, account), "experimenter")):
        raise EvalappError("you can no longer change this study")
    definition = check_settings(job.request["definition"], Definition)
    held, renew = catalogue.contents(study).materials.sets if study else {}, job.request["renew"]
    notes: list[str] = []

    def locate(name: str) -> tuple[Manifest, Path]:
        """A study keeps the sets that it holds, whatever has become of their sources."""
        if name in held and name not in renew:
            return held[name], data_folder().sounds
        return sets.locator(account)(name)

    uploads = Uploads.of(account.id, job.request["uploads"])
    if study is None:
        study = catalogue.create_study(
            definition, locate, beside=uploads.folder, owner=account, progress=progress
        )
    elif study.revision != job.request["revision"]:
        raise EvalappError(catalogue.SAVED_MEANWHILE)
    else:
        catalogue.update_study(
            study, definition, locate, beside=uploads.folder, tell=notes.append, progress=progress
        )
        notes += [f"It now plays your set “{name}” as it is today." for name in renew]
    if unused := sorted(set(uploads.names) - catalogue.contents(study).materials.media.keys()):
        notes.append(f"No text includes {', '.join(unused)}, so the study does not keep that.")
    job.study_id, job.request = study.id, {}
    db.session.commit()
    uploads.clear()
    return notes
