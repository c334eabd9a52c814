"""A metric fitted in the console and by command, and what reports then say of it."""

import json

import numpy as np
import pandas as pd
import pytest
import soundfile
from click.testing import CliRunner

import matcher
from benchmarks.fitting import ranked
from evalapp.cli import main
from evalapp.reports import build_report, fitting, read_results
from evalapp.simulator import simulate
from evalapp.studies.export import study_results
from matcher.sound.timbre import FACETS, FittedMetric
from tests import panels
from tests.panels import report_on, saved, words
from tests.support import RATE, new_study


def answers(seed=0, trials=20, facet="facet_attack"):
    """Rankings by twelve listeners who follow one facet, or with None answer at random."""
    rng = np.random.default_rng(seed)
    facets = rng.random((trials, 5, len(FACETS)))
    seen = facets[..., list(FACETS).index(facet)] if facet else 0
    panel = ranked(facets, seen + rng.normal(0, 0.1, (12, trials, 5))).panel
    sounds = panel.sounds[["trial", "stimulus"]].assign(**panel.metrics)
    sounds["log_mel_distance"] = sounds["facet_evolution"]
    rows = sounds.loc[panel.sound].assign(participant=panel.listener, rank=panel.score + 1)
    return rows.reset_index(drop=True)


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def test_a_report_says_what_listeners_attended_to(tmp_path):
    report = report_on(answers(facet="facet_noisiness"), tmp_path)
    facets = report.values["parts"][0]["facets"]
    assert facets["noisiness"]["rho_low"] > 0.7 > facets["attack"]["rho_high"]
    assert "Noisiness has the highest ρ" in words(report)
    assert list(report.values["parts"][0]["metrics"]) == ["log_mel_distance"]


@pytest.mark.parametrize(
    ("rows", "verdict"),
    [
        (answers(), "left out of the fit, better than timbre distance"),
        (answers(facet=None), "is not shown to predict"),
        (answers(trials=5), "too little data to test the fitted metric"),
    ],
    ids=["one facet", "at random", "five trials"],
)
def test_the_command_writes_a_metric_and_judges_it(tmp_path, rows, verdict):
    result = run("fit", saved(rows, tmp_path), "--out", tmp_path / "ours.json")
    assert verdict in result.output
    assert "Log-mel distance" in result.output and "Noise ceiling" in result.output
    [figures] = json.loads((tmp_path / "ours.json").read_text())["fit"]["parts"]
    assert figures["predictive"] == ("better" in verdict)
    assert (figures["held_out"] is None) == ("too little" in verdict)
    assert matcher.find_metric(tmp_path / "ours.json").name == "ours"


@pytest.mark.parametrize(
    "method", ["ranking", "preference", "mushra", "bs1116", "abx", "semantic", "dissimilarity"]
)
def test_every_method_that_judges_closeness_can_be_fitted(tmp_path, method):
    rows, rng = panels.answers(method, 30, 12, 4), np.random.default_rng(0)
    sounds = ["trial", "stimulus", *["opponent"] * (method == "dissimilarity")]
    sound = rows.groupby(sounds).ngroup()
    rows[list(FACETS)] = rng.random((sound.max() + 1, len(FACETS)))[sound]
    rows["facet_contour"] = rows[panels.ERROR]
    fitted = fitting.fit_metric(report_on(rows, tmp_path, method=method))
    assert max(fitted.weights, key=fitted.weights.get) == "contour"
    assert fitted.fit["parts"][0]["predictive"]


def test_a_table_without_facets_is_told_what_it_lacks(tmp_path):
    table = saved(answers().drop(columns=list(FACETS)), tmp_path)
    assert "--stimuli" in run("fit", table, "--out", tmp_path / "ours.json").output
    assert not (tmp_path / "ours.json").exists()


@pytest.mark.parametrize(
    ("rows", "has_verdict"),
    [
        (answers(), False),
        (answers().query("participant > 1"), False),
        (pd.concat([answers(), answers().assign(participant=lambda r: r.participant + 12)]), False),
        (answers(seed=1), True),
    ],
    ids=["the same", "fewer", "more", "another study"],
)
def test_a_file_gets_no_verdict_from_the_answers_that_it_was_fitted_to(tmp_path, rows, has_verdict):
    fitting.fit_metric(report_on(answers(), tmp_path)).write(tmp_path / "ours.json")
    results = read_results(saved(rows, tmp_path))
    results, name = fitting.with_metric_file(results, tmp_path / "ours.json")
    verdict = build_report(results, metric=name).parts[0].section.headline.verdict
    assert verdict.startswith("Yes" if has_verdict else "There is no verdict")


def test_values_pasted_under_another_name_are_known_for_what_they_are(tmp_path):
    rows = answers()
    weights = fitting.fit_metric(report_on(rows, tmp_path)).distance.weights
    rows["mine"] = (rows[list(weights)] @ pd.Series(weights)).round(3)
    report = report_on(rows.assign(theirs=rows["facet_attack"]), tmp_path, metric="mine")
    assert report.parts[0].section.headline.verdict.startswith("There is no verdict")
    assert report.parts[0].design.fitted_metrics == {"mine"}


def make_notes(folder):
    """Notes of random attack, brightness and noise, with no metrics recorded, as in an old set."""
    rng, time, trials = np.random.default_rng(0), np.arange(RATE // 4) / RATE, []
    folder.mkdir()
    for trial in range(8):
        files = [f"{trial}-{n}.wav" for n in range(6)]
        for file in files:
            attack, index, noise = rng.random(3)
            wave = np.sin(2000 * time + 4 * index * np.sin(2000 * time))
            wave += 0.1 * noise**3 * rng.normal(size=len(time))
            soundfile.write(folder / file, 0.05 * wave * np.minimum(5 * time / attack, 1), RATE)
        stimuli = [{"name": file[:-4], "file": file} for file in files[1:]]
        trials.append({"name": f"note{trial}", "target": files[0], "stimuli": stimuli})
    (folder / "manifest.json").write_text(json.dumps({"format": 1, "trials": trials}))


def test_the_console_fits_an_old_study_and_its_report_gives_no_verdict(app, admin, tmp_path):
    make_notes(tmp_path / "set")
    study = new_study(app, tmp_path)
    FittedMetric(weights={"noisiness": 1}).write(tmp_path / "ears.json")
    simulate(study.path, listeners=3, metric=tmp_path / "ears.json", noise=0.01, app=app)
    assert "See the last fit" not in admin.visit(study, "/metrics").text
    admin.press("Fit a metric").wait()
    admin.visit(study, "/metrics").follow("See the last fit")
    assert "simulated listeners are left out" in admin.text
    admin.press("Fit a metric", {"simulated": "on"}).wait()
    assert "The fitted metric predicts the rankings" in admin.text
    weights = json.loads(admin.follow("Download the metric").response.data)["weights"]
    assert max(weights, key=weights.get) == "noisiness"
    with app.app_context():
        report = build_report(study_results("study", simulated=True), metric="fitted_in_sample")
    assert report.parts[0].section.headline.verdict.startswith("There is no verdict")
