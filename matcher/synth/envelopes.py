"""The kinds of envelope, as patches hold them. An envelope's levels run from 0 to 1."""

from itertools import pairwise
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag, model_validator

ADSR_LIMITS = {"attack": 0.5, "decay": 0.25, "sustain": 1.0, "release": 0.25}
BREAKPOINTS = 32
MAX_BREAKPOINTS = 4096

Fraction = Annotated[float, Field(ge=0, le=1)]


class Part(BaseModel):
    """Any part of a patch."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Adsr(Part):
    """Linear attack to 1, decay to the sustain level, and release to 0 at the sound's end."""

    attack: float = Field(ge=0, le=ADSR_LIMITS["attack"])
    decay: float = Field(ge=0, le=ADSR_LIMITS["decay"])
    sustain: Fraction
    release: float = Field(ge=0, le=ADSR_LIMITS["release"])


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
    fields = envelope if isinstance(envelope, dict) else getattr(envelope, "__dict__", {})
    return "shaped" if "times" in fields or "levels" in fields else "dynamic"


Envelope = Annotated[
    Annotated[Adsr, Tag("dynamic")] | Annotated[Breakpoints, Tag("shaped")],
    Discriminator(kind_of),
]
ENVELOPE_PARAMETERS = {"static": 0, "dynamic": len(ADSR_LIMITS), "shaped": BREAKPOINTS}
NEEDS = {
    "static": "has no envelopes",
    "dynamic": "needs both envelopes, each with attack, decay, sustain and release",
    "shaped": "needs both envelopes, each with times and levels",
}
