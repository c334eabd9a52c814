"""The listening tests of Mitchell (2010): its raw answers in, and its printed tables out.

Figures that the thesis does not print were computed in R, with psych and irr.
"""

import math

import pandas as pd
import pytest

from evalapp.reports.sections.blocks import ReportTable
from tests.panels import ERROR, first_part, report_on

LISTENERS = ["S1", "S2", "S3", "S4", "S5", "S6"]
# Appendix 1: the errors of each tone's five matches, and each listener's ranks of them.
RANKINGS = {
    "tone1": (
        [0.000578, 0.30887, 0.505066, 0.815398, 0.915851],
        "12354 12354 13254 12345 13245 12345",
    ),
    "tone2": (
        [0.179469, 0.258194, 0.357446, 0.507881, 0.794542],
        "12534 12345 12345 12345 12345 12345",
    ),
    "tone3": (
        [0.148244, 0.27958, 0.444212, 0.668059, 0.851414],
        "13245 13245 13245 13245 13245 13245",
    ),
    "tone4": (
        [0.103175, 0.200043, 0.529532, 0.621401, 0.728357],
        "12345 12354 12354 13245 12345 12354",
    ),
    "tone5": (
        [0.000578, 0.30887, 0.505066, 0.815398, 0.915851],
        "12345 12345 12345 12354 12345 12345",
    ),
}
TABLE_8_1 = {
    "tone1": ("0.90* 0.90* 0.80 1.00** 0.90* 1.00**", "0.979"),
    "tone2": ("0.70 1.00** 1.00** 1.00** 1.00** 1.00**", "0.982"),
    "tone3": ("0.90* 0.90* 0.90* 0.90* 0.90* 0.90*", "1.000"),
    "tone4": ("1.00** 0.90* 0.90* 0.90* 1.00** 0.90*", "0.983"),
    "tone5": ("1.00** 1.00** 1.00** 0.90* 1.00** 1.00**", "0.994"),
}
# Tables 8.2 to 8.5: the error, the ratings from 1 (good) to 6, and their mean.
RATINGS = {
    "piano": (0.26547, "233332", 2.667),  # printed as 2.6
    "trumpet": (0.105399, "122222", 1.833),
    "violin": (0.16379, "311514", 2.5),
    "cymbal": (0.20456, "555256", 4.667),
}


def close(value):
    return pytest.approx(value, abs=1e-6)


@pytest.fixture(scope="module")
def rankings():
    rows = [
        (listener, tone, f"match{k + 1}", int(rank), errors[k])
        for tone, (errors, orders) in RANKINGS.items()
        for listener, order in zip(LISTENERS, orders.split(), strict=True)
        for k, rank in enumerate(order)
    ]
    return pd.DataFrame(rows, columns=["participant", "trial", "stimulus", "rank", ERROR])


def test_table_8_1_with_the_stars_of_the_t_approximation(rankings, tmp_path):
    shown = report_on(rankings, tmp_path, p_values="t").named(ReportTable)["ranking_rho"].cells
    for row, (rhos, alpha) in enumerate(TABLE_8_1.values()):
        assert " ".join(shown[name][row].split()[0] for name in LISTENERS) == rhos
        assert shown["Cronbach’s α"][row] == alpha


def test_exact_p_values_take_the_star_from_a_rho_of_0_9(rankings, tmp_path):
    shown = report_on(rankings, tmp_path).named(ReportTable)["ranking_rho"].cells
    assert shown["S1"][:2] == ["0.90 (0.083)", "0.70 (0.233)"]
    assert shown["S4"][0] == "1.00* (0.017)"


def test_the_pooled_figures_and_the_disputed_third_tone(rankings, tmp_path):
    report = report_on(rankings, tmp_path)
    part = first_part(report)
    assert (part["method"], part["metric"], part["n"]) == ("ranking", ERROR, 30)
    assert part["mean_rho"] == close(0.936667)
    # R's crossed interval is 0.896860 to 0.976473, and its lower end moves out by the allowance.
    below = math.hypot(0.936667 - 0.896860, 2 * 0.936667**2 / (5 + 10))
    assert part["mean_rho_ci"] == close([0.936667 - below, 0.976473])
    assert part["p"] == pytest.approx(2.57201646e-09, rel=1e-8, abs=0)
    assert part["noise_ceiling"] == close([0.936667, 0.966279])
    by_listener = report.tables["ranking_listeners"]["rho"]
    assert list(by_listener) == close([0.9, 0.94, 0.92, 0.94, 0.96, 0.96])
    (pair,) = report.tables["ranking_disputes"].itertuples(index=False)
    assert pair[:5] == ("tone3", "match3", "match2", 6, 6)


def test_tables_8_2_to_8_5(tmp_path):
    rows = [
        (listener, name, "match1", "good-bad", int(rating), error)
        for name, (error, ratings, _) in RATINGS.items()
        for listener, rating in zip(LISTENERS, ratings, strict=True)
    ]
    columns = ["participant", "trial", "stimulus", "scale", "rating", ERROR]
    report = report_on(pd.DataFrame(rows, columns=columns), tmp_path)
    scale = first_part(report)["scales"]["good-bad"]
    sounds = {name: trial["match1"] for name, trial in scale["trials"].items()}
    assert {n: round(s["mean"], 3) for n, s in sounds.items()} == {
        n: r[2] for n, r in RATINGS.items()
    }
    assert [sounds["piano"]["mean_low"], sounds["piano"]["mean_high"]] == close(
        [2.124740, 3.208593]
    )
    assert [sounds["violin"][f"count_{n}"] for n in range(1, 7)] == [3, 0, 1, 1, 1, 0]
    assert [scale["alpha"], *scale["alpha_ci"]] == close([0.812422, 0.221027, 0.986839])
    assert [scale["icc"], *scale["icc_ci"]] == close([0.472885, 0.062431, 0.939374])
    assert [scale["rho"], scale["p"]] == close([0.8, 1 / 3])
    by_listener = report.tables["semantic_listeners"]["rho"]
    assert list(by_listener) == close([0.4, 0.6, 0.6, 0.210819, 0.6, 0.105409])
