"""A patch: a model with values for its parameters, and all that rendering it needs.

The format takes any sensible value. The narrower ranges that searches keep to are the models'.
"""

from functools import partial
from itertools import pairwise
from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from matcher.sound import RATE
from matcher.synth.dx7.voice import Voice
from matcher.synth.envelopes import NEEDS, Envelope, Levels, Part, Times, kind_of
from matcher.synth.models import FUNDAMENTAL, Model

MAX_SECONDS = 600
MAX_SAMPLES = MAX_SECONDS * RATE
MAX_BANDS = 128
MAX_CURVE = 100_000

Hertz = Annotated[float, Field(gt=0, le=RATE / 2)]
Ratio = Annotated[float, Field(ge=0, le=10_000)]
Depth = Annotated[float, Field(ge=0, le=1000)]
Decibels = Annotated[float, Field(ge=-300, le=100)]
Cents = Annotated[float, Field(ge=-9600, le=9600)]
_optional: Any = partial(Field, None, exclude_if=lambda value: value is None)


class Element(Part):
    """One carrier and its modulator. Their frequencies are multiples of the fundamental."""

    carrier: Ratio
    modulator: Ratio
    amplitude: Depth
    index: Depth
    phases: tuple[float, float] | None = _optional()
    """Of the carrier and the modulator at the start, in turns."""
    amplitude_envelope: Envelope | None = _optional()
    index_envelope: Envelope | None = _optional()


class PitchCurve(Part):
    """How far every oscillator is from its frequency, every `step` seconds. The last one holds."""

    step: float = Field(ge=1e-6, le=MAX_SECONDS)
    cents: list[Cents] = Field(min_length=1, max_length=MAX_CURVE)


class NoiseLayer(Part):
    """The noise through an equaliser, whose bands are evenly spaced in mels, and an envelope."""

    gains: list[Decibels] = Field(min_length=2, max_length=MAX_BANDS)
    envelope: Levels


class Noise(Part):
    seed: int = Field(0, ge=0, le=10**9)
    layers: list[NoiseLayer] = Field(min_length=1, max_length=32)

    @model_validator(mode="after")
    def _shares_its_bands(self) -> Self:
        if len({len(layer.gains) for layer in self.layers}) > 1:
            raise ValueError("every layer needs the same number of gains")
        return self


class Patch(Part):
    """The sum of `elements` and `noise`, times `gain`, for `samples` samples at 44.1 kHz."""

    model: str
    name: Annotated[str, Field(max_length=200)] | None = _optional()
    fundamental: Hertz = FUNDAMENTAL
    pitch: Hertz | None = _optional()
    """The pitch at which it sounds, if that is known. Rendering does not use it."""
    samples: int = Field(ge=1, le=MAX_SAMPLES)
    gain: float = Field(1.0, ge=0, le=1e9)
    times: Times | None = _optional()
    """In seconds: the breakpoints that all of a natural patch's envelopes share."""
    elements: list[Element] = Field([], exclude_if=lambda value: not value)
    pitch_curve: PitchCurve | None = _optional()
    noise: Noise | None = _optional()
    voice: Voice | None = _optional()
    """A dx7 patch has this in place of elements. It is played on the MIDI key `note`."""
    note: Annotated[int, Field(ge=0, le=127)] | None = _optional()
    hold: Annotated[float, Field(ge=0, le=MAX_SECONDS)] | None = _optional()
    """Seconds until that key is released."""

    def scaled(self, gain: float) -> Self:
        return self.model_copy(update={"gain": self.gain * gain})

    @field_validator("model")
    @classmethod
    def _is_a_model(cls, name: str) -> str:
        return Model.parse(name).name

    @model_validator(mode="after")
    def _fits_its_model(self) -> Self:
        model = Model.parse(self.model)
        if {each is None for each in (self.voice, self.note, self.hold)} != {not model.dx7}:
            raise ValueError("a dx7 patch needs a voice, a note and a hold, and no other has them")
        wanted = 0 if model.dx7 else model.elements
        if len(self.elements) != wanted:
            raise ValueError(f"{model} needs {wanted} elements, not {len(self.elements)}")
        for number, element in enumerate(self.elements, 1):
            kinds = {kind_of(element.amplitude_envelope), kind_of(element.index_envelope)}
            if kinds != {model.kind}:
                raise ValueError(f"element {number}: a {model.kind} model {NEEDS[model.kind]}")
        if model.natural:
            self._check_times()
        elif any([self.times, self.pitch_curve, self.noise, *(e.phases for e in self.elements)]):
            raise ValueError("only a natural model has times, phases, a pitch_curve or noise")
        return self

    def _check_times(self) -> None:
        if not self.times or self.times[0] != 0 or any(a > b for a, b in pairwise(self.times)):
            raise ValueError("a natural model needs times, in seconds, that rise from 0")
        envelopes: dict[str, Any] = {}
        for number, element in enumerate(self.elements, 1):
            envelopes[f"element {number}: amplitude_envelope"] = element.amplitude_envelope
            envelopes[f"element {number}: index_envelope"] = element.index_envelope
        for number, layer in enumerate(self.noise.layers if self.noise else [], 1):
            envelopes[f"noise layer {number}: envelope"] = layer.envelope
        for place, levels in envelopes.items():
            if len(levels) != len(self.times):
                raise ValueError(f"{place} has {len(levels)} levels for {len(self.times)} times")
