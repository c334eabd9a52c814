import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from matcher.common.errors import SettingError, SoundError
from matcher.search.breakpoints import place_breakpoints
from matcher.search.objective import Objective
from matcher.sound.spectra import BINS, relative_spectral_error, smoothed_spectra
from matcher.synth.envelopes import BREAKPOINTS
from matcher.synth.models import Model
from matcher.synth.rendering import random_patch, render

NOISE = np.random.default_rng(0).normal(size=9000)


@given(
    st.builds(Model, st.sampled_from(["static", "dynamic", "shaped"]), st.integers(1, 8)),
    st.sampled_from([1, 3, 10, "all"]),
    st.sampled_from([1, 2, 5, 17, 64]),
    st.sampled_from([55.0, 440.0, 2756.25]),
    st.integers(0, 2**32),
)
def test_the_search_measures_what_its_patch_sounds_like(model, frames, window, fundamental, seed):
    options = {"frames": frames, "window": window}
    objective = Objective(NOISE, model, fundamental=fundamental, **options)
    points = np.random.default_rng(seed).random((2, model.dimensions))
    sounds = [render(objective.patch(point)) for point in points]
    expected = [relative_spectral_error(NOISE, sound, **options) for sound in sounds]
    np.testing.assert_allclose(objective(points), expected, rtol=1e-5)
    spectra, wanted = (
        objective.spectra(objective.space.unfold(points))[1],
        smoothed_spectra(sounds[1], **options),
    )
    np.testing.assert_allclose(spectra[:, :BINS], wanted, atol=1e-5 * wanted.max())
    assert not spectra[:, BINS:].any()


def test_points_may_come_in_any_layout():
    objective = Objective(NOISE, "dynamic-2", frames=3)
    points = np.random.default_rng(1).random((5, 24), dtype=np.float32)
    expected = objective(points.astype(float))
    for same in (points, np.asfortranarray(points), points.tolist()):
        np.testing.assert_array_equal(objective(same), expected)
    assert objective(points[:0]).shape == (0,)


def test_a_sketch_estimates_the_whole_error():
    rng = np.random.default_rng(2)
    objective = Objective(render(random_patch("dynamic-2", rng)), "dynamic-2", frames="all")
    sketch, points = objective.sketch(80), rng.random((20, 24))
    assert len(sketch.starts) <= 80 < len(objective.starts)
    np.testing.assert_allclose(sketch(points), objective(points), rtol=0.1)


def test_breakpoints_crowd_where_the_sound_changes():
    t = np.arange(88200) / 88200
    wavering = 1 + 0.5 * np.sin(2 * np.pi * 30 * t) * (np.abs(t - 0.7) < 0.1)
    times = place_breakpoints(wavering * np.sin(2 * np.pi * 2000 * t))
    assert len(times) == BREAKPOINTS
    assert (np.abs(times - 0.7) < 0.11).sum() >= 20


@given(st.integers(1024, 60_000))
def test_breakpoints_rise_from_0_to_1_at_any_length(samples):
    times = place_breakpoints(np.resize(NOISE, samples))
    assert (len(times), times[0], times[-1]) == (BREAKPOINTS, 0, 1)
    assert (np.diff(times) > 0).all()


def test_swapped_and_silent_elements_are_not_distinct():
    a, b, silent, other_silent = (
        [0.1, 0.5, 0.2, 0.3],
        [0.6, 0.5, 0.1, 0.2],
        [0.3, 0, 0.3, 1],
        [1, 0, 0, 0],
    )
    points = np.array([a + b, b + a, a + silent, other_silent + a, b + silent])
    objective = Objective(0.1 * NOISE, "static-2", frames=1)
    assert objective.distinct(points, 5) == [0, 2, 4]
    assert objective.distinct(points, 2) == [0, 2]


def test_what_cannot_be_searched_is_refused():
    with pytest.raises(SoundError, match="mono"):
        Objective(np.c_[NOISE, NOISE], "static-1", frames=1)
    with pytest.raises(SettingError, match="fundamental"):
        Objective(NOISE, "static-1", frames=1, fundamental=0)
    with pytest.raises(ValueError, match="shape"):
        Objective(NOISE, "static-1", frames=1)(np.zeros((2, 8)))
