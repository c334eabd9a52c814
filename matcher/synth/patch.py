"""A patch: a model with values for its parameters, and all that rendering it needs."""

from itertools import pairwise
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    field_validator,
    model_validator,
)

from matcher.sound import RATE
from matcher.synth.models import ADSR_LIMITS, FUNDAMENTAL, MAX_INDEX, MAX_RATIO, Model

MAX_SAMPLES = 600 * RATE
MAX_BREAKPOINTS = 4096

Fraction = Annotated[float, Field(ge=0, le=1)]


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Adsr(_Part):
    """Linear attack to 1, decay to the sustain level, and release to 0 at the sound's end."""

    attack: float = Field(ge=0, le=ADSR_LIMITS["attack"])
    decay: float = Field(ge=0, le=ADSR_LIMITS["decay"])
    sustain: Fraction
    release: float = Field(ge=0, le=ADSR_LIMITS["release"])


class Breakpoints(_Part):
    """Levels joined by straight lines, at times that are fractions of the sound's length."""

    times: list[Fraction] = Field(min_length=2, max_length=MAX_BREAKPOINTS)
    levels: list[Fraction]

    @model_validator(mode="after")
    def _spans_the_sound(self) -> Self:
        if len(self.times) != len(self.levels):
            raise ValueError(f"there are {len(self.times)} times but {len(self.levels)} levels")
        if self.times[0] != 0 or self.times[-1] != 1 or any(a > b for a, b in pairwise(self.times)):
            raise ValueError("times must rise from 0 to 1")
        return self


def _kind_of(envelope: Any) -> str:
    """The kind of model that an envelope, or the JSON of one, belongs to."""
    if envelope is None:
        return "static"
    fields = envelope if isinstance(envelope, dict) else getattr(envelope, "__dict__", {})
    return "shaped" if "times" in fields or "levels" in fields else "dynamic"


Envelope = Annotated[
    Annotated[Adsr, Tag("dynamic")] | Annotated[Breakpoints, Tag("shaped")],
    Discriminator(_kind_of),
]
_NEEDS = {
    "static": "has no envelopes",
    "dynamic": "needs both envelopes, each with attack, decay, sustain and release",
    "shaped": "needs both envelopes, each with times and levels",
}


class Element(_Part):
    """One carrier and its modulator. Their frequencies are multiples of the fundamental."""

    carrier: float = Field(ge=0, le=MAX_RATIO)
    modulator: float = Field(ge=0, le=MAX_RATIO)
    amplitude: Fraction
    index: float = Field(ge=0, le=MAX_INDEX)
    amplitude_envelope: Envelope | None = Field(None, exclude_if=lambda value: value is None)
    index_envelope: Envelope | None = Field(None, exclude_if=lambda value: value is None)


class Patch(_Part):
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
            kinds = {_kind_of(element.amplitude_envelope), _kind_of(element.index_envelope)}
            if kinds != {model.kind}:
                raise ValueError(f"element {number}: a {model.kind} model {_NEEDS[model.kind]}")
        return self
