"""Timbre distance: a weighted sum of facets, each a respect in which two sounds can differ.

A sound is trimmed to its note, and analysed into one array for each facet. A facet's value grows
with the mean absolute difference of two such arrays: 0 for equal sounds, and 1 for the median
difference between two instruments. `python -m benchmarks.timbre` fits the scales and weights.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, field_validator

from matcher.common.errors import SettingError, one_of
from matcher.common.files import read_json, whole_file
from matcher.common.settings import Settings, check_settings
from matcher.sound import RATE
from matcher.sound.spectrograms import FFT_SIZE, auditory_filters, mel_filters, spectrogram

PREFIX = "facet_"  # of a facet's name among a stimulus's metrics
IN_SAMPLE = "_in_sample"  # ends the name of a metric, beside the answers that it was fitted to
BRIEF_SIZE = 512  # samples in a frame that is short enough to follow an attack
FRAME_RATE, BRIEF_RATE = 4 * RATE / FFT_SIZE, 4 * RATE / BRIEF_SIZE
TOP_BIN = 16_000 * FFT_SIZE // RATE + 1
FADE = 1024  # samples
COMPRESSION = 0.25  # loudness grows about as this power of energy
MODULATION_RATES = (0, 2, 4, 8, 16, 32, 64, 128)  # hertz, the lower edges of octave bands
MAX_BYTES = 50_000_000  # of a fitted metric's file
TINY = 1e-20  # keeps silence finite

Timbre = dict[str, np.ndarray]  # by facet


class Note:
    """What the facets are read from. Each array has a column for each frame."""

    def __init__(self, sound: np.ndarray) -> None:
        samples = _trimmed(sound)
        self.powers = np.square(spectrogram(samples).T, order="C")
        self.bands = auditory_filters(FFT_SIZE, 64) @ self.powers
        self.emphasis = (self.bands.sum(axis=0) + TINY) ** COMPRESSION  # loud frames count more
        brief = auditory_filters(BRIEF_SIZE, 32) @ np.square(spectrogram(samples, BRIEF_SIZE).T)
        self.loudness = (brief / (brief.sum(axis=0).max() + TINY)) ** COMPRESSION

    def decibels(self, powers: np.ndarray, depth: float = 80) -> np.ndarray:
        return _decibels(powers, self.bands.max(), depth)

    def mean(self, values: np.ndarray) -> np.ndarray:
        return np.average(values, axis=1, weights=self.emphasis)


def _trimmed(sound: np.ndarray) -> np.ndarray:
    """At a peak of 1, from its first rise to -30 dB until its last fall below -50 dB."""
    from scipy.ndimage import uniform_filter1d

    window = 128
    samples = np.pad(sound / (np.abs(sound).max(initial=0) + TINY), (window, FFT_SIZE))
    power = uniform_filter1d(np.square(samples), window)
    start = np.argmax(power >= 1e-3 * power.max())
    end = len(power) - np.argmax(power[::-1] >= 1e-5 * power.max())
    note = samples[start : max(end, start + FFT_SIZE)]
    # A recording that is cut off ends in a click, whose size is an accident of the phase.
    note[-FADE:] *= np.hanning(2 * FADE)[FADE:]
    return note


def _decibels(powers: np.ndarray, peak: float, depth: float) -> np.ndarray:
    """Above a soft floor that lies `depth` decibels under `peak`."""
    return 10 * np.log10(1 + powers * (10 ** (depth / 10) / (float(peak) + TINY)))


def _in_log_time(
    values: np.ndarray, rate: float, first: float, per_octave: float, until: float | None = None
) -> np.ndarray:
    """Means over spans that grow as the note goes on, one row a span. Silence follows the note.

    The time since `first` seconds before the onset doubles every `per_octave` spans.
    """
    frames = values.shape[-1]
    count = math.ceil(per_octave * math.log2(1 + (until or frames / rate) / first))
    edges = first * rate * (2 ** (np.arange(count + 1) / per_octave) - 1)
    shares = np.diff(np.clip(edges[:, None] - np.arange(frames), 0, 1), axis=0)
    return np.einsum("sf,...f->s...", shares / np.diff(edges)[:, None], values)


def _envelope(note: Note) -> np.ndarray:
    from scipy import fft

    cepstrum = fft.dct(note.mean(note.decibels(note.bands)))
    cepstrum[0] = cepstrum[13:] = 0  # level, and the ripple of single partials
    return fft.idct(cepstrum)


def _partials(note: Note) -> np.ndarray:
    spectrum = note.powers[:TOP_BIN].mean(axis=1) ** COMPRESSION
    return spectrum / np.sqrt(np.square(spectrum).mean() + TINY)


def _evolution(note: Note) -> np.ndarray:
    mel = mel_filters() @ note.powers
    return _in_log_time(_decibels(mel, mel.max(), 80), FRAME_RATE, 0.03, 2.5)


def _attack(note: Note) -> np.ndarray:
    rise = _in_log_time(note.loudness, BRIEF_RATE, 0.01, 1.83, until=0.19)
    return rise / (note.loudness.max(axis=1) + 0.1)  # a band 40 dB down counts half


def _contour(note: Note) -> np.ndarray:
    loudness = note.loudness.sum(axis=0)
    return _in_log_time(loudness / (loudness.max() + TINY), BRIEF_RATE, 0.02, 3)


def _noisiness(note: Note) -> np.ndarray:
    from scipy.ndimage import minimum_filter1d, uniform_filter1d

    smooth = uniform_filter1d(note.powers, 3, axis=0)
    valleys = np.maximum(minimum_filter1d(smooth, 15, axis=0), 0)  # within 160 Hz either side
    return note.mean(note.decibels(auditory_filters(FFT_SIZE, 64) @ valleys))


def _fluctuation(note: Note) -> np.ndarray:
    levels = note.decibels(note.bands, depth=60)  # above the hiss of a 16-bit file
    bends = np.abs(np.diff(levels, 2))  # a steady rise or decay has none
    return np.log(note.mean(np.pad(bends, [(0, 0), (1, 1)])) + 0.1)


def _modulation(note: Note) -> np.ndarray:
    from scipy import fft

    size = fft.next_fast_len(max(2 * note.loudness.shape[1], 2048), real=True)
    powers = np.square(np.abs(fft.rfft(note.loudness, size)))
    edges = np.searchsorted(fft.rfftfreq(size, 1 / BRIEF_RATE), MODULATION_RATES)
    powers = np.add.reduceat(powers, edges, axis=1).reshape(8, -1, len(edges)).sum(axis=1)
    return np.log(powers / (powers.sum(axis=1, keepdims=True) + TINY) + 1e-4)


@dataclass(frozen=True)
class Facet:
    label: str
    meaning: str
    describe: Callable[[Note], np.ndarray]
    scale: float  # the median difference between two instruments
    weight: float  # in timbre_distance
    order: int = 1  # 2 takes the root mean square of the differences

    def difference(self, wanted: np.ndarray, got: np.ndarray) -> float:
        """Where one array is the longer, the other's note has ended, and counts as 0."""
        longer, shorter = (wanted, got) if len(wanted) > len(got) else (got, wanted)
        gaps = longer.astype(float)
        gaps[: len(shorter)] -= shorter
        return float(np.mean(np.abs(gaps) ** self.order) ** (1 / self.order))

    def distance(self, wanted: np.ndarray, got: np.ndarray) -> float:
        """The logarithm keeps one great difference from drowning all the other facets."""
        return math.log2(1 + self.difference(wanted, got) / self.scale)


