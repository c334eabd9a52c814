"""Anchors, measured from outside the filter: by what comes out for an impulse and for tones."""

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from evalapp.methods.processing import add_noise, low_pass
from evalapp.storage.folder import data_folder
from evalapp.studies import catalogue
from tests.support import make_set, new_study, part


def assert_meets_mask(decibels, cutoff):
    """BS.1534-3's mask for 3.5 kHz, on a response with a value for each hertz. It scales to 7."""
    assert np.abs(decibels[: cutoff + 1]).max() < 0.1
    assert decibels[cutoff * 8 // 7 :].max() < -25
    assert decibels[cutoff * 9 // 7 :].max() < -50


def study_on(app, tmp_path, target, rate):
    make_set(tmp_path / "set", 1, 1)
    soundfile.write(tmp_path / "set/tone1/0.wav", target, rate, "PCM_24")
    study = new_study(app, tmp_path, part("mushra"))
    with app.app_context():
        return catalogue.contents(study), data_folder().sounds


@pytest.mark.parametrize("rate", [44_100, 48_000, 96_000])
def test_the_anchors_that_participants_hear_meet_the_mask_and_are_not_late(app, tmp_path, rate):
    impulse = np.zeros((rate, 2))
    impulse[rate // 2, 0] = 0.5
    contents, folder = study_on(app, tmp_path, impulse, rate)
    (trial,) = contents.materials.parts["mushra"].trials
    level = soundfile.read(folder / trial.target)[0].max()
    files = {stimulus.name: stimulus.file for stimulus in trial.stimuli}
    for name, cutoff in ("anchor35", 3_500), ("anchor70", 7_000):
        anchor, anchor_rate = soundfile.read(folder / files[name])
        assert (anchor.shape, anchor_rate) == (impulse.shape, rate)
        assert anchor[:, 0].argmax() == rate // 2 and not anchor[:, 1].any()
        assert_meets_mask(20 * np.log10(np.abs(np.fft.rfft(anchor[:, 0])) / level + 1e-12), cutoff)


@given(rate=st.integers(8_000, 192_000), hertz=st.floats(20, 3_500), frames=st.integers(1, 9_000))
def test_a_tone_below_the_cutoff_comes_through_sample_for_sample(rate, hertz, frames):
    tone = np.sin(2 * np.pi * hertz * np.arange(frames) / rate)[:, None]
    anchor = low_pass(tone, rate, cutoff=3_500)
    assert anchor.shape == tone.shape
    settled = slice(rate // 100, -(rate // 100))
    np.testing.assert_allclose(anchor[settled], tone[settled], atol=0.001)


def test_a_sound_with_no_room_above_the_cutoff_is_its_own_anchor():
    samples = np.random.default_rng(0).normal(size=(800, 1))
    np.testing.assert_array_equal(low_pass(samples, 8_000, cutoff=7_000), samples)


@pytest.mark.parametrize(
    ("partials", "warned"),
    [([440], ["anchor35", "anchor70"]), ([440, 5_000], ["anchor70"]), ([440, 9_000], [])],
)
def test_the_experimenter_is_told_when_a_dull_sound_equals_its_anchor(
    app, tmp_path, partials, warned
):
    time = np.arange(22_050) / 44_100
    tone = sum(0.05 * 440 / hertz * np.sin(2 * np.pi * hertz * time) for hertz in partials)
    contents, _ = study_on(app, tmp_path, tone, 44_100)
    warnings = contents.step("mushra").warnings(contents.materials.parts["mushra"].trials)
    assert [warning.split()[0] for warning in warnings] == warned
    assert all(warning.endswith("1 of 1 trial: tone1") for warning in warnings)


def test_a_catch_trials_noise_is_ten_decibels_below_the_sound():
    tone = 0.1 * np.sin(np.arange(44_100) / 10)[:, None]
    noise = add_noise(tone, 44_100) - tone
    assert 20 * np.log10(noise.std() / tone.std()) == pytest.approx(-10, abs=0.1)
