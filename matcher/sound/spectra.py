"""Relative spectral error (Mitchell 2010, eq. 6.3 and 6.4), and the spectra behind it.

Sounds are mono at 44.1 kHz. This is the measure in plain float64; a search uses the kernel's.
"""

from numbers import Integral
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from matcher.common.errors import SettingError, SoundError

FRAME = 1024
HOP = FRAME // 2
BINS = FRAME // 2 + 1
WINDOW, MAX_WINDOW = 5, 64
MAX_FRAMES = 10_000
QUIET_FRAME = 0.01

Frames = int | Literal["all"]


def frame_starts(samples: int, frames: Frames) -> np.ndarray:
    """The first sample of each frame of a sound of this length."""
    if samples < FRAME:
        raise SoundError(f"the sound is too short: {samples} samples, and one frame takes {FRAME}")
    if frames == "all":
        return np.arange(0, samples - FRAME + 1, HOP)
    if not isinstance(frames, Integral) or not 1 <= frames <= MAX_FRAMES:
        raise SettingError(f"frames must be 'all' or from 1 to {MAX_FRAMES}, not {frames!r}")
    if frames == 1:
        return np.zeros(1, dtype=np.int64)
    centres = (2 * np.arange(frames) + 1) * samples // (2 * frames)
    return np.clip(centres - HOP, 0, samples - FRAME)


def smoothing_weights(window: int) -> np.ndarray:
    """The weights of a bin and of its neighbours 1, 2, ... bins away (eq. 6.4)."""
    if not isinstance(window, Integral) or not 1 <= window <= MAX_WINDOW:
        raise SettingError(f"window must be from 1 to {MAX_WINDOW}, not {window!r}")
    return np.r_[2.0, (window - np.arange(1, window)) / window]


def smoothed_spectra(
    sound: np.ndarray, *, frames: Frames = "all", window: int = WINDOW
) -> np.ndarray:
    """The smoothed magnitudes of bins 0 to 512, one row a frame."""
    weights = smoothing_weights(window)
    starts = frame_starts(len(sound), frames)
    magnitudes = np.abs(np.fft.rfft(sliding_window_view(sound, FRAME)[starts] * np.hamming(FRAME)))
    spectra = weights[0] * magnitudes
    for away, weight in enumerate(weights[1:], 1):
        spectra[:, away:] += weight * magnitudes[:, :-away]
        spectra[:, :-away] += weight * magnitudes[:, away:]
    return spectra


def frame_scales(target_spectra: np.ndarray) -> np.ndarray:
    """What each frame's error is relative to: its norm, floored so that silence cannot dominate."""
    norms = np.linalg.norm(target_spectra, axis=1)
    if not np.isfinite(norms).all():
        raise SoundError("the target holds samples that are not finite numbers")
    if not norms.any():
        raise SoundError("the target is silent in every frame that is measured")
    return np.maximum(norms, QUIET_FRAME * norms.max())


def relative_spectral_error(
    target: np.ndarray, sound: np.ndarray, *, frames: Frames = "all", window: int = WINDOW
) -> float:
    """How far `sound` is from `target`: 0 for the same spectra, and about 1 for silence.

    The sound is cut, or padded with silence, to the target's length.
    """
    return float(np.mean(frame_errors(target, sound, frames=frames, window=window)))


def frame_errors(
    target: np.ndarray, sound: np.ndarray, *, frames: Frames = "all", window: int = WINDOW
) -> np.ndarray:
    """The relative spectral error of each frame."""
    sound = np.pad(sound[: len(target)], (0, max(0, len(target) - len(sound))))
    wanted, got = (smoothed_spectra(each, frames=frames, window=window) for each in (target, sound))
    return np.linalg.norm(wanted - got, axis=1) / frame_scales(wanted)
