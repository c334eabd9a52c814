"""When storage fails, participants and the experimenter are told, and nothing is lost."""

import sqlite3
from contextlib import contextmanager

import pytest
from sqlalchemy import event, text

from evalapp.storage import engines, health
from evalapp.storage.tables import Answer, Sitting, db
from tests.servers import on_both_databases, on_postgresql
from tests.support import Participant, new_study, part, stored

ANSWER = {"order": list("ABCDE"), "comment": "x" * 5000}  # needs new pages in the database


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(engines, "LOCK_SECONDS", 1)
    monkeypatch.setattr(health, "RECHECK_SECONDS", 0)
    monkeypatch.setattr(health, "REMEMBERED_SECONDS", 0)


@pytest.fixture
def person(app, tmp_path):
    person = Participant(app, new_study(app, tmp_path, part(comments="typed")).path)
    assert person.submit().json["stored"]
    return person


def survives(app, person, fault, cause, caplog):
    page = person.page
    with fault:
        reply = person.submit(ANSWER, page)
        assert (reply.status_code, reply.headers["Retry-After"]) == (503, "5")
        assert cause in caplog.text
        health = app.test_client().get("/health")
        assert (health.status_code, health.json) == (503, {"status": "failing", "cause": cause})
    assert person.submit(ANSWER, page).json["stored"]
    assert [answer.position for answer in stored(app, Answer)] == [0, 1]
    assert stored(app, Sitting)[0].state == "finished"


def test_a_full_disk(app, person, caplog, monkeypatch):
    @contextmanager
    def full():
        def limit(connection, *_):
            connection.execute("PRAGMA max_page_count=1")  # or its present size, if that is more

        with app.app_context():
            db.session.execute(text("VACUUM"))  # migrations leave free pages
            event.listen(db.engine, "checkout", limit)
        yield
        with app.app_context():
            event.remove(db.engine, "checkout", limit)
            db.engine.dispose()

    monkeypatch.setattr(health, "REMEMBERED_SECONDS", 10)  # a probe needs no new page
    survives(app, person, full(), "the disk is full", caplog)


@on_both_databases
def test_a_locked_database(app, person, caplog):
    @contextmanager
    def locked():
        with app.app_context():
            other = db.engine.connect()
        sqlite = other.dialect.name == "sqlite"
        other.execute(text("BEGIN IMMEDIATE" if sqlite else "LOCK answer IN EXCLUSIVE MODE"))
        with other:
            yield

    survives(app, person, locked(), "the database is locked", caplog)
    assert app.test_client().get("/health").json == {"status": "ok"}


@pytest.mark.parametrize("moved", ["data", "data/evalapp.sqlite3"])
def test_a_vanished_database_is_not_written_to_or_replaced(app, person, tmp_path, caplog, moved):
    @contextmanager
    def vanished():
        (tmp_path / moved).rename(tmp_path / "elsewhere")
        yield
        assert not (tmp_path / moved).exists()
        (tmp_path / "elsewhere").rename(tmp_path / moved)

    survives(app, person, vanished(), "the database is missing", caplog)


def test_answers_outlive_a_deleted_write_ahead_log(app, person, tmp_path):
    (tmp_path / "data/evalapp.sqlite3-wal").unlink()
    assert person.submit().json["stored"]
    with sqlite3.connect(tmp_path / "data/evalapp.sqlite3") as fresh:
        assert fresh.execute("SELECT position FROM answer ORDER BY 1").fetchall() == [(0,), (1,)]


@on_postgresql
def test_postgresql_crashes_and_comes_back(app, person, postgresql, caplog):
    @contextmanager
    def crashed():
        postgresql.stop()
        try:
            yield
        finally:
            postgresql.start()

    survives(app, person, crashed(), "the database cannot be reached", caplog)


def test_a_missing_sound(app, person, tmp_path):
    sound = person.page["sounds"]["A"]
    (tmp_path / "data/sounds").rename(tmp_path / "sounds")
    reply = person.client.get(sound)
    assert (reply.status_code, reply.headers["Cache-Control"]) == (503, "no-store")
    assert ".wav" not in reply.text
    with app.app_context():
        assert "a sound is missing" in str(health.storage_fault())
        assert "of study study" in str(health.storage_fault())
    (tmp_path / "sounds").rename(tmp_path / "data/sounds")
    assert person.client.get(sound).data.startswith(b"RIFF")
    assert app.test_client().get("/health").status_code == 200


def test_a_page_that_cannot_be_loaded_says_so_and_reloads_itself(app, person, tmp_path):
    (tmp_path / "data/evalapp.sqlite3").unlink()
    page = person.client.get(person.path, headers={"Accept": "text/html"})
    assert (page.status_code, page.headers["Refresh"]) == (503, "5")
    assert "Earlier answers are safe" in page.text
    assert str(tmp_path) not in page.text


@on_both_databases
def test_commits_wait_for_the_disk(app):
    with app.app_context():
        sqlite = db.engine.name == "sqlite"
        setting = db.session.scalar(
            text("PRAGMA synchronous" if sqlite else "SHOW synchronous_commit")
        )
    assert setting == (2 if sqlite else "on")
