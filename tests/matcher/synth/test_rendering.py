import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import jv

from matcher.sound import RATE
from matcher.synth.envelopes import Adsr
from matcher.synth.models import Model
from matcher.synth.patch import Patch
from matcher.synth.rendering import random_patch, render
from matcher.synth.space import Space

models = st.builds(Model, st.sampled_from(["static", "dynamic", "shaped"]), st.integers(1, 8))


def obvious_envelope(envelope, along):
    if envelope is None:
        return 1
    if isinstance(envelope, Adsr):
        times = [0, envelope.attack, envelope.attack + envelope.decay, 1 - envelope.release, 1]
        return np.interp(along, times, [0, 1, envelope.sustain, envelope.sustain, 0])
    return np.interp(along, envelope.times, envelope.levels)


def obvious_render(patch):
    n = np.arange(patch.samples)
    radians, along = 2 * np.pi * patch.fundamental * n / 44100, n / patch.samples
    return patch.gain * sum(
        each.amplitude
        * obvious_envelope(each.amplitude_envelope, along)
        * np.sin(
            each.carrier * radians
            + each.index
            * obvious_envelope(each.index_envelope, along)
            * np.sin(each.modulator * radians)
        )
        for each in patch.elements
    )


def static(samples=RATE, **element):
    return Patch(model="static-1", fundamental=100, samples=samples, elements=[element])


@given(models, st.integers(1, 20_000), st.floats(20, 4000), st.integers(0, 2**32))
def test_the_kernel_agrees_with_numpy(model, samples, fundamental, seed):
    patch = random_patch(
        model, np.random.default_rng(seed), samples=samples, fundamental=fundamental
    )
    patch = patch.model_copy(update={"gain": 0.5})
    np.testing.assert_allclose(render(patch), obvious_render(patch), atol=2e-5)


@given(st.lists(st.sampled_from([0.0, 1e-9, 1e-4, 0.5, 1.0]), min_size=8, max_size=8))
def test_envelopes_at_their_limits(corners):
    point = np.c_[[0.1, 0.3], [1, 1], np.reshape(corners, (2, 4))]
    patch = Space(Model("dynamic", 1), 4096).patch(point)
    np.testing.assert_allclose(render(patch), obvious_render(patch), atol=2e-5)


def test_envelopes_of_one_patch_may_have_different_breakpoints():
    element = {
        "carrier": 1,
        "modulator": 2,
        "amplitude": 1,
        "index": 3,
        "amplitude_envelope": {"times": [0, 0.3, 0.3, 0.31, 1], "levels": [0, 1, 0.2, 0.9, 0.1]},
        "index_envelope": {"times": [0, 1], "levels": [1, 0.5]},
    }
    patch = Patch(model="shaped-1", samples=5001, elements=[element])
    np.testing.assert_allclose(render(patch), obvious_render(patch), atol=2e-5)


def test_a_long_sound_keeps_its_phase():
    patch = static(30 * RATE, carrier=7.777, modulator=6.543, amplitude=1, index=8)
    np.testing.assert_allclose(render(patch), obvious_render(patch), atol=2e-5)


@pytest.mark.parametrize("index", [0, 0.5, 2.405, 8])
def test_sidebands_have_bessel_amplitudes_and_signs(index):
    sound = render(static(carrier=8, modulator=0.3, amplitude=0.7, index=index))
    sines = -2 * np.fft.rfft(sound).imag / RATE  # a bin for each hertz
    orders = np.arange(-15, 16)
    np.testing.assert_allclose(sines[800 + 30 * orders], 0.7 * jv(orders, index), atol=1e-6)


def test_random_patches_fill_the_stated_ranges():
    rng = np.random.default_rng(0)
    elements = [each for _ in range(60) for each in random_patch("dynamic-8", rng).elements]
    drawn = np.array(
        [
            (e.carrier, e.modulator, e.amplitude, e.index, *e.index_envelope.model_dump().values())
            for e in elements
        ]
    )
    shares = drawn / [8, 8, 1, 8, 0.5, 0.25, 1, 0.25]
    np.testing.assert_allclose(
        np.quantile(shares, [0, 0.5, 1], axis=0).T, [[0, 0.5, 1]] * 8, atol=0.08
    )
