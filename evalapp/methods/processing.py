"""Sounds that methods make from a target. Each keeps its length, timing and channels."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from numpy.typing import NDArray

STOPBAND = 8 / 7  # of the cut-off: 4 kHz for the 3.5 kHz anchor, where the mask asks for 25 dB
ATTENUATION = 80  # decibels; a Kaiser window's ripple is then 0.001 dB, and the mask allows 0.1
NOISE_LEVEL = -10  # decibels, relative to the sound


def low_pass(samples: NDArray[Any], rate: int, *, cutoff: float) -> NDArray[Any]:
    """A MUSHRA anchor of (frames, channels) samples. The filter is symmetric, so adds no delay."""
    from scipy import signal

    nyquist = rate / 2
    width = cutoff * (STOPBAND - 1)
    if cutoff + width / 2 >= nyquist:
        return samples
    length, beta = signal.kaiserord(ATTENUATION, width / nyquist)
    taps = signal.firwin(length | 1, cutoff + width / 2, window=("kaiser", beta), fs=rate)
    return signal.oaconvolve(samples, taps[:, None], mode="same", axes=0)


def add_noise(samples: NDArray[Any], rate: int) -> NDArray[Any]:
    """An impairment that nobody who is listening can miss, whatever the sound's spectrum."""
    import numpy as np

    level = samples.std() * 10 ** (NOISE_LEVEL / 20)
    return samples + level * np.random.default_rng(0).standard_normal(samples.shape)
