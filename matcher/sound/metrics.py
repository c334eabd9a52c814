"""Metrics: named distances from a target to another sound, smaller meaning closer.

Each takes (target, sound), both mono at 44.1 kHz. Spectral metrics compare over the target's
length, cutting the sound or padding it with silence.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from matcher.common.errors import SettingError, SoundError, suggest
from matcher.sound import RATE, audio
from matcher.sound.loudness import LOUDNESS, gain_to, loudness
from matcher.sound.spectra import relative_spectral_error

FLOOR = 1e-4  # -80 dB from the target's greatest magnitude: logarithms ignore what lies below
RESOLUTIONS = (512, 1024, 2048)
FFT_SIZE = 2048
MEL_BANDS = 128
MFCCS = 20
GATE = -70.0  # LUFS


@dataclass(frozen=True)
class Metric:
    label: str
    distance: Callable[[np.ndarray, np.ndarray], float]
    unit: str = ""

    def __call__(self, target: np.ndarray, sound: np.ndarray) -> float:
        return float(self.distance(target, sound))


def spectrogram(sound: np.ndarray, size: int = FFT_SIZE) -> np.ndarray:
    """Magnitudes, one row a frame: `abs(librosa.stft(sound, n_fft=size)).T`.

    librosa's own spends many seconds compiling when first imported, in every new installation.
    """
    from scipy import fft

    frames = sliding_window_view(np.pad(sound.astype(np.float32), size // 2), size)[:: size // 4]
    return np.abs(fft.rfft(frames * np.hanning(size + 1)[:-1].astype(np.float32)))


def _spectrograms(target: np.ndarray, sound: np.ndarray, size: int = FFT_SIZE) -> list[np.ndarray]:
    fitted = np.pad(sound[: len(target)], (0, max(0, len(target) - len(sound))))
    return [spectrogram(target, size), spectrogram(fitted, size)]


def multi_resolution_stft(target: np.ndarray, sound: np.ndarray) -> float:
    """Spectral convergence plus mean log-magnitude difference, averaged over three frame sizes."""
    total = 0.0
    for size in RESOLUTIONS:
        wanted, got = _spectrograms(target, sound, size)
        floor = FLOOR * wanted.max()
        total += np.sqrt(np.square(wanted - got).sum() / np.square(wanted).sum())
        total += np.abs(np.log(np.maximum(wanted, floor) / np.maximum(got, floor))).mean()
    return total / len(RESOLUTIONS)


@cache
def _mel_filters() -> Any:
    from librosa.filters import mel
    from scipy.sparse import csr_array

    return csr_array(mel(sr=RATE, n_fft=FFT_SIZE, n_mels=MEL_BANDS))


def _log_mel_difference(target: np.ndarray, sound: np.ndarray) -> np.ndarray:
    """In decibels, one row a band."""
    wanted, got = (_mel_filters() @ np.square(each.T) for each in _spectrograms(target, sound))
    floor = FLOOR**2 * wanted.max()
    return 10 * np.log10(np.maximum(wanted, floor) / np.maximum(got, floor))


def log_mel_distance(target: np.ndarray, sound: np.ndarray) -> float:
    return np.abs(_log_mel_difference(target, sound)).mean()


def mfcc_distance(target: np.ndarray, sound: np.ndarray) -> float:
    """The mean Euclidean distance between frames, without coefficient 0, which is level."""
    from scipy import fft

    difference = fft.dct(_log_mel_difference(target, sound), axis=0, norm="ortho")
    return np.linalg.norm(difference[1:MFCCS], axis=0).mean()


def centroid_difference(target: np.ndarray, sound: np.ndarray) -> float:
    """Octaves between the centroids of the mean spectra; silence counts as the lowest bin."""
    centroids = []
    for spectrum in (each.mean(axis=0, dtype=float) for each in _spectrograms(target, sound)):
        centroid = np.average(np.arange(len(spectrum)), weights=spectrum) if spectrum.any() else 0
        centroids.append(max(1, centroid))
    return abs(math.log2(centroids[1] / centroids[0]))


def loudness_difference(target: np.ndarray, sound: np.ndarray) -> float:
    """To 0.01 LU, so that sounds made equally loud tie and are not ranked by rounding noise."""
    level = loudness(gain_to(LOUDNESS, target) * sound)  # a faint pair would fall under the gate
    return round(abs(max(level, GATE) - LOUDNESS), 2)


METRICS = {
    "relative_spectral_error": Metric("Relative spectral error", relative_spectral_error),
    "unsmoothed_error": Metric("Unsmoothed error", partial(relative_spectral_error, window=1)),
    "one_frame_error": Metric("One-frame error", partial(relative_spectral_error, frames=1)),
    "ten_frame_error": Metric("Ten-frame error", partial(relative_spectral_error, frames=10)),
    "multi_resolution_stft": Metric("Multi-resolution STFT distance", multi_resolution_stft),
    "log_mel_distance": Metric("Log-mel distance", log_mel_distance, "dB"),
    "mfcc_distance": Metric("MFCC distance", mfcc_distance),
    "centroid_difference": Metric("Centroid difference", centroid_difference, "octaves"),
    "loudness_difference": Metric("Loudness difference", loudness_difference, "LU"),
}


def check_metric(name: str) -> str:
    if name not in METRICS:
        raise SettingError(f"there is no metric {name!r}; {suggest(name, METRICS)}")
    return name


def measure(
    target: np.ndarray, sound: np.ndarray, names: Iterable[str] | None = None
) -> dict[str, float]:
    """The named metrics, or all of them, to six decimals.

    An error on one or ten frames is left out where the target is silent in those frames.
    """
    if target.ndim != 1 or sound.ndim != 1:
        raise SoundError("metrics take mono sounds; convert them with as_mono")
    audio.check_length(len(target), RATE, "the target")
    if not target.any():
        raise SoundError("the target is silent")
    values = {}
    for name in map(check_metric, METRICS if names is None else names):
        try:
            values[name] = round(METRICS[name](target, sound), 6)
        except SoundError:
            continue
    return values


def compare(
    target: audio.Source,
    sounds: Sequence[audio.Source],
    names: Sequence[str] | None = None,
    *,
    progress: Callable[[int, int], None] | None = None,
) -> list[dict[str, float]]:
    """Measure sound files against a target file, at the levels that they have."""
    samples, rate = audio.read_sound(target)
    audio.check_audible(samples, rate, audio.name_of(target))
    wanted = audio.as_mono(samples, rate)
    results = []
    for sound in sounds:
        results.append(measure(wanted, audio.as_mono(*audio.read_sound(sound)), names))
        if progress:
            progress(len(results), len(sounds))
    return results
