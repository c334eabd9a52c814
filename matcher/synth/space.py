"""A model's patches as points of the unit cube, which is where searches work."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from matcher.sound import RATE
from matcher.synth.compiled.kernel import CARRIER, MODULATOR, Voices
from matcher.synth.compiled.vectors import kernel, routine
from matcher.synth.models import (
    ADSR_LIMITS,
    BREAKPOINTS,
    FUNDAMENTAL,
    MAX_INDEX,
    MAX_RATIO,
    Model,
)
from matcher.synth.patch import Adsr, Breakpoints, Element, Patch

FREQUENCY, DEPTH, ENVELOPE = 0, 1, slice(2, None)
"""Where an oscillator's parameters lie."""

_ADSR = np.array(list(ADSR_LIMITS.values()))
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


@dataclass(frozen=True, eq=False)
class Space:
    """The patches of one model that last `samples` samples."""

    model: Model
    samples: int
    fundamental: float = FUNDAMENTAL
    times: np.ndarray = field(default_factory=lambda: np.linspace(0, 1, BREAKPOINTS))
    """Where a shaped model's breakpoints lie, as fractions of the length."""

    @property
    def highest(self) -> float:
        """The frequency of an oscillator at the top of its range, in hertz."""
        return MAX_RATIO * self.fundamental

    def unfold(self, points: np.ndarray) -> np.ndarray:
        """Points with their parameters on three axes: element, oscillator and parameter."""
        return points.reshape(*points.shape[:-1], self.model.elements, 2, self.model.width)

    @cached_property
    def knots(self) -> np.ndarray:
        """The breakpoints' places in samples. An ADSR has five, and moves the middle three."""
        if self.model.kind == "shaped":
            return self.times * self.samples
        return np.linspace(0, self.samples, 5 if self.model.kind == "dynamic" else 2)

    def voices(self, unfolded: np.ndarray) -> Voices:
        """A batch of unfolded points, of any number of elements, as the kernel takes them."""
        points = np.require(unfolded, float, ("C", "W"))
        return decode_voices(points, self.knots, self.highest / RATE)

    def breakpoints(self, envelope: Adsr | Breakpoints | None) -> np.ndarray:
        """Any envelope as a row of times in samples and a row of levels."""
        if isinstance(envelope, Breakpoints):
            return np.array([np.multiply(envelope.times, self.samples), envelope.levels])
        parameters = list(envelope.model_dump().values()) / _ADSR if envelope else []
        voices = self.voices(np.tile(np.r_[0, 1, parameters], (1, 1, 2, 1)))
        return np.array([voices.times[0, 0, CARRIER], voices.levels[0, 0, CARRIER]])

    def patch(self, point: np.ndarray) -> Patch:
        """The patch at a point."""
        elements = [
            Element(
                carrier=carrier[FREQUENCY] * MAX_RATIO,
                modulator=modulator[FREQUENCY] * MAX_RATIO,
                amplitude=carrier[DEPTH],
                index=modulator[DEPTH] * MAX_INDEX,
                amplitude_envelope=self._envelope(carrier[ENVELOPE]),
                index_envelope=self._envelope(modulator[ENVELOPE]),
            )
            for carrier, modulator in self.unfold(np.asarray(point, dtype=float).ravel())
        ]
        return Patch(
            model=self.model.name,
            fundamental=self.fundamental,
            samples=self.samples,
            gain=1.0,
            elements=elements,
        )

    def _envelope(self, parameters: np.ndarray) -> Adsr | Breakpoints | None:
        if self.model.kind == "dynamic":
            return Adsr(**dict(zip(ADSR_LIMITS, parameters * _ADSR, strict=True)))
        if self.model.kind == "shaped":
            return Breakpoints(times=self.times.tolist(), levels=parameters.tolist())
        return None
