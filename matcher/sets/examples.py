"""Four sounds to match when there are no recordings at hand. None of them is made by FM."""

from os import PathLike
from pathlib import Path

import numpy as np

from matcher.sound import RATE
from matcher.sound.audio import peak, write_sound

SECONDS = 2.0


def example_sounds(folder: str | PathLike[str]) -> list[Path]:
    """Write pluck.wav, brass.wav, bowed.wav and cymbal.wav, the same every time."""
    t = np.arange(round(SECONDS * RATE)) / RATE
    paths = []
    for make in (pluck, brass, bowed, cymbal):
        sound = make(t, np.random.default_rng(0)) * _rise(SECONDS - t, 0.25)
        paths.append(Path(folder) / f"{make.__name__}.wav")
        write_sound(paths[-1], 0.5 * sound / peak(sound))
    return paths


def pluck(t: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A slightly stiff string at G3, plucked near one end. High partials die first."""
    n = np.arange(1, 31)[:, None]
    frequencies = 196.0 * n * np.sqrt(1 + 2e-5 * n**2)
    levels = np.sin(np.pi * n * 0.17) / n**1.3 * np.exp(-t * (1.4 + 0.3 * n + 0.012 * n**2))
    return (levels * np.sin(2 * np.pi * frequencies * t)).sum(axis=0) * _rise(t, 0.002)


def brass(t: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """F4, scooped up to pitch, and brighter the harder it is blown."""
    n = np.arange(1, 19)[:, None]
    breath = _rise(t, 0.06) * (0.8 + 0.2 * np.exp(-5 * t)) * _rise(SECONDS - t, 0.35)
    phase = _phase(349.23 * (1 - 0.02 * np.exp(-t / 0.04)))
    levels = breath ** (0.6 + 0.3 * n) * n / (1 + (n / 3.4) ** 3.6)
    return (levels * np.sin(n * phase)).sum(axis=0)


def bowed(t: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A sawtooth at D5, with growing vibrato, heard through the resonances of a violin's body."""
    n = np.arange(1, 17)[:, None]
    pitch = 587.33 * (1 + 0.005 * _rise(t, 0.8) * np.sin(2 * np.pi * 5.6 * t))
    modes = [(480, 160, 1.0), (1100, 250, 0.7), (2500, 600, 1.3), (3600, 500, 0.6)]
    body = sum(height / (1 + ((n * pitch - at) / width) ** 2) for at, width, height in modes)
    string = (body / n * np.sin(n * _phase(pitch))).sum(axis=0)
    return (string + 0.004 * _noise(t, rng, 2500)) * _rise(t, 0.18) * _rise(SECONDS - t, 0.4)


def cymbal(t: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Many inharmonic modes under a wash of noise."""
    sound = 4 * _noise(t, rng, 6500) * np.exp(-3.2 * t)
    for frequency in 400 + 11_000 * rng.random(120) ** 1.4:
        level = rng.random() * np.exp(-t * (1.6 + frequency / 4000))
        sound += level * np.sin(2 * np.pi * (frequency * t + rng.random()))
    return sound * _rise(t, 0.002)


def _rise(t: np.ndarray, seconds: float) -> np.ndarray:
    return np.sin(np.pi / 2 * np.clip(t / seconds, 0, 1)) ** 2


def _phase(frequency: np.ndarray) -> np.ndarray:
    return 2 * np.pi * np.cumsum(frequency) / RATE


def _noise(t: np.ndarray, rng: np.random.Generator, centre: float) -> np.ndarray:
    """Noise of unit power, in a band about two octaves wide."""
    octaves = np.log2((np.fft.rfftfreq(len(t), 1 / RATE) + 1) / centre)
    noise = np.fft.irfft(np.fft.rfft(rng.standard_normal(len(t))) * np.exp(-(octaves**2)), len(t))
    return noise / noise.std()
