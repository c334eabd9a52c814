"""From points of the unit cube to the voices that the kernel plays."""

import numpy as np

from matcher.synth.compiled.compiling import kernel, routine
from matcher.synth.compiled.kernel import Voices
from matcher.synth.envelopes import ADSR_LIMITS
from matcher.synth.models import DEPTH, FREQUENCY, MAX_INDEX, MODULATOR, Model

_ATTACK, _DECAY, _, _RELEASE = ADSR_LIMITS.values()
_ADSR_WIDTH = Model("dynamic", 1).width


@routine
def decode(
    oscillator: np.ndarray, o: int, knots: np.ndarray, times: np.ndarray, levels: np.ndarray
) -> None:
    """The breakpoints of a carrier's or modulator's envelope, scaled by its depth."""
    depth = oscillator[DEPTH] * (MAX_INDEX if o == MODULATOR else 1.0)
    if len(oscillator) == _ADSR_WIDTH:
        length = knots[-1]
        times[0], levels[0] = 0.0, 0.0
        times[1], levels[1] = oscillator[2] * _ATTACK * length, depth
        times[2], levels[2] = times[1] + oscillator[3] * _DECAY * length, depth * oscillator[4]
        times[3], levels[3] = (1 - oscillator[5] * _RELEASE) * length, depth * oscillator[4]
        times[4], levels[4] = length, 0.0
    else:
        for k in range(len(knots)):
            times[k] = knots[k]
            levels[k] = depth * (oscillator[2 + k] if len(oscillator) > 2 else 1.0)


@kernel
def decode_voices(unfolded: np.ndarray, knots: np.ndarray, top: float) -> Voices:
    """A batch of unfolded points as voices. `top` is the highest frequency, in turns a sample."""
    count, elements = unfolded.shape[:2]
    shape = (count, elements, 2, len(knots))
    voices = Voices(np.empty((count, elements, 2)), np.empty(shape), np.empty(shape))
    for p in range(count):
        for e in range(elements):
            for o in range(2):
                voices.frequencies[p, e, o] = unfolded[p, e, o, FREQUENCY] * top
                decode(unfolded[p, e, o], o, knots, voices.times[p, e, o], voices.levels[p, e, o])
    return voices
