"""The patches of a natural model as points of the unit cube.

Amplitudes and the noise are in decibels there, since ears and the metrics made for them hear
ratios. The breakpoints' times, and the pitch curve from which a point departs, belong to the space.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from matcher.sound import RATE
from matcher.synth.envelopes import NATURAL_BREAKPOINTS
from matcher.synth.models import (
    CARRIER,
    CURVE_POINTS,
    ENVELOPE,
    FREQUENCY,
    MODULATOR,
    NATURAL_HIGHEST,
    NATURAL_INDEX,
    NOISE_BANDS,
    NOISE_LAYERS,
    PHASE,
    Model,
)
from matcher.synth.patch import Element, Noise, NoiseLayer, Patch, PitchCurve
from matcher.synth.waves import Wave, index_limits

DECIBELS = 100  # from a level of 0 to one of 1
NOISE_TOP = 30  # dB: one narrow band holds little of the noise's power
TURNS = 3  # the range of a phase, so that one that starts in the middle never meets a bound
BEND = 300  # cents either way from the space's own pitch curve
_NEPERS = DECIBELS / 20 * np.log(10)
_SOUNDING = np.r_[0, np.ones(NATURAL_BREAKPOINTS - 2), 0]  # whatever its phases, it starts silent


class Parts(NamedTuple):
    """Views into one point."""

    oscillators: np.ndarray
    """By element and oscillator: frequency, phase, and a level for each breakpoint."""
    gains: np.ndarray
    """By noise layer and band."""
    envelopes: np.ndarray
    """By noise layer and breakpoint."""
    bends: np.ndarray


@dataclass(frozen=True, eq=False)
class NaturalSpace:
    model: Model
    samples: int
    fundamental: float
    times: np.ndarray
    """Of the breakpoints, as fractions of the length."""
    cents: np.ndarray
    """The pitch curve, evenly spaced from the first sample to the last."""
    gain: float = 1.0

    @property
    def highest(self) -> float:
        """In hertz, the top of an oscillator's range: the pitch curve takes it to 20 kHz."""
        return NATURAL_HIGHEST / 2 ** (max(self.cents.max(), 0) / 1200)

    def unfold(self, point: np.ndarray) -> np.ndarray:
        """A view of a point's oscillators, on three axes: element, oscillator and parameter."""
        return self.parts(point).oscillators

    def parts(self, point: np.ndarray) -> Parts:
        ends = np.cumsum([2 * self.model.elements * self.model.width, NOISE_LAYERS * NOISE_BANDS])
        oscillators, gains = point[: ends[0]], point[ends[0] : ends[1]]
        return Parts(
            oscillators.reshape(self.model.elements, 2, -1),
            gains.reshape(NOISE_LAYERS, -1),
            point[ends[1] : -CURVE_POINTS].reshape(NOISE_LAYERS, -1),
            point[-CURVE_POINTS:],
        )

    def index_limits(self, frequencies: np.ndarray, bend: float = 0.0) -> np.ndarray:
        """For each (fc, fm) in hertz, the greatest index that does not alias audibly."""
        sharpest = 2 ** ((self.cents.max() + bend) / 1200)
        return np.minimum(index_limits(frequencies * sharpest), NATURAL_INDEX)

    def wave(self, point: np.ndarray) -> tuple[Wave, Callable[[Wave], np.ndarray]]:
        """A point's wave, and a function that takes derivatives by that back to the point."""
        oscillators, gains, envelopes, bends = self.parts(point)
        frequencies = oscillators[..., FREQUENCY] * self.highest
        cents = self.cents + BEND * (2 * bends - 1)
        limits = self.index_limits(frequencies, cents.max() - self.cents.max())
        amplitudes = self.gain * _SOUNDING * _linear(oscillators[:, CARRIER, ENVELOPE])
        indices = np.minimum(oscillators[:, MODULATOR, ENVELOPE] * NATURAL_INDEX, limits[:, None])
        gains = self.gain * 10 ** (NOISE_TOP / 20) * _linear(gains)
        envelopes = _SOUNDING * _linear(envelopes)
        levels = np.stack([amplitudes, indices], axis=1)
        wave = Wave(
            frequencies,
            oscillators[..., PHASE] * TURNS,
            np.broadcast_to(self.times * self.samples, levels.shape),
            levels,
            cents,
            self.samples / (CURVE_POINTS - 1),
            gains.T @ envelopes,
        )

        def pull(by: Wave) -> np.ndarray:
            out = self.parts(gradient := np.empty(len(point)))
            out.oscillators[..., FREQUENCY] = by.frequencies * self.highest
            out.oscillators[..., PHASE] = by.phases * TURNS
            out.oscillators[:, CARRIER, ENVELOPE] = by.levels[:, CARRIER] * amplitudes * _NEPERS
            out.oscillators[:, MODULATOR, ENVELOPE] = by.levels[:, MODULATOR] * NATURAL_INDEX
            out.gains[:] = envelopes @ by.noise.T * gains * _NEPERS
            out.envelopes[:] = gains @ by.noise * envelopes * _NEPERS
            out.bends[:] = by.cents * 2 * BEND
            return gradient

        return wave, pull

    def point(
        self, frequencies: np.ndarray, phases: np.ndarray, times: np.ndarray, levels: np.ndarray
    ) -> np.ndarray:
        """The point, without noise, whose oscillators pass through these levels at these times."""
        oscillators, _, _, bends = self.parts(point := np.zeros(self.model.dimensions))
        oscillators[..., FREQUENCY] = frequencies / self.highest
        oscillators[..., PHASE] = (1 + phases % 1) / TURNS
        for oscillator, (amplitudes, indices) in zip(oscillators, levels, strict=True):
            for o, row in enumerate([_logarithmic(amplitudes), indices / NATURAL_INDEX]):
                oscillator[o, ENVELOPE] = np.interp(self.times, times, row)
        bends[:] = 0.5
        return point.clip(0, 1)

    def set_noise(self, point: np.ndarray, gains: np.ndarray, envelopes: np.ndarray) -> None:
        """Give a point noise whose amplitudes, relative to the gain, are gains.T @ envelopes."""
        parts, tops = self.parts(point), 2 * envelopes.max(axis=1, keepdims=True)
        parts.gains[:] = _logarithmic(gains * tops / 10 ** (NOISE_TOP / 20))
        parts.envelopes[:] = _logarithmic(envelopes / tops)

    def patch(self, point: np.ndarray) -> Patch:
        """The patch at a point, with its numbers rounded far below what can be heard."""
        wave, _ = self.wave(point)
        _, gains, envelopes, _ = self.parts(point)
        ratios = wave.frequencies / self.fundamental
        elements = list(map(self._element, ratios, wave.phases, wave.levels))
        layers = [
            NoiseLayer(gains=(NOISE_TOP + DECIBELS * (row - 1)).round(2), envelope=_rounded(levels))
            for row, levels in zip(gains, _SOUNDING * _linear(envelopes), strict=True)
        ]
        return Patch(
            model=self.model.name,
            fundamental=self.fundamental,
            samples=self.samples,
            gain=self.gain,
            times=(self.times * self.samples / RATE).round(6).tolist(),
            elements=elements,
            pitch_curve=PitchCurve(step=wave.step / RATE, cents=wave.cents.round(2).tolist()),
            noise=Noise(layers=layers),
        )

    def _element(self, ratios: np.ndarray, phases: np.ndarray, levels: np.ndarray) -> Element:
        amplitudes, indices = levels
        return Element(
            carrier=round(ratios[CARRIER], 7),
            modulator=round(ratios[MODULATOR], 7),
            amplitude=_rounded(amplitudes.max(keepdims=True) / self.gain)[0],
            index=round(indices.max(), 4),
            phases=(round(phases[CARRIER] % 1, 5), round(phases[MODULATOR] % 1, 5)),
            amplitude_envelope=_rounded(amplitudes / amplitudes.max()),
            index_envelope=_rounded(indices / (indices.max() or 1)),
        )


def _linear(levels: np.ndarray) -> np.ndarray:
    return np.exp(_NEPERS * (levels - 1))


def _logarithmic(amplitudes: np.ndarray) -> np.ndarray:
    return (1 + np.log(amplitudes + 1e-30) / _NEPERS).clip(0, 1)


def _rounded(levels: np.ndarray) -> list[float]:
    return [float(f"{level:.4g}") for level in levels]
