"""The carrier and modulator frequencies from which pursuit grows its elements, frame by frame.

A frame's smoothed spectrum cannot tell a low note's harmonics apart, so the error alone would let a
match stray by semitones or octaves. A pitched target therefore also gets seeds that are in tune.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from matcher.search.objective import Objective
from matcher.search.pursuit.partials import find_partials, sideband_pairs
from matcher.search.pursuit.refine import Fits, Refiner
from matcher.sound import RATE
from matcher.sound.pitch import estimate_pitch, harmonic_pitch
from matcher.synth.compiled.kernel import fill_samples
from matcher.synth.models import FREQUENCY
from matcher.synth.rendering import render

SIDEBAND_PAIRS = 64  # the true pairs of a contrived target rank far higher than this
CERTAIN_FM = 4  # so many pairs of equal sidebands do not arise by chance
SHORT = 8192  # fewer samples than this place partials too loosely to rely on
CENT = 2 ** (1 / 1200) - 1
DETUNINGS = 1 + CENT * np.arange(-6, 7)  # the estimated pitch may be a few cents out
LEEWAY = 3 * CENT  # lets elements beat slowly against each other, as real partials do
IN_TUNE = 5 * CENT  # about the least difference that listeners hear
WIDEST_SPACING = 8  # in harmonics: wider sidebands leave too many gaps to be of use
MOST_CARRIERS = 64  # bounds the bank for very low notes
OVERTONES = np.array([2, 3, 4, 5, 6, 7, 8])
BRIEF = 8192  # samples into which a patch is squeezed to hear its octave


class Tuning:
    """The harmonics of a target's pitch, and the means to hold patches to them."""

    def __init__(self, objective: Objective, pitch: float) -> None:
        self.objective, self.pitch = objective, pitch
        self._brief = replace(objective.space, samples=BRIEF)
        self._combs = self._combs_for(BRIEF)
        wanted = _shares(objective.target, self._combs_for(len(objective.target)))
        self._least = np.minimum(wanted, 0.6) / 2

    def pairs(self) -> np.ndarray:
        """(fc, fm) in hertz whose sidebands are all harmonics, by spacing and then by carrier."""
        count = min(self.objective.space.highest // self.pitch + 1, MOST_CARRIERS)
        harmonics = self.pitch * np.arange(count)
        return np.stack(np.meshgrid(harmonics, harmonics[1 : WIDEST_SPACING + 1]), axis=-1)

    def in_octave(self, fits: Fits) -> Fits:
        """Those that do not sound at an overtone of the pitch; or all, if all do."""
        sound, passed = np.empty(BRIEF, np.float32), []
        for place, point in enumerate(fits.points):
            fill_samples(self._brief.voices(point[None]), sound)
            if (_shares(sound, self._combs) >= self._least).all():
                passed.append(place)
        return fits.take(passed) if passed else fits

    def has_pitch(self, point: np.ndarray) -> bool:
        """Whether a patch whose frequencies were free came out in tune all the same."""
        pitch = estimate_pitch(render(self.objective.patch(point)))
        return pitch is not None and abs(pitch / self.pitch - 1) < IN_TUNE

    def _combs_for(self, samples: int) -> np.ndarray:
        """For each overtone, weights on a spectrum's bins that are 0 at its multiples."""
        frequencies = np.fft.rfftfreq(samples, 1 / RATE)
        return 1 - np.cos(2 * np.pi * frequencies / (self.pitch * OVERTONES[:, None]))


class Seeds(NamedTuple):
    pairs: np.ndarray
    """Rows of (fc, fm) in hertz, the likeliest first."""
    shortlists: list[int]
    """Each growth draws one of these counts, and uses only so many of the pairs."""
    leeway: float = 0.0
    """How far frequencies may move from the very start, as `Refiner.refine` takes it."""
    tuning: Tuning | None = None
    """If given, the pairs are its harmonics, and frequencies are held to them."""


def find_seeds(objective: Objective, rng: np.random.Generator) -> tuple[Seeds, Seeds | None]:
    """Seeds for a free search; and for a pitched target, seeds that are in tune."""
    target, highest = objective.target, objective.space.highest
    pairs, evidence = sideband_pairs(find_partials(target), highest)
    spread, leeway = (1024, np.inf) if len(target) < SHORT else (256, 0.0)
    loose = np.concatenate([pairs[:SIDEBAND_PAIRS], highest * rng.random((spread, 2))])
    free = Seeds(loose, [4, 8, 16, SIDEBAND_PAIRS, len(loose)], leeway)
    pitch = harmonic_pitch(target)
    # Inharmonic FM often all but repeats at some low rate, which is no pitch to hold it to.
    if pitch is None or pitch > highest or not _harmonic(pairs[evidence >= CERTAIN_FM] / pitch):
        return free, None
    tuning = Tuning(objective, pitch)
    grid = tuning.pairs()
    harmonic = grid.reshape(-1, 2)
    # Neighbouring harmonics make the pitch plain, so some growths use nothing else.
    return free, Seeds(harmonic, [len(grid[0])] + [len(harmonic)] * 4, tuning=tuning)


def refine_in_tune(refiner: Refiner, fits: Fits, steps: int) -> Fits:
    """Refine one patch, moving no frequency by more than nine cents."""
    # Moving all frequencies as one keeps the partials that elements share from beating.
    detuned = np.repeat(fits.points, len(DETUNINGS), axis=0)
    detuned[..., FREQUENCY] *= DETUNINGS[:, None, None]
    fits = refiner.refine(refiner.measure(np.minimum(detuned, 1)).best(1), steps // 2)
    return refiner.refine(fits, steps // 2, leeway=LEEWAY)


def _shares(sound: np.ndarray, combs: np.ndarray) -> np.ndarray:
    """For each overtone, how far the sound is from repeating at that rate: 0 if it does."""
    power = np.abs(np.fft.rfft(sound)) ** 2
    return combs @ power / (power.sum() + 1e-30)


def _harmonic(multiples: np.ndarray) -> bool:
    return bool(np.all(np.abs(multiples - multiples.round()) < np.minimum(0.004 * multiples, 0.1)))
