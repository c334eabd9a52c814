from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import procrustes
from scipy.spatial.distance import pdist, squareform
from scipy.stats import spearmanr

from benchmarks.fitting import pairs_study, rated
from benchmarks.timbre import others
from evalapp.analysis import scaling


def squares(count, seed):
    return squareform(np.random.default_rng(seed).random(count * (count - 1) // 2))


def plain_rho(first, second):
    return np.mean([spearmanr(a, b)[0] for a, b in zip(others(first), others(second), strict=True)])


def test_rho_and_mantel_s_p_agree_with_counting_every_relabelling():
    ratings, metric = squares(5, 1), squares(5, 1) + squares(5, 2)
    prediction, rho = rated(ratings[None], {"m": metric}), plain_rho(ratings, metric)
    null = [plain_rho(ratings, metric[np.ix_(p, p)]) for p in permutations(range(5))]
    assert prediction.rho("m").value == pytest.approx(rho)
    assert prediction._mantel("m") == pytest.approx(np.mean(np.array(null) > rho - 1e-9), abs=0.01)


def test_a_useless_metric_is_seldom_significant_and_a_good_one_is_found(monkeypatch):
    monkeypatch.setattr("evalapp.analysis.pairs.DRAWS", 999)
    rng = np.random.default_rng(0)
    studies = [pairs_study(5, 10, rng) for _ in range(50)]
    assert np.mean([each.p("useless") < 0.05 for each in studies]) <= 0.06
    assert np.mean([each.rho("partial").low > 0 for each in studies]) >= 0.5


def test_the_ceiling_is_what_a_second_panel_and_the_truth_reach():
    rng, truth = np.random.default_rng(0), squares(20, 0)
    errors = np.triu(rng.normal(0, 0.6, (2, 10, 20, 20)), 1)
    first, second = truth + errors + errors.swapaxes(2, 3)
    expected = [plain_rho(first.mean(0), other) for other in (second.mean(0), truth)]
    assert rated(first, {}).ceiling == pytest.approx(expected, abs=0.07)


@pytest.mark.parametrize("missing", [0, 0.3])
def test_scaling_recovers_points_from_ratings_on_any_interval_scale(missing):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(15, 3))
    ratings = np.where(rng.random(105) < missing, np.nan, 3 + 2 * pdist(points))
    space = scaling.scale(ratings, 3)
    assert space.stress < 0.01
    assert procrustes(points, space.points)[2] < 1e-3


def test_scaling_of_grey_s_ratings_agrees_with_scikit_learn(shared):
    from sklearn.manifold import smacof

    matrix = pd.read_csv(shared / "timbre/Grey1977/dissimilarity.csv", index_col=0).to_numpy()
    space = scaling.scale(squareform(matrix), 3)
    options = {"n_components": 3, "random_state": 0, "eps": 1e-9, "normalized_stress": True}
    points, stress = smacof(squareform(space.disparities), n_init=8, **options)
    assert procrustes(points, space.points)[2] < 1e-3
    assert space.stress == pytest.approx(stress, abs=0.002)
    ordinal, _ = smacof(matrix, metric=False, init=points, n_init=1, **options)
    assert np.corrcoef(pdist(ordinal), pdist(space.points))[0, 1] > 0.98


@pytest.mark.parametrize("resampled", ["listeners", "residuals"])
def test_the_regions_hold_most_of_the_true_points(resampled):
    rng, inside = np.random.default_rng(0), []
    for _ in range(4):
        truth = rng.normal(size=(14, 2))
        ratings = pdist(truth) + rng.normal(0, 0.6, (15, 91))
        space = scaling.scale(ratings.mean(0), 2)
        given = ratings if resampled == "listeners" else ratings.mean(0, keepdims=True)
        ours, theirs, _ = procrustes(space.points, truth)
        gaps = (theirs - ours) * np.linalg.norm(space.points)
        precision = np.linalg.inv(scaling.covariances(space, given))
        inside += list(np.einsum("si,sij,sj->s", gaps, precision, gaps))
    assert 1 < np.mean(inside) < 3.2  # chi-squared on two degrees of freedom has a mean of 2
