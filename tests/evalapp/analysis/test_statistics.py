"""Each statistic against an independent answer: SciPy's, pingouin's, or one counted by hand."""

from itertools import permutations, product

import numpy as np
import pandas as pd
import pingouin
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import optimize, special, stats

from evalapp.analysis import reliability
from evalapp.analysis.comparisons import binomial, bradley_terry, screen_effect
from evalapp.analysis.correlation import p_by, p_value, spearman, tie_close
from evalapp.analysis.crossed import cautious, components, crossed_difference, crossed_mean
from evalapp.analysis.estimate import holm
from evalapp.analysis.planning import Assumptions, Difference, plan, plan_difference
from evalapp.analysis.prediction import WithinTrials
from evalapp.analysis.retest import retest
from tests.panels import panel_of

NAN = np.nan
LADDER = np.arange(5.0)
scores = st.sampled_from([1.0, 2.0, 3.0, 4.0, 5.0, NAN])


def overall_p(scores, metric):
    return WithinTrials(panel_of(scores, metric=metric)).p("metric")


@given(arrays(float, (2, 6), elements=scores, fill=st.nothing()))
def test_rho_and_its_exact_p_are_scipys_after_dropping_gaps(pair):
    a, b = pair[:, np.isfinite(pair).all(axis=0)]
    if len(set(a)) < 2 or len(set(b)) < 2:
        assert np.isnan(spearman(*pair))
        return
    rho = stats.spearmanr(a, b).statistic
    every = np.corrcoef(stats.rankdata(b), list(permutations(stats.rankdata(a))))[0, 1:]
    assert spearman(*pair) == pytest.approx(rho, abs=1e-12)
    assert p_value(*pair) == pytest.approx(np.mean(abs(every) >= abs(rho) - 1e-9))


def test_a_perfect_ranking_is_exactly_one_and_the_t_approximation_is_scipys():
    assert spearman(LADDER, LADDER**2) == 1
    swapped = LADDER[[1, 0, 2, 3, 4]]
    assert p_value(swapped, LADDER, "t") == pytest.approx(stats.spearmanr(swapped, LADDER)[1])


def test_p_beyond_eight_sounds_is_drawn_repeatably_and_is_never_zero():
    metric = np.arange(12.0)
    ranks = np.array([metric, np.random.default_rng(3).permutation(metric)])
    rows = np.repeat([0, 1], 12), ranks.ravel(), np.tile(metric, 2), 2
    p = p_by(*rows)
    assert p[0] == 1 / 20_000
    assert p[1] == pytest.approx(stats.spearmanr(ranks[1], metric).pvalue, abs=0.02)
    assert (p == p_by(*rows)).all()


def test_thousands_of_sounds_are_tested_by_approximation():
    ranks, metric = np.random.default_rng(1).normal(size=(2, 1, 3000))
    expected = stats.spearmanr(ranks[0], metric[0], alternative="greater").pvalue
    assert p_value(ranks[0], metric[0]) == pytest.approx(2 * min(expected, 1 - expected))
    assert overall_p(ranks[None], metric) == pytest.approx(expected, abs=0.02)


def test_metric_values_within_a_billionth_are_tied():
    tied = tie_close(np.array([0.3, 0.3 + 5e-10, NAN, 0.3 + 5e-9]))
    np.testing.assert_array_equal(tied, [0.3, 0.3, NAN, 0.3 + 5e-9])


def test_the_overall_p_shuffles_each_trial_alike_for_all_listeners():
    ranks = np.random.default_rng(0).normal(size=(4, 2, 3))
    metric = np.tile(np.arange(3.0), (2, 1))

    def mean_rho(grid):
        return np.mean([stats.spearmanr(r[t], grid[t])[0] for r in ranks for t in range(2)])

    null = np.array([mean_rho(grid) for grid in product(permutations(range(3)), repeat=2)])
    assert overall_p(ranks, metric) == pytest.approx(np.mean(null >= mean_rho(metric) - 1e-9))
    assert overall_p(np.tile(metric[:1], (50, 1, 1)), metric[:1]) == pytest.approx(1 / 6)


@given(arrays(float, (4, 6), elements=st.integers(-9, 9), fill=st.nothing()))
def test_the_crossed_error_of_a_complete_table_comes_from_its_mean_squares(table):
    rows, columns = 6 * table.mean(1).var(ddof=1), 4 * table.mean(0).var(ddof=1)
    residual = ((table - table.mean(0) - table.mean(1)[:, None] + table.mean()) ** 2).sum() / 15
    variance = (max(rows - residual, 0) + max(columns - residual, 0) + residual) / 24
    assert crossed_mean(table).se == pytest.approx(np.sqrt(variance), abs=1e-7)
    assert crossed_mean(table.T).df == 3


