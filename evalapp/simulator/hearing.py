"""How simulated listeners hear: by a metric, plus noise."""

import io
from dataclasses import dataclass, field
from hashlib import blake2b
from random import Random
from threading import Lock

import numpy as np

import matcher
from evalapp.errors import EvalappError
from evalapp.methods.page import TARGET
from evalapp.studies.huggins import BAND
from matcher.common.errors import SoundError, suggest

RATE = 44_100
PLAIN_DIFFERENCE = 0.1
SHORTEST = 2048  # samples that every metric can measure


class Hearing:
    """What a whole crowd perceives alike, worked out once for each pair of sounds."""

    def __init__(self, metric: str) -> None:
        if metric not in matcher.METRICS:
            hint = suggest(metric, matcher.METRICS)
            raise EvalappError(f"there is no metric {metric!r}; {hint}")
        self.metric = matcher.METRICS[metric]
        # Metrics have their own units. This pair of very different sounds is 1 in them all.
        tone = 0.1 * np.sin(2 * np.pi * 1000 * np.arange(RATE) / RATE)
        self.unit = self.metric(tone, np.random.default_rng(0).normal(scale=0.005, size=RATE))
        self._known: dict[tuple[bytes, bytes], float] = {}
        self._lock = Lock()

    def distance(self, wav: bytes, other: bytes | None) -> float:
        key = blake2b(wav).digest(), blake2b(other or b"").digest()
        with self._lock:
            if key not in self._known:
                self._known[key] = self._measure(wav, other)
        return self._known[key]

    def _measure(self, wav: bytes, other: bytes | None) -> float:
        if other is None:
            return _dullness(_mono(wav))
        try:
            return self.metric(_mono(other), _mono(wav)) / self.unit
        except SoundError:  # silent where this metric looks
            return float(wav != other)


@dataclass
class PageEar:
    """An `Ear` on the sounds of one page."""

    hearing: Hearing
    sounds: dict[str, bytes]
    noise: float
    random: Random
    slots: list[str] = field(init=False)
    has_target: bool = field(init=False)

    def __post_init__(self) -> None:
        self.slots = [slot for slot in self.sounds if slot != TARGET]
        self.has_target = TARGET in self.sounds

    def distance(self, slot: str, other: str = TARGET) -> float:
        exact = self.hearing.distance(self.sounds[slot], self.sounds.get(other))
        # People are surer of small differences, and hear none between a sound and itself.
        return exact + self.random.gauss(0, self.noise * min(1, exact / PLAIN_DIFFERENCE))


def _mono(wav: bytes) -> np.ndarray:
    samples = matcher.as_mono(*matcher.read_sound(io.BytesIO(wav)))
    return np.pad(samples, (0, max(0, SHORTEST - len(samples))))


def _dullness(samples: np.ndarray) -> float:
    """0 for a spectral centroid of 8 kHz, and 1 for one six octaves lower."""
    spectrum = np.abs(np.fft.rfft(samples)) + 1e-12
    centroid = np.average(np.fft.rfftfreq(len(samples), 1 / RATE), weights=spectrum)
    return float(np.clip(np.log2(8000 / max(centroid, 1)) / 6, 0, 1))


def huggins_interval(wav: bytes) -> int:
    """Which of three noises holds the tone: the one in which the ears differ within its band."""
    samples, rate = matcher.read_sound(io.BytesIO(wav))
    powers = []
    for third in np.array_split(samples[:, 0] - samples[:, 1], 3):
        hertz = np.fft.rfftfreq(len(third), 1 / rate)
        powers.append(np.abs(np.fft.rfft(third))[(hertz >= BAND[0]) & (hertz <= BAND[1])].sum())
    return int(np.argmax(powers)) + 1
