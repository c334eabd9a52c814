"""The background worker, as `evalapp serve` and `evalapp worker` run it."""

import multiprocessing
import subprocess
import sys
import time
from functools import partial

from sqlalchemy import update

from evalapp.app import create_app
from evalapp.jobs import worker
from evalapp.storage import wiping
from evalapp.storage.tables import Job, db
from tests.evalapp.console.acting import wav
from tests.servers import Server, on_postgresql
from tests.support import new_study, stored


@on_postgresql
def test_jobs_cut_short_by_a_crash_are_finished_after_a_restart(app, admin, database_url, tmp_path):
    admin.visit(new_study(app, tmp_path), "/manage").press("Download an archive")
    admin.open("/console/sets/import").press("Continue", files={"x/a.wav": wav()})
    with app.app_context():
        db.session.execute(update(Job).values(state="running"))
        db.session.commit()
    deadline = time.monotonic() + 300
    with Server(tmp_path / "data", "--processes", "2", database_url=database_url):
        while any(job.is_active for job in stored(app, Job)) and time.monotonic() < deadline:
            time.sleep(0.2)
    assert [job.state for job in stored(app, Job)] == ["done", "done"]


def test_a_worker_of_its_own_does_the_jobs_and_leaves_no_process_when_killed(app, admin, tmp_path):
    admin.visit(new_study(app, tmp_path), "/manage").press("Download an archive")
    with app.app_context():
        wiping.wipe_later("0" * 32)  # as a withdrawal in another server's request leaves it
    (unwiped,) = (tmp_path / "data/withdrawn").glob(".unwiped*")
    command = [sys.executable, "-m", "evalapp", "worker", "--data", tmp_path / "data"]
    deadline = time.monotonic() + 300
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        while (stored(app, Job)[0].is_active or unwiped.exists()) and time.monotonic() < deadline:
            time.sleep(0.2)
        process.kill()
        process.communicate(timeout=60)  # every process holds the pipe
    assert stored(app, Job)[0].state == "done" and not unwiped.exists()


def test_a_lane_that_dies_is_started_again(app, admin, tmp_path, monkeypatch):
    monkeypatch.setattr(worker, "NICENESS", {"studies": 10})
    admin.visit(new_study(app, tmp_path), "/manage").press("Download an archive")
    others, deadline = set(multiprocessing.active_children()), time.monotonic() + 300
    with worker.running(partial(create_app, tmp_path / "data")):
        (lane,) = set(multiprocessing.active_children()) - others
        lane.kill()
        while stored(app, Job)[0].is_active and time.monotonic() < deadline:
            time.sleep(0.2)
    assert stored(app, Job)[0].state == "done"
    assert set(multiprocessing.active_children()) <= others
