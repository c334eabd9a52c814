import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from matcher import loudness, prepare_target, read_sound, write_sound
from matcher.common.errors import SoundError
from matcher.sound.loudness import gain_to
from tests.matcher.sets.plain import error, note, save

NOTE = note()
PADDED = np.pad(NOTE, (30_000, 50_000))


@pytest.mark.parametrize("model", ["dynamic-1", "static-1"])
@pytest.mark.parametrize(
    ("samples", "rate", "record"),
    [
        (PADDED, 44100, "trimmed 0.680 s of silence before"),
        (PADDED + np.random.default_rng(0).normal(0, 1e-4, len(PADDED)), 44100, "silence after"),
        (PADDED + 0.2, 44100, "removed a DC offset of 0.2"),
        (np.pad(NOTE + 0.2, 9000), 44100, "removed a DC offset of 0.2"),
        (NOTE / 1000, 44100, "changed the level by +"),
        (np.c_[0 * NOTE, NOTE], 44100, "left out channel 1"),
        (np.c_[NOTE, -NOTE], 44100, "inverted channel 2"),
        (np.tile(NOTE[:, None], 6), 44100, "mixed 6 channels"),
        (note(rate=96_000), 96_000, "resampled from 96000 Hz"),
        (note(rate=8000), 8000, "resampled from 8000 Hz"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_untidy_file_gives_the_clean_file_s_target(tmp_path, samples, rate, record, model):
    clean = prepare_target(save(tmp_path / "clean.wav", NOTE, subtype="FLOAT"), model).samples
    target = prepare_target(save(tmp_path / "untidy.wav", samples, rate, "FLOAT"), model)
    shared = min(len(clean), len(target.samples))
    assert len(target.samples) == pytest.approx(len(clean), abs=256)
    assert error(clean[:shared], target.samples[:shared]) < 0.02
    assert record in "; ".join(target.preparation)


def test_a_long_note_is_cut_with_a_fade_and_a_click_before_it_is_dropped(tmp_path):
    sound = np.r_[np.zeros(100), 0.02, np.zeros(20_000), note(seconds=5)]
    target = prepare_target(save(tmp_path / "a.wav", sound), "shaped-2").samples
    assert len(target) == 3 * 44100
    assert abs(target[:500]).max() > 0.5
    assert abs(target[-100:]).max() < 0.001


def test_a_static_target_is_the_steady_middle(tmp_path):
    t = np.arange(4 * 44100) / 44100
    sound = np.sin(2 * np.pi * 440 * t) * np.interp(t, [0, 1.7, 2.9, 4], [0, 0.5, 0.5, 0])
    target = prepare_target(save(tmp_path / "a.wav", sound), "static-1").samples
    assert len(target) == pytest.approx(44100, abs=256)
    assert abs(target[:1024]).max() == pytest.approx(abs(target[-1024:]).max(), rel=0.01)
    assert max(abs(target[0]), abs(target[-1])) < 0.03


def test_as_is_changes_nothing(tmp_path):
    target = prepare_target(save(tmp_path / "a.wav", PADDED + 0.1, subtype="DOUBLE"), as_is=True)
    assert np.array_equal(target.samples, PADDED + 0.1)
    assert target.preparation == []


@pytest.mark.parametrize(
    ("samples", "cause"),
    [
        (np.zeros(9000), "silent"),
        (np.full(9000, 0.3), "silent"),
        (NOTE * 1e-4, "silent"),
        (np.zeros(0), "too short"),
        (NOTE[:100], "too short"),
        (np.r_[np.zeros(9000), 0.5, -0.5, np.zeros(9000)], "too short"),
        (np.zeros(181 * 8000), "too long"),
        (np.r_[NOTE, np.nan], "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_file_and_the_cause(tmp_path, samples, cause):
    with pytest.raises(SoundError, match=rf"bad\.wav: {cause}"):
        prepare_target(save(tmp_path / "bad.wav", samples, 8000, "FLOAT"))


@given(
    st.lists(st.tuples(st.integers(0, 60), st.integers(0, 255)), max_size=4),
    st.integers(0, 9000),
    st.sampled_from(["static-1", "dynamic-1"]),
)
def test_a_damaged_file_is_prepared_or_refused(changes, cut, model):
    file = io.BytesIO()
    write_sound(file, note(seconds=0.1))
    content = bytearray(file.getvalue())
    for place, byte in changes:
        content[place] = byte
    try:
        target = prepare_target(io.BytesIO(content[: len(content) - cut]), model, name="a.wav")
    except SoundError as refusal:
        assert str(refusal).startswith("a.wav: ")
    else:
        assert abs(target.samples).max() == pytest.approx(0.8)


@pytest.mark.parametrize("bits", [16, 24])
def test_written_samples_are_rounded_to_the_nearest_step(tmp_path, bits):
    sound = np.c_[np.r_[NOTE, 2.0], np.r_[-NOTE, -2.0]]
    write_sound(tmp_path / "a.wav", sound, 48_000, bits)
    samples, rate = read_sound(tmp_path / "a.wav")
    assert rate == 48_000
    assert abs(samples - sound)[:-1].max() <= 2.0**-bits
    assert samples[-1] == pytest.approx([1, -1], abs=1e-4)


@pytest.mark.parametrize("seconds", [0.4, 2])
def test_loudness_is_that_of_the_standard_s_calibration_tone(seconds):
    tone = np.sin(2 * np.pi * 1000 * np.arange(round(48_000 * seconds)) / 48_000)
    assert loudness(tone, 48_000) == pytest.approx(-3.01, abs=0.1)
    assert gain_to(-23.01, 1e-5 * tone, 48_000) == pytest.approx(1e4, rel=0.01)
