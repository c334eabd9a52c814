"""What each method's section concludes, on simulated listeners whose habits are known."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evalapp.reports import export_bytes
from tests.panels import ERROR, METHODS, answers, first_part, report_on, words

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("method", METHODS)
def test_every_method_finds_the_metric_that_listeners_follow(method, tmp_path):
    sizes = {"dissimilarity": (6, 4, 8), "abx": (24, 12, 4)}
    rows = answers(method, *sizes.get(method, (8, 12, 4)))
    sounds = rows.groupby(["trial", "stimulus"]).ngroup()
    rows["useless"] = np.random.default_rng(0).random(sounds.max() + 1)[sounds]
    report = report_on(rows, tmp_path)
    league = report.tables[f"{method}_metrics"]
    assert list(league["metric"]) == [ERROR, "useless"]
    assert league["rho_low"][0] > 0.5
    assert league["rho_low"][1] < 0 < league["rho_high"][1]
    assert "It predicts better than useless." in words(report)


@pytest.mark.parametrize("method", METHODS)
@settings(max_examples=4)
@given(shape=st.tuples(*[st.integers(1, 4)] * 2, st.integers(2, 4)), data=st.data())
def test_small_ragged_and_unanimous_tables_print_no_nan(method, tmp_path_factory, shape, data):
    rows = answers(method, *shape, noise=data.draw(st.sampled_from([0, 0.5, 50])))
    pages = rows.groupby(["participant", "trial"]).ngroup()
    rows = rows[pages.isin(data.draw(st.sets(st.integers(0, pages.max()), min_size=1)))]
    rows = rows.assign(condition=rows["stimulus"], loudness_difference=0)
    report = report_on(rows, tmp_path_factory.mktemp("table"), method=method)
    assert not re.search(r"\b(nan|inf|None)\b|because[ ]?[.)]", words(report))
    assert first_part(report)["method"] == method


@pytest.mark.parametrize("method", METHODS)
def test_one_answer_gives_a_page_that_says_why_there_is_no_interval(method, tmp_path):
    report = report_on(answers(method, 1, 1, 3, noise=0), tmp_path)
    page = export_bytes(report, "report.html").decode()
    assert re.search(
        "(no interval|undefined), because (there is only one|it needs|the metric)", page
    )


def test_no_answers_give_a_helpful_page_and_every_export(tmp_path):
    report = report_on(answers("ranking")[:0], tmp_path)
    assert "as soon as one listener has finished" in export_bytes(report, "report.html").decode()
    assert json.loads(export_bytes(report, "report.json"))["parts"] == []
    assert export_bytes(report, "report.xlsx").startswith(b"PK")


def test_a_dropout_keeps_finished_trials_and_nothing_is_imputed(tmp_path):
    rows = answers("ranking", 4, 3, noise=0.3)
    whole = first_part(report_on(rows, tmp_path))
    part = first_part(report_on(rows.query("participant != 'S4' or trial == 'tone1'"), tmp_path))
    assert [trial["n"] for trial in part["trials"].values()] == [4, 3, 3]
    kept = [
        whole["trials"][t]["listeners"][s]["rho"]
        for t, x in part["trials"].items()
        for s in x["listeners"]
    ]
    assert (part["n"], part["mean_rho"]) == (10, pytest.approx(np.mean(kept)))


def test_answers_without_a_rho_are_counted_and_left_out(tmp_path):
    rows = answers("ranking", 3, 3, noise=0)
    report = report_on(
        rows.assign(**{ERROR: rows[ERROR].mask(rows["trial"] == "tone2", 1)}), tmp_path
    )
    assert (first_part(report)["mean_rho"], first_part(report)["n"]) == (1, 6)
    assert "3 of 9 answers have no ρ" in words(report)


def test_repeats_are_averaged_and_practice_and_catch_trials_do_not_count(tmp_path):
    first = answers("semantic", 2, 1, 1).assign(role="main", rating=[1, 2])
    rows = pd.concat(
        [first, *(first.assign(role=r, rating=4) for r in ("repeat", "catch", "practice"))]
    )
    sound = first_part(report_on(rows, tmp_path))["scales"]["good-bad"]["trials"]["tone1"]["match1"]
    assert (sound["n"], sound["mean"]) == (2, 2.75)


def test_an_exclusion_is_reported_with_how_far_it_moves_the_result(tmp_path):
    rows = answers("ranking", 4, noise=0)
    contrary = rows["participant"] == "S2"
    rows = rows.assign(rank=rows["rank"].mask(contrary, 6 - rows["rank"]))
    report = report_on(rows.assign(excluded=contrary.map({True: "slept", False: ""})), tmp_path)
    assert report.values["participants"] == {
        "included": ["S1", "S3", "S4"],
        "excluded": {"S2": "slept"},
    }
    assert "mean ρ would be 0.50 in place of 1.00" in export_bytes(report, "report.html").decode()


def test_the_verdict_follows_the_interval(tmp_path):
    rows = answers("ranking", 12, 20)
    assert first_part(report_on(rows, tmp_path))["verdict"].startswith("Yes")
    assert (
        "runs against"
        in first_part(report_on(rows.assign(rank=6 - rows["rank"]), tmp_path))["verdict"]
    )
    assert (
        "if at all"
        in first_part(report_on(answers("ranking", 12, 20, noise=99), tmp_path))["verdict"]
    )


def test_a_study_that_cannot_tell_the_metric_from_loudness_says_so(tmp_path):
    rows = answers("ranking")
    text = words(report_on(rows.assign(loudness_difference=3 * rows[ERROR]), tmp_path))
    assert "may have judged by loudness" in text
    assert "cannot tell it apart from loudness difference" in text


def test_rho_is_signed_by_the_good_end_of_a_scale(tmp_path):
    rows = answers("semantic").assign(scale="quality")
    rho = {
        good: first_part(report_on(rows, tmp_path, good=good))["scales"]["quality"]["rho"]
        for good in ("low", "high")
    }
    assert rho["low"] == -rho["high"] > 0.8
    undirected = words(report_on(rows.assign(rating=7 - rows["rating"]), tmp_path))
    assert "Neither end is known to be good" in undirected
    assert "reverse the metric" not in undirected


def test_mushra_screening(tmp_path):
    """Of 20 trials, three failures are 15% and four are more. A trial that many fail is ignored."""
    rows = answers("mushra", 8, 20, 2, noise=0)
    rows["stimulus"] = rows["stimulus"].replace({"match2": "anchor70", "reference": "REFERENCE"})
    rows.loc[rows["stimulus"] == "anchor70", "rating"] = 90
    trial = rows["trial"].str.removeprefix("tone").astype(int)

    def rate(listeners, stimulus, trials, rating):
        chosen = rows["participant"].isin(listeners) & (rows["stimulus"] == stimulus)
        rows.loc[chosen & trial.isin(trials), "rating"] = rating

    rate(["S1"], "REFERENCE", range(1, 5), 89)
    rate(["S2"], "REFERENCE", range(1, 4), 89)
    rate(["S3"], "REFERENCE", range(1, 21), 90)
    rate(["S4", "S5"], "anchor70", range(1, 4), 91)
    rate(["S6", "S7", "S8"], "anchor70", range(15, 21), 91)
    assert report_on(rows, tmp_path).people.excluded == {
        "S1": "post-screening: rated the hidden reference below 90 in 4 of 20 trials",
        "S4": "post-screening: rated the mid anchor above 90 in 3 of 14 trials",
        "S5": "post-screening: rated the mid anchor above 90 in 3 of 14 trials",
    }


def test_the_hidden_reference_does_not_flatter_a_metric(tmp_path):
    rows = answers("mushra", 4, 4, 3, noise=0)
    rows["rating"] = rows["rating"].where(
        rows["stimulus"] == "reference", 99 - rows["rating"] * 0.9
    )
    assert first_part(report_on(rows, tmp_path))["mean_rho"] == -1


def test_every_abx_presentation_counts_unless_undecided(tmp_path):
    rows = pd.concat([answers("abx", 1, 1, 1)] * 7).assign(correct=[1, 1, 1, 1, 1, np.nan, np.nan])
    listener = first_part(report_on(rows, tmp_path))["conditions"]["match1"]["listeners"]["S1"]
    assert (listener["n"], listener["undecided"], listener["p"]) == (5, 2, pytest.approx(1 / 32))


def test_preferences_become_wins_and_scores(tmp_path):
    part = first_part(report_on(answers("preference", 4, 1, 2, noise=0), tmp_path))
    best = part["trials"]["tone1"]["stimuli"]["match1"]
    assert best == {"wins": 4, "n": 4, "score": pytest.approx(np.log(4.5 / 0.5) / 2)}


def test_a_test_in_which_nobody_decided_anything_still_has_a_report(tmp_path):
    report = report_on(answers("abx", 3, 2, 2).assign(correct=np.nan), tmp_path, method="abx")
    assert "0 of 0 decided answers" in export_bytes(report, "report.html").decode()


def test_ranked_stimuli_without_conditions_can_be_compared_by_name(tmp_path):
    rows = answers("ranking", 6, 6).assign(condition="")
    part = first_part(report_on(rows, tmp_path, compare=[("match1", "match4")]))
    assert part["verdict"] == "match1 is ahead of match4."
