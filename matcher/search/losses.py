"""The built-in spectral metrics with their derivatives, in stages: features, then a residual.

Features are bands of a spectrogram, by band and frame. A residual compares them with the target's,
and gives the distance and its derivative by each. A loss is a weighted sum of such terms, and
equals the metric of the same name in `matcher.sound.metrics`.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import fft, sparse

from matcher.sound import metrics
from matcher.sound.spectra import (
    BINS,
    FRAME,
    WINDOW,
    Frames,
    frame_scales,
    frame_starts,
    smoothing_weights,
)
from matcher.sound.spectrograms import FFT_SIZE, auditory_filters, mel_filters
from matcher.synth.compiled.spectrogram import BLOCK, Plan, fill_bands, pull_bands
from matcher.synth.compiled.vectors import aligned

MARGIN = max(metrics.RESOLUTIONS)  # of silence on either side, for frames that overhang

Comparison = Callable[[np.ndarray], tuple[float, np.ndarray]]
Residual = Callable[[np.ndarray], Comparison]
"""Given the target's features, the function that compares a sound's with them."""


class Features:
    """The bands that `filters` make of the magnitudes, or powers, of the frames at `starts`."""

    def __init__(self, starts: np.ndarray, window: np.ndarray, filters: Any, squared: bool) -> None:
        size, filters = len(window), sparse.csr_array(filters)
        angles = -2 * np.pi * np.arange(size // 2) / size
        bits = np.arange(size.bit_length() - 1)
        self.bands, self.frames = filters.shape[0], len(starts)
        self.plan = Plan(
            np.pad(starts + MARGIN, (0, -len(starts) % BLOCK)).astype(np.intp),
            window.astype(np.float32),
            np.c_[np.cos(angles), np.sin(angles)].astype(np.float32),
            (np.arange(size)[:, None] >> bits & 1) @ (1 << bits[::-1]),
            squared,
            filters.indptr.astype(np.intp),
            filters.indices.astype(np.uint32),
            filters.data.astype(np.float32),
        )

    def __call__(self, padded: np.ndarray) -> tuple[np.ndarray, Callable[..., None]]:
        """A sound's features, and a function that adds derivatives by them to those by samples."""
        size, frames = len(self.plan.window), len(self.plan.starts)
        work = aligned(size + size // 2 + 1, BLOCK, zeros=False)
        jacobian = aligned(frames // BLOCK, size // 2 + 1, 2 * BLOCK, zeros=False)
        bands = aligned(self.bands, frames, zeros=False)
        fill_bands(padded, self.plan, work, jacobian, bands)

        def pull(by_feature: np.ndarray, by_sample: np.ndarray) -> None:
            bands[:, : self.frames], bands[:, self.frames :] = by_feature, 0
            pull_bands(bands, self.plan, work, jacobian, by_sample)

        return bands[:, : self.frames], pull


def smoothed(samples: int, frames: Frames, window: int) -> Features:
    weights = smoothing_weights(window)
    aways = np.arange(1 - window, window)
    filters = sparse.diags_array(weights[np.abs(aways)], offsets=aways, shape=(BINS, BINS))
    return Features(frame_starts(samples, frames), np.hamming(FRAME), filters, squared=False)


def centred(samples: int, size: int, filters: Any = None) -> Features:
    """The frames of `metrics.spectrogram`: their magnitudes, or their powers through filters."""
    starts = np.arange(0, samples + 1, size // 4) - size // 2
    squared = filters is not None
    filters = filters if squared else sparse.eye_array(size // 2 + 1)
    return Features(starts, np.hanning(size + 1)[:-1], filters, squared)


def relative_error(wanted: np.ndarray) -> Comparison:
    shares = (1 / frame_scales(wanted.T) / wanted.shape[1]).astype(np.float32)

    def compare(got: np.ndarray) -> tuple[float, np.ndarray]:
        misses = got - wanted
        norms = np.sqrt(np.einsum("bf,bf->f", misses, misses))
        misses *= shares / (norms + 1e-20)
        return norms @ shares, misses

    return compare


def _logarithms(wanted: np.ndarray, floor: float) -> Callable[..., tuple[np.ndarray, np.ndarray]]:
    """A function that gives the log ratios to the target above a floor, and their derivatives."""
    floor *= wanted.max()
    inverse = 1 / np.maximum(wanted, floor)

    def ratios(got: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        floored = np.maximum(got, floor)
        return np.log(floored * inverse), (got > floor) / floored

    return ratios


def log_distance(wanted: np.ndarray, floor: float = metrics.FLOOR**2) -> Comparison:
    """The mean absolute difference of natural logarithms."""
    logarithms = _logarithms(wanted, floor)

    def compare(got: np.ndarray) -> tuple[float, np.ndarray]:
        ratios, gradient = logarithms(got)
        return np.abs(ratios).mean(), np.copysign(gradient / got.size, ratios)

    return compare


def cepstral_distance(wanted: np.ndarray) -> Comparison:
    logarithms = _logarithms(wanted, metrics.FLOOR**2)
    cosines = fft.dct(np.eye(len(wanted), dtype="f"), axis=0, norm="ortho")[1 : metrics.MFCCS]

    def compare(got: np.ndarray) -> tuple[float, np.ndarray]:
        ratios, gradient = logarithms(got)
        norms = np.linalg.norm(cepstra := cosines @ ratios, axis=0)
        return norms.mean(), cosines.T @ (cepstra / (len(norms) * norms + 1e-20)) * gradient

    return compare


def convergence_and_log_distance(wanted: np.ndarray) -> Comparison:
    logarithmic, size = log_distance(wanted, metrics.FLOOR), np.linalg.norm(wanted)

    def compare(got: np.ndarray) -> tuple[float, np.ndarray]:
        distance, gradient = logarithmic(got)
        norm = np.linalg.norm(misses := got - wanted)
        return distance + norm / size, gradient + misses / (size * norm + 1e-20)

    return compare


def centroid_distance(wanted: np.ndarray) -> Comparison:
    bins = np.arange(len(wanted))

    def centroid(features: np.ndarray) -> tuple[float, float]:
        sums = features.sum(axis=1, dtype=float) + 1e-30
        return max(1, bins @ sums / sums.sum()), sums.sum()

    aim, _ = centroid(wanted)

    def compare(got: np.ndarray) -> tuple[float, np.ndarray]:
        centre, mass = centroid(got)
        gradient = np.sign(centre - aim) * (bins / centre - 1) / (mass * np.log(2))
        return abs(np.log2(centre / aim)), gradient[:, None]

    return compare


class Term(NamedTuple):
    weight: float
    features: Callable[[int], Features]
    """For a sound of so many samples."""
    residual: Residual


class Loss:
    """The distance from one target by a sum of terms."""

    def __init__(self, target: np.ndarray, terms: Sequence[Term]) -> None:
        self._scale = 1 / np.abs(target).max()  # powers of any level then fit in float32
        self._terms = []
        for weight, make, residual in terms:
            features = make(len(target))
            wanted, _ = features(self._padded(target))
            self._terms.append((weight, features, residual(wanted.copy())))

    def __call__(self, sound: np.ndarray) -> float:
        padded = self._padded(sound)
        return float(
            sum(w * compare(features(padded)[0])[0] for w, features, compare in self._terms)
        )

    def with_gradient(self, sound: np.ndarray) -> tuple[float, np.ndarray]:
        """The distance, and its derivative by each sample."""
        padded, total = self._padded(sound), 0.0
        by_sample = aligned(len(padded))
        for weight, features, compare in self._terms:
            got, pull = features(padded)
            distance, gradient = compare(got)
            total += weight * float(distance)
            pull(gradient * np.float32(weight * self._scale), by_sample)
        return total, by_sample[MARGIN:-MARGIN]

    def _padded(self, sound: np.ndarray) -> np.ndarray:
        padded = aligned(len(sound) + 2 * MARGIN)
        np.multiply(sound, np.float32(self._scale), out=padded[MARGIN:-MARGIN])
        return padded


def _mel(samples: int) -> Features:
    return centred(samples, FFT_SIZE, mel_filters())


def _auditory(samples: int) -> Features:
    size = metrics.SHORT_SIZE
    return centred(samples, size, auditory_filters(size, metrics.SHORT_BANDS))


def error_term(frames: Frames = "all", window: int = WINDOW, weight: float = 1) -> Term:
    return Term(weight, partial(smoothed, frames=frames, window=window), relative_error)


DECIBELS = 10 / np.log(10)  # in a natural logarithm of power
LOSSES = {
    "blended_distance": [
        Term(metrics.BLEND[0] * DECIBELS, _mel, log_distance),
        Term(metrics.BLEND[1] * DECIBELS, _auditory, log_distance),
        error_term(weight=metrics.BLEND[2]),
    ],
    "multi_resolution_stft": [
        Term(
            1 / len(metrics.RESOLUTIONS), partial(centred, size=size), convergence_and_log_distance
        )
        for size in metrics.RESOLUTIONS
    ],
    "log_mel_distance": [Term(DECIBELS, _mel, log_distance)],
    "mfcc_distance": [Term(DECIBELS, _mel, cepstral_distance)],
    "centroid_difference": [Term(1, partial(centred, size=FFT_SIZE), centroid_distance)],
}
"""By the metric's name. The forms of relative spectral error are made by `error_term`."""
