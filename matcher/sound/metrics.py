"""Metrics: named distances from a target to another sound, smaller meaning closer.

Each takes (target, sound), both mono at 44.1 kHz. Spectral metrics compare over the target's
length, cutting the sound or padding it with silence.
"""

import hashlib
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, replace
from functools import lru_cache, partial
from importlib.metadata import entry_points
from itertools import groupby, product
from operator import attrgetter
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from matcher.common.errors import SettingError, SoundError, no_such
from matcher.common.progress import Progress
from matcher.common.registry import Registry
from matcher.sound import RATE, audio
from matcher.sound.loudness import LOUDNESS, gain_to
from matcher.sound.pitch import estimate_pitch
from matcher.sound.plugins import Plugin
from matcher.sound.spectra import FRAME, frame_scales, smoothed_spectra
from matcher.sound.spectrograms import auditory_filters, mel_powers, spectrogram
from matcher.sound.timbre import FACETS, WEIGHTS, FittedMetric, WeightedSum, analyse_timbre

FLOOR = 1e-4  # -80 dB from the target's greatest magnitude: logarithms ignore what lies below
RESOLUTIONS = (512, 1024, 2048)
MFCCS = 20
BLEND = (2 / 3, 1 / 3, 5)  # log-mel distance, the same on short frames, relative spectral error
SHORT_SIZE, SHORT_BANDS = 512, 40
GATE = -70.0  # LUFS
NO_PITCH = 1200.0  # cents, from a pitched target to a sound that has no pitch
ENTRY_POINTS = "matcher.metrics"

Key = TypeVar("Key")


@dataclass(frozen=True)
class Metric:
    """`distance` compares what `analyse` makes of a target and a sound: by default, the samples.

    It raises SoundError where the metric is not defined.
    """

    label: str
    distance: Callable[[Any, Any], float]
    unit: str = ""
    _: KW_ONLY
    analyse: Callable[[np.ndarray], Any] = np.asarray
    same_length: bool = False  # whether the sound is first cut or padded to the target's length
    definition: str = ""  # completes "This metric is ..." in a paper
    variant_of: str | None = None  # the metric that it is, with other settings
    name: str = ""  # of its column in manifests and tables; find_metric sets it
    version: str = ""  # changes with the content of the file that defines it, if one does

    def __call__(self, target: np.ndarray, sound: np.ndarray) -> float:
        return self.against(target)(sound)

    def against(self, target: np.ndarray) -> Callable[[np.ndarray], float]:
        """The distance from this target to any sound. The target is analysed only once."""
        wanted = self.analyse(target)
        return lambda sound: self.between(wanted, self.analysis(sound, len(target)))

    def analysis(self, sound: np.ndarray, length: int) -> Any:
        """The analysis of a sound, for comparing it with a target of this length."""
        if self.same_length:
            sound = np.pad(sound[:length], (0, max(0, length - len(sound))))
        return self.analyse(sound)

    def between(self, wanted: Any, got: Any) -> float:
        """The distance between two analyses."""
        value = self.distance(wanted, got)
        try:
            number = float(value)
        except (TypeError, ValueError):
            raise SettingError(f"{self.label} should give one number, not {value!r:.60}") from None
        if not math.isfinite(number):
            raise SoundError(f"{self.label} is {number} for these sounds")
        return number


def _spectral_error(wanted: np.ndarray, got: np.ndarray) -> float:
    return np.mean(np.linalg.norm(wanted - got, axis=1) / frame_scales(wanted))


def _spectrograms(sound: np.ndarray) -> list[np.ndarray]:
    return [spectrogram(sound, size) for size in RESOLUTIONS]


def _multi_resolution_stft(targets: list[np.ndarray], sounds: list[np.ndarray]) -> float:
    """Spectral convergence plus mean log-magnitude difference, averaged over three frame sizes."""
    total = 0.0
    for wanted, got in zip(targets, sounds, strict=True):
        floor = FLOOR * wanted.max()
        total += np.sqrt(np.square(wanted - got).sum() / np.square(wanted).sum())
        total += np.abs(np.log(np.maximum(wanted, floor) / np.maximum(got, floor))).mean()
    return total / len(RESOLUTIONS)


