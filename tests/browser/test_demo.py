"""The whole path, by the commands that a newcomer types: sounds, study, sitting, report."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from matcher import read_manifest
from tests.browser.driving import begin, complete_sitting

ROOT = Path(__file__).parents[2]
RECORDINGS = ["piano-Fs3.wav", "cymbal-splash.flac"]


def python(*arguments, **options):
    return subprocess.check_output([sys.executable, *map(str, arguments)], text=True, **options)


@contextmanager
def demo(*sounds, **options):
    command = [sys.executable, "-m", "evalapp", "demo", "--port", "0", *sounds]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            line = next(line for line in process.stdout if line.startswith("Participant link: "))
            yield line.split()[-1]
        finally:
            process.terminate()


def report(*flags, **options):
    said = python("-m", "evalapp", "report", "demo", "--out", "report", *flags, **options)
    assert ("include simulated listeners" in said) == ("--simulated" in flags)
    return json.loads((options["cwd"] / "report" / "report.json").read_text())


def test_the_demo_on_recordings_is_completed_and_reported(shared, tab, tmp_path):
    sounds = [shared / "recordings" / name for name in RECORDINGS]
    with demo(*sounds, cwd=tmp_path) as link:
        begin(tab, link)
        complete_sitting(tab)
    with demo(*sounds, cwd=tmp_path) as again:
        assert again.rpartition("/")[2] == link.rpartition("/")[2]

    for name in "ranking", "ratings":
        (folder,) = tmp_path.glob(f"*/demo/{name}")
        assert [trial.findings for trial in read_manifest(folder).trials] == [[], []]

    results = report(cwd=tmp_path)
    (participant,) = results["participants"]["included"]
    ranking, ratings = results["parts"]
    names = {sound.stem for sound in sounds}
    assert {name: list(t["listeners"]) for name, t in ranking["trials"].items()} == {
        name: [participant] for name in names
    }
    rated = ratings["scales"]["good-bad"]["trials"]
    assert {name: [(s["mean"], s["n"]) for s in t.values()] for name, t in rated.items()} == {
        name: [(1, 1)] for name in names
    }


def test_the_demo_runs_from_a_wheel_outside_the_checkout(tab, tmp_path):
    python("-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    python("-m", "pip", "install", "--no-deps", "--no-index", "--target", tmp_path / "site", wheel)
    outside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path / "site")}}
    found = python("-c", "from evalapp.assets import ASSETS; print(ASSETS)", **outside)
    assert found.strip() == str(tmp_path / "site" / "evalapp")

    with demo(**outside) as link:
        begin(tab, link)
        assert tab.evaluate("getComputedStyle(document.body).margin") == "0px"
        python("-m", "evalapp", "simulate", link, "--listeners", 4, **outside)

    for manifest in map(read_manifest, tmp_path.glob("*/demo/ra*")):
        assert [trial.findings for trial in manifest.trials] in ([[]] * 5, [[]] * 4)
        assert manifest.selection.levels == "equal"
    assert manifest.trials[0].stimuli[0].patch.model == "natural-6"

    ranking, ratings = report("--simulated", **outside)["parts"]
    assert (len(ranking["trials"]), len(ratings["scales"]["good-bad"]["trials"])) == (5, 4)
    assert ranking["mean_rho"] > 0.6  # they hear the metric, plus noise
