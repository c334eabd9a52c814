"""A DX7 voice's settings, and the system-exclusive dumps that Dexed and the hardware load.

Fields are declared in the order of a single-voice dump, and hold its values: so `algorithm` runs
from 0 for the one that the panel calls 1, and `detune` is 7 when centred.
"""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Self

from pydantic import Field

from matcher.common.settings import spelt
from matcher.synth.envelopes import Part

OPERATORS = 6
BANK = 32
CENTRED = 7  # of detune
UNBENT = 50  # of the pitch envelope's levels
UNTRANSPOSED = 24
EIGHTHS_A_BEND = 3  # of a semitone, in each step of those levels near the middle
RATES_A_DOUBLING = 4 * 64 / 41  # of an envelope's speed

Amount = Annotated[int, Field(ge=0, le=99)]
Four = tuple[Amount, Amount, Amount, Amount]


def _up_to(most: int, default: int = 0) -> Any:
    return Field(default, ge=0, le=most)


class Operator(Part):
    rates: Four = (99, 99, 99, 99)
    levels: Four = (99, 99, 99, 0)
    break_point: Amount = 39
    left_depth: Amount = 0
    right_depth: Amount = 0
    left_curve: int = _up_to(3)
    right_curve: int = _up_to(3)
    rate_scaling: int = _up_to(7)
    tremolo_sensitivity: int = _up_to(3)
    velocity_sensitivity: int = _up_to(7)
    output_level: Amount = 0
    fixed: int = _up_to(1)
    coarse: int = _up_to(31, 1)
    fine: Amount = 0
    detune: int = _up_to(14, CENTRED)

    def packed(self) -> list[int]:
        return [
            *self.rates,
            *self.levels,
            self.break_point,
            self.left_depth,
            self.right_depth,
            self.right_curve << 2 | self.left_curve,
            self.detune << 3 | self.rate_scaling,
            self.velocity_sensitivity << 2 | self.tremolo_sensitivity,
            self.output_level,
            self.coarse << 1 | self.fixed,
            self.fine,
        ]


class Voice(Part):
    operators: list[Operator] = Field(min_length=OPERATORS, max_length=OPERATORS)
    """From the first to the sixth, though dumps begin with the sixth."""
    pitch_rates: Four = (99, 99, 99, 99)
    pitch_levels: Four = (UNBENT, UNBENT, UNBENT, UNBENT)
    algorithm: int = _up_to(31)
    feedback: int = _up_to(7)
    key_sync: int = _up_to(1, 1)
    lfo_speed: Amount = 35
    lfo_delay: Amount = 0
    vibrato: Amount = 0
    tremolo: Amount = 0
    lfo_sync: int = _up_to(1, 1)
    lfo_wave: int = _up_to(5, 4)
    vibrato_sensitivity: int = _up_to(7, 3)
    transpose: int = _up_to(48, UNTRANSPOSED)
    name: Annotated[str, spelt("[ -}]{0,10}", "may hold up to ten ASCII characters")] = "MATCH"

    @property
    def transposition(self) -> int:
        """In semitones."""
        return self.transpose - UNTRANSPOSED

    def named(self, name: str) -> Self:
        """With as much of a name as the instrument can show."""
        plain = re.sub("[^ -}]", "", unicodedata.normalize("NFKD", name))
        return self.model_copy(update={"name": plain[:10]})

    def unpacked(self) -> bytes:
        """Its 155 values, a byte each."""
        parts = [*reversed(self.operators), self]
        return bytes(value for part in parts for value in _values(part)) + self._name()

    def packed(self) -> bytes:
        """Its 128 bytes in a bank."""
        shared = [
            *self.pitch_rates,
            *self.pitch_levels,
            self.algorithm,
            self.key_sync << 3 | self.feedback,
            self.lfo_speed,
            self.lfo_delay,
            self.vibrato,
            self.tremolo,
            self.vibrato_sensitivity << 4 | self.lfo_wave << 1 | self.lfo_sync,
            self.transpose,
        ]
        own = [value for operator in reversed(self.operators) for value in operator.packed()]
        return bytes(own + shared) + self._name()

    def _name(self) -> bytes:
        return self.name.ljust(10).encode("ascii")

    def retuned(self, semitones: float) -> Self:
        """Moved by up to about an octave, to the nearest eighth of a semitone.

        A voice has no fine tuning, but steps of its pitch envelope and of `transpose` combine.
        """
        bent = self.pitch_levels[2] - UNBENT
        eighths = round(8 * semitones) + EIGHTHS_A_BEND * bent
        bend = next(each for each in range(-3, 5) if (eighths - EIGHTHS_A_BEND * each) % 8 == 0)
        levels = tuple(min(max(level + bend - bent, 0), 99) for level in self.pitch_levels)
        transpose = min(max(self.transpose + (eighths - EIGHTHS_A_BEND * bend) // 8, 0), 48)
        return self.model_copy(update={"pitch_levels": levels, "transpose": transpose})

    def hurried(self, factor: float) -> Self:
        """With releases that are so many times as fast."""
        more = math.ceil(RATES_A_DOUBLING * math.log2(factor))
        operators = [
            each.model_copy(update={"rates": (*each.rates[:3], min(each.rates[3] + more, 99))})
            for each in self.operators
        ]
        return self.model_copy(update={"operators": operators})


SILENCE = Voice(operators=[Operator()] * OPERATORS)


def _values(part: Part) -> Iterator[int]:
    for _, value in part:
        if isinstance(value, int | tuple):
            yield from value if isinstance(value, tuple) else [value]


def single_dump(voice: Voice) -> bytes:
    """A `.syx` file of one voice: 163 bytes."""
    return _dump(0, voice.unpacked())


def bank_dumps(voices: Sequence[Voice]) -> list[bytes]:
    """`.syx` files of 32 voices each: 4,104 bytes. Silent voices fill the last."""
    filled = [voice.packed() for voice in [*voices, *[SILENCE.named("")] * (-len(voices) % BANK)]]
    return [_dump(9, b"".join(filled[at : at + BANK])) for at in range(0, len(filled), BANK)]


def _dump(form: int, data: bytes) -> bytes:
    """Yamaha's header for channel 1, the length in seven-bit halves, the data and its checksum."""
    header = [0xF0, 0x43, 0, form, *divmod(len(data), 128)]
    return bytes([*header, *data, -sum(data) % 128, 0xF7])