FACETS = {
    "facet_envelope": Facet(
        "Spectral envelope",
        "the broad shape of the mean spectrum: brightness and formants",
        _envelope,
        scale=10.5,
        weight=0.121,
        order=2,
    ),
    "facet_partials": Facet(
        "Partials",
        "the frequencies and strengths of single partials, and so pitch",
        _partials,
        scale=0.641,
        weight=0.127,
        order=2,
    ),
    "facet_evolution": Facet(
        "Spectral evolution",
        "the spectrum from moment to moment, with early moments counting most",
        _evolution,
        scale=10.6,
        weight=0.138,
    ),
    "facet_attack": Facet(
        "Attack",
        "how each auditory band rises and falls in the first 200 ms",
        _attack,
        scale=0.173,
        weight=0.126,
    ),
    "facet_contour": Facet(
        "Loudness contour",
        "how the whole note swells, holds and decays",
        _contour,
        scale=0.181,
        weight=0.11,
    ),
    "facet_noisiness": Facet(
        "Noisiness",
        "the level and colour of what lies between the partials",
        _noisiness,
        scale=9.4,
        weight=0.112,
    ),
    "facet_fluctuation": Facet(
        "Fluctuation",
        "how unsteady each band’s level is from one instant to the next",
        _fluctuation,
        scale=0.613,
        weight=0.115,
    ),
    "facet_modulation": Facet(
        "Modulation",
        "the rates at which the bands vary, from slow decay through vibrato to roughness",
        _modulation,
        scale=0.744,
        weight=0.151,
    ),
}
WEIGHTS = {name: facet.weight for name, facet in FACETS.items()}


def is_facet(name: str) -> bool:
    return name in FACETS


def analyse_timbre(sound: np.ndarray) -> Timbre:
    note = Note(sound)
    return {name: facet.describe(note) for name, facet in FACETS.items()}


@dataclass(frozen=True)
class WeightedSum:
    """A distance between analyses. Unlike a closure, it can be pickled and compared."""

    weights: Mapping[str, float] = field(hash=False)

    def __call__(self, wanted: Timbre, got: Timbre) -> float:
        return sum(w * FACETS[n].distance(wanted[n], got[n]) for n, w in self.weights.items())


class FittedMetric(Settings):
    """A fitted metric's file. Its weights are named without the prefix, and any left out is 0."""

    format: Literal[1] = 1
    weights: dict[str, Annotated[float, Field(ge=0, le=1e6)]]
    fit: dict[str, Any] = {}  # how well it did, for people to read
    answers: list[str] = []  # digests, by which a report knows the answers that it was fitted on

    @field_validator("weights")
    @classmethod
    def _check_weights(cls, weights: dict[str, float]) -> dict[str, float]:
        if not any(weights.values()):
            raise ValueError("at least one weight must be above 0")
        known = [name.removeprefix(PREFIX) for name in FACETS]
        return {
            one_of("facet", k.lower().removeprefix(PREFIX), known): w for k, w in weights.items()
        }

    @classmethod
    def read(cls, path: Path) -> Self:
        data = read_json(path, MAX_BYTES)
        if not isinstance(data, dict) or "weights" not in data:
            raise SettingError(f"{path}: not a fitted metric, as `evalapp fit` writes them")
        return check_settings(data, cls, source=str(path))

    def write(self, path: Path) -> None:
        with whole_file(path) as partial:
            partial.write_text(self.model_dump_json(indent=1) + "\n", encoding="utf-8")

    @property
    def distance(self) -> WeightedSum:
        return WeightedSum({PREFIX + name: weight for name, weight in self.weights.items()})
