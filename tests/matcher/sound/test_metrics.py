import numpy as np
import pytest

from matcher import METRICS, SettingError, as_mono, measure
from tests.matcher.sets.plain import note

NOISE = np.random.default_rng(0).normal(0, 0.01, 22050)
TARGET, SOUND = note() + NOISE, note(470) + NOISE[::-1] / 2


@pytest.mark.parametrize("name", METRICS)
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
            "centroid_difference": 0,
            "loudness_difference": 6.02,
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
