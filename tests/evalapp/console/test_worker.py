"""The background worker, as `evalapp serve` runs it."""

import time

from sqlalchemy import update

from evalapp.storage.tables import Job, db
from tests.evalapp.console.acting import wav
from tests.servers import Server, on_postgresql
from tests.support import new_study, stored


@on_postgresql
def test_jobs_cut_short_by_a_crash_are_finished_after_a_restart(app, admin, database_url, tmp_path):
    admin.visit(new_study(app, tmp_path), "/manage").press("Download an archive")
    admin.open("/console/sets/import").press("Import", files={"x/a.wav": wav()})
    with app.app_context():
        db.session.execute(update(Job).values(state="running"))
        db.session.commit()
    deadline = time.monotonic() + 300
    with Server(tmp_path / "data", "--processes", "2", database_url=database_url):
        while any(job.is_active for job in stored(app, Job)) and time.monotonic() < deadline:
            time.sleep(0.2)
    assert [job.state for job in stored(app, Job)] == ["done", "done"]
