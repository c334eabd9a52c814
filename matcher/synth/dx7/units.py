"""What a voice's settings mean to Dexed's engine, in octaves, seconds and hertz.

An operator's level is in octaves of amplitude above silence.
"""

import numpy as np

from matcher.sound import RATE
from matcher.synth.dx7.voice import Operator

BLOCK = 64  # samples for which the engine holds its pitch, and between its envelopes' steps
FULL = 15  # the level of an operator whose output level and envelope are both 99
UNITY = 14  # the level at which an operator swings its carrier's phase by a turn
JUMP = 1716 / 256  # the level from which every rise begins
VELOCITY_STEP = 1 / 16  # what any sensitivity to velocity adds to a level, at velocity 100

_SETTINGS = np.arange(100)
_QUARTERS, _DEPTHS = _SETTINGS * 41 // 64, _SETTINGS * 165 // 64
_EIGHTHS = np.interp(_SETTINGS, [0, 5, 15, 20, 99], [0, 20, 41, 48, 127]).round()

RATIO_GRID = np.outer([0.5, *range(1, 32)], 1 + _SETTINGS / 100).round(3)
"""An operator's frequency ratio, by its coarse and fine settings."""
FIXED_GRID = 10 ** (np.arange(32)[:, None] % 4 + _SETTINGS / 100)
"""Likewise its fixed frequency."""
SPEEDS = (4 + _QUARTERS % 4) * 2.0 ** (2 + _QUARTERS // 4) * RATE / 2**24
"""Of each rate of an operator's envelope, in octaves a second."""
# fmt: off
BEND_SPEEDS = np.r_[
    1, 2, np.arange(6, 26) // 2, 13, 13, 14, 14, 15, 16, 16, 17, 18, 18:29, 30, 31, 33, 34, 36:40,
    41, 42, 44, 46, 47:54:2, 54:77:2, 79:95:3, 98:111:4, 115:136:5, 141:172:6, 178, 185, 193, 202,
    211, 232, 243, 254, 255,
] / 21.3
"""Likewise of the pitch envelope."""
BENDS = np.r_[
    -128, -116, -104, -95, -85, -76, -68, -61, -56, -52, -49, -46, -43:-34:2, -33:36,
    38, 40, 43, 46, 49, 53, 58, 65, 73, 82, 92, 103, 115, 127,
] / 32
"""Each of its levels, in octaves."""
PAUSES = np.r_[
    40, 40, 32, 32, 27, 23, 22.5, 20, 16, 16, 13.25, 11.5, 11.4, 10, 9.5, 8, 7, 6.5, 5.75, 5, 5, 4,
    3.3, 3.3, 2.85, 2.5, 2.5, 2, 2, 1.7, 1.4, 1.4, 1.25, 1.1, 1, 0.85, 0.71, 0.7, 0.625, 0.625,
    np.r_[500, 420, 400, 350, 320, 300, 250, 210, 210, 175, 150, 150, 125, 125, 100, 90, 90, 78, 65,
          61, 51, 45, 43, 41, 32, 31, 28, 26, 21, 19, 19, 16, 13, 13, 12, 10, 10] / 1000,
    20 * np.arange(22, -1, -1) / RATE,
]
"""Of each rate: the seconds that an operator's envelope spends between two equal levels."""
# fmt: on
LFO_HERTZ = np.maximum(_DEPTHS, 1) * np.maximum(11, _DEPTHS // 4 - 29) * 25_190_424 / 2**32
LFO_DEPTHS = _DEPTHS / 256
"""Of each amount of vibrato or tremolo."""
VIBRATO_OCTAVES = np.array([0, 10, 20, 33, 55, 92, 153, 255]) / 256
TREMOLO_SHARES = np.array([0, 66, 109, 255]) / 255
"""What each sensitivity makes of the full depth."""


def levels_of(operator: Operator) -> np.ndarray:
    """The four that its envelope heads for, at velocity 100."""
    top = FULL - (127 - _EIGHTHS[operator.output_level]) / 8
    top = max(top + VELOCITY_STEP * (operator.velocity_sensitivity > 0), FULL - 127 / 8)
    return np.maximum(top - (63 - _EIGHTHS[list(operator.levels)] // 2) / 4, 1 / 16)


def speeds_of(operator: Operator) -> np.ndarray:
    """Of its four stages. One between equal levels takes as long as a fall of one octave."""
    rates, levels = list(operator.rates), levels_of(operator)
    is_pause = levels == np.r_[0, levels[:2], 0]
    return np.where(is_pause, 1 / np.maximum(PAUSES[rates], 1 / RATE), SPEEDS[rates])


def detune_step(key: float) -> float:
    """In octaves, on the key whose frequency this is."""
    octaves = np.log2(key)
    return 0.0209 / 7 * np.exp(-0.396 * octaves) * octaves


def feedbacks(algorithm: int) -> np.ndarray:
    """For each setting, the base-2 logarithm of the share of an output that is fed back."""
    return np.r_[-16, np.arange(1, 8) - (10 if algorithm in (3, 5, 31) else 8)]


def lfo_onset(delay: int) -> tuple[float, float]:
    """The seconds for which the LFO waits, and those in which it then fades in."""
    if not delay:
        return 0.0, 1e-6
    coarse, fine = divmod(99 - delay, 16)
    speed = (16 + fine) << (1 + coarse)
    return 85.25 / speed, 85.25 / max(speed // 128 * 128, 128)
