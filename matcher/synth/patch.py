"""A patch: a model with values for its parameters, and all that rendering it needs."""

from typing import Self

from pydantic import (
    Field,
    field_validator,
    model_validator,
)

from matcher.sound import RATE
from matcher.synth.envelopes import NEEDS, Envelope, Fraction, Part, kind_of
from matcher.synth.models import FUNDAMENTAL, MAX_INDEX, MAX_RATIO, Model

MAX_SAMPLES = 600 * RATE


class Element(Part):
    """One carrier and its modulator. Their frequencies are multiples of the fundamental."""

    carrier: float = Field(ge=0, le=MAX_RATIO)
    modulator: float = Field(ge=0, le=MAX_RATIO)
    amplitude: Fraction
    index: float = Field(ge=0, le=MAX_INDEX)
    amplitude_envelope: Envelope | None = Field(None, exclude_if=lambda value: value is None)
    index_envelope: Envelope | None = Field(None, exclude_if=lambda value: value is None)


class Patch(Part):
    """The sum of `elements`, times `gain`, for `samples` samples at 44.1 kHz."""

    model: str
    fundamental: float = Field(FUNDAMENTAL, gt=0, le=RATE / 2)
    samples: int = Field(ge=1, le=MAX_SAMPLES)
    gain: float = Field(1.0, ge=0, le=1e9)
    elements: list[Element]

    @field_validator("model")
    @classmethod
    def _is_a_model(cls, name: str) -> str:
        return Model.parse(name).name

    @model_validator(mode="after")
    def _fits_its_model(self) -> Self:
        model = Model.parse(self.model)
        if len(self.elements) != model.elements:
            raise ValueError(f"{model} needs {model.elements} elements, not {len(self.elements)}")
        for number, element in enumerate(self.elements, 1):
            kinds = {kind_of(element.amplitude_envelope), kind_of(element.index_envelope)}
            if kinds != {model.kind}:
                raise ValueError(f"element {number}: a {model.kind} model {NEEDS[model.kind]}")
        return self
