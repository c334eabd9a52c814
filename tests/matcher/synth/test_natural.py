import json

import numpy as np
import pytest
from pydantic import ValidationError
from scipy import signal

from matcher.synth.noise import band_centres
from matcher.synth.patch import Patch
from matcher.synth.rendering import random_patch, render

ELEMENT = {
    "carrier": 3,
    "modulator": 1,
    "amplitude": 0.5,
    "index": 9,
    "phases": [0.2, 0.7],
    "amplitude_envelope": [0, 1, 0.4],
    "index_envelope": [1, 0.2, 0.5],
}
PATCH = {
    "model": "natural-1",
    "name": "Reed",
    "fundamental": 220,
    "samples": 30_000,
    "times": [0, 0.05, 0.5],
    "elements": [ELEMENT],
}
TIME = np.arange(30_000) / 44100


def obvious(clock):
    amplitude = 0.5 * np.interp(TIME, PATCH["times"], [0, 1, 0.4])
    index = 9 * np.interp(TIME, PATCH["times"], [1, 0.2, 0.5])
    swing = index * np.sin(2 * np.pi * (220 * clock + 0.7))
    return amplitude * np.sin(2 * np.pi * (660 * clock + 0.2) + swing)


def test_times_are_seconds_and_the_last_level_holds():
    np.testing.assert_allclose(render(Patch(**PATCH)), obvious(TIME), atol=2e-5)


def test_every_oscillator_follows_the_pitch_curve():
    cents = [0, 700, -300, 100]
    speed = 2 ** (np.interp(TIME + 0.5 / 44100, 0.2 * np.arange(4), cents) / 1200)
    sound = render(Patch(**PATCH, pitch_curve={"step": 0.2, "cents": cents}))
    np.testing.assert_allclose(sound, obvious((np.cumsum(speed) - speed) / 44100), atol=2e-3)


def test_sidebands_past_the_top_of_hearing_do_not_fold_back():
    steady = {"amplitude_envelope": [1] * 3, "index_envelope": [1] * 3}
    sound = render(Patch(**PATCH | {"fundamental": 3000, "elements": [ELEMENT | steady]}))
    hertz, power = signal.periodogram(sound, 44100, "blackmanharris")
    between = np.abs(hertz - 3000 * np.rint(hertz / 3000)) > 50
    assert power[between & (hertz < 20_000)].sum() < 1e-5 * power.sum()


def noise(gains, seed=0):
    layers = [{"gains": gains, "envelope": [1, 1, 1]}]
    silent = {"samples": 200_000, "elements": [ELEMENT | {"amplitude": 0}]}
    return render(Patch(**PATCH | silent, noise={"seed": seed, "layers": layers}))


def test_noise_is_white_at_flat_gains_and_follows_its_equaliser():
    assert noise([-20] * 8).std() == pytest.approx(0.1, rel=0.01)
    gains = [0, 0, -10, -10, -30, -30, -6, -6]
    hertz, power = signal.welch(noise(gains), 44100, nperseg=512)
    middles = band_centres(8).reshape(4, 2).mean(axis=1)
    got = 10 * np.log10(np.interp(middles, hertz, power) * 22050)
    np.testing.assert_allclose(got, gains[::2], atol=0.7)


def test_the_seed_settles_the_noise():
    first, other = noise([0, 0]), noise([0, 0], seed=1)
    assert abs(np.corrcoef(first, other)[0, 1]) < 0.02
    # Stored patches must sound the same in every later release.
    np.testing.assert_allclose(first[[10, 50_000, 199_999]], [-0.3188, 0.24192, 1.49714], atol=1e-4)


def numbers(data):
    if isinstance(data, dict | list):
        return sum(map(numbers, data.values() if isinstance(data, dict) else data))
    return isinstance(data, int | float)


def test_a_natural_6_patch_is_small_and_survives_json():
    patch = random_patch("natural-6", np.random.default_rng(0))
    assert numbers(json.loads(patch.model_dump_json())) <= 1500
    assert Patch.model_validate_json(patch.model_dump_json()) == patch


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"times": None}, "needs times"),
        ({"times": [0, 0.5, 0.4]}, "rise from 0"),
        ({"times": [0, 1]}, "element 1: amplitude_envelope has 3 levels for 2 times"),
        ({"noise": {"layers": [{"gains": [0, 0], "envelope": [1]}]}}, "noise layer 1"),
        ({"model": "shaped-1"}, "times and levels"),
    ],
)
def test_mistakes_are_named(change, cause):
    with pytest.raises(ValidationError, match=cause):
        Patch(**PATCH | change)
