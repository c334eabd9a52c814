import json
from collections import Counter
from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from evalapp.cli import main
from evalapp.methods.dissimilarity.tables import from_matrix
from evalapp.methods.dissimilarity.task import Dissimilarity
from evalapp.reports import EXPORTS, build_report, export_bytes, read_results
from evalapp.simulator import simulate
from evalapp.sittings.plans import PartPlanner
from evalapp.studies.export import study_results
from matcher import MatcherError
from matcher.common.tables import read_table
from matcher.sets.manifest import Manifest, Stimulus, Trial
from tests.panels import ERROR, answers, first_part, report_on, words
from tests.support import Participant, new_study, part


def plan(size, slot, **settings):
    stimuli = [Stimulus(name=f"s{n}", file=f"{n}.wav") for n in range(size)]
    manifest = Manifest(trials=[Trial(name="all", stimuli=stimuli)])
    task = Dissimilarity(stimuli="set", introduction=False, **settings)
    return PartPlanner("part", task, manifest, slot, "seed").pages()


def pairs(pages, role="main"):
    return [tuple(sound.name for sound in page.sounds) for page in pages if page.role == role]


def test_the_whole_range_is_heard_before_any_pair():
    pages = plan(30, 0)
    assert sorted(sum(pairs(pages[:2], "practice"), ())) == sorted(f"s{n}" for n in range(30))
    assert {len(page.sounds) for page in pages[2:]} == {2}
    assert [a == b for a, b in pairs(pages, "catch")] == [True] * 3


def test_two_sittings_hear_every_pair_in_both_orders():
    first, second = (pairs(plan(6, slot)) for slot in (0, 1))
    assert len(set(map(frozenset, first))) == len(first) == 15
    assert set(second) == {(b, a) for a, b in first}


@given(st.integers(4, 14), st.integers(3, 40), st.integers(1, 9))
def test_parts_are_balanced_over_pairs_orders_and_sounds(size, count, sittings):
    dealt = [pairs(plan(size, slot, pairs_per_sitting=count)) for slot in range(sittings)]
    ordered, names = Counter(pair for own in dealt for pair in own), [f"s{n}" for n in range(size)]
    both = np.array([[ordered[a, b], ordered[b, a]] for a, b in combinations(names, 2)])
    assert np.ptp(both.sum(axis=1)) <= 1
    assert np.ptp(both, axis=1).max() <= 1
    for own in dealt:
        assert len(set(map(frozenset, own))) == min(count, len(both))
        assert np.ptp([sum(name in pair for pair in own) for name in names]) <= 3


def test_only_a_point_of_the_scale_is_an_answer(app, tmp_path):
    study = new_study(app, tmp_path, part("dissimilarity", hear_range=False, points=5))
    person = Participant(app, study.path)
    refused = [person.submit({"rating": rating}).status_code for rating in (None, 0, 6, 2.5, "3")]
    assert all(400 <= status < 500 for status in refused)
    assert person.submit({"rating": 5}).status_code == 200


def test_a_comment_made_while_hearing_the_range_is_exported(app, tmp_path):
    settings = part("dissimilarity", comments="typed", catch_trials=0)
    study = new_study(app, tmp_path, settings, sounds={"trials": 1, "stimuli": 2})
    for comment in ("One of them clicks", ""):
        person = Participant(app, study.path)
        person.submit({"rating": None, "comment": comment})
        for rating in (2, 5, 8):
            person.submit({"rating": rating})
    with app.app_context():
        report = build_report(study_results("study"))
    (tmp_path / "answers.csv").write_bytes(export_bytes(report, "answers.csv"))
    unrated = pd.read_csv(tmp_path / "answers.csv").query("role == 'practice'")
    assert list(unrated["comment"]) == ["One of them clicks"] * 3
    assert unrated["dissimilarity"].isna().all()
    again = build_report(read_results(tmp_path / "answers.csv"))
    assert first_part(again)["space"] == first_part(report)["space"] != {}


