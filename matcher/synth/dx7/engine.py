"""Dexed's engine, through the optional package dexed-py."""

from functools import cache
from types import ModuleType
from typing import NamedTuple

import numpy as np

from matcher.common.errors import SettingError
from matcher.sound import RATE
from matcher.synth.dx7.voice import OPERATORS, Voice

VELOCITY = 100


class Wiring(NamedTuple):
    """How one of the 32 algorithms joins the operators."""

    modulates: np.ndarray
    """[i, j] is true if operator j modulates operator i, which needs j > i."""
    carriers: np.ndarray
    looped: int
    """The operator that feedback enters."""


def dexed() -> ModuleType:
    try:
        import dexed
    except ImportError:
        raise SettingError(
            "the dx7 model needs Dexed's engine, which is an extra: in evalapp's folder, run "
            'pip install ".[dx7]"'
        ) from None
    return dexed


@cache
def wiring(algorithm: int) -> Wiring:
    own = dexed().algorithms[algorithm]
    carriers = np.isin(range(OPERATORS), own.carriers)
    return Wiring(own.mod_matrix.astype(bool), carriers, own.feedback_edge[1])


def fed_back(algorithm: int) -> int:
    """The operator that feedback leaves: the one that it enters, but for algorithms 4 and 6."""
    return dexed().algorithms[algorithm].feedback_edge[0]


def play_voice(voice: Voice, note: int, hold: float, samples: int) -> np.ndarray:
    """The key `note` struck at velocity 100, and released after `hold` seconds."""
    synthesiser = dexed().DexedSynth(RATE)
    synthesiser.load_patch(dexed().Patch.from_sysex(voice.unpacked()))
    return synthesiser.render(note, VELOCITY, hold, (samples + 64) / RATE)[:samples]
