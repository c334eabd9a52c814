"""Piloting a study with simulated listeners, in the worker."""

from flask import current_app

from evalapp.console.wording import counted
from evalapp.errors import EvalappError
from evalapp.jobs import queue
from evalapp.storage.tables import Job, Study, db
from evalapp.studies.links import study_path

MOST_LISTENERS = 200


def start_pilot(study: Study, listeners: int) -> Job:
    if not 1 <= listeners <= MOST_LISTENERS:
        raise EvalappError(f"a pilot takes from 1 to {MOST_LISTENERS} simulated listeners")
    return queue.submit(Job(kind="pilot", study_id=study.id, request={"listeners": listeners}))


def run_pilot(job: Job, progress: queue.Progress) -> str:
    from evalapp.simulator import simulate  # imports NumPy

    link = study_path(db.session.get_one(Study, job.study_id), "pilot")
    db.session.commit()
    sittings = simulate(
        link,
        listeners=job.request["listeners"],
        seed=int(job.id[:8], 16),  # a second pilot brings other listeners
        app=current_app._get_current_object(),  # type: ignore[attr-defined]
        progress=progress,
    )
    finished = sum(each.ending == "finished" for each in sittings)
    return f"{finished} of {counted(len(sittings), 'simulated listener')} finished."