def _decibels_apart(wanted: np.ndarray, got: np.ndarray) -> np.ndarray:
    floor = FLOOR**2 * wanted.max()
    return 10 * np.log10(np.maximum(wanted, floor) / np.maximum(got, floor))


def _log_mel_distance(wanted: np.ndarray, got: np.ndarray) -> float:
    return np.abs(_decibels_apart(wanted, got)).mean()


def _mfcc_distance(wanted: np.ndarray, got: np.ndarray) -> float:
    """The mean Euclidean distance between frames, without coefficient 0, which is level."""
    from scipy import fft

    difference = fft.dct(_decibels_apart(wanted, got), axis=0, norm="ortho")
    return np.linalg.norm(difference[1:MFCCS], axis=0).mean()


def _blend(sound: np.ndarray) -> tuple[np.ndarray, ...]:
    short = auditory_filters(SHORT_SIZE, SHORT_BANDS) @ np.square(spectrogram(sound, SHORT_SIZE).T)
    return mel_powers(sound), short, smoothed_spectra(sound)


def _blended_distance(wanted: tuple[np.ndarray, ...], got: tuple[np.ndarray, ...]) -> float:
    distances = _log_mel_distance, _log_mel_distance, _spectral_error
    return sum(w * d(a, b) for w, d, a, b in zip(BLEND, distances, wanted, got, strict=True))


def _centroid(sound: np.ndarray) -> float:
    """Of the mean spectrum, in bins; silence counts as the lowest bin."""
    spectrum = spectrogram(sound).mean(axis=0, dtype=float)
    return max(1, np.average(np.arange(len(spectrum)), weights=spectrum) if spectrum.any() else 0)


def _octaves_apart(wanted: float, got: float) -> float:
    return abs(math.log2(got / wanted))


def _level(sound: np.ndarray) -> float:
    """In LUFS, measured at a usual level, since a faint sound would fall under the gate."""
    return LOUDNESS - 20 * math.log10(gain_to(LOUDNESS, sound)) if sound.any() else -math.inf


def _levels_apart(wanted: float, got: float) -> float:
    """To 0.01 LU, so that sounds made equally loud tie and are not ranked by rounding noise."""
    return round(abs(max(got - wanted, GATE - LOUDNESS)), 2)


def _pitch(sound: np.ndarray) -> float | None:
    return estimate_pitch(sound) if len(sound) >= FRAME else None


def _cents_apart(wanted: float | None, got: float | None) -> float:
    """To the cent, so that sounds in tune tie."""
    if wanted is None:
        raise SoundError("the target holds no one pitch")
    return NO_PITCH if got is None else round(1200 * _octaves_apart(wanted, got))


def _error_variant(label: str, difference: str, **options: Any) -> Metric:
    return Metric(
        label,
        _spectral_error,
        analyse=partial(smoothed_spectra, **options),
        same_length=True,
        definition=f"relative spectral error {difference}",
        variant_of="relative_spectral_error",
    )


