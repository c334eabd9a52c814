"""Nothing of a withdrawn sitting is left in any file of the data folder."""

import subprocess
from datetime import timedelta
from random import Random

import pytest
from sqlalchemy import text
from sqlalchemy.exc import OperationalError

from evalapp.app import create_app
from evalapp.storage import group_commit, snapshots, wiping
from evalapp.storage.tables import Answer, Recording, Sitting, db
from evalapp.studies import withdrawal
from tests.servers import on_both_databases
from tests.support import Participant, new_study, part, stored


@pytest.fixture
def study(app, tmp_path):
    return new_study(app, tmp_path, part(comments="spoken"), entry="lab", sounds={"trials": 3})


def speak(person, name, length=1):
    page = person.page
    audio = f"{name} speaking ".encode() * 20 * length
    person.client.put(f"{page['address']}/recording", data=audio, content_type="audio/webm")
    answer = {"order": list("ABCDE"), "comment": f"{name} typing " * length, "spoken": True}
    assert person.submit(answer, page).json["stored"]


def withdraw(app, study, name):
    (sitting,) = [each for each in stored(app, Sitting) if each.identifier == name]
    reply = app.test_client().post(f"{study.path}/withdraw", data={"code": sitting.withdrawal_code})
    assert reply.status_code == 200


def files_holding(tmp_path, name):
    """Read by another process, since closing a file here would drop SQLite's locks on it."""
    found = subprocess.run(["grep", "-rlaF", name, tmp_path / "data"], capture_output=True)
    return found.stdout.split()


def test_no_byte_is_left_in_the_database_its_log_its_copies_or_exports(app, study, tmp_path):
    names, random = [f"PERSON-{number:02}" for number in range(30)], Random(0)
    people = {name: Participant(app, study.path, code=name) for name in names}
    for name in random.sample(names * 2, 60):  # interleaved, so that pages are split and merged
        speak(people[name], name, random.choice([1, 2, 5, 40]))
    with app.app_context():
        snapshots.keep_copy("migrating")
    export = tmp_path / "data/exports" / study.id / "answers.csv"
    export.parent.mkdir(parents=True)
    export.write_text(",".join(names))
    for name in random.sample(names[1:], 20):
        assert files_holding(tmp_path, name)
        withdraw(app, study, name)
        with app.app_context():
            withdrawal.finish()
        assert not files_holding(tmp_path, name)
    assert len(files_holding(tmp_path, names[0])) == 2
    assert len(stored(app, Answer)) == len(stored(app, Recording)) == 20


def test_a_large_database_is_overwritten_at_once_and_rewritten_in_a_lull(
    app, study, tmp_path, monkeypatch
):
    def free_pages():
        with app.app_context():
            withdrawal.finish()
            return db.session.scalar(text("PRAGMA freelist_count"))

    monkeypatch.setattr(wiping, "QUICKLY_REWRITTEN_BYTES", 0)
    for name in ("LEAVING-CODE", "STAYING-CODE"):
        speak(Participant(app, study.path, code=name), name, 100)
    withdraw(app, study, "LEAVING-CODE")
    assert not files_holding(tmp_path, "LEAVING-CODE speaking")
    assert free_pages()
    monkeypatch.setattr(group_commit, "LULL", timedelta(0))
    assert not free_pages()


def test_a_long_reader_only_delays_the_wiping(app, study, tmp_path):
    speak(Participant(app, study.path, code="LEAVING-CODE"), "LEAVING-CODE")
    with app.app_context():
        reader = db.engine.connect()
    with reader:
        reader.execute(text("BEGIN"))
        reader.execute(text("SELECT * FROM answer")).all()
        withdraw(app, study, "LEAVING-CODE")
        assert not stored(app, Answer)
    with app.app_context():
        withdrawal.finish()
    assert not files_holding(tmp_path, "LEAVING-CODE")
    assert len({f.name for f in (tmp_path / "data/withdrawn").iterdir()} - {".key"}) == 1


@on_both_databases
def test_a_withdrawal_that_a_fault_interrupts_is_carried_out_at_the_next_start(
    app, study, tmp_path, database_url, monkeypatch
):
    def fail(work):
        raise OperationalError("", {}, OSError())

    speak(Participant(app, study.path, code="LEAVER"), "LEAVER")
    with monkeypatch.context() as patch:
        patch.setattr(withdrawal, "committed", fail)
        code = {"code": stored(app, Sitting)[0].withdrawal_code}
        assert app.test_client().post(f"{study.path}/withdraw", data=code).status_code == 503
    create_app(tmp_path / "data", database_url=database_url)
    assert stored(app, Sitting) == stored(app, Answer) == stored(app, Recording) == []
