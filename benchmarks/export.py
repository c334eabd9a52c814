"""Processor time and peak memory of a study's answers table, as its rows grow.

python -m benchmarks.export
"""

import tempfile
import time
import tracemalloc
from pathlib import Path

from sqlalchemy import insert

from evalapp.app import create_app
from evalapp.methods.page import Page
from evalapp.sittings.admission import new_sitting
from evalapp.storage.tables import Answer, db
from evalapp.studies.catalogue import find_study
from evalapp.studies.export import study_results
from tests.support import new_study, part

TRIALS, SOUNDS = 50, 12


def add_sittings(slots):
    study = find_study("study")
    for slot in slots:
        sitting = new_sitting(study, slot)
        order = list(Page.model_validate(sitting.plan[0]).slots)
        heard = {letter: {"plays": 1, "seconds": 1.5} for letter in order}
        answer = {"content": {"order": order}, "listening": heard, "response_seconds": 20}
        rows = [answer | {"sitting_id": sitting.id, "position": n} for n in range(TRIALS)]
        db.session.add(sitting)
        db.session.flush()
        db.session.execute(insert(Answer), rows)
    db.session.commit()


def main():
    with tempfile.TemporaryDirectory() as folder:
        app = create_app(Path(folder) / "data")
        sounds = {"trials": TRIALS, "stimuli": SOUNDS, "seconds": 0.05}
        new_study(app, Path(folder), part(), sounds=sounds)
        print("| Rows | Seconds | Peak MB |")
        for slots in (range(120), range(120, 1200)):
            with app.app_context():
                add_sittings(slots)
                start = time.process_time()
                rows = len(study_results("study").table)
                seconds = time.process_time() - start
                tracemalloc.start()
                study_results("study")
                print(
                    f"| {rows:,} | {seconds:.1f} | {tracemalloc.get_traced_memory()[1] / 1e6:.0f} |"
                )
                tracemalloc.stop()


if __name__ == "__main__":
    main()
