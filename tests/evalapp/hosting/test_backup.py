import sqlite3
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from zipfile import ZipFile

import pytest
from click.testing import CliRunner

from evalapp.app import create_app
from evalapp.cli import main
from evalapp.errors import EvalappError
from evalapp.simulator import simulate
from evalapp.sittings.admission import NotAdmitted, admit
from evalapp.storage.tables import Answer, Recording, Sitting, Study
from evalapp.studies.backup import back_up, restore
from evalapp.studies.catalogue import find_study
from evalapp.studies.withdrawal import withdraw
from tests.servers import on_both_databases
from tests.support import Participant, new_study, part, stored


@pytest.fixture
def study(app, tmp_path):
    study = new_study(app, tmp_path, part(comments="spoken"))
    person = Participant(app, study.path)
    recording = f"{person.page['address']}/recording"
    person.client.put(recording, data=bytes(range(256)), content_type="audio/webm")
    person.submit({"order": list("EDCBA"), "comment": "Größe & 音 \\ '", "spoken": True})
    study.person = person
    return study


def rows(app):
    return [
        {column.name: getattr(row, column.name) for column in table.__table__.columns}
        for table in (Study, Sitting, Answer, Recording)
        for row in stored(app, table)
    ]


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


@on_both_databases
def test_a_backup_restores_to_the_other_database(app, study, tmp_path, database_url, postgresql):
    back_up(tmp_path / "data", tmp_path / "b.zip", database_url=database_url)
    other = None if database_url else postgresql.new_database()
    held, kept = restore(tmp_path / "b.zip", tmp_path / "new", database_url=other)
    assert (held.studies, held.sittings, held.answers, held.missing_sounds) == (1, 1, 1, [])
    assert kept is None
    restored = create_app(tmp_path / "new", database_url=other)
    assert rows(restored) == rows(app)
    assert Participant(restored, study.path).finish()["ending"] == "finished"


@on_both_databases
def test_a_backup_under_load_is_of_one_moment(app, tmp_path, database_url):
    path = new_study(app, tmp_path, sounds={"trials": 8, "stimuli": 2}).path
    with ThreadPoolExecutor() as pool:
        load, taken = pool.submit(simulate, path, listeners=12, at_once=6, app=app), []
        while not load.done() and len(taken) < 3:
            if before := len(stored(app, Answer)):
                file = tmp_path / f"{len(taken)}.zip"
                assert back_up(tmp_path / "data", file, database_url=database_url).answers >= before
                taken.append(file)
        assert [sitting.retries for sitting in load.result()] == [0] * 12
    unfinished = 0
    for file in taken:
        assert not restore(file, file.with_suffix(""))[0].missing_sounds
        restored = create_app(file.with_suffix(""))
        counts = Counter(answer.sitting_id for answer in stored(restored, Answer))
        assert counts == Counter({each.id: each.position for each in stored(restored, Sitting)})
        unfinished += counts.total() < 12 * 8
    assert unfinished


@on_both_databases
def test_restoring_over_a_live_site_brings_no_withdrawn_sitting_back(
    app, study, tmp_path, database_url
):
    staying = Participant(app, study.path)
    back_up(tmp_path / "data", tmp_path / "b.zip", database_url=database_url)
    leaver, stayer = stored(app, Sitting)
    study.person.client.post(f"{study.path}/withdraw", data={"code": leaver.withdrawal_code})
    staying.submit()
    with pytest.raises(EvalappError, match="--replace"):
        restore(tmp_path / "b.zip", tmp_path / "data", database_url=database_url)
    assert len(stored(app, Answer)) == 1
    _, kept = restore(
        tmp_path / "b.zip", tmp_path / "data", database_url=database_url, replace=True
    )
    assert [sitting.id for sitting in stored(app, Sitting)] == [stayer.id]
    assert stored(app, Answer) == stored(app, Recording) == []
    with closing(sqlite3.connect(kept)) as replaced:
        assert replaced.execute("SELECT sitting_id FROM answer").fetchall() == [(stayer.id,)]
    assert staying.finish()["ending"] == "finished"


def test_the_commands_bring_a_running_site_back_from_a_deleted_database(app, study, tmp_path):
    data, file = ("--data", tmp_path / "data"), tmp_path / "b.zip"
    assert "studies: 1; sittings: 1; answers: 1" in run("backup", file, *data).output
    assert not file.stat().st_mode & 0o077
    assert "secret" not in ZipFile(file).namelist()
    assert "already exists" in run("backup", file, *data).output
    assert "not a data folder" in run("backup", "c.zip", "--data", tmp_path / "typo").output
    for lost in [*tmp_path.glob("data/evalapp.sqlite3*"), *tmp_path.glob("data/sounds/*")]:
        lost.unlink()
    assert run("restore", file, *data).exit_code == 0
    assert study.person.finish()["ending"] == "finished"
    assert len(stored(app, Answer)) == 2


def test_a_site_that_is_moved_still_knows_who_withdrew(app, tmp_path):
    new_study(app, tmp_path, entry="prolific", closing={"finished_code": "DONE"})
    with app.app_context():
        withdraw(admit(find_study("study"), identifier="abc"))
    back_up(tmp_path / "data", tmp_path / "b.zip")
    restore(tmp_path / "b.zip", tmp_path / "new")
    with create_app(tmp_path / "new").app_context(), pytest.raises(NotAdmitted, match="withdrawn"):
        admit(find_study("study"), identifier="abc")


def test_a_backup_says_which_sounds_it_lacks(study, tmp_path):
    (lost := next(tmp_path.glob("data/sounds/*.wav"))).unlink()
    assert back_up(tmp_path / "data", tmp_path / "b.zip").missing_sounds == [lost.name]


@pytest.mark.parametrize("damage", ["cut", "flipped", "no database", "bad database", "newer"])
def test_a_damaged_backup_changes_nothing(app, study, tmp_path, damage):
    file, before = tmp_path / "b.zip", rows(app)
    back_up(tmp_path / "data", file)
    whole = file.read_bytes()
    if damage in ("cut", "flipped"):
        file.write_bytes(whole[:99_999] + (b"" if damage == "cut" else b"oops" + whole[100_003:]))
    else:
        with ZipFile(file, "w") as zipped:
            zipped.writestr("evalapp-backup.json", f'{{"format": {1 + (damage == "newer")}}}')
            zipped.writestr("database.sqlite3" if damage == "bad database" else "x", "x" * 9000)
    result = run("restore", file, "--replace", "--data", tmp_path / "data")
    assert result.exit_code == 1
    assert ("newer release" if damage == "newer" else "damaged") in result.output
    assert rows(app) == before
    assert not list(tmp_path.glob("data/.partial*"))
