import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from benchmarks.fitting import SHIPPED, called_predictive, ranked, rated, recovers
from evalapp.analysis.weights import Scored, fit_weights, held_out
from matcher.sound.timbre import FACETS


def ladders(trials, rng):
    """Facets that rise together over five rungs, as those of a real ladder do (rho about 0.8)."""
    return np.linspace(0.2, 1.2, 5)[:, None] * rng.lognormal(0, 0.3, (trials, 5, len(FACETS)))


def test_many_exact_scores_give_the_true_weights():
    rng = np.random.default_rng(0)
    facets, truth = rng.random((20_000, 8)), np.array([0.5, 0.3, 0.2, 0, 0, 0, 0, 0])
    groups = np.arange(len(facets)) // 5
    scored = Scored(facets, 7 * facets @ truth + rng.normal(size=4000)[groups], groups)
    assert fit_weights([scored], SHIPPED) == pytest.approx(truth, abs=0.003)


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
    weights = fit_weights([Scored.of(ranked(facets, seen))], SHIPPED)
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
