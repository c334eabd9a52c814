"""The noise of natural patches: one seeded loop, split into bands that sum to it again."""

from functools import lru_cache

import numpy as np
from scipy import fft

from matcher.sound import RATE
from matcher.synth.compiled.vectors import aligned

LOOP = 1 << 17  # 3 s: too long for its repeats to be heard
EVENING = (512, 2048) * 6  # the frame size of each round
OVERLAP = 4
# The generator of Park and Miller, which any other synthesiser can repeat exactly.
MULTIPLIER, MODULUS = 48_271, 2**31 - 1


def band_centres(count: int) -> np.ndarray:
    """In hertz, evenly spaced in mels from 0 to half the sample rate."""
    return 700 * ((1 + RATE / 2 / 700) ** np.linspace(0, 1, count) - 1)


@lru_cache(maxsize=2)
def noise_bands(seed: int, count: int) -> np.ndarray:
    """A row for each band. Its filter is a triangle that reaches to its neighbours' centres."""
    spectrum = fft.rfft(even_noise(seed).astype(np.float32))
    places = np.interp(fft.rfftfreq(LOOP, 1 / RATE), band_centres(count), np.arange(count))
    places, bands = places.astype(np.float32), aligned(count, LOOP)
    for band in range(count):
        bands[band] = fft.irfft(spectrum * np.maximum(1 - np.abs(places - band), 0))
    return bands


def first_state(seed: int) -> int:
    """Each seed has its own stretch of the generator's sequence."""
    return pow(MULTIPLIER, seed * LOOP, MODULUS)


def even_noise(seed: int) -> np.ndarray:
    """White noise of unit power whose level varies little from frame to frame in any band.

    Plain noise flutters by several decibels in a narrow band, which no envelope can undo. Each
    round sets every magnitude of the spectrogram to 1 and keeps the phases.
    """
    states = np.array([first_state(seed) * MULTIPLIER % MODULUS], np.int64)
    while len(states) < LOOP:
        states = np.r_[states, states * pow(MULTIPLIER, len(states), MODULUS) % MODULUS]
    noise = states / MODULUS - 0.5
    for size in EVENING:
        window, evened = np.hanning(size + 1)[:-1], np.zeros(LOOP)
        for shift in range(0, size, size // OVERLAP):
            spectra = fft.rfft(np.roll(noise, -shift).reshape(-1, size) * window)
            evened += np.roll(fft.irfft(spectra / np.abs(spectra)) * window, shift).ravel()
        noise = evened
    return noise / noise.std()
