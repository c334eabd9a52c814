"""What a withdrawal leaves behind, and what it must not."""

import pytest

from evalapp.errors import EvalappError
from evalapp.sittings.admission import admit
from evalapp.storage.tables import Job, Sitting, db
from evalapp.studies.backup import back_up, restore
from evalapp.studies.catalogue import find_study
from evalapp.studies.withdrawal import withdraw
from tests.support import new_study, stored


@pytest.fixture
def sitting_id(app, tmp_path):
    new_study(app, tmp_path, entry="prolific", closing={"finished_code": "DONE"})
    with app.app_context():
        return admit(find_study("study"), identifier="abc").id


def test_restoring_an_earlier_backup_does_not_lift_the_bar(app, tmp_path, sitting_id):
    back_up(tmp_path / "data", tmp_path / "before.zip")
    with app.app_context():
        withdraw(db.session.get(Sitting, sitting_id))
    restore(tmp_path / "before.zip", tmp_path / "data", replace=True)
    with app.app_context(), pytest.raises(EvalappError):
        admit(find_study("study"), identifier="abc")
    assert stored(app, Sitting) == []


def test_a_merges_questions_go_with_the_person_that_they_name(app, sitting_id):
    with app.app_context():
        request = {"outlook": {"exclusions": ["abc"]}}
        db.session.add(
            Job(kind="load", state="done", study_id=find_study("study").id, request=request)
        )
        db.session.commit()
        withdraw(db.session.get(Sitting, sitting_id))
    assert stored(app, Job) == []
