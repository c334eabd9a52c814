"""DX7 voices as points of the unit cube, on one key.

A setting's values share its axis unequally, so that a random point is a playable voice: mostly
loud, harmonic and steady in pitch. Settings that only matter across the keyboard are left out.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from matcher.sound import RATE
from matcher.sound.pitch import frequency_of
from matcher.synth.dx7.engine import play_voice
from matcher.synth.dx7.voice import CENTRED, OPERATORS, UNBENT, UNTRANSPOSED, Operator, Voice
from matcher.synth.patch import Patch


class Axis(NamedTuple):
    field: str
    most: int
    usual: int
    spread: float
    """How far from the usual value a value gets a quarter as much of the axis."""

    def edges(self) -> np.ndarray:
        shares = 1 / (1 + np.abs(np.arange(self.most + 1) - self.usual) / self.spread) ** 2
        return np.r_[0, np.cumsum(shares)] / shares.sum()


_OWN = [
    Axis("rates", 99, 75, 25),
    *[Axis("rates", 99, 40, 30)] * 3,
    *[Axis("levels", 99, 99, 20)] * 3,  # the fourth is 0, so that a note ends
    Axis("tremolo_sensitivity", 3, 0, 1),
    Axis("velocity_sensitivity", 1, 0, 100),  # at velocity 100, half a step of output level
    Axis("output_level", 99, 85, 15),
    Axis("fixed", 1, 0, 0.3),
    Axis("coarse", 31, 1, 3),
    Axis("fine", 99, 0, 0.5),
    Axis("detune", 14, CENTRED, 5),
]
_SHARED = [
    *[Axis("pitch_rates", 99, 70, 100)] * 4,
    *[Axis("pitch_levels", 99, UNBENT, 0.2)] * 4,
    Axis("algorithm", 31, 0, 1e6),
    Axis("feedback", 7, 7, 10),
    Axis("lfo_speed", 99, 35, 10),
    Axis("lfo_delay", 99, 0, 30),
    Axis("vibrato", 99, 0, 1),
    Axis("tremolo", 99, 0, 1),
    Axis("lfo_sync", 1, 1, 100),
    Axis("lfo_wave", 5, 4, 1),
    Axis("transpose", 48, UNTRANSPOSED, 0.2),
]
AXES = _OWN * OPERATORS + _SHARED
"""The stepped settings. The hold and the trim follow them."""
HOLD, TRIM = len(AXES), len(AXES) + 1
WIDTH = len(_OWN)
_EDGES = np.array([np.pad(axis.edges(), (0, 99 - axis.most), constant_values=2) for axis in AXES])
_MOST = np.array([axis.most for axis in AXES])


def steps_at(point: np.ndarray) -> np.ndarray:
    """The value of each stepped setting."""
    return np.minimum((_EDGES[:, 1:] <= point[:HOLD, None]).sum(axis=1), _MOST)


def with_steps(point: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """The point with these values, or with the nearest that there are."""
    rows, steps = np.arange(HOLD), np.clip(steps, 0, _MOST)
    return np.r_[(_EDGES[rows, steps] + _EDGES[rows, steps + 1]) / 2, point[HOLD:]]


@dataclass(frozen=True)
class VoiceSpace:
    """A point's sound has the RMS `level`, times a trim of up to 6 dB either way."""

    samples: int
    note: int
    level: float

    def voice(self, point: np.ndarray) -> Voice:
        steps = steps_at(point).tolist()
        rows = [steps[WIDTH * i : WIDTH * (i + 1)] for i in range(OPERATORS)]
        operators = [Operator(**_fields(_OWN, row)) for row in rows]
        return Voice(operators=operators, **_fields(_SHARED, steps[WIDTH * OPERATORS :]))

    def point(self, voice: Voice, hold: float) -> np.ndarray:
        """The point of a voice, untrimmed."""
        parts = [*((each, _OWN) for each in voice.operators), (voice, _SHARED)]
        steps = [step for part, axes in parts for step in _steps(part, axes)]
        rest = [min(hold * RATE / self.samples, 1), 0.5]
        return with_steps(np.r_[np.zeros(HOLD), rest], np.array(steps))

    def hold(self, point: np.ndarray) -> float:
        return round(float(point[HOLD]) * self.samples / RATE, 3)

    def sound(self, point: np.ndarray) -> np.ndarray:
        played, gain = self._played(point)
        return gain * played

    def patch(self, point: np.ndarray) -> Patch:
        return Patch(
            model="dx7",
            fundamental=frequency_of(self.note),
            samples=self.samples,
            gain=self._played(point)[1],
            note=self.note,
            hold=self.hold(point),
            voice=self.voice(point),
        )

    def _played(self, point: np.ndarray) -> tuple[np.ndarray, float]:
        played = play_voice(self.voice(point), self.note, self.hold(point), self.samples)
        level = max(float(np.sqrt(np.square(played).mean(dtype=float))), 1e-6)
        return played, self.level / level * 2 ** (2 * float(point[TRIM]) - 1)


def _fields(axes: list[Axis], steps: list[int]) -> dict[str, Any]:
    grouped: dict[str, list[int]] = {}
    for axis, step in zip(axes, steps, strict=True):
        grouped.setdefault(axis.field, []).append(step)
    return {name: [*row, 0][:4] if len(row) > 1 else row[0] for name, row in grouped.items()}


def _steps(part: object, axes: list[Axis]) -> list[int]:
    values = {axis.field: iter(np.ravel(getattr(part, axis.field))) for axis in axes}
    return [next(values[axis.field]) for axis in axes]
