"""Spectrograms, and the mel and auditory bands that metrics gather their bins into."""

from functools import cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from matcher.sound import RATE

FFT_SIZE = 2048
MEL_BANDS = 128
LOWEST, HIGHEST = 50, 16_000  # hertz, of auditory bands


def spectrogram(sound: np.ndarray, size: int = FFT_SIZE) -> np.ndarray:
    """Magnitudes, one row a frame: `abs(librosa.stft(sound, n_fft=size)).T`.

    librosa's own spends many seconds compiling when first imported, in every new installation.
    """
    from scipy import fft

    frames = sliding_window_view(np.pad(sound.astype(np.float32), size // 2), size)[:: size // 4]
    return np.abs(fft.rfft(frames * np.hanning(size + 1)[:-1].astype(np.float32)))


@cache
def mel_filters() -> Any:
    """A sparse matrix with a row for each band and a column for each bin."""
    from librosa.filters import mel
    from scipy.sparse import csr_array

    return csr_array(mel(sr=RATE, n_fft=FFT_SIZE, n_mels=MEL_BANDS))


def mel_powers(sound: np.ndarray) -> np.ndarray:
    """One row a band, and one column a frame."""
    return mel_filters() @ np.square(spectrogram(sound).T)


@cache
def auditory_filters(size: int, bands: int) -> Any:
    """Likewise for gammatone filters, evenly spaced in equivalent rectangular bandwidths (ERB).

    Being sparse, its products are the same on any number of threads.
    """
    from scipy.sparse import csr_array

    centres = np.geomspace(LOWEST + 229, HIGHEST + 229, bands)[:, None] - 229
    widths = np.maximum(24.7 + centres / 9.265, 0.7 * RATE / size)  # none falls between two bins
    gains = (1 + ((np.fft.rfftfreq(size, 1 / RATE) - centres) / widths) ** 2) ** -4
    return csr_array(np.where(gains > 1e-8, gains, 0).astype(np.float32))
