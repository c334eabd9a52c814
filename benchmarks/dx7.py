"""Pursuit of DX7 voices beside the best that a user can do without it: `python -m benchmarks.dx7`.

The rival is given the right key and hold. It takes the nearest of the 192 Yamaha voices in Debian's
`hexter` package, and climbs on every setting for as much processor time as pursuit took. Hidden
targets come from those voices too, so the rival may not use the target's own voice or its copies.
Each figure is relative spectral error at the best gain, of the voice's dump as Dexed plays it.
"""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from time import process_time
from typing import NamedTuple

import click
import dexed
import numpy as np
from scipy.optimize import minimize_scalar

import matcher
from matcher.common.workers import Share, run_all
from matcher.search.losses import MARGIN, smoothed
from matcher.sound import RATE
from matcher.sound.pitch import estimate_pitch, key_of
from matcher.sound.spectra import frame_scales, smoothed_spectra
from matcher.synth.compiled.vectors import aligned
from matcher.synth.dx7.voice import single_dump

ERROR = "relative_spectral_error"
RECORDINGS = Path(__file__).parents[2] / "shared" / "data" / "recordings"
ROMS = [Path("/usr/share/hexter", name) for name in ("dx7_roms.dx7", "tx7_roms.dx7")]
TUNED_ON = {
    "cello-A3",
    "clarinet-D4",
    "guitar-E3",
    "horn-D5",
    "oboe-Bb3",
    "trumpet-F4",
    "violin-G5",
}
TUNED_ON_VOICES = range(3, 128, 16)
TUNED_ON_LAST = 24  # and so many from the end of `hidden_voices`
SECONDS, HOLD, KEY = 2, 1.5, 60
COPY = 0.01  # a voice within this error of a hidden one is the same voice
RANGES = ([99] * 11 + [3, 3, 7, 3, 7, 99, 1, 31, 99, 14]) * 6 + [99] * 8
RANGES += [31, 7, 1, 99, 99, 99, 99, 1, 5, 7, 48]


class Case(NamedTuple):
    name: str
    target: np.ndarray
    key: int
    hold: float


def play(voice: bytes, key: int, hold: float, samples: int) -> np.ndarray:
    synthesiser = dexed.DexedSynth(RATE)
    synthesiser.load_patch(dexed.Patch.from_sysex(voice))
    return synthesiser.render(key, 100, hold, samples / RATE + 0.01)[:samples]


def presets() -> list[bytes]:
    packed = b"".join(path.read_bytes() for path in ROMS)
    starts = range(0, len(packed), 128)
    return [dexed.Patch.from_packed(packed[at : at + 128]).to_sysex() for at in starts]


def at_best_gain(target: np.ndarray, sound: np.ndarray) -> float:
    wanted, got = smoothed_spectra(target), smoothed_spectra(sound.astype(float))
    scales, level = frame_scales(wanted), wanted.sum() / (got.sum() + 1e-30)

    def error(gain: float) -> float:
        return np.mean(np.linalg.norm(wanted - gain * level * got, axis=1) / scales)

    return minimize_scalar(error, bounds=(0, 4), method="bounded").fun


class QuickError:
    """The same figure on pursuit's compiled spectra, so that the rival is not slowed by ours."""

    def __init__(self, target: np.ndarray) -> None:
        self.features = smoothed(len(target), "all", 5)
        self.wanted = self.spectra(target)
        self.scales = frame_scales(self.wanted.T)

    def spectra(self, sound: np.ndarray) -> np.ndarray:
        padded = aligned(len(sound) + 2 * MARGIN)
        padded[MARGIN:][: len(sound)] = sound
        return self.features(padded)[0]

    def __call__(self, sound: np.ndarray) -> float:
        wanted, got = self.wanted, self.spectra(sound)
        pairs = (wanted, wanted), (wanted, got), (got, got)
        ww, wg, gg = (np.einsum("bf,bf->f", *pair).astype(float) for pair in pairs)
        weights = 1 / self.scales**2
        for _ in range(6):  # reweighted least squares
            gain = weights @ wg / (weights @ gg + 1e-30)
            norms = np.sqrt(np.maximum(ww - 2 * gain * wg + gain**2 * gg, 1e-12))
            weights = 1 / (self.scales * norms)
        return float(np.mean(norms / self.scales))


