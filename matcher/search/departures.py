"""Changes of a match's timbre that keep its target's pitch, loudness, length and level contour.

A departure cross-fades the match with another timbre, called a direction: one more FM element on
the note's harmonics, or one more layer of noise, whose envelope follows the target's level. The
result is a patch like any other. Since rendering is linear in amplitudes, a departure can be heard
by mixing two sounds that were rendered once.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice, product
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage, optimize

from matcher.sound import RATE, clicks
from matcher.sound.loudness import LOUDNESS, gain_to, k_weighting, loudness
from matcher.sound.pitch import estimate_pitch
from matcher.sound.spectrograms import FFT_SIZE, spectrogram
from matcher.synth.envelopes import Breakpoints
from matcher.synth.models import MAX_ELEMENTS, Model
from matcher.synth.noise import band_centres
from matcher.synth.patch import Element, NoiseLayer, Patch
from matcher.synth.rendering import render

# How far a departure may stray from its target, unless the match itself strays further.
CENTS = 10.0
CONTOUR = 1.3  # mean decibels
HIGHER_PITCH = 0.7  # correlation at a fraction of the period; near 1, the pitch jumps up to it
CONTOUR_FRAME, CONTOUR_RANGE = 2048, 50.0  # samples; decibels below the loudest frame
HIGHEST = 16_000.0  # hertz, of an added element's sidebands

Amounts = Mapping[int, float]
"""The share of the mix that each direction has, by its place. The match has the rest."""


@dataclass(frozen=True)
class Direction:
    label: str
    element: Element | None = None
    layer: NoiseLayer | None = None
    # These bring it to the match's loudness.
    gain: float = 1.0
    sound: np.ndarray = field(default_factory=lambda: np.zeros(0), repr=False)


class Departures:
    """The ways in which one match can leave its target, mixing up to `at_once` directions."""

    def __init__(
        self, target: np.ndarray, match: Patch, rng: np.random.Generator, at_once: int = 1
    ) -> None:
        self.target = _rounded(gain_to(LOUDNESS, target) * target)
        self.pitch = estimate_pitch(self.target)
        self.match, self.match_sound = _levelled(match)
        self.base, self.base_sound = _levelled(_with_room(match, at_once))
        self._levels = _levels(self.target)
        self._most_contour = max(CONTOUR, self._contour_error(self.match_sound) + 0.2)
        own_higher = map(self._higher_pitch, (self.target, self.match_sound))
        self._most_higher = max(HIGHER_PITCH, max(own_higher) + 0.05)
        self._most_cents = max(CENTS, self._cents(self.match_sound) + 2)
        own_clicks = clicks.click_measure(self.target), clicks.click_measure(self.match_sound)
        self._most_click = max(own_clicks[0] + clicks.ALLOWED, own_clicks[1] + 0.1)
        palette = _Palette(self.target, self.base, self.pitch, rng)
        self.directions = [self._voiced(each) for each in palette.directions()]

    def sound(self, amounts: Amounts) -> np.ndarray:
        """What `patch(amounts)` will sound like in a set."""
        mix = (1 - sum(amounts.values())) * self.base_sound
        for place, amount in amounts.items():
            mix += amount * self.directions[place].sound
        return _rounded(mix * 10 ** ((LOUDNESS - loudness(mix)) / 20))

    def patch(self, amounts: Amounts) -> Patch:
        added = [(self.directions[place], amount) for place, amount in amounts.items() if amount]
        return _mixed(self.base, 1 - sum(amounts.values()), added)

    def describe(self, amounts: Amounts) -> str:
        shares = (f"{100 * x:.3g}% {self.directions[i].label}" for i, x in amounts.items() if x)
        return " and ".join(shares)

    def keeps_contour(self, sound: np.ndarray) -> bool:
        """The quick part of `keeps_note`."""
        return (
            self._contour_error(sound) <= self._most_contour
            and self._higher_pitch(sound) <= self._most_higher
        )

    def keeps_note(self, sound: np.ndarray) -> bool:
        """Whether a sound has the target's level contour and pitch, and no click."""
        return (
            self.keeps_contour(sound)
            and clicks.click_measure(sound) <= self._most_click
            and self._cents(sound) <= self._most_cents
        )

    def _voiced(self, direction: Direction) -> Direction:
        sound = render(_mixed(self.base, 0, [(direction, 1)]))
        gain = gain_to(LOUDNESS, sound)
        return replace(direction, gain=gain, sound=(gain * sound).astype(np.float32))

    def _contour_error(self, sound: np.ndarray) -> float:
        heard = self._levels > self._levels.max() - CONTOUR_RANGE
        return float(np.abs(_levels(sound) - self._levels)[heard].mean())

    def _cents(self, sound: np.ndarray) -> float:
        if self.pitch is None:
            return 0.0
        pitch = estimate_pitch(sound)
        return abs(1200 * math.log2(pitch / self.pitch)) if pitch else math.inf

    def _higher_pitch(self, sound: np.ndarray) -> float:
        lags = {round(RATE / self.pitch / n) for n in range(2, 9)} - {0} if self.pitch else set()
        products = (np.einsum("i,i", sound[lag:], sound[:-lag]) for lag in lags)
        return max(products, default=0.0) / np.einsum("i,i", sound, sound)