_BUILT_IN = {
    "relative_spectral_error": Metric(
        "Relative spectral error",
        _spectral_error,
        analyse=smoothed_spectra,
        same_length=True,
        definition="the Euclidean distance between smoothed magnitude spectra, divided by the norm "
        "of the target’s and averaged over frames of 1,024 samples (Mitchell, 2010)",
    ),
    "unsmoothed_error": _error_variant("Unsmoothed error", "without smoothing", window=1),
    "one_frame_error": _error_variant("One-frame error", "on the first frame alone", frames=1),
    "ten_frame_error": _error_variant("Ten-frame error", "on ten evenly spaced frames", frames=10),
    "multi_resolution_stft": Metric(
        "Multi-resolution STFT distance",
        _multi_resolution_stft,
        analyse=_spectrograms,
        same_length=True,
        definition="spectral convergence plus the mean absolute difference of log magnitudes, "
        "averaged over frames of 512, 1,024 and 2,048 samples",
    ),
    "log_mel_distance": Metric(
        "Log-mel distance",
        _log_mel_distance,
        "dB",
        analyse=mel_powers,
        same_length=True,
        definition="the mean absolute difference in decibels between 128-band mel spectrograms, "
        "floored 80 dB below the target’s peak",
    ),
    "mfcc_distance": Metric(
        "MFCC distance",
        _mfcc_distance,
        analyse=mel_powers,
        same_length=True,
        definition="the mean Euclidean distance between frames of mel-frequency cepstral "
        "coefficients 1 to 19",
    ),
    "blended_distance": Metric(
        "Blended distance",
        _blended_distance,
        analyse=_blend,
        same_length=True,
        definition="two thirds of log-mel distance, a third of the same on 40 auditory bands of "
        "512-sample frames, and five times relative spectral error",
    ),
    "centroid_difference": Metric(
        "Centroid difference",
        _octaves_apart,
        "octaves",
        analyse=_centroid,
        same_length=True,
        definition="the interval in octaves between the centroids of the mean magnitude spectra",
    ),
    "loudness_difference": Metric(
        "Loudness difference",
        _levels_apart,
        "LU",
        analyse=_level,
        definition="the absolute difference of integrated loudness (ITU-R BS.1770)",
    ),
    "pitch_difference": Metric(
        "Pitch difference",
        _cents_apart,
        "cents",
        analyse=_pitch,
        definition="the interval in cents between the fundamental frequencies, taken as an octave "
        "for a sound that has none",
    ),
    "timbre_distance": Metric(
        "Timbre distance",
        WeightedSum(WEIGHTS),
        analyse=analyse_timbre,
        definition="a weighted sum of differences in eight facets of timbre, whose weights were "
        "fitted to eleven published studies of dissimilarity",
    ),
}
METRICS = Registry(f"{__name__}:METRICS", _BUILT_IN)
FACET_METRICS = [
    Metric(facet.label, WeightedSum({name: 1}), analyse=analyse_timbre, name=name)
    for name, facet in FACETS.items()
]

MetricLike = str | PathLike[str] | Metric


class UnknownMetric(SettingError):
    """A name that is no metric's here, though a study may hold values under it."""


def find_metric(metric: MetricLike, *, folder: str | PathLike[str] = ".") -> Metric:
    """The metric that a user named, ready to be sent to other processes and machines.

    It is a name in METRICS, a name that an installed package registers, a fitted `.json` file, or
    `module:function`. Files and modules are looked for in `folder`.
    """
    if isinstance(metric, Metric):
        return metric if metric.name else replace(metric, name=_column(metric.label))
    given = str(metric).strip()
    if name := _spelt(given, METRICS):
        return replace(METRICS[name], name=name)
    installed = entry_points(group=ENTRY_POINTS)
    if name := _spelt(given, installed.names):
        return _from_plugin(Plugin(installed[name].module, installed[name].attr), name)
    is_fitted = given.lower().endswith(".json")
    if not is_fitted and ":" not in given:
        raise UnknownMetric(no_such("metric", given, [*METRICS, *sorted(installed.names)]))
    if is_fitted:
        return _from_file(Path(folder) / Path(given).expanduser())
    plugin = Plugin.find(given, Path(folder))
    return _from_plugin(plugin, plugin.attribute)


def _spelt(given: str, names: Iterable[str]) -> str | None:
    return next((name for name in names if name.lower() == given.lower()), None)


def _column(name: str) -> str:
    """A name fit for a table's column, which cannot pass for a built-in metric."""
    column = re.sub(r"\W+", "_", name.lower()).strip("_")
    return f"own_{column}" if column in {*METRICS, *FACETS} or not column[:1].isalpha() else column


def _from_file(path: Path) -> Metric:
    distance = FittedMetric.read(path).distance
    return Metric(
        path.stem,
        distance,
        analyse=analyse_timbre,
        name=_column(path.stem),
        version=hashlib.sha256(repr(distance).encode()).hexdigest()[:16],
    )


