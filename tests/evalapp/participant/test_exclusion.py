"""The rules for leaving a sitting out."""

from dataclasses import replace
from datetime import timedelta
from random import Random

import pytest
from scipy.stats import spearmanr

from evalapp.reports import build_report
from evalapp.sittings import answers
from evalapp.sittings.exclusion import declined_consents
from evalapp.storage.tables import Sitting
from evalapp.studies.export import study_results
from tests.servers import on_both_databases
from tests.support import Participant, new_study, part, stored

FINE = {"name": "fine", "low": "Dull", "high": "Bright", "points": 101}


def take(app, tmp_path, task, answer, **sounds):
    study = new_study(app, tmp_path, task, exclude={"retest_below": 1}, sounds=sounds)
    person = Participant(app, study.path)
    for planned in stored(app, Sitting)[0].plan:
        assert person.submit(answer(planned)).status_code == 200
    with app.app_context():
        results = study_results("study")
    rows = results.table.assign(excluded="")
    tables = build_report(replace(results, table=rows)).tables.values()
    reported = [table["retest_rho"].item() for table in tables if "retest_rho" in table]
    return stored(app, Sitting)[0].excluded, reported, rows


def test_repeats_in_the_same_order_pass_however_the_scale_is_used(app, tmp_path):
    ratings = {"main": [1, 2, 3, 4, 101], "repeat": [1, 98, 99, 100, 101]}  # Pearson's r is 0.29

    def answer(page):
        return {"ratings": {"A": [ratings[page["role"]][int(page["sounds"][0]["name"][-1]) - 1]]}}

    task = part("semantic", scales=[FINE], repeats=5)
    excluded, reported, _ = take(app, tmp_path, task, answer, trials=1)
    assert excluded is None
    assert reported == pytest.approx([1])


def test_the_rule_quotes_the_mean_of_the_reports_figures_for_each_scale(app, tmp_path):
    random = Random(3)
    task = part("semantic", scales=[FINE, FINE | {"name": "coarse", "points": 4}], repeats=8)
    excluded, reported, rows = take(
        app, tmp_path, task, lambda _: {"ratings": {"A": [random.randint(1, n) for n in (101, 4)]}}
    )
    rhos = []
    for _, scale in rows.groupby("scale"):
        pairs = scale.pivot(index=["trial", "stimulus"], columns="role", values="rating").dropna()
        rhos.append(spearmanr(pairs["main"], pairs["repeat"]).statistic)
    assert sorted(reported) == pytest.approx(sorted(rhos))
    assert excluded == f"repeats correlate at {sum(rhos) / 2:.2f}, under 1"


@pytest.mark.parametrize(("seconds", "reason"), [(100, None), (20, "finished in 0.7 minutes")])
def test_a_clock_set_back_leaves_the_time_taken_as_it_was(
    app, tmp_path, monkeypatch, seconds, reason
):
    person = Participant(app, new_study(app, tmp_path, exclude={"faster_than_minutes": 3}).path)
    began = stored(app, Sitting)[0].started_at
    for shift in seconds, 2 * seconds - 3600:  # the clock loses an hour during the second page
        monkeypatch.setattr(answers, "now", lambda shift=shift: began + timedelta(seconds=shift))
        person.submit(response_seconds=seconds)
    (sitting,) = stored(app, Sitting)
    assert sitting.excluded == (reason and f"{reason}, under 3")
    assert (sitting.active_at - sitting.started_at).seconds == pytest.approx(2 * seconds, abs=1)


def test_a_clock_set_back_a_little_excludes_nobody_either(app, tmp_path):
    person = Participant(app, new_study(app, tmp_path, exclude={"faster_than_minutes": 3}).path)
    for _ in range(2):
        person.submit(response_seconds=100)  # while the server's clock has hardly moved
    assert [(s.state, s.excluded) for s in stored(app, Sitting)] == [("finished", None)]


@on_both_databases
def test_declined_consents_are_found_whether_or_not_they_exclude(app, tmp_path):
    optional = {"kind": "consent", "required": False}
    pages = optional | {"name": "sharing"}, optional | {"name": "quoting"}, part()
    study = new_study(app, tmp_path, *pages, exclude={"declined_consent": False})
    people = [Participant(app, study.path) for _ in range(2)]
    for person, replies in zip(people, [(True, False), (True, True)], strict=True):
        for agreed in replies:
            person.submit({"agreed": agreed})
    with app.app_context():
        assert declined_consents(study) == {people[0].start["id"]: ["quoting"]}