def _rounded(sound: np.ndarray) -> np.ndarray:
    """To 16 bits, which a logarithmic metric notices. A set lowers what would clip."""
    return np.rint(sound * 2**15) / 2**15


def _levelled(patch: Patch) -> tuple[Patch, np.ndarray]:
    sound = render(patch)
    gain = gain_to(LOUDNESS, sound)
    return patch.scaled(gain), _rounded(gain * sound)


def _levels(sound: np.ndarray) -> np.ndarray:
    frames = sliding_window_view(sound, min(CONTOUR_FRAME, len(sound)))[:: CONTOUR_FRAME // 2]
    return 10 * np.log10(np.einsum("ij,ij->i", frames, frames) + 1e-12)


def _power(patch: Patch, element: Element) -> float:
    alone = {"model": f"{Model.parse(patch.model).kind}-1", "elements": [element], "noise": None}
    return float(np.square(render(patch.model_copy(update=alone))).sum())


def _with_room(patch: Patch, room: int) -> Patch:
    """The patch, less its quietest elements if `room` more would not fit any model."""
    if len(patch.elements) + room <= MAX_ELEMENTS:
        return patch
    kept = sorted(patch.elements, key=lambda each: -_power(patch, each))[: MAX_ELEMENTS - room]
    model = Model(Model.parse(patch.model).kind, len(kept))
    return patch.model_copy(update={"model": model.name, "elements": kept})


def _mixed(patch: Patch, own: float, added: list[tuple[Direction, float]]) -> Patch:
    """The patch's own parts times `own`, and each direction times its amount."""
    noises = patch.noise.layers if patch.noise else []
    parts: list[tuple[object, float]] = [(part, own) for part in (*patch.elements, *noises)]
    parts += [(each.element or each.layer, each.gain * amount) for each, amount in added]
    elements, layers = [], []
    for part, gain in parts:
        if gain and isinstance(part, Element):
            elements.append(part.model_copy(update={"amplitude": gain * part.amplitude}))
        elif gain and isinstance(part, NoiseLayer):
            gains = np.clip(np.add(part.gains, 20 * math.log10(gain)), -300, 100)
            layers.append(part.model_copy(update={"gains": gains.round(4).tolist()}))
    elements = elements or [patch.elements[0].model_copy(update={"amplitude": 0.0})]
    noise = patch.noise.model_copy(update={"layers": layers}) if patch.noise and layers else None
    model = Model(Model.parse(patch.model).kind, len(elements))
    return patch.model_copy(update={"model": model.name, "elements": elements, "noise": noise})


class _Palette:
    """Draws directions that suit a note: mostly tones if it has a pitch, and else mostly noises."""

    def __init__(
        self, target: np.ndarray, patch: Patch, pitch: float | None, rng: np.random.Generator
    ) -> None:
        self.patch, self.pitched, self.rng = patch, pitch is not None, rng
        self.target = target
        self.leader = max(patch.elements, key=lambda each: _power(patch, each))
        self.ratio = self._first_harmonic(pitch)
        self.hertz = self.ratio * patch.fundamental
        envelope = self.leader.amplitude_envelope
        times = np.multiply(patch.times or [], RATE)
        if isinstance(envelope, Breakpoints):
            times = np.multiply(envelope.times, patch.samples)
        period = round(RATE / (pitch or 100))
        self.levels = _fitted_envelope(target, times, period) if len(times) else None

    def _first_harmonic(self, pitch: float | None) -> float:
        """As a ratio. If the loudest element is on a harmonic it decides, so that nothing beats."""
        carrier, fundamental = self.leader.carrier, self.patch.fundamental
        if pitch is None:
            return float(np.clip(carrier * fundamental, 50, 2000)) / fundamental
        harmonic = max(1, round(carrier * fundamental / pitch))
        on_it = abs(1200 * math.log2(max(carrier, 1e-6) * fundamental / harmonic / pitch)) < CENTS
        return carrier / harmonic if on_it else pitch / fundamental

    def directions(self) -> list[Direction]:
        if not self.patch.noise:
            return list(self._tones())
        if self.pitched:
            return [*self._tones(), *self._noises(2, 0)]
        return [*islice(self._tones(), 0, None, 3), *self._noises(5, 2)]

    def _tones(self) -> Iterator[Direction]:
        draw, top = self.rng.uniform, HIGHEST / self.hertz
        for harmonic in range(1, min(4, math.floor(top)) + 1):
            yield self._tone(f"harmonic {harmonic}", harmonic, 1, 0)
        shapes = [
            ("low harmonics", 1, 1, draw(0.5, 1.2)),
            ("many harmonics", 1, 1, draw(2.5, 6)),
            ("odd harmonics", 1, 2, draw(0.8, 2.5)),
            ("harmonics with gaps", 2, 3, draw(0.8, 2)),
        ]
        # Formants, spread from the second harmonic to where a note has little of its own.
        centres = np.geomspace(2, np.clip(5000 / self.hertz, 5, 24), 5) * draw(0.9, 1.15, 5)
        for centre in sorted(set(np.rint(centres).astype(int).tolist())):
            shapes.append((f"harmonics around {centre}", centre, 1, draw(0.6, 1.2) + centre / 4))
        for label, carrier, modulator, index in shapes:
            if (most := (top - carrier) / modulator - 2) > 0.3:
                yield self._tone(label, carrier, modulator, min(index, most))
        for carrier, modulator, index in self._farthest(4):
            label = f"harmonic {carrier} with sidebands {modulator} apart"
            yield self._tone(label, carrier, modulator, index, steady=True)

    def _farthest(self, count: int) -> list[tuple[int, int, float]]:
        """Carriers, modulators and indices whose spectra share least with the target's.

        Loudness weighs high frequencies more, so a tone that is to keep both the target's loudness
        and its level must balance low against high as the target does.
        """
        cycle = np.linspace(0, 2 * np.pi, 256, endpoint=False)
        harmonics = np.arange(1, 129)
        own = np.sqrt(np.square(spectrogram(self.target)).mean(axis=0))
        own = ndimage.maximum_filter1d(own, 3)
        own = np.interp(harmonics * self.hertz, np.fft.rfftfreq(FFT_SIZE, 1 / RATE), own, right=0)
        grid = product(range(1, 13), range(1, 6), np.arange(0.3, 5, 0.3) + self.rng.uniform(0, 0.3))
        shapes = [(c, m, i) for c, m, i in grid if (c + m * (i + 2)) * self.hertz < HIGHEST]
        waves = [np.sin(c * cycle + index * np.sin(m * cycle)) for c, m, index in shapes]
        powers = np.square([own, *np.abs(np.fft.rfft(np.reshape(waves, (-1, 256))))[:, 1:]])
        powers /= powers.sum(axis=1, keepdims=True)
        balance = 10 * np.log10((powers * k_weighting(harmonics * self.hertz)).sum(axis=1))
        repeats = [(powers * np.cos(2 * np.pi * harmonics / n)).sum(axis=1) for n in range(2, 9)]
        shared = np.sqrt(powers * powers[0]).sum(axis=1)
        costs = shared + np.maximum(np.abs(balance - balance[0]) - 0.8, 0)
        costs += np.max(repeats, axis=0) > HIGHER_PITCH - 0.1
        best: dict[int, tuple[int, int, float]] = {}
        for place in np.argsort(costs[1:], kind="stable"):
            best.setdefault(shapes[place][0], shapes[place])
        return list(best.values())[:count]

    def _tone(
        self, label: str, carrier: float, modulator: float, index: float, *, steady: bool = False
    ) -> Direction:
        if not self.pitched:  # a harmonic series would give it a pitch
            label, modulator = f"partials around {carrier * self.hertz:.0f} Hz", modulator * 0.618
        element = Element(
            carrier=carrier * self.ratio,
            modulator=modulator * self.ratio,
            amplitude=1,
            index=index,
            amplitude_envelope=self._envelope(1),
            # As in most instruments, it may be a little duller when it is quieter.
            index_envelope=self._envelope(0 if steady else self.rng.choice([0, 0.2])),
        )
        return Direction(label, element=element)

    def _envelope(self, power: float) -> Any:
        """The target's level to this power, as nearly as the patch's kind of envelope allows."""
        own = self.leader.amplitude_envelope
        if self.levels is None:
            return own if power == 1 else self.leader.index_envelope
        levels = (self.levels**power).round(5).tolist()
        return own.model_copy(update={"levels": levels}) if isinstance(own, Breakpoints) else levels

    def _noises(self, bands: int, colourings: int) -> Iterator[Direction]:
        """Bands of noise from low to high, and the match's own noise through other equalisers."""
        assert self.patch.noise
        layers = self.patch.noise.layers
        own = sum(10 ** (np.array(each.gains) / 20) * np.mean(each.envelope) for each in layers)
        octaves = np.log2(np.maximum(band_centres(len(layers[0].gains)), 30))
        span = (200, 9000) if bands > 2 else (1200, 6000)
        for centre in np.geomspace(*span, bands) * self.rng.uniform(0.8, 1.25, bands):
            gains = -12 * np.abs(octaves - math.log2(centre)) ** 1.5
            yield self._noise(f"noise around {centre:.0f} Hz", gains)
        for width in [1, 2, 4] * colourings:
            ripple = 15 * np.sin(2 * np.pi * (octaves / width + self.rng.random()))
            label = f"its noise with resonances every {width * 12} semitones"
            yield self._noise(label, 20 * np.log10(own + 1e-12) + ripple)

    def _noise(self, label: str, gains: np.ndarray) -> Direction:
        gains = np.maximum(gains - gains.max(), -100)
        return Direction(label, layer=NoiseLayer(gains=gains.tolist(), envelope=self._envelope(1)))


def _fitted_envelope(sound: np.ndarray, times: np.ndarray, period: int) -> np.ndarray:
    """The levels at these breakpoints, up to 1, that best follow a sound's own level."""

    def level(width: int) -> np.ndarray:
        return np.sqrt(ndimage.uniform_filter1d(sound**2, width, mode="constant").clip(0))

    places = np.sort(np.r_[np.arange(0, len(sound), 64), times.clip(0, len(sound) - 1)]).astype(int)
    wanted, around = level(period)[places], level(CONTOUR_FRAME)[places]
    weights = 1 / (around + 0.003 * around.max())  # errors count in proportion, as decibels do
    lines = np.transpose([np.interp(places, times, unit) for unit in np.eye(len(times))])
    levels, _ = optimize.nnls(lines * weights[:, None], wanted * weights)
    return levels / levels.max()
