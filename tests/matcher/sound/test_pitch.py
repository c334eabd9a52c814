import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from matcher.sound.pitch import estimate_pitch, harmonic_pitch
from matcher.sound.pitch_curve import find_curve

TIME = np.arange(22050) / 44100


@given(st.floats(27.5, 3500), st.sampled_from([(1,), (1, 0.5, 0.3), (0.4, 1, 0.3), (0, 1, 1, 1)]))
def test_a_harmonic_tone_is_placed_within_three_cents(pitch, amplitudes):
    tone = sum(a * np.sin(2 * np.pi * h * pitch * TIME + h) for h, a in enumerate(amplitudes, 1))
    assert abs(1200 * np.log2(estimate_pitch(tone) / pitch)) < 3


@pytest.mark.parametrize(
    "sound",
    [
        np.random.default_rng(0).normal(size=22050),
        np.sin(2 * np.pi * (200 + 400 * TIME) * TIME),
        np.zeros(5000),
        np.ones(5000),
    ],
    ids=["noise", "sweep", "silence", "constant"],
)
def test_some_sounds_have_no_pitch(sound):
    assert estimate_pitch(sound) is None


@pytest.mark.parametrize("semitones", [(0, 6), (0, 4), (0, 4, 7)])
def test_a_tempered_chord_nearly_repeats_but_has_no_harmonics(semitones):
    notes = 220 * 2 ** (np.array(semitones) / 12)
    chord = sum(np.sin(2 * np.pi * h * each * TIME) / h for each in notes for h in range(1, 5))
    assert estimate_pitch(chord) < 60
    assert harmonic_pitch(chord) is None


@pytest.mark.parametrize("stiffness", [0, 1e-4])
def test_a_low_string_has_harmonics_even_without_its_first_two(stiffness):
    partials = (55 * h * np.sqrt(1 + stiffness * h * h) for h in range(3, 14))
    string = sum(np.sin(2 * np.pi * each * TIME) / each for each in partials)
    assert harmonic_pitch(string) == pytest.approx(55, rel=0.01)


@pytest.mark.parametrize(
    ("pitch", "depth", "harmonics"), [(440, 38, 1), (110, 30, 1), (440, 120, 8), (60, 25, 20)]
)
def test_the_curve_follows_a_vibrato_to_its_extremes(pitch, depth, harmonics):
    cents = depth * np.sin(2 * np.pi * 6 * TIME)
    phase = 2 * np.pi * np.cumsum(pitch * 2 ** (cents / 1200)) / 44100
    curve = find_curve(sum(np.sin(h * phase) / h for h in range(1, harmonics + 1)), 50)
    misses = (curve - np.interp(np.linspace(0, 0.5, 50), TIME, cents))[3:-3]
    assert np.ptp(misses) < 0.15 * depth


def test_recordings_have_the_pitch_that_they_are_named_by(shared):
    names = ["C", "Db", "D", "Eb", "E", "F", "Fs", "G", "Ab", "A", "Bb", "B"]
    paths = list((shared / "recordings").glob("*.wav"))
    assert len(paths) >= 17
    for path in paths:
        note = path.stem.split("-")[-1]
        named = 12 * (int(note[-1]) - 4) + names.index(note[:-1]) - 9
        samples, rate = soundfile.read(path, frames=3 * 44100, always_2d=True)
        pitch = estimate_pitch(samples.mean(axis=1)) * rate / 44100
        assert 12 * np.log2(pitch / 440) == pytest.approx(named, abs=0.3), path.name
