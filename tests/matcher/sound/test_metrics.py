import pickle
import subprocess
import sys
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest

import matcher
from matcher import METRICS, MatcherError, SettingError, as_mono, measure, relative_spectral_error
from matcher.sound.metrics import Measurer, Metric, find_metric, find_metrics, measure_pairs
from tests.matcher.sets.plain import note

NOISE = np.random.default_rng(0).normal(0, 0.01, 22050)
TARGET, SOUND = note() + NOISE, note(470) + NOISE[::-1] / 2


@pytest.mark.parametrize("name", [name for name in METRICS if name != "pitch_difference"])
def test_a_metric_is_zero_at_the_target_and_grows_away_from_it(name):
    other = note(700, level=0.1)
    sounds = [(1 - share) * TARGET + share * other for share in (0, 0.1, 0.5, 1)]
    values = [METRICS[name](TARGET, sound) for sound in sounds]
    assert values[0] == 0
    assert values == sorted(set(values))


def test_halving_a_sound_gives_the_values_worked_by_hand():
    assert measure(NOISE, NOISE / 2) == pytest.approx(
        {
            "relative_spectral_error": 0.5,
            "unsmoothed_error": 0.5,
            "one_frame_error": 0.5,
            "ten_frame_error": 0.5,
            "multi_resolution_stft": 0.5 + np.log(2),
            "log_mel_distance": 6.0206,
            "mfcc_distance": 0,
            "blended_distance": 6.0206 + 5 * 0.5,
            "centroid_difference": 0,
            "loudness_difference": 6.02,
            "timbre_distance": 0,
        },
        abs=1e-3,
    )


def test_the_metrics_agree_with_librosa_s_own_features():
    import librosa

    def features(y):
        decibels = librosa.power_to_db(librosa.feature.melspectrogram(y=y, sr=44100), top_db=None)
        mean = abs(librosa.stft(y)).mean(axis=1, keepdims=True)
        centroid = librosa.feature.spectral_centroid(S=mean, sr=44100).item()
        return decibels, librosa.feature.mfcc(S=decibels)[1:], np.log2(centroid)

    mel, mfcc, centroid = (a - b for a, b in zip(features(TARGET), features(SOUND), strict=True))
    expected = {
        "log_mel_distance": abs(mel).mean(),
        "mfcc_distance": np.linalg.norm(mfcc, axis=0).mean(),
        "centroid_difference": abs(centroid),
    }
    assert measure(TARGET, SOUND, expected) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("sound", [SOUND[:10], np.tile(SOUND, 3), 0 * SOUND, np.zeros(0)], ids=len)
def test_silence_and_unequal_lengths_give_numbers(sound):
    values = measure(TARGET, sound)
    assert list(values) == list(METRICS)
    assert np.isfinite(list(values.values())).all()


def test_an_undefined_metric_is_left_out():
    assert METRICS.keys() - measure(np.pad(TARGET, 2000), SOUND) == {"one_frame_error"}


def test_channels_in_opposite_phase_do_not_cancel():
    assert np.allclose(as_mono(np.c_[TARGET, -TARGET], 44100), TARGET)


def test_a_misspelt_metric_is_refused():
    with pytest.raises(SettingError, match="did you mean 'mfcc_distance'"):
        measure(TARGET, SOUND, ["mfcc_distanse"])


@pytest.mark.parametrize("cents", [0, -7, 73, -1099])
def test_pitch_difference_is_in_cents(cents):
    assert METRICS["pitch_difference"](note(440), note(440 * 2 ** (cents / 1200))) == abs(cents)


def test_noise_is_an_octave_from_any_pitch_and_has_no_pitch_to_miss():
    assert measure(TARGET, NOISE)["pitch_difference"] == 1200
    assert "pitch_difference" not in measure(NOISE, TARGET)


def test_the_error_is_the_one_that_searches_minimise():
    assert METRICS["ten_frame_error"](TARGET, SOUND[:9000]) == pytest.approx(
        relative_spectral_error(TARGET, SOUND[:9000], frames=10)
    )


def test_each_sound_is_analysed_once():
    analysed = []

    def level(sound):
        analysed.append(sound)
        return sound.std()

    above = Metric("Above", lambda a, b: b - a, analyse=level)
    ratio = Metric("Level ratio", lambda a, b: b / a, analyse=level)
    measurer = Measurer(TARGET, [above, ratio])
    assert [measurer(gain * TARGET)["level_ratio"] for gain in (1, 2, 3)] == [1, 2, 3]
    assert len(analysed) == 4


def test_pairs_of_unequal_lengths_are_measured_as_they_are_one_by_one():
    sounds = {"a": TARGET, "b": SOUND[:9000], "c": NOISE}
    pairs = list(permutations(sounds, 2))
    assert measure_pairs(sounds, pairs) == {
        (a, b): measure(sounds[a], sounds[b], facets=True) for a, b in pairs
    }


def test_a_name_may_be_in_any_letter_case():
    assert find_metric(" Log_Mel_Distance").name == "log_mel_distance"


SCRIPT = """
from functools import cache
from matcher.sound.metrics import Metric

@cache
def scale():
    return 2

def peaks(target, sound):
    sound *= scale()
    return abs(sound).max() / abs(target).max()

def broken(target, sound):
    return 1 / 0

def wordy(target, sound):
    return "far"

mfcc_distance = Metric("Longer", lambda a, b: b - a, "samples", analyse=len)
"""


@pytest.fixture
def script(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "mine.py").write_text(SCRIPT)
    return tmp_path / "mine.py"


def test_a_script_s_metric_works_where_the_script_is_not(script):
    sent = pickle.dumps(find_metrics(["mine:peaks", "mine.py:mfcc_distance"]))
    script.unlink()
    code = "import pickle, sys, numpy, matcher; one = numpy.ones(2000); "
    code += "print(matcher.measure(one, one[:1500], pickle.load(sys.stdin.buffer)))"
    root = Path(matcher.__file__).parents[1]
    done = subprocess.run([sys.executable, "-c", code], input=sent, capture_output=True, cwd=root)
    assert done.stdout.strip() == b"{'peaks': 2.0, 'own_mfcc_distance': -500.0}"


def test_a_script_cannot_change_the_sound(script):
    sound = TARGET.copy()
    assert measure(TARGET, sound, ["mine:peaks"]) == {"peaks": 2}
    assert (sound == TARGET).all()


def test_an_installed_package_s_metric_is_found_by_name(script, monkeypatch):
    record = script.parent / "ears-1.0.dist-info"
    record.mkdir()
    (record / "METADATA").write_text("Name: ears\nVersion: 1.0\n")
    (record / "entry_points.txt").write_text("[matcher.metrics]\nPeak-Ratio = ears:peaks\n")
    script.rename("ears.py")
    monkeypatch.syspath_prepend(script.parent)
    metric = find_metric("peak-ratio")
    assert (metric.name, metric(TARGET, TARGET)) == ("peak_ratio", 2)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("mine:peak", "has no 'peak'; did you mean 'peaks'"),
        ("yours:peaks", "yours: cannot be imported: ModuleNotFoundError"),
        ("mine:", "should name a module and a function"),
        ("mine:broken", r"broken failed: ZeroDivisionError.*mine.py, line 14"),
        ("mine:wordy", "should give one number, not 'far'"),
    ],
)
def test_a_faulty_script_is_explained(script, name, message):
    with pytest.raises(MatcherError, match=message):
        measure(TARGET, SOUND, [name])
