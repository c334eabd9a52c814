"""Groups of sittings that get different pages."""

from collections import Counter

import pytest
from scipy import stats

from evalapp.reports import build_report, export_bytes, read_results
from evalapp.sittings.plans import group_of, make_plan
from evalapp.studies.catalogue import contents
from evalapp.studies.definition import Definition
from evalapp.studies.export import study_results
from matcher.common.settings import InvalidSettings
from tests.panels import ERROR, answers, first_part, report_on
from tests.support import Participant, new_study, part

GROUPS = ["trained", "naive"]
LESSON = {"kind": "text", "name": "lesson", "groups": ["trained"]}


def test_groups_fill_evenly_and_each_has_every_order(app, tmp_path):
    extra = part(name="extra", groups=["naive"], trials=["tone1"])
    block = {"kind": "block", "shuffle": True, "pages": [LESSON, extra, part(name="main")]}
    study = new_study(app, tmp_path, block, groups=GROUPS)
    with app.app_context():
        made = contents(study)
    groups = [group_of(made.definition, slot) for slot in range(16)]
    assert all(set(groups[slot : slot + 2]) == set(GROUPS) for slot in range(0, 16, 2))
    firsts = Counter(group_of(made.definition, slot) for slot in range(0, 400, 2))
    assert 80 < firsts["trained"] < 120  # so nobody can tell who comes next

    plans = [make_plan(made, slot) for slot in range(16)]
    orders = Counter(
        (group, *dict.fromkeys(page.step for page in plan))
        for group, plan in zip(groups, plans, strict=True)
    )
    assert orders == {
        ("trained", "lesson", "main"): 4,
        ("trained", "main", "lesson"): 4,
        ("naive", "extra", "main"): 4,
        ("naive", "main", "extra"): 4,
    }
    firsts = (next(page.trial for page in plan if page.step == "main") for plan in plans)
    assert list(Counter(zip(groups, firsts, strict=True)).values()) == [4] * 4


def test_the_group_is_exported_and_read_back(app, tmp_path):
    study = new_study(app, tmp_path, LESSON, part(), groups=GROUPS)
    taught = []
    for _ in range(4):
        participant = Participant(app, study.path)
        taught.append(participant.page["kind"] == "text")
        participant.finish()
    with app.app_context():
        results = study_results("study")
    assert list(results.traits["group"] == "trained") == taught
    (tmp_path / "answers.csv").write_bytes(export_bytes(build_report(results), "answers.csv"))
    again = read_results(tmp_path / "answers.csv")
    assert again.traits["group"].to_dict() == results.traits["group"].to_dict()


def test_groups_that_heard_one_trial_are_compared_over_their_listeners(tmp_path):
    rows = answers("category", 7, 1, 3, noise=0.3).drop(columns=ERROR)
    typed = ["Trained", "Trained", "trained", "naive", "naive", "naive", "NAIVE"]
    rows["group"] = rows["participant"].map({f"S{n}": g for n, g in enumerate(typed, 1)})
    gap = first_part(report_on(rows, tmp_path))["groups"]["differences"][-1]
    means = rows.groupby("participant")["rating"].mean()
    welch = stats.ttest_ind(means[3:], means[:3], equal_var=False)
    assert (gap["first"], gap["second"]) == ("naive", "Trained")
    found = [gap[key] for key in ("p", "difference_low", "difference_high")]
    assert found == pytest.approx([welch.pvalue, *welch.confidence_interval()])


@pytest.mark.parametrize(
    ("groups", "own", "message"),
    [
        (GROUPS, ["traind"], r"pages\[1\].groups: .*did you mean 'trained'"),
        ([], ["trained"], "there is no group 'trained'"),
        (GROUPS, ["trained"], "the group 'naive' has no listening test"),
        (["a", "A"], [], "two or more different names"),
        (["a", "a"], [], "two or more different names"),
    ],
)
def test_groups_that_cannot_work_are_refused(groups, own, message):
    with pytest.raises(InvalidSettings, match=message):
        Definition(name="s", groups=groups, pages=[part(groups=own)])
