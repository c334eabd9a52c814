"""Loading an uploaded archive, in the worker and with the rights of whoever sent it."""

from functools import partial

from sqlalchemy import select

from evalapp.console.access import allows, claim, role_in
from evalapp.console.uploads import Uploads
from evalapp.errors import EvalappError
from evalapp.jobs import queue
from evalapp.storage.tables import Account, Job, Study, db


def start_loading(account: Account, uploads: Uploads, name: str) -> Job:
    """`name` is the study to merge into or create. If empty, the archive's own name is."""
    request = {"uploads": uploads.token, "name": name}
    return queue.submit(Job(kind="load", account_id=account.id, request=request))


def load_upload(job: Job, progress: queue.Progress) -> str:
    uploads = Uploads(job.account_id or "", job.request["uploads"])
    try:
        if not uploads.names:
            raise EvalappError("the upload is no longer kept; send the archive again")
        return _load(job, uploads, uploads.names[0])
    finally:
        uploads.clear()  # it may hold the answers of someone who later withdraws


def _load(job: Job, uploads: Uploads, file: str) -> str:
    from evalapp.studies.archive_merging import add_archive, merge_archive  # imports NumPy
    from evalapp.studies.archive_reading import open_archive

    account = db.session.get_one(Account, job.account_id)
    own = partial(claim, account=account)
    with open_archive(uploads.folder / file, file) as archive:
        name = job.request["name"] or archive.contents.definition.name
        study = db.session.scalar(select(Study).filter_by(name=name))
        if study and not allows(role_in(study, account), "experimenter"):
            raise EvalappError(f"the name {name!r} is taken; load the archive under another")
        loaded = merge_archive(archive, study) if study else add_archive(archive, name, own)
    job.study_id = loaded.study.id
    db.session.commit()
    return str(loaded)