def test_simulated_listeners_give_a_map_of_their_metric_in_every_export(app, tmp_path):
    sounds = {"trials": 1, "stimuli": 6}
    study = new_study(app, tmp_path, part("dissimilarity", repeats=2, points=21), sounds=sounds)
    simulate(study.path, listeners=3, metric="timbre_distance", noise=0.01, app=app)
    with app.app_context():
        results = study_results("study", simulated=True)
    report = build_report(results, metric="timbre_distance")
    [values] = report.values["parts"]
    assert values["mean_rho"] > 0.9 and values["alpha"] > 0.9
    along = sorted(values["space"], key=lambda name: values["space"][name][0])
    assert {along[0], along[-1]} == {"reference", "match6"}  # tones that rise in pitch
    files = {name: export_bytes(report, name) for name in EXPORTS}
    assert b"Identical pairs were rated 1.00" in files["report.html"]
    (tmp_path / "answers.csv").write_bytes(files["answers.csv"])
    again = read_results(tmp_path / "answers.csv", simulated=True)
    [same] = build_report(again, metric="timbre_distance").values["parts"]
    assert (same["mean_rho"], same["space"]) == (values["mean_rho"], values["space"])


def test_a_study_just_begun_in_several_trials_has_a_report(app, tmp_path):
    study = new_study(app, tmp_path, part("dissimilarity", hear_range=False, catch_trials=0))
    person = Participant(app, study.path)
    for rating in (4, 4, 7):
        person.submit({"rating": rating})
        with app.app_context():
            report = build_report(study_results("study"))
        assert "There is no map yet" in words(report)
    assert b"There is no map yet" in export_bytes(report, "report.html")


def test_grey_s_matrix_gives_a_map_and_the_known_rho(shared, tmp_path):
    folder = shared / "timbre" / "Grey1977"
    arguments = [folder / "dissimilarity.csv", "--stimuli", folder, "--out", tmp_path]
    options = ["--metric", "log_mel_distance", "--only", "report.json"]
    assert CliRunner().invoke(main, ["report", *map(str, arguments), *options]).exit_code == 0
    [values] = json.loads((tmp_path / "report.json").read_text())["parts"]
    assert round(values["mean_rho"], 2) == 0.76
    assert np.shape(list(values["space"].values())) == (16, 3)


def test_sounds_that_were_never_linked_by_a_pair_get_no_map(tmp_path):
    rows = answers("dissimilarity", 3, 1, 8).drop(columns=ERROR)
    islands = rows[(rows["stimulus"] < "match5") == (rows["opponent"] < "match5")]
    report = report_on(islands, tmp_path)
    assert first_part(report)["space"] == {} and "no map" in words(report)
    assert "SMACOF" not in report.parts[0].section.analysis
    with pytest.raises(MatcherError, match="every sound is its own opponent"):
        report_on(rows.assign(opponent=rows["stimulus"]), tmp_path)


def test_groups_are_compared_by_their_listeners_own_rho(tmp_path):
    rows = answers("dissimilarity", 8, 1, 8, noise=0.02)
    guesses = rows["participant"] > "S4"
    rows.loc[guesses, "dissimilarity"] = np.random.default_rng(0).random(guesses.sum())
    rows = rows.assign(group=np.where(guesses, "guessing", "attentive"))
    report = report_on(rows, tmp_path, metric=ERROR)
    own = first_part(report)["groups"]["differences"][1]
    assert own["figure"] == "single listeners’ ρ"
    assert 0 < own["difference_low"] < 0.9 < own["difference_high"]


def test_the_headline_names_a_metric_that_beats_the_one_under_test(tmp_path):
    rows = answers("dissimilarity", 4, 1, 10, noise=0.05)
    rows = rows.assign(log_mel_distance=rows[ERROR], **{ERROR: rows[ERROR] * 100 % 1})
    assert "for log-mel distance" in report_on(rows, tmp_path).parts[0].section.headline.detail


