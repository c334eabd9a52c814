from functools import cache

import numpy as np
import pytest

from matcher.search.matching import make_objective
from matcher.search.settings import Search
from matcher.sound.metrics import METRICS
from matcher.synth.models import ENVELOPE, FREQUENCY
from matcher.synth.rendering import render

TIME = np.arange(15_000) / 44100
TARGET = np.exp(-6 * TIME) * (
    0.5 * np.sin(2 * np.pi * 330 * TIME + 2 * np.sin(2 * np.pi * 6 * TIME))
    + np.random.default_rng(0).normal(0, 0.01, len(TIME))
)
SPECTRAL = [
    "blended_distance",
    "relative_spectral_error",
    "unsmoothed_error",
    "one_frame_error",
    "ten_frame_error",
    "multi_resolution_stft",
    "log_mel_distance",
    "mfcc_distance",
    "centroid_difference",
]


@cache
def objective_and_point(model, metric):
    objective = make_objective(TARGET, Search(model=model, objective=metric))
    point = np.random.default_rng(1).uniform(0.2, 0.7, objective.dimensions)
    if objective.model.natural:
        objective.space.unfold(point)[..., FREQUENCY] *= 0.05
        objective.space.unfold(point)[:, 0, ENVELOPE] += 0.25
    return objective, point


@pytest.mark.parametrize("model", ["natural-2", "dynamic-2"])
@pytest.mark.parametrize("metric", SPECTRAL)
def test_the_search_minimises_the_metric_itself(model, metric):
    objective, point = objective_and_point(model, metric)
    expected = METRICS[metric](TARGET, render(objective.patch(point)))
    assert objective(point)[0] == pytest.approx(expected, rel=2e-3)


@pytest.mark.parametrize("metric", SPECTRAL)
def test_derivatives_by_the_samples_are_true(metric):
    objective, point = objective_and_point("natural-2", metric)
    rng = np.random.default_rng(2)
    sound = objective.sound(point) + rng.normal(0, 0.02, len(TARGET))
    _, gradient = objective.loss.with_gradient(sound)
    step = 1e-4 * np.sign(gradient) * rng.random(len(sound))
    change = METRICS[metric](TARGET, sound + step) - METRICS[metric](TARGET, sound - step)
    assert 2 * gradient @ step == pytest.approx(change, rel=0.02)


@pytest.mark.parametrize("model", ["natural-2", "static-2", "dynamic-2", "shaped-2"])
def test_derivatives_by_every_kind_of_parameter_are_true(model):
    objective, point = objective_and_point(model, "log_mel_distance")
    space, rng = objective.space, np.random.default_rng(3)
    places = np.arange(len(point))
    oscillators = space.unfold(places)
    groups = [(oscillators[:, o, 0], 1e-7) for o in (0, 1)]
    groups += [(oscillators[:, o, part], 1e-4) for o in (0, 1) for part in (1, ENVELOPE)]
    if objective.model.natural:
        _, gains, envelopes, bends = space.parts(places)
        groups += [(gains, 1e-3), (envelopes, 1e-3), (bends, 1e-5)]
    weights = rng.normal(size=len(TARGET))
    wave, pull = space.wave(point)
    gradient = pull(wave.pull(weights))
    for group, size in (each for each in groups if each[0].size):
        step = np.zeros(len(point))
        step[group] = size * np.sign(gradient[group]) * rng.uniform(0.5, 1, group.shape)
        change = weights @ (objective.sound(point + step) - objective.sound(point - step))
        assert 2 * gradient @ step == pytest.approx(change, rel=0.03)
