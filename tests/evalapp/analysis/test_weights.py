import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from benchmarks.fitting import SHIPPED, called_predictive, ranked, rated, recovers
from evalapp.analysis.panel import Panel
from evalapp.analysis.prediction import WithinTrials
from evalapp.analysis.weights import Comparisons, fit_weights, held_out
from matcher.sound.timbre import FACETS


def ladders(trials, rng):
    """Facets that rise together over five rungs, as those of a real ladder do (rho about 0.8)."""
    return np.linspace(0.2, 1.2, 5)[:, None] * rng.lognormal(0, 0.3, (trials, 5, len(FACETS)))


def test_many_comparisons_give_the_true_weights():
    rng = np.random.default_rng(0)
    facets, truth = rng.random((40_000, 8)), np.array([0.5, 0.3, 0.2, 0, 0, 0, 0, 0])
    pairs = np.arange(len(facets)).reshape(2, -1)
    shares = 1 / (1 + np.exp(-9 * np.subtract(*facets[pairs]) @ truth))
    fitted = fit_weights([Comparisons(facets, pairs, shares, 1)], SHIPPED)
    assert fitted == pytest.approx(truth, abs=0.005)


def test_a_comparison_is_by_the_listeners_who_judged_both_or_else_by_the_means():
    scores = {"p": [1, 2, None, None], "q": [5, 4, 4, None], "r": [0, 1, None, None]}
    rows = pd.DataFrame(scores | {"s": [None, None, None, 3]}).reset_index(names="stimulus")
    rows = rows.melt("stimulus", var_name="participant").astype({"stimulus": str, "value": float})
    panel = Panel.of(rows.assign(trial="t", condition="", facet=0), "value", 1, {"facet": 1})
    shares = Comparisons.of(WithinTrials(panel)).shares
    assert shares == pytest.approx([1 / 3, 1, 0, 1 / 2, 0, 1])  # 01, 02, 03, 12, 13, 23


def test_twelve_listeners_by_twenty_trials_recover_the_leading_facet():
    rng = np.random.default_rng(0)
    assert np.mean([recovers(ladders(20, rng), run % 8, rng) for run in range(40)]) >= 0.9


def test_a_fit_to_random_answers_is_seldom_called_predictive():
    rng = np.random.default_rng(0)
    studies = (ranked(ladders(8, rng), rng.normal(size=(12, 8, 5))) for _ in range(60))
    assert np.mean(list(map(called_predictive, studies))) <= 0.05


@given(st.integers(1, 3), st.integers(0, 10_000), st.booleans())
def test_a_small_study_cannot_make_the_weights_wild(trials, seed, at_random):
    rng = np.random.default_rng(seed)
    facets = ladders(trials, rng)
    seen = rng.normal(size=(3, trials, 5)) if at_random else np.tile(facets[..., 0], (3, 1, 1))
    weights = fit_weights([Comparisons.of(ranked(facets, seen))], SHIPPED)
    assert weights.sum() == pytest.approx(1)
    assert weights.min() >= 0 and weights.max() < 0.4


def test_a_trial_s_own_answers_do_not_reach_its_held_out_values():
    rng = np.random.default_rng(0)
    facets = ladders(6, rng)
    seen = np.tile(facets[..., 2], (4, 1, 1))
    before = held_out([ranked(facets, seen)] * 2, SHIPPED)[0].reshape(6, 5)
    seen[:, 0] *= -1
    after = held_out([ranked(facets, seen)] * 2, SHIPPED)[0].reshape(6, 5)
    assert np.isclose(before, after).all(axis=1).tolist() == [True] + [False] * 5


def test_among_pairs_no_rating_of_a_sound_reaches_its_values():
    facets = {
        n: cdist(*[np.random.default_rng(i).random((7, 1))] * 2) for i, n in enumerate(FACETS)
    }
    ratings = facets["facet_attack"][None].copy()
    before = held_out([rated(ratings, facets)], SHIPPED)[0].reshape(7, 6)
    ratings[0, 0] = ratings[0, :, 0] = 1 - ratings[0, 0]
    after = held_out([rated(ratings, facets)], SHIPPED)[0].reshape(7, 6)
    assert np.isclose(before, after).all(axis=1).tolist() == [True] + [False] * 6