def test_a_simulated_listener_still_orders_sounds_that_are_far_apart():
    ears = [SimpleNamespace(distance=lambda *slots, x=x: x) for x in (0, 0.5, 1, 2)]
    view = {"rated": True, "points": 9}
    assert [Dissimilarity.simulate(view, ear)["rating"] for ear in ears] == [1, 4, 6, 8]


MATRIX = "\n".join([",Oboe,Horn,Tuba 2,007", "Oboe,0,1,2,3", "Horn,1,0,4,5", "Tuba 2,2,4,0,6.5"])
MATRIX += "\n007,3,5,6.5,0\n"
CLEAN = {("Horn", "Oboe"): 1, ("Oboe", "Tuba 2"): 2, ("007", "Oboe"): 3}
CLEAN |= {("Horn", "Tuba 2"): 4, ("007", "Horn"): 5, ("007", "Tuba 2"): 6.5}


def read(tmp_path, text):
    (tmp_path / "m.csv").write_text(text)
    table = read_results(tmp_path / "m.csv").table
    names = [tuple(sorted(pair)) for pair in table[["stimulus", "opponent"]].to_numpy()]
    return table["dissimilarity"].groupby(pd.Series(names)).mean().to_dict()


@pytest.mark.parametrize(
    "text",
    [
        MATRIX,
        f"sound{MATRIX}",
        f"-{MATRIX}",
        "Oboe,Horn,Tuba 2,007,\n0,1,2,3,Oboe\n1,0,4,5,Horn\n2,4,0,6.5,Tuba 2\n3,5,6.5,0,007",
        f"Mean ratings\n\n{MATRIX}\n\n",
        MATRIX.replace(",", ";").replace(".", ","),
        "Oboe,Horn,Tuba 2,007\n0,1,2,3\n1,0,4,5\n2,4,0,6.5\n3,5,6.5,0",
        ",OBOE,horn,Tuba 2,007\nHorn,1,0,4,5\nOboe,0,1,2,3\nTuba 2,2,4,0,6.5\n007,3,5,6.5,0",
        ",Oboe,Horn,Tuba 2,007\nOboe,,,,\nHorn,1,,,\nTuba 2,2,4,,\n007,3,5,6.5,",
        ",Oboe,Horn,Tuba 2,007\nOboe,0,1,2,3\nHorn,0,0,4,5\nTuba 2,0,0,0,6.5\n007,0,0,0,0",
        ",Oboe,Horn,Tuba 2,007\nOboe,-,1,2,3\nHorn,1,-,4,5\nTuba 2,2,4,-,6.5\n007,3,5,6.5,-",
    ],
)
def test_a_matrix_is_read_as_people_save_it(tmp_path, text):
    assert read(tmp_path, text) == CLEAN


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MATRIX.replace("\nHorn", "\nHorm"), "row 3: a matrix must be square, and 'Horm' heads no"),
        (MATRIX.rpartition("007,3")[0], "'007' has no row"),
        (MATRIX.replace("4,5", "4,five"), "row 3.*'five', which is not a number"),
        (MATRIX.replace(",0,", ",9,").replace(",0\n", ",9\n"), "seem to be similarities"),
        (MATRIX.replace("4,5", "4,5,check this"), "row 3: there are more cells than the header"),
        (MATRIX.removeprefix(","), "row 2: there are more cells than the header"),
        ("0,1.5,2,3\n1.5,0,4,5\n2,4,0,6\n3,5,6,0", "does not name its sounds"),
        ("0.0,1.5,2,2\n0,0.0,4,5\n0,0,0.0,6\n0,0,0,0.0", "does not name its sounds"),
    ],
)
def test_a_faulty_matrix_is_explained(tmp_path, text, message):
    with pytest.raises(MatcherError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize(
    "text", ["a,b,c\n4,2,5\n3,3,1\n5,1,2", "who,item,score\np,x,1\np,y,2\nq,x,3"]
)
def test_a_table_that_only_happens_to_be_square_is_no_matrix(tmp_path, text):
    (tmp_path / "m.csv").write_text(text)
    assert from_matrix(read_table(tmp_path / "m.csv")) is None