def _from_plugin(plugin: Plugin, name: str) -> Metric:
    found = plugin.load()
    if isinstance(found, Metric):
        metric = replace(found, distance=plugin.part("distance"), analyse=plugin.part("analyse"))
    else:
        metric = Metric(name, plugin)
    return replace(metric, name=_column(name), version=plugin.version)


def find_metrics(metrics: Iterable[MetricLike] | None = None) -> list[Metric]:
    """These metrics without repeats, or else all of METRICS."""
    found: dict[str, Metric] = {}
    for metric in map(find_metric, METRICS if metrics is None else metrics):
        if found.setdefault(metric.name, metric) != metric:
            raise SettingError(f"two different metrics are named {metric.name!r}; rename one")
    return list(found.values())


class Measurer:
    """Measures sounds against one target. Metrics that share an analysis make it only once.

    With `facets`, the facets of timbre distance follow the metrics.
    """

    def __init__(
        self,
        target: np.ndarray,
        metrics: Iterable[MetricLike] | None = None,
        *,
        facets: bool = False,
    ) -> None:
        _check_mono(target)
        audio.check_length(len(target), RATE, "the target")
        if not target.any():
            raise SoundError("the target is silent")
        self.metrics, self._target = find_metrics(metrics) + FACET_METRICS * facets, target
        self._wanted: dict[Any, Any] = {}

    def __call__(self, sound: np.ndarray) -> dict[str, float]:
        """Each metric by its name, to six decimals. One that is not defined is left out."""
        _check_mono(sound)
        got: dict[Any, Any] = {}
        values = {}
        for metric in self.metrics:
            with suppress(SoundError):
                wanted = self._analysis(metric, self._target, self._wanted)
                value = metric.between(wanted, self._analysis(metric, sound, got))
                values[metric.name] = round(value, 6)
        return values

    def _analysis(self, metric: Metric, sound: np.ndarray, made: dict[Any, Any]) -> Any:
        key = metric.analyse, metric.same_length
        if key not in made:
            made[key] = metric.analysis(sound, len(self._target))
        return made[key]


def _check_mono(sound: np.ndarray) -> None:
    if sound.ndim != 1:
        raise SoundError("metrics take mono sounds; convert them with as_mono")


def measure(
    target: np.ndarray,
    sound: np.ndarray,
    names: Iterable[MetricLike] | None = None,
    *,
    facets: bool = False,
) -> dict[str, float]:
    """The named metrics, or all of them, to six decimals. One that is not defined is left out."""
    return Measurer(target, names, facets=facets)(sound)


def measure_pairs(
    sounds: Mapping[Key, np.ndarray], pairs: Iterable[tuple[Key, Key]]
) -> dict[tuple[Key, Key], dict[str, float]]:
    """Every metric and facet for each (target, sound) among some sounds, as `measure` gives them.

    A sound is analysed once, or by a spectral metric once for each length of target.
    """
    values: dict[tuple[Key, Key], dict[str, float]] = {
        pair: {} for pair in sorted(pairs, key=lambda pair: len(sounds[pair[0]]))
    }
    # One kind of analysis at a time, which bounds the memory.
    for _, group in groupby(find_metrics() + FACET_METRICS, attrgetter("analyse", "same_length")):
        first, *_ = metrics = list(group)
        analysis = lru_cache(len(sounds))(lambda key, n, by=first: by.analysis(sounds[key], n))
        for (pair, found), metric in product(values.items(), metrics):
            length = len(sounds[pair[0]]) * metric.same_length
            with suppress(SoundError):
                value = metric.between(*(analysis(key, length) for key in pair))
                found[metric.name] = round(value, 6)
    return values


def compare(
    target: audio.Source,
    sounds: Sequence[audio.Source],
    names: Sequence[MetricLike] | None = None,
    *,
    progress: Progress | None = None,
) -> list[dict[str, float]]:
    """Measure sound files against a target file, at the levels that they have."""
    samples, rate = audio.read_sound(target)
    audio.check_audible(samples, rate, audio.name_of(target))
    measurer = Measurer(audio.as_mono(samples, rate), names)
    results = []
    for sound in sounds:
        results.append(measurer(audio.read_mono(sound)))
        if progress:
            progress(len(results), len(sounds), "")
    return results
