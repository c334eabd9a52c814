"""The FM models: how their oscillators are joined, and the ranges that searches keep to.

An element has two oscillators, the carrier and then the modulator. Each oscillator has a
frequency, a depth (the carrier's amplitude, the modulator's index) and its envelope's parameters,
in that order. In a natural model the envelope carries the depth, and a phase takes its place;
the noise and the pitch curve follow the last element.
"""

import re
from dataclasses import dataclass
from typing import Self

from matcher.common.errors import SettingError
from matcher.synth.envelopes import ENVELOPE_PARAMETERS, NATURAL_BREAKPOINTS

FUNDAMENTAL = 440.0
MAX_ELEMENTS = 8
MAX_RATIO = 8.0
MAX_INDEX = 8.0

NATURAL_HIGHEST = 20_000.0  # hertz
NATURAL_INDEX = 12.0
# With 52 breakpoints, these keep a natural-6 patch under 1,500 numbers.
NOISE_LAYERS, NOISE_BANDS = 4, 96
CURVE_POINTS = 180  # ten for each cycle of a 3 s note's vibrato
DX7_OWN, DX7_SHARED = 14, 19  # parameters of each operator, and of the whole voice

FREQUENCY, DEPTH, ENVELOPE = 0, 1, slice(2, None)
"""Where an oscillator's parameters lie."""
PHASE = DEPTH
CARRIER, MODULATOR = 0, 1


@dataclass(frozen=True)
class Model:
    """A kind of synthesiser and its element count."""

    kind: str
    elements: int

    @classmethod
    def parse(cls, name: "str | Model") -> Self:
        """The model that a name such as `dynamic-3` stands for."""
        if str(name).strip().lower() == "dx7":
            return cls("dx7", 3)  # its six operators, in pairs for the cooperative algorithms
        parts = re.fullmatch(r"([a-z]+)-([0-9]{1,3})", str(name).strip().lower())
        if parts and parts[1] in ENVELOPE_PARAMETERS and 1 <= int(parts[2]) <= MAX_ELEMENTS:
            return cls(parts[1], int(parts[2]))
        raise SettingError(
            f"there is no model {name!r}: use natural-N, static-N, dynamic-N or shaped-N, "
            f"with N from 1 to {MAX_ELEMENTS}, or dx7"
        )

    def __str__(self) -> str:
        return self.name

    @property
    def name(self) -> str:
        return self.kind if self.dx7 else f"{self.kind}-{self.elements}"

    @property
    def steady(self) -> bool:
        """Whether its sounds never change, so that it is fitted to a steady excerpt."""
        return self.kind == "static"

    @property
    def natural(self) -> bool:
        """Whether it has a pitch curve and noise."""
        return self.kind == "natural"

    @property
    def dx7(self) -> bool:
        """Whether its patches are voices for Dexed's engine, and have no elements of ours."""
        return self.kind == "dx7"

    @property
    def default_objective(self) -> str:
        return "blended_distance" if self.natural or self.dx7 else "relative_spectral_error"

    @property
    def width(self) -> int:
        """How many parameters an oscillator has."""
        return DX7_OWN if self.dx7 else 2 + ENVELOPE_PARAMETERS[self.kind]

    @property
    def dimensions(self) -> int:
        shared = NOISE_LAYERS * (NOISE_BANDS + NATURAL_BREAKPOINTS) + CURVE_POINTS
        return self.elements * 2 * self.width + shared * self.natural + DX7_SHARED * self.dx7

    def oscillators(self) -> tuple[list[int], list[int]]:
        """Where the carrier's and the modulator's parameters lie within one element's."""
        return list(range(self.width)), list(range(self.width, 2 * self.width))
