import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import matcher
from matcher.cli import main
from tests.matcher.sets.plain import contents, note, save

QUICK = "--model static-1 --algorithm ces --evaluations 2000 --workers 1"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(Path("a.wav"), note())


def run(line):
    return CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)


def test_match_render_and_compare_agree():
    assert run(f"match a.wav --out set {QUICK} --matches 2 --frames all --window 1").exit_code == 0
    best, second = matcher.read_manifest("set").trials[0].stimuli
    assert best.search["error"] <= second.search["error"]
    assert best.search["error"] == pytest.approx(best.metrics["unsmoothed_error"], abs=1e-3)
    run("render set/a/match1.json again.wav")
    assert Path("again.wav").read_bytes() == Path("set", best.file).read_bytes()
    measured = json.loads(run("compare set/a/target.wav again.wav --json").stdout)
    assert best.metrics.items() >= measured["again.wav"].items()
    assert measured["again.wav"].keys() >= matcher.METRICS.keys()
    assert (
        f"{best.metrics['mfcc_distance']:.4f}" in run("compare set/a/target.wav again.wav").stdout
    )


def test_an_algorithm_s_setting_has_the_same_effect_from_the_command_a_recipe_and_python():
    Path("r.toml").write_text(
        'targets = "a.wav"\nmodels = "static-1"\nalgorithms = "ces"\nevaluations = 2000\n'
        "[settings.ces]\nparents = 20\n"
    )
    run(f"match a.wav --out command {QUICK} --set parents=20")
    run("batch r.toml --out recipe")
    search = {"model": "static-1", "algorithm": "ces", "evaluations": 2000}
    changed = matcher.match("a.wav", "python", **search, settings={"parents": 20})
    plain = matcher.match("a.wav", "plain", **search)
    assert contents(Path("command")) == contents(Path("recipe")) == contents(Path("python"))
    assert changed.trials[0].stimuli[0].patch != plain.trials[0].stimuli[0].patch
    assert "parents" in run("algorithms ces").stdout


def test_the_rest_of_a_batch_finishes_and_the_status_says_that_some_failed():
    result = run(f"match missing.wav a.wav --out set {QUICK}")
    assert result.exit_code == 1
    assert "missing.wav: cannot be read: No such file" in result.stderr
    assert [trial.name for trial in matcher.read_manifest("set").trials] == ["a"]


def test_a_malformed_scheduler_address_is_refused():
    Path("r.toml").write_text("contrived = 1")
    assert "cannot reach a Dask scheduler" in run("batch r.toml --out set --scheduler x://y").stderr


def test_a_patch_that_would_clip_is_refused_with_a_gain_that_fits():
    element = {"carrier": 1, "modulator": 0, "amplitude": 1, "index": 0}
    patch = {"model": "static-2", "samples": 9000, "elements": [element] * 2}
    Path("p.json").write_text(json.dumps(patch))
    assert 'set its "gain" to 0.495' in run("render p.json b.wav").stderr


def test_import():
    save(Path("in/t/target.wav"), note())
    save(Path("in/t/[bold]x.wav"), note(500))
    assert "[bold]x" in run("import in --out set --levels equal").stdout
    assert matcher.read_manifest("set").selection.levels == "equal"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("match a.wav --out set --model static", "--model: there is no model 'static'"),
        ("match a.wav --out set --algorithm cse", "--algorithm: there is no algorithm 'cse'"),
        ("match a.wav --out set --algorithm ces --set parent=3", "--set: .*did you mean 'parents'"),
        ("match a.wav --out set --set parents", "is not KEY=VALUE"),
        ("match a.wav --out set --matches 0", "--matches: should be at least"),
        ("match a.wav --out a.wav", "is a file"),
        ("match *.flac --out set", "no sound files"),
        ("batch r.toml --out set", "r.toml: No such file"),
        ("render a.wav b.wav", "a.wav should be a .json file"),
        ("compare a.wav b.wav", "b.wav: cannot be read"),
        ("import b.zip --out set", "b.zip"),
        ("algorithms cse", "did you mean 'ces'"),
    ],
)
def test_a_mistake_gets_a_message_and_makes_nothing(line, message):
    result = run(line)
    assert result.exit_code != 0
    assert re.search(message, result.stderr), result.stderr
    assert [path.name for path in Path().iterdir()] == ["a.wav"]


def test_help_and_manifests_import_nothing_heavy():
    script = (
        "import sys, matcher.cli, matcher.sets.manifest, matcher.common.settings;"
        "matcher.cli.main(['--help'], standalone_mode=False);"
        "print({'numpy', 'numba', 'scipy', 'librosa', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).endswith("set()\n")
