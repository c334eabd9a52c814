import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from matcher.common.errors import SettingError, SoundError
from matcher.sound.spectra import frame_starts, relative_spectral_error

NOISE = np.random.default_rng(0).normal(size=(2, 4000))


def spelt_out_error(target, sound, starts, window):
    def spectrum(samples):
        hamming = 0.54 - 0.46 * np.cos(2 * np.pi * np.arange(1024) / 1023)
        bins = np.abs(np.fft.fft(samples * hamming))[:513]
        # Eq. 6.4 as printed counts the bin itself on both sides.
        padded = np.pad(bins, window)
        return sum(
            (window - v) / window * (np.roll(padded, v) + np.roll(padded, -v))[window:-window]
            for v in range(window)
        )

    pairs = [(spectrum(target[n : n + 1024]), spectrum(sound[n : n + 1024])) for n in starts]
    loudest = max(np.linalg.norm(t) for t, _ in pairs)
    return np.mean(
        [np.linalg.norm(t - s) / max(np.linalg.norm(t), 0.01 * loudest) for t, s in pairs]
    )


@pytest.mark.parametrize(
    ("samples", "frames", "starts"),
    [
        (5000, 1, [0]),
        (2559, "all", [0, 512, 1024]),
        (2560, "all", [0, 512, 1024, 1536]),
        (44100, 4, [5000, 16025, 27050, 38075]),
        (2000, 4, [0, 238, 738, 976]),
    ],
)
def test_where_frames_start(samples, frames, starts):
    assert frame_starts(samples, frames).tolist() == starts


@given(st.sampled_from([1, 2, 10, "all"]), st.integers(1, 64))
def test_the_error_is_that_of_the_definition(frames, window):
    target, sound = NOISE[0] * (np.arange(4000) < 2000), NOISE[1]  # with silent frames
    expected = spelt_out_error(target, sound, frame_starts(4000, frames), window)
    assert relative_spectral_error(target, sound, frames=frames, window=window) == pytest.approx(
        expected
    )


@given(st.floats(-3, 3))
def test_a_copy_at_another_level_errs_by_the_difference(gain):
    assert relative_spectral_error(NOISE[0], gain * NOISE[0]) == pytest.approx(
        abs(abs(gain) - 1), abs=1e-9
    )


def test_a_sound_is_cut_or_padded_to_the_target():
    assert relative_spectral_error(NOISE[0], NOISE.ravel()) == 0
    assert relative_spectral_error(NOISE[0], NOISE[0, :0]) == 1


@pytest.mark.parametrize(
    ("target", "options", "error", "cause"),
    [
        (NOISE[0, :1023], {}, SoundError, "too short"),
        (np.zeros(2000), {}, SoundError, "silent"),
        (np.full(2000, np.nan), {}, SoundError, "not finite"),
        (NOISE[0], {"frames": 0}, SettingError, "frames"),
        (NOISE[0], {"frames": "most"}, SettingError, "frames"),
        (NOISE[0], {"window": 65}, SettingError, "window"),
    ],
)
def test_what_cannot_be_measured_is_refused(target, options, error, cause):
    with pytest.raises(error, match=cause):
        relative_spectral_error(target, NOISE[1], **options)
