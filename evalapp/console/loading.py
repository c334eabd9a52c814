"""Loading an uploaded archive, in the worker and with the rights of whoever sent it.

A merge takes two turns. The first leaves an `outlook` in the job's request, and the second is
given what was `agreed` to.
"""

import sys
from collections.abc import Collection
from pathlib import Path

from sqlalchemy import select

from evalapp.console.access import allows, role_in
from evalapp.console.uploads import Uploads
from evalapp.errors import EvalappError
from evalapp.jobs import queue
from evalapp.storage.folder import data_folder
from evalapp.storage.tables import Account, Job, Study, db
from matcher.common.files import remove, whole_file
from matcher.common.progress import Progress

GONE = "the upload is no longer kept; send the archive again"


def start_loading(account: Account, uploads: Uploads, name: str) -> Job:
    """`name` is the study to merge into or create. If empty, the archive's own name is."""
    request = {"uploads": uploads.token, "file": uploads.names[0], "name": name}
    return queue.submit(Job(kind="load", account_id=account.id, request=request))


def agree(job: Job, keys: Collection[str]) -> None:
    request = {key: value for key, value in job.request.items() if key != "outlook"}
    job.request = request | {"agreed": list(keys)}
    queue.submit(job)


def abandon(job: Job) -> None:
    _waiting(job).unlink(missing_ok=True)
    db.session.delete(job)
    db.session.commit()


def _waiting(job: Job) -> Path:
    """Among the study's exports, where a withdrawal deletes it."""
    return data_folder().exports / str(job.study_id) / job.id


def _discard_upload(job: Job) -> None:
    """It may hold the answers of someone who later withdraws. Its sender may be gone by now."""
    for folder in data_folder().uploads.glob(f"*/{job.request['uploads']}"):
        remove(folder)
    if "agreed" in job.request:
        _waiting(job).unlink(missing_ok=True)


@queue.task("load", lane="studies", give_up=_discard_upload)
def load_upload(job: Job, progress: Progress) -> str:
    uploads = Uploads(job.account_id or "", job.request["uploads"])
    file = job.request.get("file", "")
    path = _waiting(job) if "agreed" in job.request else uploads.folder / file
    try:
        if not path.is_file():
            raise EvalappError(GONE)
        note = _load(job, path, file)
        if "outlook" in job.request:
            with whole_file(_waiting(job)) as partial:
                path.replace(partial)
        db.session.commit()
        return note
    finally:
        if not isinstance(sys.exception(), SystemExit):  # the next worker will finish the merge
            _discard_upload(job)


def _load(job: Job, path: Path, file: str) -> str:
    from evalapp.studies.archive_merging import add_archive, foresee, merge_archive  # NumPy
    from evalapp.studies.archive_reading import open_archive

    account = db.session.get_one(Account, job.account_id)
    with open_archive(path, file) as archive:
        name = job.request["name"] or archive.contents.definition.name
        which = {"id": job.study_id} if "agreed" in job.request else {"name": name}
        study = db.session.scalar(select(Study).filter_by(**which))
        if study is None:
            loaded = add_archive(archive, name, account)
            job.study_id = loaded.study.id
            return str(loaded)
        if not allows(role_in(study, account), "experimenter"):
            raise EvalappError(f"the name {name!r} is taken; load the archive under another")
        if "agreed" in job.request:
            return str(merge_archive(archive, study, job.request["agreed"]))
        outlook = foresee(archive, study)._asdict()
    job.study_id, job.request = study.id, job.request | {"name": name, "outlook": outlook}
    return ""
