"""How simulated listeners hear: by a metric, plus noise."""

import io
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from hashlib import blake2b
from random import Random
from threading import Lock
from typing import Any

import numpy as np

from evalapp.methods.page import TARGET
from evalapp.studies.huggins import BAND
from matcher.common.errors import MatcherError, SoundError
from matcher.sound import RATE
from matcher.sound.audio import read_mono, read_sound
from matcher.sound.metrics import Metric

PLAIN_DIFFERENCE = 0.1
SHORTEST = 2048  # samples that every metric can measure
ANALYSES_KEPT = 64


class Hearing(ABC):
    """What a whole crowd perceives alike, worked out once for each pair of sounds."""

    def __init__(self, unit: float) -> None:
        self.unit = unit  # the distance between very different sounds
        self._known: dict[tuple[bytes, bytes], float] = {}
        self._lock = Lock()

    def distance(self, wav: bytes, other: bytes | None) -> float:
        """From `other` to `wav`, in the metric's units. With no other, a quality of `wav` alone."""
        key = _data_hash(wav), _data_hash(other or b"")
        with self._lock:
            if key not in self._known:
                self._known[key] = self._measure(wav, other)
        return self._known[key]

    @abstractmethod
    def _measure(self, wav: bytes, other: bytes | None) -> float: ...


class MeasuredHearing(Hearing):
    """By a metric of the sounds themselves."""

    def __init__(self, metric: Metric) -> None:
        tone, unit = 0.1 * np.sin(2 * np.pi * 1000 * np.arange(RATE) / RATE), 0.0
        with suppress(MatcherError):  # a user's metric may refuse noise, and yet suit the study
            unit = abs(metric(tone, np.random.default_rng(0).normal(scale=0.005, size=RATE)))
        super().__init__(unit or 1.0)
        self.metric, self._analysis = metric, lru_cache(ANALYSES_KEPT)(self._analyse)

    def _measure(self, wav: bytes, other: bytes | None) -> float:
        if other is None:
            return self.unit * _dullness(_mono(wav))
        length = len(_mono(other)) if self.metric.same_length else 0
        try:
            return self.metric.between(self._analysis(other, length), self._analysis(wav, length))
        except SoundError:  # silent where this metric looks
            return self.unit * (_data_hash(wav) != _data_hash(other))

    def _analyse(self, wav: bytes, length: int) -> Any:
        return self.metric.analysis(_mono(wav), length)


class HeldHearing(Hearing):
    """By the values that a study holds, for each target (or None) and sound, by `sound_key`.

    Two stimuli are as far apart as their values, and one without a value is the furthest.
    """

    def __init__(self, values: dict[tuple[bytes | None, bytes], float]) -> None:
        super().__init__(max(values.values()) or 1.0)
        self.values = values
        self.alone = {target: 0.0 for target, _ in values}
        self.alone |= {sound: value for (_, sound), value in values.items()}

    def _measure(self, wav: bytes, other: bytes | None) -> float:
        sound, target = sound_key(wav), sound_key(other) if other else None
        if sound != target and (target, sound) in self.values:
            return self.values[target, sound]
        start = self.alone.get(target, self.unit) if target else 0.0
        return abs(self.alone.get(sound, self.unit) - start)


@dataclass
class PageEar:
    """An `Ear` on the sounds of one page."""

    hearing: Hearing
    sounds: dict[str, bytes]
    noise: float
    random: Random

    def __post_init__(self) -> None:
        self.slots = [slot for slot in self.sounds if slot != TARGET]

    def exact(self, slot: str, other: str = TARGET) -> float:
        return self.hearing.distance(self.sounds[slot], self.sounds.get(other))

    def distance(self, slot: str, other: str = TARGET) -> float:
        exact = self.exact(slot, other) / self.hearing.unit
        # People are surer of small differences, and hear none between a sound and itself.
        return exact + self.random.gauss(0, self.noise * min(1, abs(exact) / PLAIN_DIFFERENCE))


def _data_hash(wav: bytes) -> bytes:
    """Leaves out the file's header, which may differ in every download."""
    return blake2b(wav.partition(b"data")[2]).digest()


def sound_key(wav: bytes) -> bytes:
    """The same for a stored sound as for the padded file that a browser is sent."""
    return blake2b(np.trim_zeros(_mono(wav), "b").tobytes()).digest()


def _mono(wav: bytes) -> np.ndarray:
    samples = read_mono(io.BytesIO(wav))
    return np.pad(samples, (0, max(0, SHORTEST - len(samples))))


def _dullness(samples: np.ndarray) -> float:
    """0 for a spectral centroid of 8 kHz, and 1 for one six octaves lower."""
    spectrum = np.abs(np.fft.rfft(samples)) + 1e-12
    centroid = np.average(np.fft.rfftfreq(len(samples), 1 / RATE), weights=spectrum)
    return float(np.clip(np.log2(8000 / max(centroid, 1)) / 6, 0, 1))


def huggins_interval(wav: bytes) -> int:
    """Which of three noises holds the tone: the one in which the ears differ within its band."""
    samples, rate = read_sound(io.BytesIO(wav))
    powers = []
    for third in np.array_split(samples[:, 0] - samples[:, 1], 3):
        hertz = np.fft.rfftfreq(len(third), 1 / rate)
        powers.append(np.abs(np.fft.rfft(third))[(hertz >= BAND[0]) & (hertz <= BAND[1])].sum())
    return int(np.argmax(powers)) + 1
