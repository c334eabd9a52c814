"""From a recording as someone saved it to a target that can be matched."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from matcher.common.errors import SettingError, SoundError
from matcher.sound import RATE, audio
from matcher.sound.spectra import FRAME

NOTE_SECONDS = 3.0
EXCERPT_SECONDS = 1.0
MIN_SECONDS, MAX_SECONDS = 0.05, 30.0
PEAK = 0.8  # within reach of one element, whose amplitude is at most 1
FADE_SECONDS = 0.1
PAUSE_SECONDS = 0.05

# Fractions of the recording's peak.
LOUD, ONSET, TAIL = 0.1, 0.01, 0.003
BODY = 0.1  # of the loudest frame's level


@dataclass(frozen=True)
class Target:
    """Mono samples at 44.1 kHz, and each thing that was done to get them."""

    samples: np.ndarray
    preparation: list[str]


def prepare_sound(
    source: audio.Source,
    *,
    steady: bool = False,
    seconds: float | None = None,
    as_is: bool = False,
    name: str | None = None,
) -> Target:
    """Read a recording and make it a target: a steady excerpt, or the note from its onset."""
    if seconds is not None and not MIN_SECONDS <= seconds <= MAX_SECONDS:
        raise SettingError(f"seconds must be from {MIN_SECONDS} to {MAX_SECONDS:g}, not {seconds}")
    name = name or audio.name_of(source)
    channels, rate = audio.read_sound(source, name=name)
    audio.check_audible(channels, rate, name)
    done: list[str] = []
    sound = _mixed(channels, done)
    if as_is and len(sound) > MAX_SECONDS * rate:
        raise SoundError(
            f"{name}: too long to match as it is: {len(sound) / rate:.0f} s, "
            f"and the limit is {MAX_SECONDS:g} s"
        )
    if not as_is:
        sound = _trimmed(sound, rate, done)
        audio.check_length(len(sound), rate, name)
    if rate != RATE:
        sound = audio.resample(sound, rate, RATE)
        done.append(f"resampled from {rate} Hz")
    if as_is:
        return Target(sound, done)
    if steady:
        sound = _steady_excerpt(sound, round((seconds or EXCERPT_SECONDS) * RATE), done)
    else:
        sound = _opening(sound, round((seconds or NOTE_SECONDS) * RATE), done)
    audio.check_audible(PEAK * sound / audio.peak(channels - channels.mean(axis=0)), RATE, name)
    gain = PEAK / audio.peak(sound)
    done.append(f"changed the level by {20 * np.log10(gain):+.1f} dB for the search")
    return Target(gain * sound, done)


def _mixed(channels: np.ndarray, done: list[str]) -> np.ndarray:
    weights = audio.mixing_weights(channels)
    for number, weight in enumerate(weights, 1):
        if weight == 0:
            done.append(f"left out channel {number}, which is empty")
        elif weight < 0:
            done.append(f"inverted channel {number}, which is in opposite phase")
    if np.count_nonzero(weights) > 1:
        done.append(f"mixed {np.count_nonzero(weights)} channels to mono")
    return audio.mix(channels, weights)


def _trimmed(sound: np.ndarray, rate: int, done: list[str]) -> np.ndarray:
    """The sound without DC offset or surrounding silence."""
    # Padding goes first, since it need not share the recording's offset.
    changes = np.flatnonzero(np.diff(sound))
    first, last = changes[0] + 1, max(changes[0] + 2, changes[-1] + 1)
    level = np.abs(sound[first:last] - sound[first:last].mean())
    start = first + _onset(level, rate)
    end = first + np.flatnonzero(level >= TAIL * level.max())[-1] + 1
    for place, length in ("before", start), ("after", len(sound) - end):
        if length >= rate / 1000:
            done.append(f"trimmed {length / rate:.3f} s of silence {place} the note")
    offset = sound[start:end].mean()
    if abs(offset) > TAIL * level.max():
        done.append(f"removed a DC offset of {offset:.2g}")
    return sound[start:end] - offset


def _onset(level: np.ndarray, rate: int) -> int:
    """Where the sound that leads without a pause to the first loud sample begins."""
    loud = np.argmax(level >= LOUD * level.max())
    heard = np.flatnonzero(level[: loud + 1] >= ONSET * level.max())
    pauses = np.flatnonzero(np.diff(heard) > PAUSE_SECONDS * rate)
    return int(heard[pauses[-1] + 1 if len(pauses) else 0])


def _opening(sound: np.ndarray, length: int, done: list[str]) -> np.ndarray:
    if len(sound) <= length:
        return sound
    fade = min(round(FADE_SECONDS * RATE), length // 4)
    done.append(f"kept the first {length / RATE:.2f} s of {len(sound) / RATE:.2f} s, fading out")
    return (
        sound[:length] * np.r_[np.ones(length - fade), np.cos(np.linspace(0, np.pi / 2, fade)) ** 2]
    )


def _steady_excerpt(sound: np.ndarray, length: int, done: list[str]) -> np.ndarray:
    """Of the stretches centred in the note's middle third, the one whose level varies least."""
    if len(sound) < 8 * FRAME:
        return sound
    levels = sound[: len(sound) // FRAME * FRAME].reshape(-1, FRAME).std(axis=1)
    first, last = np.flatnonzero(levels >= BODY * levels.max())[[0, -1]]
    body = last + 1 - first
    length = min(length, max(2, body // 2) * FRAME)
    stretches = sliding_window_view(levels, -(-length // FRAME))
    unsteadiness = (stretches.std(axis=1) + 1e-12) / (stretches.mean(axis=1) + 1e-12)
    from_middle = np.abs(np.arange(len(stretches)) + (stretches.shape[1] - body) / 2 - first)
    unsteadiness[from_middle > max(body / 6, from_middle.min())] = np.inf
    start = int(unsteadiness.argmin()) * FRAME
    # A fade would change the frame that the search fits, so the cuts fall near zero crossings.
    start += int(np.abs(sound[start : start + FRAME // 4]).argmin())
    excerpt = sound[start : start + length]
    excerpt = excerpt[: len(excerpt) - int(np.abs(excerpt[: -FRAME // 4 : -1]).argmin())]
    done.append(
        f"took a steady {len(excerpt) / RATE:.2f} s, from {start / RATE:.2f} s into the note"
    )
    return excerpt