def by_rival(case: Case, seconds: float) -> float:
    start, rng, quick = process_time(), np.random.default_rng(0), QuickError(case.target)

    def sound(voice: np.ndarray) -> np.ndarray:
        return play(voice.astype(np.uint8).tobytes(), case.key, case.hold, len(case.target))

    voices = [np.array(list(each)) for each in presets()]
    scored = [(quick(sound(voice)), place) for place, voice in enumerate(voices)]
    least, place = min(each for each in scored if each[0] > COPY)
    best, ranges = voices[place], np.array(RANGES)
    while process_time() - start < seconds:
        trial, chosen = best.copy(), rng.choice(len(ranges), rng.integers(1, 4), replace=False)
        steps = rng.normal(0, rng.choice([0.03, 0.1, 0.3]) * ranges[chosen])
        trial[chosen] = np.clip(
            trial[chosen] + np.sign(steps) * np.ceil(abs(steps)), 0, ranges[chosen]
        )
        if (error := quick(sound(trial))) <= least:
            least, best = error, trial
    return at_best_gain(case.target, sound(best))


def race(case: Case, _share: Share) -> tuple[float, float, float]:
    options = {"model": "dx7", "objective": ERROR, "threads": 1}
    matcher.find_matches(case.target[:5000], evaluations=1, **options)  # loads the kernels
    start = process_time()
    patch = matcher.find_matches(case.target, **options).matches[0].patch
    seconds = process_time() - start
    played = play(single_dump(patch.voice)[6:-2], patch.note, patch.hold, patch.samples)
    return at_best_gain(case.target, played), by_rival(case, seconds), seconds


def notes() -> Iterator[Case]:
    for path in sorted(RECORDINGS.glob("*.wav")):
        if path.stem not in TUNED_ON:
            target = matcher.prepare_target(path, "dx7", seconds=SECONDS).samples
            key = round(key_of(estimate_pitch(target)))
            yield Case(path.stem, target, key, 0.95 * len(target) / RATE)


def hidden_voices() -> Iterator[Case]:
    """In a seeded order, without those tuned on, repeated names, or any that is silent."""
    voices = presets()
    seen = {voices[place][145:155] for place in TUNED_ON_VOICES}
    for place in np.random.default_rng(2010).permutation(len(voices)):
        name, sound = voices[place][145:155], play(voices[place], KEY, HOLD, SECONDS * RATE)
        if name not in seen and np.abs(sound).max() > 0.001:
            seen.add(name)
            yield Case(name.decode(), 0.5 * sound.astype(float) / np.abs(sound).max(), KEY, HOLD)


@click.command()
@click.option("--targets", default=10, show_default=True, help="Of each kind.")
@click.option("--workers", type=int)
def main(targets: int, workers: int | None) -> None:
    if not all(path.exists() for path in ROMS):
        raise click.ClickException("skipped: Debian's package hexter is not installed")
    held_out = list(hidden_voices())[:-TUNED_ON_LAST]
    for title, cases in [("Real notes", notes()), ("Hidden voices", held_out)]:
        chosen = list(islice(cases, targets))
        if not chosen:
            print(f"{title}: skipped, as there are none; recordings are read from {RECORDINGS}")
            continue
        rows = np.array(run_all(race, chosen, workers=workers))
        print(f"{title:<20}pursuit   rival  seconds")
        names = [*(case.name for case in chosen), "mean", "median"]
        for name, row in zip(names, [*rows, rows.mean(0), np.median(rows, 0)], strict=True):
            print(f"{name:<20}{row[0]:7.3f}{row[1]:8.3f}{row[2]:9.1f}", flush=True)


if __name__ == "__main__":
    main()
