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
PAUSE = 1.68  # a stage between equal levels lasts as long as a fall of so many octaves
VELOCITY_STEP = 1 / 16  # what any sensitivity to velocity adds to a level, at velocity 100

_SETTINGS = np.arange(100)
_QUARTERS, _DEPTHS = _SETTINGS * 41 // 64, _SETTINGS * 165 // 64
_EIGHTHS = np.interp(_SETTINGS, [0, 5, 15, 20, 99], [0, 20, 41, 48, 127]).round()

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
