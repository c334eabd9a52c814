"""The rule on repeats and the report give one figure."""

from dataclasses import replace
from random import Random

import pytest
from scipy.stats import spearmanr

from evalapp.reports import build_report
from evalapp.storage.tables import Sitting
from evalapp.studies.export import study_results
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