def test_variance_components_are_recovered_from_a_table_with_gaps():
    rng = np.random.default_rng(0)
    rows, columns = 2 * rng.normal(size=(300, 1)), rng.normal(size=200)
    table = rows + columns + 0.5 * rng.normal(size=(300, 200))
    table[rng.random(table.shape) < 0.8] = NAN
    found = components(table)
    assert found.rows == pytest.approx(rows.var(), rel=0.05)
    assert found.columns == pytest.approx(columns.var(), rel=0.05)
    assert found.residual == pytest.approx(0.25, rel=0.05)


@given(arrays(float, (5, 6), elements=scores, fill=st.nothing()), st.booleans())
def test_the_residual_of_a_table_with_gaps_is_that_of_least_squares(table, in_two_islands):
    if in_two_islands:
        table[:2, :3] = table[2:, 3:] = NAN
    i, t = np.nonzero(np.isfinite(table))
    design = np.hstack([np.eye(5)[i], np.eye(6)[t]])
    effects, _, rank, _ = np.linalg.lstsq(design, table[i, t])
    if len(i) == rank:
        assert components(table) is None
    else:
        residual = ((table[i, t] - design @ effects) ** 2).sum() / (len(i) - rank)
        assert components(table).residual == pytest.approx(residual, abs=1e-6)


@pytest.mark.parametrize(
    ("table", "why"),
    [
        ([[0.1, 0.5]], "only one listener"),
        ([[0.1], [0.5]], "only one trial"),
        ([[0.1, NAN], [0.5, NAN]], "only one trial has a value"),
        ([[0.5, 0.5], [0.5, 0.5]], "do not vary"),
        ([[NAN]], "nothing"),
    ],
)
def test_an_undefined_interval_says_why(table, why):
    estimate = crossed_mean(np.array(table))
    assert estimate.interval is None
    assert why in estimate.why


def test_a_few_perfect_trials_do_not_prove_a_perfect_metric():
    few, many = (cautious(crossed_mean(np.ones((n, n)))) for n in (5, 50))
    assert few.low < many.low < many.high == few.high == 1


def test_conditions_that_share_no_trial_are_compared_by_their_means():
    table = np.random.default_rng(0).normal(size=(8, 8))
    left = np.arange(8) < 4
    gap = crossed_difference(np.where(left, table + 9, NAN), np.where(left, NAN, table))
    assert gap.value == pytest.approx(9 + table[:, :4].mean() - table[:, 4:].mean())
    assert gap.low < 9 < gap.high


def test_conditions_that_share_a_few_cells_are_compared_on_all_that_they_have():
    """Every listener is generous or harsh alike to both, which must cancel."""
    rng = np.random.default_rng(0)
    tables = 3 * rng.normal(size=(60, 1)) + rng.normal(size=(2, 60, 400))
    tables[rng.random(tables.shape) > 0.05] = NAN
    gap = crossed_difference(*tables)
    assert gap.value == pytest.approx(np.nanmean(tables[0]) - np.nanmean(tables[1]))
    assert gap.se < crossed_mean(tables[0]).se / 2


def test_alpha_icc_and_w_are_pingouins():
    rng = np.random.default_rng(1)
    table = (rng.normal(size=9) + rng.normal(size=(5, 1)) + rng.normal(size=(5, 9))).round()
    long = pd.DataFrame(table).stack().rename_axis(["listener", "sound"]).reset_index(name="y")
    theirs = pingouin.intraclass_corr(long, "sound", "listener", "y").iloc[1]
    assert reliability.icc(table).value == pytest.approx(theirs["ICC"])
    assert reliability.icc(table).interval == pytest.approx(tuple(theirs["CI95"]), abs=0.005)
    assert reliability.alpha(table).value == pytest.approx(
        pingouin.cronbach_alpha(pd.DataFrame(table.T))[0]
    )
    w = pingouin.friedman(long, "y", "sound", "listener")["W"].item()
    assert reliability.kendall_w(table).value == pytest.approx(w)


def test_alpha_may_be_negative_and_leaves_out_listeners_with_gaps():
    opposed = np.array([[1.0, 2, 3, 4], [4, 3, 1, 2]])
    assert reliability.alpha(opposed).value == pytest.approx(-8)
    with_gap = reliability.alpha(np.vstack([opposed, [1, NAN, 3, 4]]))
    assert (with_gap.value, with_gap.n) == (pytest.approx(-8), 2)
    assert "same mean" in reliability.alpha(np.array([[1.0, 2], [2, 1]])).why


