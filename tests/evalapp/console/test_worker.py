"""The background worker, as `evalapp serve` and `evalapp worker` run it."""

import subprocess
import sys
import time

from sqlalchemy import update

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
    script = "from evalapp.cli.worker import worker; worker()"
    command = [sys.executable, "-c", script, "--data", tmp_path / "data"]
    deadline = time.monotonic() + 300
    with subprocess.Popen(command, stdout=subprocess.PIPE) as worker:
        while stored(app, Job)[0].is_active and time.monotonic() < deadline:
            time.sleep(0.2)
        worker.kill()
        worker.communicate(timeout=60)  # every process holds the pipe
    assert stored(app, Job)[0].state == "done"
