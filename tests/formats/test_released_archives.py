"""A release's archive and backup still open, whole. They are zips, held as Base64 text.

Both hold one study, `stored`, of sounds 30 ms long. Four simulated listeners took it: the first
left a spoken comment, the second was excluded, and the third withdrew.
"""

import base64
import io
from pathlib import Path
from zipfile import ZipFile

import pandas as pd
import pytest
from sqlalchemy import select

from evalapp.app import create_app
from evalapp.console.accounts import authenticate
from evalapp.console.sets import find_set, folder_of
from evalapp.simulator import simulate
from evalapp.storage.tables import Invitation, Job, Recording, db
from evalapp.studies.archive_merging import load_archive
from evalapp.studies.backup import restore
from evalapp.studies.catalogue import find_study, set_state
from evalapp.studies.export import study_results
from evalapp.studies.links import study_path
from matcher import read_manifest
from tests.servers import on_both_databases

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/backup.zip.base64"))
pytestmark = [pytest.mark.parametrize("release", RELEASES, ids=lambda r: r.name), on_both_databases]


def decoded(release, name, folder):
    (folder / name).write_bytes(base64.b64decode((release / f"{name}.base64").read_text()))
    return folder / name


def assert_whole(app, release, zipped):
    expected = pd.read_csv(release / "archived-answers.csv")
    with app.app_context():
        table = study_results("stored", simulated=True).table[expected.columns]
        pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(table.to_csv(index=False))), expected)
        assert db.session.scalars(select(Recording.audio)).all() == [b"stands for a recording"]
        assert db.session.scalars(select(Invitation.label)).all() == ["first"]
        set_state(find_study("stored"), "open")
        link = study_path(find_study("stored"))
    with ZipFile(zipped) as original:
        sounds = {n: original.read(n) for n in original.namelist() if n.startswith("sounds/")}
    root = app.config["DATA_FOLDER"].root
    assert sum(name.endswith(".wav") for name in sounds) == 8
    assert {name: (root / name).read_bytes() for name in sounds} == sounds

    simulate(link, listeners=1, app=app)
    with app.app_context():
        assert study_results("stored", simulated=True).table["participant"].nunique() == 4


def test_an_archive_loads_and_its_study_goes_on(release, app, tmp_path):
    archive = decoded(release, "archive.zip", tmp_path)
    with app.app_context():
        load_archive(archive)
    assert_whole(app, release, archive)


def test_a_backup_restores_with_its_accounts_and_sets(release, tmp_path, database_url):
    backup = decoded(release, "backup.zip", tmp_path)
    restore(backup, tmp_path / "data", database_url=database_url)
    app = create_app(tmp_path / "data", database_url=database_url)
    assert_whole(app, release, backup)
    with app.app_context():
        assert authenticate("analyst", "a password for the sample")
        by_command, by_console = find_set("tones"), find_set("uploaded")
        assert by_command.summary == "2 trials, 6 stimuli"
        assert len(read_manifest(folder_of(by_command.id)).trials) == 2
        assert db.session.scalars(select(Job.id)).all() == [by_console.job_id]
        db.session.close()
        db.engine.dispose()
