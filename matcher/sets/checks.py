"""Checking a set for what listeners could judge its sounds by, other than timbre.

Each stimulus is compared with its target. In a trial that has none, it is compared with what most
of the trial's sounds have in common.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from statistics import median_low

import numpy as np

from matcher.sets.levels import heard_loudness
from matcher.sets.manifest import Fault, Finding, Manifest
from matcher.sound import RATE, audio, clicks
from matcher.sound.pitch import estimate_pitch
from matcher.sound.spectra import FRAME, smoothed_spectra

CENTS = 15.0
LOUDNESS_UNITS = 1.0
LENGTH_SHARE, LENGTH_SECONDS = 0.02, 0.02  # a difference counts if it passes both
FLAT_SAMPLES, FLAT_PEAKS = 3, 2  # any sound's highest peak may be flat by chance
CORNER = 24 / 2**15  # rounding flattens a smooth peak too, but leaves no step this large beside it
COPY_ERROR, COPY_DECIBELS = 0.02, 1.0  # a near copy is within both
COPY_FRAMES = 64
COPY_FLOOR = 1e-3  # of the greatest magnitude


@dataclass(frozen=True)
class Facts:
    """What the checks need of a sound, so that its samples need not be kept."""

    seconds: float
    loudness: float
    pitch: float | None  # in cents above 1 Hz
    click: float
    click_time: float
    clipped: int  # peaks
    spectra: np.ndarray  # of unit norm


def examine(samples: np.ndarray, rate: int = RATE) -> Facts:
    mono = audio.as_mono(samples, rate)
    mono = np.pad(mono, (0, max(0, FRAME - len(mono))))
    hertz = estimate_pitch(mono) if np.ptp(mono) else None
    leaps = clicks.leaps(mono)
    # Sounds of nearly one length get the same frames.
    span = 2 ** math.ceil(math.log2(len(mono)))
    spectra = smoothed_spectra(np.pad(mono, (0, span - len(mono))), frames=COPY_FRAMES)
    return Facts(
        seconds=len(samples) / rate,
        loudness=heard_loudness(samples, rate),
        pitch=1200 * math.log2(hertz) if hertz else None,
        click=max(0.0, leaps.max()),
        click_time=(leaps.argmax() * clicks.HOP + clicks.SIZE / 2) / RATE,
        clipped=flat_peaks(samples),
        spectra=(spectra / (np.linalg.norm(spectra) or 1)).astype(np.float32),
    )


def flat_peaks(samples: np.ndarray) -> int:
    """How often the wave is cut flat at its extremes, whatever its level has since become."""
    count, channels = 0, np.atleast_2d(samples.T)
    for wave in *channels, *-channels:
        top = wave.max(initial=0)
        edges = np.diff((wave >= max(top, CORNER) - 1 / 2**15).astype(int), prepend=0, append=0)
        starts, ends = np.flatnonzero(edges > 0), np.flatnonzero(edges < 0)
        abrupt = top - wave[np.maximum(starts - 2, 0)] > CORNER
        count += int(((ends - starts >= FLAT_SAMPLES) & abrupt).sum())
    return count


def check_set(manifest: Manifest, folder: str | PathLike[str]) -> Manifest:
    """Give findings to each trial that has none recorded, from its files in `folder`."""

    def of(file: str) -> Facts:
        return examine(*audio.read_sound(Path(folder) / file))

    for trial in manifest.trials:
        if trial.findings is None:
            stimuli = {stimulus.name: of(stimulus.file) for stimulus in trial.stimuli}
            target = of(trial.target) if trial.target else None
            matches = all(stimulus.patch for stimulus in trial.stimuli)
            trial.findings = check_trial(target, stimuli, matches=matches)
    return manifest


def check_trial(
    target: Facts | None, stimuli: Mapping[str, Facts], *, matches: bool = False
) -> list[Finding]:
    """The findings of one trial, the target's first and then in the order of its stimuli.

    If the stimuli are `matches`, being nearly the same as the target is no fault, and nor is a
    flat peak, which FM can make and a set never cuts.
    """
    sounds: dict[str | None, Facts] = {None: target} if target else {}
    sounds |= stimuli.items()
    norm = _Norm.of(target, list(stimuli.values()))
    copies = _copies({name: each for name, each in sounds.items() if name or not matches})
    findings = []
    for name, facts in sounds.items():
        faults = [*norm.departures(facts)]
        if facts.clipped >= FLAT_PEAKS and not (matches and name):
            faults.append(("clipping", f"is cut flat at {facts.clipped:,} of its peaks"))
        if name in copies:
            faults.append(("copy", f"is nearly the same as {copies[name] or 'the target'}"))
        findings += [Finding(kind=kind, stimulus=name, message=text) for kind, text in faults]
    return findings


@dataclass(frozen=True)
class _Norm:
    """What a trial's sounds should have in common. None where they are not meant to share it."""

    name: str
    seconds: float | None
    loudness: float
    pitch: float | None
    click: float | None

    @classmethod
    def of(cls, target: Facts | None, stimuli: list[Facts]) -> "_Norm":
        if target:
            return cls("the target", target.seconds, target.loudness, target.pitch, target.click)
        return cls(
            "most of the others",
            _shared([each.seconds for each in stimuli], _same_length),
            median_low(each.loudness for each in stimuli),
            _shared([each.pitch for each in stimuli], lambda a, b: abs(a - b) <= CENTS),
            _shared([each.click for each in stimuli], lambda a, b: abs(a - b) <= clicks.TOLERANCE),
        )

    def departures(self, sound: Facts) -> Iterator[tuple[Fault, str]]:
        if self.pitch and sound.pitch is None:
            yield "pitch", f"holds no steady pitch, unlike {self.name}"
        elif self.pitch and sound.pitch and abs(cents := sound.pitch - self.pitch) > CENTS:
            how = "above" if cents > 0 else "below"
            yield "pitch", f"is {abs(cents):,.0f} cents {how} {self.name}"
        if self.click is not None and (leap := sound.click - self.click) > clicks.TOLERANCE:
            when = sound.click_time
            yield "click", f"clicks at {when:.2f} s, {leap:.1f} dB more than {self.name}"
        if sound.loudness == -math.inf:
            yield "loudness", "is too quiet to measure"
        elif LOUDNESS_UNITS < abs(units := sound.loudness - self.loudness) < math.inf:
            how = "louder" if units > 0 else "quieter"
            yield "loudness", f"is {abs(units):.1f} LU {how} than {self.name}"
        if self.seconds and not _same_length(sound.seconds, self.seconds):
            how = "longer" if sound.seconds > self.seconds else "shorter"
            yield "length", f"is {abs(sound.seconds - self.seconds):.2f} s {how} than {self.name}"


