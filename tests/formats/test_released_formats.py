"""What a release stored still opens, whole. A folder holds its samples; never edit one."""

import base64
import io
import json
import sqlite3
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from zipfile import ZipFile

import pandas as pd
import pytest

import matcher
from evalapp.app import create_app
from evalapp.studies.archive import HEADER, Header
from evalapp.studies.catalogue import contents, find_study
from evalapp.studies.definition import read_definition
from evalapp.studies.export import study_results
from tests.servers import missing


def releases_with(sample):
    folders = sorted(path.parent for path in Path(__file__).parent.glob(f"*/{sample}"))
    return pytest.mark.parametrize("release", folders, ids=lambda folder: folder.name)


@releases_with("database.sql")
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


@releases_with("manifest.json")
def test_a_stimulus_sets_patches_sound_as_they_did(release):
    (trial,) = matcher.read_manifest(release).trials
    if any(s.patch.model == "dx7" for s in trial.stimuli) and not find_spec("dexed"):
        missing("REQUIRE_DX7", "the dx7 extra is not installed")
    target = matcher.render(trial.target_patch)
    errors = [
        matcher.relative_spectral_error(target, matcher.render(s.patch)) for s in trial.stimuli
    ]
    recorded = [stimulus.metrics["relative_spectral_error"] for stimulus in trial.stimuli]
    assert errors == pytest.approx(recorded, abs=0.001)


@releases_with("metric.json")
def test_a_fitted_metric_keeps_its_weights(release):
    weights = json.loads((release / "metric.json").read_text())["weights"]
    (trial,) = matcher.read_manifest(release).trials
    stimulus, metric = trial.stimuli[0], matcher.find_metric(str(release / "metric.json"))
    expected = sum(weight * stimulus.metrics[f"facet_{name}"] for name, weight in weights.items())
    measured = metric(matcher.render(trial.target_patch), matcher.render(stimulus.patch))
    assert measured == pytest.approx(expected, rel=0.01)


@releases_with("stored.toml")
def test_a_study_file_means_the_study_that_was_archived_from_it(release):
    archive = io.BytesIO(base64.b64decode((release / "archive.zip.base64").read_text()))
    archived = Header(**json.loads(ZipFile(archive).read(HEADER))).definition
    assert read_definition(release / "stored.toml").meaning() == archived.meaning()
