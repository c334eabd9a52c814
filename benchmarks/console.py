"""Time the console's pages with 100 answers stored and with 100,000, and an archive of each.

python -m benchmarks.console [DATABASE_URL]     the URL is of an empty PostgreSQL database
"""

import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

from flask import Flask
from rich.console import Console
from rich.table import Table
from sqlalchemy import insert, select, text

from evalapp.app import create_app
from evalapp.sittings import admission
from evalapp.storage.tables import Answer, Sitting, Study, db, now
from evalapp.studies.archive import write_archive
from evalapp.studies.archive_merging import load_archive
from evalapp.studies.catalogue import delete_study
from tests.evalapp.console.acting import Experimenter
from tests.support import new_study, part

TRIALS = 20
SIZES = (100, 100_000)
PAGES = ("", "/design", "/sittings", "/sittings?only=finished", "/comments", "/report", "/metrics")


def fill(study: Study, answers: int) -> None:
    """Finished sittings of 20 rankings. The first 50 answers have a comment, and then 1 in 10."""
    model = admission.new_sitting(study, 0)
    for number in range(answers // TRIALS):
        key = f"{number:032x}"[::-1]
        sitting = {"id": key, "key": key, "withdrawal_code": key[:12].upper(), "slot": number}
        sitting |= {"study_id": study.id, "plan": model.plan, "position": TRIALS}
        db.session.execute(insert(Sitting), sitting | {"state": "finished"})
        rows = [
            {"sitting_id": key, "position": position, "listening": {}, "response_seconds": 9.0}
            | {"content": _ranking(number * TRIALS + position), "stored_at": now()}
            for position in range(TRIALS)
        ]
        db.session.execute(insert(Answer), rows)
    if db.engine.name == "postgresql":
        db.session.execute(text("ANALYZE"))  # as it would by itself within a minute
    db.session.commit()


def _ranking(number: int) -> dict[str, object]:
    comment = "B is buzzy." * (number < 50 or number % 10 == 0)
    return {"order": list("ABCDE"), "comment": comment, "spoken": False}


# PostgreSQL works in another process, so only the wall clock sees it.
clock = time.perf_counter if sys.argv[1:] else time.process_time


def milliseconds(action: Callable[[], object], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        start = clock()
        action()
        times.append(1000 * (clock() - start))
    return median(times)


def measure(app: Flask, admin: Experimenter, folder: Path, answers: int) -> dict[str, float]:
    study = new_study(app, folder, part(comments="typed"), sounds={"trials": TRIALS})
    with app.app_context():
        fill(study, answers)
        first = db.session.scalar(select(Sitting.id).limit(1))
    paths = {"studies": "/console", "a sitting": f"/console/studies/{study.id}/sittings/{first}"}
    paths |= {page[1:] or "overview": f"/console/studies/{study.id}{page}" for page in PAGES}
    assert all(admin.open(path).status == 200 for path in paths.values())
    times = {
        name: milliseconds(partial(admin.client.get, path), 21) for name, path in paths.items()
    }
    with app.app_context():
        stored, archive = db.session.get_one(Study, study.id), folder / "archive.zip"
        times["write an archive"] = milliseconds(partial(write_archive, stored, archive))
        delete_study(stored)
        times["load it"] = milliseconds(partial(load_archive, archive))
        delete_study(db.session.scalars(select(Study)).one())
    return times


def main(database_url: str | None = None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        app = create_app(Path(folder, "data"), database_url=database_url)
        admin = Experimenter(app, "admin")
        small, large = (measure(app, admin, Path(folder), answers) for answers in SIZES)
    table = Table("Milliseconds", *(f"{answers:,} answers" for answers in SIZES))
    for name in small:
        table.add_row(name, f"{small[name]:,.1f}", f"{large[name]:,.1f}")
    Console().print(table)


if __name__ == "__main__":
    main(*sys.argv[1:])
