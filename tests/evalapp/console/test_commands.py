"""What the console does, from the command line."""

import zipfile

import pytest
from click.testing import CliRunner

from evalapp.cli import main
from evalapp.storage.tables import Sitting, Study
from tests.evalapp.console.acting import PASSWORD, Experimenter, wav
from tests.support import Participant, new_study, stored


@pytest.fixture
def run(app, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0, data="data", typed=None):
        result = CliRunner().invoke(
            main, [*arguments, "--data", data], typed, catch_exceptions=False
        )
        assert result.exit_code == status, result.output
        return result.output

    return run


def test_accounts_are_made_reset_given_roles_and_removed(app, run, tmp_path):
    new_study(app, tmp_path)
    for name in ("admin", "colleague"):
        run("account", "create", name, typed=f"{PASSWORD}\n" * 2)
    assert "did you mean 'colleague'" in run("account", "reset", "colleage", status=1)
    link = run("account", "reset", "colleague").strip()
    assert "For colleague" in Experimenter(app).open(link).text
    assert (
        run("account", "share", "colleague", "study", "analyst")
        == "admin\towner\ncolleague\tanalyst\n"
    )
    run("account", "remove", "colleague", typed="n\n", status=1)
    run("account", "remove", "colleague", "--yes")
    assert run("account", "list") == "admin\n"


def test_a_set_is_added_despite_a_bad_file_and_shows_in_the_console(app, admin, run, tmp_path):
    for trial, sound in {"good": wav(445), "bad": b"?"}.items():
        (tmp_path / "sounds" / trial).mkdir(parents=True)
        (tmp_path / "sounds" / trial / "codec.wav").write_bytes(sound)
    assert "bad/codec.wav: damaged" in run("set", "add", "sounds", status=1)
    assert "sounds Ready 1 trial" in admin.open("/console/sets").text
    run("set", "export", "sounds", "--out", "set.zip")
    assert "sounds/manifest.json" in zipfile.ZipFile("set.zip").namelist()
    run("set", "delete", "sounds", "--yes")
    assert run("set", "list") == ""


def test_a_study_is_run_archived_and_deleted(app, run, tmp_path):
    Participant(app, new_study(app, tmp_path, entry="lab").path, code="L1").finish()
    run("study", "exclude", "study", "l1", "left early")
    assert "left early" in run("study", "sittings", "study")
    run("study", "include", "study", stored(app, Sitting)[0].participant)
    assert stored(app, Sitting)[0].excluded is None

    sheet = "trial,stimulus,My score\nTone1,MATCH1,3\ntone1,match2,inf\nMean,,inf\n"
    (tmp_path / "sheet.csv").write_text(sheet)
    assert "--smaller or --larger: my_score" in run(
        "study", "add-metrics", "study", "sheet.csv", status=1
    )
    said = run("study", "add-metrics", "study", "sheet.csv", "--larger", "My score")
    assert "Left out as totals: 1 row" in said and "Where my_score is infinite" in said
    assert stored(app, Study)[0].added_metrics["my_score"]["higher_is_closer"]

    run("archive", "export", "study")
    assert "1 sitting, 2 answers" in run("study", "delete", "study", typed="y\n")
    assert "1 sitting added" in run("archive", "import", "study.evalapp.zip")
    assert "not a zip file" in run("archive", "import", "sheet.csv", status=1)
