"""Any patch at another pitch and length.

The attack and the release keep their times. Between them, a held note runs back and forth through
its sustain, which keeps the rate of its vibrato, and a struck note goes on decaying.
"""

import math
import re
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np

from matcher.common.errors import SettingError
from matcher.sound import RATE
from matcher.sound.pitch import estimate_pitch, frequency_of, key_of, strongest_frequency
from matcher.synth.models import Model
from matcher.synth.noise import band_centres
from matcher.synth.patch import MAX_CURVE, MAX_SECONDS, Patch, PitchCurve
from matcher.synth.rendering import render
from matcher.synth.space import Space

LOWEST, HIGHEST = 8.0, 13_000.0  # hertz: the range of MIDI
SHORTEST = 0.01  # seconds
LEVEL_STEP = 0.025  # seconds over which the level is measured: a period of the lowest notes
DAMPING = 0.12  # seconds in which a struck note is stopped
FORESIGHT = 0.075  # seconds by which noise and brightness start to fall before the level does
MOST_KNOTS = 2000  # in the sustain of a very long note
_SEMITONES = dict(zip("cdefgab", (0, 2, 4, 5, 7, 9, 11), strict=True))


def note_frequency(note: str | float) -> float:
    """In hertz, of a name such as G3, F#3 or Bb2, a MIDI number, or text such as "196 Hz"."""
    text = str(note).strip().lower()
    if name := re.fullmatch(r"([a-g])([#♯sb♭]?)(-?\d)", text):
        accidental = 0 if not name[2] else -1 if name[2] in "b♭" else 1
        text = str(12 * (int(name[3]) + 1) + _SEMITONES[name[1]] + accidental)
    if number := re.fullmatch(r"(\d{1,3}(?:\.\d*)?)|(\d+(?:\.\d*)?) *hz", text):
        hertz = float(number[2]) if number[2] else frequency_of(float(number[1]))
        if LOWEST <= hertz <= HIGHEST:
            return hertz
    raise SettingError(
        f"{note!r:.40} is not a note: give a name such as G3, F#3 or Bb2, a MIDI number from 0 to "
        f"127, or a frequency such as 196Hz"
    )


def play(patch: Patch, *, note: str | float | None = None, seconds: float | None = None) -> Patch:
    """The patch sounding at `note` and lasting `seconds`, as a natural patch if either is given."""
    if note is None and seconds is None:
        return patch
    if seconds is not None and not (
        isinstance(seconds, Real) and SHORTEST <= seconds <= MAX_SECONDS
    ):
        raise SettingError(f"seconds must be from {SHORTEST} to {MAX_SECONDS}, not {seconds!r}")
    hertz = None if note is None else note_frequency(note)
    if patch.voice:
        return _voice_played(patch, hertz, seconds)
    sound, patch = render(patch), as_natural(patch)
    if hertz:
        pitch = sounding_pitch(patch, sound)
        patch = _transposed(patch, hertz / pitch).model_copy(update={"pitch": hertz})
    if seconds is not None and round(seconds * RATE) != patch.samples:
        patch = _lasting(patch, Course.of(sound, seconds), seconds)
    return patch


def sounding_pitch(patch: Patch, sound: np.ndarray) -> float:
    """In hertz. A patch that records none is heard: a drum's pitch is its strongest partial."""
    return patch.pitch or estimate_pitch(sound) or strongest_frequency(sound)


def _voice_played(patch: Patch, hertz: float | None, seconds: float | None) -> Patch:
    """A DX7 voice needs only another key, with a little retuning, and another hold."""
    assert patch.voice and patch.note is not None and patch.hold is not None
    update: dict[str, Any] = {}
    if hertz:
        key = patch.note + key_of(hertz) - key_of(sounding_pitch(patch, render(patch)))
        note = min(max(round(key), 0), 127)
        voice = patch.voice.retuned(key - note)
        update |= {"voice": voice, "note": note, "fundamental": frequency_of(note), "pitch": hertz}
    if seconds is not None:
        whole = max(patch.samples / RATE - patch.hold, 0)
        release = min(whole, seconds / 2)
        if release < whole:  # or the note would be cut off while it still rang
            update["voice"] = update.get("voice", patch.voice).hurried(whole / release)
        update |= {"samples": round(seconds * RATE), "hold": seconds - release}
    return patch.model_copy(update=update)


def as_natural(patch: Patch) -> Patch:
    """The same sound with its times in seconds. It no longer aliases, if it did."""
    model = Model.parse(patch.model)
    if model.natural:
        return patch
    if model.dx7:
        raise SettingError("a dx7 patch is a voice for Dexed, and has no elements to work on")
    space = Space(model, patch.samples)
    rows = [
        space.breakpoints(envelope) / [[RATE], [1]]
        for each in patch.elements
        for envelope in (each.amplitude_envelope, each.index_envelope)
    ]
    for row in rows:  # a jump becomes a ramp far shorter than a sample
        row[0] += 1e-10 * np.arange(row.shape[1])
    times = np.unique(np.concatenate([row[0] for row in rows]))
    patch = patch.model_copy(update={"model": f"natural-{model.elements}"})
    return _with_envelopes(patch, times, np.array([np.interp(times, *row) for row in rows]))


