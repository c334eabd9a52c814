"""A model's patches as points of the unit cube, which is where searches work."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import ClassVar

import numpy as np

from matcher.sound import RATE
from matcher.synth.compiled.decoding import decode_voices
from matcher.synth.compiled.kernel import Voices
from matcher.synth.envelopes import ADSR_LIMITS, BREAKPOINTS, Adsr, Breakpoints, Envelope
from matcher.synth.models import (
    CARRIER,
    DEPTH,
    ENVELOPE,
    FREQUENCY,
    FUNDAMENTAL,
    MAX_INDEX,
    MAX_RATIO,
    Model,
)
from matcher.synth.patch import Element, Patch
from matcher.synth.waves import Wave

_ADSR = np.array(list(ADSR_LIMITS.values()))


@dataclass(frozen=True, eq=False)
class Space:
    """The patches of one model that last `samples` samples."""

    model: Model
    samples: int
    fundamental: float = FUNDAMENTAL
    times: np.ndarray = field(default_factory=lambda: np.linspace(0, 1, BREAKPOINTS))
    """Where a shaped model's breakpoints lie, as fractions of the length."""
    gain: ClassVar[float] = 1.0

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

    def index_limits(self, frequencies: np.ndarray) -> np.ndarray:
        """For each (fc, fm), the greatest index."""
        return np.full(frequencies.shape[:-1], MAX_INDEX)

    def wave(self, point: np.ndarray) -> tuple[Wave, Callable[[Wave], np.ndarray]]:
        """A point's wave, and a function that takes derivatives by that back to the point."""
        unfolded = self.unfold(point)
        turns, times, levels = (each[0] for each in self.voices(unfolded[None]))

        def pull(by: Wave) -> np.ndarray:
            # Decoding is linear in each parameter, so a step of 1 gives its derivative exactly.
            moved = self.voices(unfolded + np.eye(self.model.width)[:, None, None])
            changes = (moved.times - times) * by.times + (moved.levels - levels) * by.levels
            gradient = np.moveaxis(changes.sum(axis=-1), 0, -1)
            gradient[..., FREQUENCY] = by.frequencies * self.highest
            return gradient.ravel()

        return Wave(turns * RATE, np.zeros_like(turns), times, levels), pull

    def point(
        self, frequencies: np.ndarray, _phases: np.ndarray, times: np.ndarray, levels: np.ndarray
    ) -> np.ndarray:
        """A point whose oscillators come near to these levels at these times."""
        point = np.ones((self.model.elements, 2, self.model.width))
        point[..., FREQUENCY] = frequencies / self.highest
        levels = levels / [[1], [MAX_INDEX]]
        for e, o in np.ndindex(frequencies.shape):
            if self.model.kind == "shaped":
                point[e, o, ENVELOPE] = np.interp(self.times, times, levels[e, o])
                point[e, o, DEPTH] = depth = min(2 * levels[e, o].max(), 1)
                point[e, o, ENVELOPE] /= depth
            else:
                stock, contours = self._contours(tuple(times))
                weighted = contours * np.sqrt(levels[e, CARRIER])
                overlaps, sizes = weighted @ levels[e, o], (weighted * contours).sum(axis=1) + 1e-30
                best = np.argmax(overlaps**2 / sizes)
                point[e, o, DEPTH] = overlaps[best] / sizes[best]
                point[e, o, ENVELOPE] = stock[best]
        return point.clip(0, 1).ravel()

    @lru_cache(maxsize=1)  # noqa: B019
    def _contours(self, times: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
        """A stock of envelopes' parameters, and the level of each at these times."""
        stock = np.random.default_rng(0).random((512, 1, 2, self.model.width)) ** 2
        stock[..., DEPTH] = 1
        _, knots, levels = (each[:, 0, CARRIER] for each in self.voices(stock))
        contours = [
            np.interp(times, *row) for row in zip(knots / self.samples, levels, strict=True)
        ]
        return stock[:, 0, CARRIER, ENVELOPE], np.array(contours)

    def breakpoints(self, envelope: Envelope | None) -> np.ndarray:
        """An envelope of these models as a row of times in samples and a row of levels."""
        assert not isinstance(envelope, list)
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