def _shared(values: list[float | None], alike: Callable[[float, float], bool]) -> float | None:
    """The value that more than half of them are like, if there is one."""
    known = [value for value in values if value is not None]
    middle = median_low(known or [0.0])
    return middle if 2 * sum(alike(value, middle) for value in known) > len(values) else None


def _same_length(first: float, second: float) -> bool:
    return math.isclose(first, second, rel_tol=LENGTH_SHARE, abs_tol=LENGTH_SECONDS)


def _copies(sounds: Mapping[str | None, Facts]) -> dict[str | None, str | None]:
    """Each sound that is nearly the same as an earlier one, apart from level, and the earliest."""
    from scipy.spatial import KDTree

    names, facts = list(sounds), list(sounds.values())
    # Sounds differ by at least as much as their bands' norms do, which rules out most pairs.
    edges = np.unique(np.geomspace(1, FRAME // 2, 16).astype(int)) - 1
    outlines = [np.sqrt(np.add.reduceat(np.square(f.spectra).sum(axis=0), edges)) for f in facts]
    tree = KDTree(outlines)
    copies = {}
    for later, outline in enumerate(outlines):
        near = tree.query_ball_point(outline, COPY_ERROR, return_sorted=True)
        for earlier in near[: near.index(later)]:
            if _alike(facts[earlier], facts[later]):
                copies[names[later]] = names[earlier]
                break
    return copies


def _alike(first: Facts, second: Facts) -> bool:
    a, b = first.spectra, second.spectra
    if not _same_length(first.seconds, second.seconds) or np.linalg.norm(a - b) > COPY_ERROR:
        return False
    # That error ignores quiet bands, such as all that a low-pass anchor removes.
    floor = COPY_FLOOR * a.max()
    heard = np.maximum(a, b) > floor
    ratios = np.maximum(a[heard], floor) / np.maximum(b[heard], floor)
    return bool(heard.any() and 20 * np.abs(np.log10(ratios)).mean() < COPY_DECIBELS)
