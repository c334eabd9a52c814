"""What is deleted is gone from every file of the data folder."""

import errno
import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import matcher
from evalapp.app import create_app
from evalapp.cli import main
from evalapp.storage import snapshots
from evalapp.storage.folder import data_folder
from evalapp.storage.tables import Sitting, db
from evalapp.studies import catalogue, withdrawal
from evalapp.studies.archive import write_archive
from evalapp.studies.backup import back_up, restore
from matcher.cli import main as matcher_command
from tests.support import Participant, make_set, new_study, part, stored

SECRET = "a remark that only this listener made"


def answered(app, tmp_path, **settings):
    study = new_study(app, tmp_path, part(comments="typed"), **settings)
    Participant(app, study.path).submit({"order": list("ABCDE"), "comment": SECRET})
    return study


def holding(app, text):
    files = (path for path in app.config["DATA_FOLDER"].root.rglob("*") if path.is_file())
    return [path.name for path in files if text.encode() in path.read_bytes()]


def test_deleting_a_study_from_python_deletes_its_exports(app, tmp_path):
    study = answered(app, tmp_path)
    assert holding(app, SECRET)
    with app.app_context():
        export = data_folder().exports / study.id / "archive"
        write_archive(catalogue.find_study("study"), export)
        catalogue.delete_study(catalogue.find_study("study"))
    assert not export.exists() and not holding(app, SECRET)


def test_deleting_a_study_deletes_it_from_the_copies_and_spares_the_others(app, tmp_path):
    answered(app, tmp_path)
    new_study(app, tmp_path, name="other", title="A study that stays")
    with app.app_context():
        copy = snapshots.keep_copy("migrating")
        assert copy.name in holding(app, SECRET)
        catalogue.delete_study(catalogue.find_study("study"))
    assert not holding(app, SECRET) and copy.name in holding(app, "A study that stays")


KILLED = """
import os, pkgutil, signal, sys
from evalapp.cli import main
module, function = sys.argv[1].split(":")
setattr(pkgutil.resolve_name(module), function, lambda *_: os.kill(os.getpid(), signal.SIGKILL))
main(sys.argv[2:])
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
@pytest.mark.parametrize(
    ("command", "dying_in"),
    [
        ("restore {}/b.zip --replace", "backup:_checked_copy"),
        ("backup {}/elsewhere/c.zip", "backup:_holdings"),
        ("archive export study --out {}/elsewhere/a.zip", "archive:_header"),
    ],
)
def test_a_withdrawal_reaches_what_a_killed_command_left(app, tmp_path, command, dying_in):
    answered(app, tmp_path)
    back_up(tmp_path / "data", tmp_path / "b.zip")
    words = [word.format(tmp_path) for word in command.split()] + ["--data", tmp_path / "data"]
    killed = subprocess.run([sys.executable, "-c", KILLED, f"evalapp.studies.{dying_in}", *words])
    assert killed.returncode == -signal.SIGKILL and list(tmp_path.glob("*/.partial-*"))
    assert "restore" not in command or "database.sqlite3" in holding(app, SECRET)
    with app.app_context():
        withdrawal.withdraw(withdrawal.find_by_code(stored(app, Sitting)[0].withdrawal_code))
    assert not holding(app, SECRET) and not list(tmp_path.glob("elsewhere/*"))


def test_every_sound_goes_that_neither_a_study_nor_a_kept_copy_needs(app, tmp_path):
    folder = app.config["DATA_FOLDER"].sounds
    back_up(tmp_path / "data", tmp_path / "empty.zip")
    new_study(app, tmp_path, name="only-in-the-copy")
    restore(tmp_path / "empty.zip", tmp_path / "data", replace=True)
    (folder / "notes.txt").touch()
    needed = set(folder.iterdir())
    (folder / f"{'0' * 32}.wav").touch()  # as an edit under release 1.0.0 left it
    new_study(app, tmp_path / "other", sounds={"level": 0.03})
    with app.app_context():
        snapshots.keep_copy("migrating")
        catalogue.delete_study(catalogue.find_study("study"))
    assert set(folder.iterdir()) == needed


def test_a_copy_from_the_first_release_says_which_sounds_it_needs(tmp_path):
    with closing(sqlite3.connect(tmp_path / "evalapp.sqlite3")) as database:
        database.executescript((Path(__file__).parents[2] / "formats/1/database.sql").read_text())
    with create_app(tmp_path).app_context():
        study = catalogue.find_study("sample")
        assert snapshots.sounds_of_copies() == catalogue.contents(study).materials.files()
        assert not snapshots.sounds_of_copies(but_for=study.id)


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=12m", "tmpfs", disk]
    if sys.platform != "linux" or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("a small disk cannot be mounted here")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def fill(disk):
    with pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):
        (disk / "filler").write_bytes(bytes(13 * 2**20))


@pytest.mark.parametrize("command", ["backup b.zip", "study delete study --yes"])
def test_a_full_disk_can_be_backed_up_and_made_room_on(small_disk, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    app = create_app(small_disk)
    answered(app, tmp_path)
    new_study(app, tmp_path, name="other")  # so that no sound can go
    with app.app_context():
        db.engine.dispose()
    fill(small_disk)
    result = CliRunner().invoke(main, [*command.split(), "--data", str(small_disk)])
    assert result.exit_code == 0, result.output
    assert "answers: 1" in result.output if "backup" in command else not holding(app, SECRET)


def test_rendering_or_importing_onto_a_full_disk_gives_one_line(small_disk, tmp_path):
    (make_set(tmp_path / "sounds", 1, 1) / "manifest.json").unlink()
    patch = matcher.random_patch("static-1", np.random.default_rng(0))
    (tmp_path / "patch.json").write_text(patch.model_dump_json())
    fill(small_disk)
    for words in (
        ["render", tmp_path / "patch.json", small_disk / "a.wav"],
        ["import", tmp_path / "sounds", "--yes", "--workers", 1, "--out", small_disk / "set"],
    ):
        result = CliRunner().invoke(matcher_command, list(map(str, words)), catch_exceptions=False)
        last = result.output.splitlines()[-1]
        assert last.startswith(f"Error: {words[-1]}") and os.strerror(errno.ENOSPC) in last
    assert [path.name for path in small_disk.iterdir()] == ["filler"]
