"""A model's patches as points of the unit cube, which is where searches work."""

from dataclasses import dataclass, field

import numpy as np

from matcher.sound.kernel import Voices
from matcher.sound.models import (
    ADSR_LIMITS,
    BREAKPOINTS,
    FUNDAMENTAL,
    MAX_INDEX,
    MAX_RATIO,
    RATE,
    Model,
)
from matcher.sound.patch import Adsr, Breakpoints, Element, Patch

FREQUENCY, DEPTH, ENVELOPE = 0, 1, slice(2, None)
"""Where an oscillator's parameters lie."""

_DEPTHS = np.array([[1.0], [MAX_INDEX]])
_ADSR = np.array(list(ADSR_LIMITS.values()))


def adsr_breakpoints(adsr: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The times and levels of envelopes whose last axis is attack, decay, sustain and release."""
    times, levels = np.zeros((2, *adsr.shape[:-1], 5))
    times[..., 1] = adsr[..., 0]
    times[..., 2] = adsr[..., 0] + adsr[..., 1]
    times[..., 3] = 1 - adsr[..., 3]
    times[..., 4] = levels[..., 1] = 1
    levels[..., 2:4] = adsr[..., 2:3]
    return times, levels


@dataclass(frozen=True, eq=False)
class Space:
    """The patches of one model that last `samples` samples.

    Reshaped to (element, oscillator, parameter), a point is called a setting of its elements.
    """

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

    def envelopes(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The breakpoints of envelopes whose parameters are on the last axis."""
        if self.model.kind == "dynamic":
            return adsr_breakpoints(parameters * _ADSR)
        if self.model.kind == "shaped":
            return np.broadcast_to(self.times, parameters.shape), parameters
        levels = np.ones((*parameters.shape[:-1], 2))
        return levels * [0, 1], levels

    def voices(self, unfolded: np.ndarray) -> Voices:
        """A batch of unfolded points, of any number of elements, as the kernel takes them."""
        times, levels = self.envelopes(unfolded[..., ENVELOPE])
        arrays = (
            unfolded[..., FREQUENCY] * (self.highest / RATE),
            times * self.samples,
            levels * (unfolded[..., DEPTH, None] * _DEPTHS),
        )
        return Voices(*map(np.ascontiguousarray, arrays))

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