def _transposed(patch: Patch, ratio: float) -> Patch:
    """The noise moves with the pitch, and keeps its power."""
    if (fundamental := patch.fundamental * ratio) > RATE / 2:
        raise SettingError(
            f"the note is too high for this patch: its fundamental would be {fundamental:,.0f} Hz"
        )
    noise = patch.noise
    if noise:
        centres = band_centres(len(noise.layers[0].gains))
        rows = (
            np.interp(centres / ratio, centres, each.gains, right=-200) for each in noise.layers
        )
        layers = [
            each.model_copy(update={"gains": (row - 10 * math.log10(ratio)).tolist()})
            for each, row in zip(noise.layers, rows, strict=True)
        ]
        noise = noise.model_copy(update={"layers": layers})
    return patch.model_copy(update={"fundamental": fundamental, "noise": noise})


@dataclass(frozen=True)
class Course:
    """When a note's parts begin, in seconds, and how fast it dies away if it was struck."""

    attack: float
    """When it is first nearly as loud as it gets within the new length."""
    sustain: float
    release: float
    end: float
    decay: float
    """In nepers a second; 0 for a held note."""

    @classmethod
    def of(cls, sound: np.ndarray, seconds: float) -> Self:
        end, parts = len(sound) / RATE, max(round(len(sound) / RATE / LEVEL_STEP), 8)
        pieces = np.array_split(np.resize(sound, max(len(sound), parts)), parts)
        levels = np.array([np.sqrt(np.mean(piece**2)) for piece in pieces]) + 1e-12
        levels, times = levels / levels.max(), (np.arange(parts) + 0.5) * end / parts
        peak, heard = levels.argmax(), levels[: 1 + np.searchsorted(times, seconds)]
        attack = times[np.argmax(heard >= 0.95 * heard.max())] + LEVEL_STEP
        if peak < parts / 5 and np.median(levels[3 * parts // 10 : 7 * parts // 10]) < 0.4:
            release = end - min(DAMPING, end / 8)
            late, last = np.log(np.interp([release / 2, release], times, levels))
            decay = max(2 * (late - last), -last / 2, 0.5) / release
            return cls(attack, times[peak], release, end, decay)
        body = np.flatnonzero(levels >= 0.8 * np.median(levels[levels > 0.25]))
        sustain, falling = times[body[[0, -1]]]
        return cls(attack, sustain, max(sustain, falling - FORESIGHT), end, 0.0)

    @property
    def span(self) -> float:
        """How much of the sustain repeats. Its first quarter may still be settling."""
        return 0.0 if self.decay else 0.75 * (self.release - self.sustain)

    def original(self, times: np.ndarray) -> np.ndarray:
        """For times in a note that is never released, the times in this one that they repeat."""
        if not (span := self.span):
            return np.minimum(times, self.release)
        back = span - np.abs((times - self.release) % (2 * span) - span)
        return np.where(times <= self.release, times, self.release - back)

    def knots(self, own: np.ndarray, until: float) -> np.ndarray:
        """Breakpoints for such a note, up to `until`: its own, and then as closely spaced."""
        spacing = max(self.end / 100, (until - self.release) / MOST_KNOTS)
        added = np.arange(self.release, until, spacing)
        return np.r_[own[own < min(self.release, until)], added, until]


def _lasting(patch: Patch, course: Course, seconds: float) -> Patch:
    own, levels = np.array(patch.times), _envelopes(patch)
    is_index = np.isin(np.arange(len(levels)), 1 + 2 * np.arange(len(patch.elements)))

    def at(times: np.ndarray) -> np.ndarray:
        return np.array([np.interp(times, own, row) for row in levels])

    # A note too short for both keeps its attack, and hurries its release.
    whole = course.end - course.release
    release = min(whole, max(seconds - course.attack, seconds / 5))
    times = course.knots(own, seconds - release)
    body = at(course.original(times))
    body[~is_index] *= np.exp(-course.decay * np.maximum(times - course.release, 0))
    ending = np.r_[own[(own > course.release) & (own < course.end)], course.end]
    fall = np.minimum(at(ending) / np.maximum(at(np.array([course.release])), 1e-12), 1)
    times = np.r_[times, seconds - (course.end - ending) * release / whole]
    patch = _with_envelopes(patch, times, np.c_[body, body[:, -1:] * fall])
    update: dict[str, Any] = {"samples": round(seconds * RATE)}
    if curve := patch.pitch_curve:
        step = max(curve.step, seconds / (MAX_CURVE - 2))
        places = course.original(np.arange(0, seconds + step, step)) / curve.step
        cents = np.interp(places, np.arange(len(curve.cents)), curve.cents)
        update["pitch_curve"] = PitchCurve(step=step, cents=cents.tolist())
    return patch.model_copy(update=update)


def _envelopes(patch: Patch) -> np.ndarray:
    """Of a natural patch: each element's amplitude and index, and then each layer of noise."""
    rows = [
        row for each in patch.elements for row in (each.amplitude_envelope, each.index_envelope)
    ]
    return np.array(rows + [each.envelope for each in (patch.noise.layers if patch.noise else [])])


def _with_envelopes(patch: Patch, times: np.ndarray, envelopes: np.ndarray) -> Patch:
    rows, noise = iter(envelopes.tolist()), patch.noise
    elements = [
        each.model_copy(update={"amplitude_envelope": next(rows), "index_envelope": next(rows)})
        for each in patch.elements
    ]
    if noise:
        layers = [each.model_copy(update={"envelope": next(rows)}) for each in noise.layers]
        noise = noise.model_copy(update={"layers": layers})
    return patch.model_copy(update={"times": times.tolist(), "elements": elements, "noise": noise})
