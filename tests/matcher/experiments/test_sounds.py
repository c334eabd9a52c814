"""The experiments' sounds, the thesis's settings for each model, and its findings with them."""

import numpy as np
import pytest
from scipy import signal

from matcher.evolution import OPTIMISERS, optimiser_settings
from matcher.experiments.comparison import Contender, run_seeds
from matcher.experiments.landscapes import landscapes
from matcher.experiments.sounds import Matching, filtered_tone
from matcher.search import thesis
from matcher.synth.models import Model

MODELS = ["static-1", "static-2", "static-3", "dynamic-1", "dynamic-2", "dynamic-3"]


def evaluations(algorithm, model):
    dimensions = Model.parse(model).dimensions
    checked = optimiser_settings(algorithm, thesis.defaults(algorithm, model), dimensions)
    return checked.evaluations(dimensions)


@pytest.mark.parametrize(
    ("algorithms", "counts"),
    [
        (["es", "fces", "ces"], [70_200] * 6),
        (["mses", "random"], [70_000] * 6),
        (["cces1", "cces2"], [70_200, 70_200, 71_604, 84_240, 84_240, 75_816]),
        (["ccces"], [45_200, 45_200, 64_206] * 2),
    ],
)
def test_default_budgets_are_those_of_chapter_7(algorithms, counts):
    for algorithm in algorithms:
        assert [evaluations(algorithm, model) for model in MODELS] == counts


@pytest.mark.parametrize("algorithm", OPTIMISERS)
@pytest.mark.parametrize(
    ("model", "nearest"),
    [
        ("static-5", "static-3"),
        ("dynamic-8", "dynamic-3"),
        ("shaped-1", "dynamic-1"),
        ("shaped-4", "dynamic-3"),
    ],
)
def test_other_models_take_the_budget_of_the_nearest(algorithm, model, nearest):
    assert evaluations(algorithm, model) == evaluations(algorithm, nearest)


def test_ccces_keeps_oscillators_and_elements_whole():
    assert thesis.defaults("ccces", "static-1")["groups"] == [[0, 1], [2, 3]]
    assert thesis.defaults("ccces", "static-4")["groups"] == [
        [0, 1, 2, 3, 12, 13, 14, 15],
        [4, 5, 6, 7],
        [8, 9, 10, 11],
    ]


def errors(model, algorithm, runs=30, budget=None):
    problem = Matching(Model.parse(model), frames=1, window=5)
    outcomes = [problem.solve(Contender(algorithm), seed, budget) for seed in run_seeds(0, runs)]
    return np.array([outcome.measures["average"] for outcome in outcomes])


def test_ces_recovers_most_single_elements():
    """24 in 30, over enough runs that another processor's rounding will not tip it."""
    assert (errors("static-1", "ces", 100) < 0.01).mean() >= 24 / 30


def test_ccces_comes_close_on_three_elements():
    assert errors("static-3", "ccces").mean() <= 0.26


def test_niching_beats_random_search():
    chance = errors("static-2", "random", 10).mean()
    assert errors("static-2", "ces", 10).mean() < 0.6 * chance
    assert errors("static-2", "ccces", 10).mean() < 0.6 * chance


def test_a_search_is_not_handed_its_target_by_sharing_its_seed():
    assert errors("static-2", "random", 5, budget=100).min() > 0.1


@pytest.mark.parametrize("bands", [1, 2, 3])
def test_a_tone_is_sixteen_harmonics_through_its_filters(bands):
    w = 2 * np.pi * 440 * np.arange(1, 17)
    filters = [
        (2 * np.pi * f, q, g) for f, q, g in [(440, 2, 1), (1760, 10, 0.5), (3520, 20, 0.25)]
    ]
    gains = sum(signal.freqs([g * c / q, 0], [1, c / q, c**2], w)[1] for c, q, g in filters[:bands])
    spectrum = np.abs(np.fft.rfft(filtered_tone(bands)[:44100]))
    expected = np.zeros_like(spectrum)
    expected[440 * np.arange(1, 17)] = np.abs(gains)
    np.testing.assert_allclose(spectrum / spectrum.max(), expected / expected.max(), atol=1e-6)


def test_only_spectral_errors_single_out_the_target_and_the_window_widens_its_basin():
    table = landscapes().set_index(["carrier_hz", "index"])
    assert table["error"].idxmin() == table["windowed_error"].idxmin() == pytest.approx((1760, 4))
    assert table.min().tolist() == pytest.approx([0] * 4, abs=1e-4)
    assert (table["zero_crossings"] == 0).sum() > 10
    basin = (table.xs(4.0, level="index") < 0.9).sum()
    assert basin["windowed_error"] > 4 * basin["error"]
