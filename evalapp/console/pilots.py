"""Piloting a study with simulated listeners, in the worker."""

from flask import current_app
from sqlalchemy import select

from evalapp.errors import EvalappError
from evalapp.jobs import queue
from evalapp.storage.tables import Job, Study, db
from evalapp.studies.catalogue import changing
from evalapp.studies.links import study_path
from matcher.common.progress import Progress
from matcher.common.wording import counted

MOST_LISTENERS = 200


def start_pilot(study: Study, listeners: int) -> Job:
    """A new pilot, unless one is under way: a double click begins only one."""
    if not 1 <= listeners <= MOST_LISTENERS:
        raise EvalappError(f"a pilot takes from 1 to {MOST_LISTENERS} simulated listeners")
    with changing(study):
        pilots = db.session.scalars(select(Job).filter_by(study_id=study.id, kind="pilot"))
        if under_way := [job for job in pilots if job.is_active]:
            return under_way[0]
        return queue.submit(Job(kind="pilot", study_id=study.id, request={"listeners": listeners}))


@queue.task("pilot", lane="studies")
def run_pilot(job: Job, progress: Progress) -> str:
    from evalapp.simulator import simulate  # imports NumPy

    link = study_path(db.session.get_one(Study, job.study_id), "pilot")
    db.session.commit()
    sittings = simulate(
        link,
        listeners=job.request["listeners"],
        seed=int(job.id[:8], 16),  # a second pilot brings other listeners
        run_id=job.id,  # a worker that is restarted resumes the same ones
        app=current_app._get_current_object(),  # type: ignore[attr-defined]
        progress=progress,
    )
    finished = sum(each.ending == "finished" for each in sittings)
    note = f"{counted(finished, 'simulated listener')} finished."
    if screened := len(sittings) - finished:
        note += f" {screened} more {'was' if screened == 1 else 'were'} screened out."
    return note
