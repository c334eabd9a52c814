"""The levels of a trial's sounds: in a set, made or imported, and in a study that plays it."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np

from matcher.sound import RATE
from matcher.sound.audio import peak
from matcher.sound.loudness import LOUDNESS, gain_to, loudness

CEILING = 0.99  # of full scale
LEVELS = {
    "equal": "each as loud as its target",
    "as-matched": "at the levels matched",
    "relative": "with one gain for each trial, so that levels within it are as they were",
    "as-is": "at the levels of their files",
}


class Level(NamedTuple):
    """What levelling needs of a sound, so that its samples need not be kept."""

    peak: float
    channels: int
    gain: float  # to the loudness of a set

    @classmethod
    def of(cls, samples: np.ndarray, rate: int = RATE) -> Self:
        channels = samples.shape[1] if samples.ndim > 1 else 1
        return cls(peak(samples), channels, gain_to(LOUDNESS, samples, rate))


def trial_gains(
    sounds: Sequence[Level], levels: str, *, target: Level | None
) -> tuple[list[float], list[str]]:
    """A gain for each of a trial's sounds, its target among them, and any line for its record.

    The target, or else the loudest sound, is brought to the loudness of a set, and `levels` says
    how the rest follow. A trial that would then clip is lowered as a whole.
    """
    lead = target or min(sounds, key=lambda sound: sound.gain)
    if levels == "equal":
        # The standard counts a mono sound once, but it is heard in both ears.
        gains = [sound.gain * math.sqrt(sound.channels / lead.channels) for sound in sounds]
    else:
        gains = [1.0 if levels == "as-is" else lead.gain] * len(sounds)
    highest = max(gain * sound.peak for gain, sound in zip(gains, sounds, strict=True))
    if highest <= (1 if levels == "as-is" else CEILING):
        return gains, []
    lowered = CEILING / highest
    note = f"lowered the whole trial by {-decibels(lowered):.1f} dB so that nothing clips"
    return [gain * lowered for gain in gains], [note]


def heard_loudness(samples: np.ndarray, rate: int) -> float:
    """In LUFS, on headphones: a mono sound goes to both ears, and is 3 LU louder than in one."""
    columns = samples.reshape(len(samples), -1)
    return loudness(columns[:, :2] if columns.shape[1] > 1 else columns[:, [0, 0]], rate)


def lowering(sounds: Iterable[np.ndarray], at_most: float = 0.0) -> float:
    """The gain in decibels, `at_most` this and at most 0, at which none of the sounds clips.

    It is rounded down to a tenth, so that every machine stores the same samples.
    """
    return math.floor(10 * min(at_most, -decibels(max(1.0, *map(peak, sounds))))) / 10


def bit_depth(subtypes: Iterable[str]) -> int:
    """The one depth, 16 or 24, that loses nothing audible of files of these soundfile subtypes."""
    return 24 if {"PCM_24", "PCM_32", "FLOAT", "DOUBLE"} & set(subtypes) else 16


def decibels(gain: float) -> float:
    return 20 * math.log10(gain)