def test_a_noise_ceiling_needs_three_listeners():
    two, three = (WithinTrials(panel_of(np.tile(LADDER, (n, 1, 1)))).ceiling for n in (2, 3))
    assert np.isnan(two).all()
    assert three == (1, 1)


def test_holm_ignores_what_is_undefined():
    np.testing.assert_allclose(holm([0.01, NAN, 0.04, 0.03]), [0.03, NAN, 0.06, 0.06])


@pytest.mark.parametrize("correct", [0, 7, 12])
def test_the_binomial_test_is_scipys(correct):
    row = binomial(np.array([correct]), np.array([12])).iloc[0]
    assert row["p"] == pytest.approx(stats.binomtest(correct, 12, alternative="greater").pvalue)
    interval = stats.binomtest(correct, 12).proportion_ci()
    assert (row["share_low"], row["share_high"]) == pytest.approx(tuple(interval))


def test_bradley_terry_maximises_the_penalised_likelihood_though_one_sound_always_wins():
    wins = np.array([[0.0, 6, 6], [0, 0, 4], [0, 2, 0]])

    def loss(s):
        return -((wins + 0.5) * special.log_expit(s[:, None] - s)).sum()

    best = optimize.minimize(loss, np.zeros(3)).x
    assert bradley_terry(wins) == pytest.approx(best - best.mean(), abs=1e-4)


@given(arrays(float, (2, 6), elements=st.sampled_from([0, 1, 2, 50]), fill=st.nothing()))
def test_retest_is_scipys_rho_between_first_and_repeated_answers(pair):
    first, again = pair
    judgements = [("main", k, score) for k, score in enumerate([*first, 7])]
    judgements += [("repeat", k, score) for k, score in enumerate(again)][::-1]
    rho = stats.spearmanr(first, again).statistic if np.ptp(pair, axis=1).all() else NAN
    assert retest(judgements) == pytest.approx((6, rho, abs(first - again).mean()), nan_ok=True)


def test_an_effect_of_position_is_measured_only_if_positions_were_shuffled():
    rng = np.random.default_rng(0)
    i, t, k = np.indices((20, 10, 5)).reshape(3, -1)
    position = rng.random((20, 10, 5)).argsort().ravel()
    y = k + 0.3 * position + 0.2 * rng.normal(size=len(k))
    rows = pd.DataFrame({"participant": i, "trial": t, "k": k, "position": position, "y": y})
    effect = screen_effect(rows, "y", "position", ["trial", "k"])
    assert 0.25 < effect.low < 0.3 < effect.high < 0.35
    assert not screen_effect(rows.assign(position=k), "y", "position", ["trial", "k"]).defined


def test_a_planned_design_gives_the_width_that_the_report_then_shows():
    assumed, rng = Assumptions(), np.random.default_rng(0)
    design = plan(0.25, assumed).iloc[1]
    shape = int(design["listeners"]), int(design["trials"])

    def study():
        listeners = assumed.listener_sd * rng.normal(size=(shape[0], 1))
        trials = assumed.trial_sd * rng.normal(size=shape[1])
        return assumed.rho + listeners + trials + assumed.residual_sd * rng.normal(size=shape)

    widths = np.array([np.ptp(cautious(crossed_mean(study())).interval) for _ in range(400)])
    assert np.mean(widths <= 0.25) == pytest.approx(design["chance"], abs=0.06)
    assert design["chance"] >= 0.8


def test_a_planned_difference_is_found_as_often_as_promised():
    assumed, rng = Difference(0.2), np.random.default_rng(0)
    design = plan_difference(assumed).iloc[1]
    shape = int(design["listeners"]), int(design["trials"])

    def study():
        listeners = assumed.listener_sd * rng.normal(size=(shape[0], 1))
        trials = assumed.trial_sd * rng.normal(size=shape[1])
        return 0.2 + listeners + trials + assumed.residual_sd * rng.normal(size=shape)

    found = np.mean([crossed_mean(study()).p < 0.05 for _ in range(600)])
    assert found == pytest.approx(design["chance"], abs=0.05)
    assert design["chance"] >= 0.8


def test_equal_groups_are_seldom_called_different():
    rng = np.random.default_rng(0)
    first = (np.arange(16) < 8)[:, None]
    tables = (
        rng.normal(size=(500, 16, 1))
        + rng.normal(size=(500, 1, 12))
        + rng.normal(size=(500, 16, 12))
    )
    gaps = [crossed_difference(np.where(first, x, NAN), np.where(first, NAN, x)) for x in tables]
    assert 0.01 < np.mean([gap.p < 0.05 for gap in gaps]) <= 0.06
