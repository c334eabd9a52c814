"""What a release stored still opens, whole. A folder holds its samples; never edit one."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import matcher
from evalapp.app import create_app
from evalapp.studies.catalogue import contents, find_study
from evalapp.studies.definition import read_definition
from evalapp.studies.export import study_results

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/database.sql"))
pytestmark = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def test_a_database_gives_the_same_answers_and_its_study_file_the_same_study(release, tmp_path):
    with closing(sqlite3.connect(tmp_path / "evalapp.sqlite3")) as database:
        database.executescript((release / "database.sql").read_text(encoding="utf-8"))
    with create_app(tmp_path).app_context():
        table = study_results("sample", simulated=True).table
        stored = contents(find_study("sample")).definition

    expected = (release / "answers.csv").read_text(encoding="utf-8")
    columns = pd.read_csv(release / "answers.csv").columns
    assert table[columns].to_csv(index=False).splitlines() == expected.splitlines()
    meant = read_definition(release / "study.toml").meaning()
    # As CHANGELOG.md says, these parts follow the playback of a file that is loaded again.
    assert meant["playback"].pop("followed_by") == ["mushra", "bs1116", "abx"]
    assert meant == stored.meaning()


def test_a_stimulus_sets_patches_sound_as_they_did(release):
    (trial,) = matcher.read_manifest(release).trials
    target = matcher.render(trial.target_patch)
    errors = [
        matcher.relative_spectral_error(target, matcher.render(s.patch)) for s in trial.stimuli
    ]
    recorded = [stimulus.metrics["relative_spectral_error"] for stimulus in trial.stimuli]
    assert errors == pytest.approx(recorded, abs=0.001)
