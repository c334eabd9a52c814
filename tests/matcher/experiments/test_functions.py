"""The test functions, the scores, and the thesis's findings on them."""

import numpy as np
import pytest
from scipy.ndimage import maximum_filter
from scipy.optimize import minimize

from matcher.experiments import functions
from matcher.experiments.comparison import Contender, run_seeds
from matcher.experiments.peaks import PeakFinding


def climbed_peaks(function):
    """Every local maximum, found by a grid and a hill climber that know nothing of our lists."""
    grid = np.stack(np.meshgrid(*(np.linspace(*side, 400) for side in function.bounds)), axis=-1)
    heights = function.height(grid.reshape(-1, 2)).reshape(400, 400)
    starts = grid[(maximum_filter(heights, 7, mode="nearest") == heights) & (heights > 1e-9)]
    climbs = [
        minimize(
            lambda x: -np.log(function.height(x[None])[0]),
            x,
            bounds=function.bounds,
            method="Nelder-Mead",
            options={
                "initial_simplex": np.vstack([x, x - 1e-3 * np.diag(np.sign(x))]),
                "xatol": 1e-7,
            },
        )
        for x in starts
    ]
    return np.array([climb.x for climb in climbs])


@pytest.mark.parametrize(
    ("make", "count", "highest"),
    [
        (functions.multimodal, 25, 1),
        (functions.waves, 10, 7.3070),
        (functions.himmelblau, 4, 200),
        (functions.sine, 4, 1),
        (functions.mtq, 2, 150),
        (functions.mtq2, 2, 150),
        (functions.langermann, 1, 2.41915),
    ],
)
def test_a_solution_on_every_real_peak_scores_full_marks(make, count, highest):
    function = make()
    peaks = climbed_peaks(function)
    score = function.score(peaks)
    assert function.height(peaks).max() == pytest.approx(highest, abs=1e-4)
    assert function.gap(function.error(peaks)).min() == pytest.approx(0, abs=1e-6)
    assert (score["global"], score["total"], score["optima"]) == (1, 1, count)
    assert score["peak_ratio"] == pytest.approx(1, abs=1e-5)


def test_a_peak_counts_once_and_a_slope_not_at_all():
    score = functions.mtq().score(np.array([(0.76, 0.75), (0.75, 0.75), (0.25, 0.28)]))
    assert score == {
        "global": 0,
        "total": 0,
        "optima": 1,
        "basins": 2,
        "peak_ratio": 0.25,
        "peak_sum": 50,
    }


def test_no_peak_found_scores_nothing():
    score = functions.sine(6).score(np.full((1, 6), 0.2))
    assert {name: value for name, value in score.items() if value} == {"basins": 1}


def test_the_multimodal_functions_two_best_unaligned_peaks_add_up_as_in_table_5_3():
    function = functions.multimodal()
    peaks = function.nearest_peak(np.array([(0.07, 0.07), (0.26, 0.26)]))
    assert function.score(peaks)["peak_sum"] == pytest.approx(1.87, abs=0.005)


def test_mses_climbs_nearly_every_peak_on_the_budget_of_the_others():
    outcome = PeakFinding(functions.sine(6), 320).solve(Contender("mses"), 0, None)
    assert outcome.measures["optima"] >= 62
    assert outcome.evaluations == pytest.approx(50 * 2240, rel=0.01)


def thirty_runs(function, parents, algorithm, measure, **settings):
    problem, contender = PeakFinding(function, parents), Contender(algorithm, settings)
    return [problem.solve(contender, seed, None).measures[measure] for seed in run_seeds(0, 30)]


def test_ces_holds_nearly_every_niche():
    assert np.mean(thirty_runs(functions.multimodal(), 125, "ces", "optima")) >= 24
    assert np.mean(thirty_runs(functions.waves(), 50, "ces", "optima")) >= 7.5


def test_global_selection_loses_niches():
    assert max(thirty_runs(functions.waves(), 50, "ces", "optima", scope="global")) <= 2


def test_niches_save_coevolution_from_the_broad_peak():
    assert sum(thirty_runs(functions.mtq(), 12, "ccces", "global", clusters=6)) >= 28
    assert sum(thirty_runs(functions.mtq(), 12, "cces1", "global")) <= 5
