import numpy as np
import pandas as pd
import pingouin
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from matcher.experiments.plots import mean_curve
from matcher.experiments.statistics import anova, mean_interval, post_hoc, share_interval

# Student's sleep data. R's t.test(paired = TRUE): t = -4.0621, p = 0.002833, -2.4599 to -0.7001.
SLEEP = pd.DataFrame(
    {
        "a": [0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0],
        "b": [1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4],
    }
)


def test_two_algorithms_give_the_paired_t_test():
    (pair,) = post_hoc(SLEEP)
    assert [pair["low"], pair["high"]] == pytest.approx([-2.4599, -0.7001], abs=1e-4)
    assert [pair["p_holm"], anova(SLEEP)["p"]] == pytest.approx([0.002833] * 2, abs=1e-6)
    assert anova(SLEEP)["f"] == pytest.approx(4.0621**2, abs=1e-3)


@given(st.integers(3, 12), st.integers(2, 8), st.integers(0, 99))
@pytest.mark.filterwarnings("ignore:The inplace keyword")
def test_anova_agrees_with_pingouin(n, k, seed):
    scores = pd.DataFrame(np.random.default_rng(seed).normal(range(k), 1 + np.arange(k), (n, k)))
    theirs = pingouin.rm_anova(scores, correction=False, effsize="np2").iloc[0]
    ours = anova(scores)
    assert [
        ours[key] for key in ("f", "df_between", "df_error", "epsilon", "eta_squared")
    ] == pytest.approx(theirs[["F", "ddof1", "ddof2", "eps", "np2"]].tolist())
    degrees = theirs["eps"] * theirs[["ddof1", "ddof2"]]
    assert ours["p"] == pytest.approx(stats.f.sf(theirs["F"], *degrees))


def test_holm_multiplies_the_smallest_p_by_the_number_of_pairs():
    pairs = post_hoc(SLEEP.assign(c=SLEEP["a"][::-1].to_numpy()))
    assert min(pair["p_holm"] for pair in pairs) == pytest.approx(3 * 0.002833, abs=1e-5)


@pytest.mark.filterwarnings("error")
def test_scores_that_never_vary_have_no_test():
    flawless = pd.DataFrame({"a": [4.0] * 5, "b": [4.0] * 5, "c": [3.0] * 5})
    assert "p" not in anova(flawless)
    assert all(np.isnan(pair["p_holm"]) for pair in post_hoc(flawless))


def test_intervals():
    expected = stats.ttest_1samp(SLEEP["a"], 0).confidence_interval()
    assert mean_interval(SLEEP["a"]) == pytest.approx(expected)
    assert np.isnan(mean_interval(pd.Series([1.0]))).all()
    assert share_interval(pd.Series([1.0] * 30)) == pytest.approx(
        (30 / (30 + 1.96**2), 1), abs=1e-4
    )


def test_a_run_that_ends_early_holds_its_last_error():
    curve = mean_curve([np.array([(1, 8.0), (2, 0.0)]), np.array([(1, 6.0), (4, 2.0)])])
    assert curve.tolist() == [[1, 7], [2, 3], [3, 3], [4, 1]]
