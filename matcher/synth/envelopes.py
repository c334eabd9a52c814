"""The kinds of envelope, as patches hold them. An envelope's levels run from 0 to 1."""

from itertools import pairwise
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag, model_validator

ADSR_LIMITS = {"attack": 0.5, "decay": 0.25, "sustain": 1.0, "release": 0.25}  # in a search
BREAKPOINTS = 32
NATURAL_BREAKPOINTS = 52
MAX_BREAKPOINTS = 4096

Fraction = Annotated[float, Field(ge=0, le=1)]
Levels = Annotated[list[Fraction], Field(max_length=MAX_BREAKPOINTS)]
"""A natural envelope: levels joined by straight lines, at the patch's own times."""
Times = Annotated[list[Annotated[float, Field(ge=0, le=1e5)]], Field(max_length=MAX_BREAKPOINTS)]


class Part(BaseModel):
    """Any part of a patch."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Adsr(Part):
    """Linear attack to 1, decay to the sustain level, and release to 0 at the sound's end."""

    attack: Fraction
    decay: Fraction
    sustain: Fraction
    release: Fraction

    @model_validator(mode="after")
    def _fits_the_sound(self) -> Self:
        if self.attack + self.decay + self.release > 1 + 1e-9:
            raise ValueError("attack, decay and release are fractions that add up to at most 1")
        return self


class Breakpoints(Part):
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


def kind_of(envelope: Any) -> str:
    """The kind of model that an envelope, or the JSON of one, belongs to."""
    if envelope is None:
        return "static"
    if isinstance(envelope, list):
        return "natural"
    fields = envelope if isinstance(envelope, dict) else getattr(envelope, "__dict__", {})
    return "shaped" if "times" in fields or "levels" in fields else "dynamic"


Envelope = Annotated[
    Annotated[Adsr, Tag("dynamic")]
    | Annotated[Breakpoints, Tag("shaped")]
    | Annotated[Levels, Tag("natural")],
    Discriminator(kind_of),
]
ENVELOPE_PARAMETERS = {
    "static": 0,
    "dynamic": len(ADSR_LIMITS),
    "shaped": BREAKPOINTS,
    "natural": NATURAL_BREAKPOINTS,
}
NEEDS = {
    "static": "has no envelopes",
    "dynamic": "needs both envelopes, each with attack, decay, sustain and release",
    "shaped": "needs both envelopes, each with times and levels",
    "natural": "needs both envelopes, each a list with a level for each of the times",
}
