"""What holds for the commands of both programs."""

import pytest
from click.testing import CliRunner

from evalapp.cli import main as evalapp
from matcher.cli import main as matcher


@pytest.mark.parametrize(
    ("program", "command", "mine", "wanted"),
    [
        (matcher, "render patch.json {}", "patch.json", ".wav"),
        (matcher, "render patch.json {}", "take.opus", ".wav"),
        (matcher, "render {} a.wav", "voice.syx", ".json"),
        (matcher, "export patch.json --to csound --out {}", "patch.json", ".csd or .syx"),
        (evalapp, "fit answers.csv --out {}", "answers.csv", ".json"),
        (evalapp, "backup {}", "database.sqlite3", ".zip"),
        (evalapp, "archive export study --out {}", "study.toml", ".zip"),
        (evalapp, "study stimuli study --out {}", "Sheet.XLSX", ".zip"),
        (evalapp, "set export tones --out {}", "oboe.wav", ".zip"),
    ],
)
def test_a_file_of_another_format_is_refused_and_kept(
    tmp_path, monkeypatch, program, command, mine, wanted
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / mine).write_text("mine")
    done = CliRunner().invoke(program, command.format(mine).split())
    assert done.exit_code and f"{mine} should be a {wanted} file" in done.output
    assert (tmp_path / mine).read_text() == "mine"
