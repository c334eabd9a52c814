"""A voice's tuning, with the pitch envelope and the LFO that follow a target's pitch curve."""

from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np

from matcher.search.dx7.objective import VoiceObjective
from matcher.search.objective import Objective
from matcher.sound import RATE
from matcher.sound.pitch import frequency_of
from matcher.sound.spectra import HOP
from matcher.synth.dx7.units import (
    BEND_SPEEDS,
    BENDS,
    LFO_DEPTHS,
    LFO_HERTZ,
    VIBRATO_OCTAVES,
    detune_step,
    lfo_onset,
)
from matcher.synth.dx7.voice import CENTRED, SILENCE, UNBENT, Voice

FAINTEST_VIBRATO, FAINTEST_GLIDE = 4, 50  # cents
SPEEDS = range(20, 57)  # of the LFO: 3.3 to 9.3 Hz
DELAYS = range(0, 80, 5)
TRIANGLE, SINE = 0, 4


@dataclass(frozen=True)
class Tuning:
    """Where a voice's pitch lies, and how it moves. Each draft may add a shift of its own."""

    note: int
    offset: int
    """Eighths of a semitone from that key to the target's pitch."""
    expression: Voice
    """A silent voice with the pitch envelope and the LFO."""
    cents: np.ndarray
    """The pitch curve."""
    _detunes: dict[int, float] = field(default_factory=dict)

    def pitch(self, shift: int = 0) -> float:
        return frequency_of(self.note + (self.offset + shift) / 8)

    def voice(self, shift: int) -> Voice:
        return self.expression.retuned((self.offset + shift) / 8)

    def detune(self, shift: int) -> float:
        """A step of it, in octaves."""
        if shift not in self._detunes:
            key = self.note + self.voice(shift).transposition
            self._detunes[shift] = detune_step(frequency_of(key))
        return self._detunes[shift]

    def hertz(self, shift: int, ratios: np.ndarray, detunes: np.ndarray) -> np.ndarray:
        tuned = self.pitch(shift) * ratios * 2 ** (self.detune(shift) * (detunes - CENTRED))
        return np.where(ratios > 0, tuned, -ratios)


def express(objective: VoiceObjective, frames: Objective) -> Tuning:
    """The tuning that lies and moves as the target's does."""
    cents, note = objective.cents, objective.voices.note
    times = np.linspace(0, len(objective.target) / RATE, len(cents))
    levels = np.interp(times, (frames.starts + HOP) / RATE, frames.scales)
    weights = np.sqrt(levels / levels.max()) - 0.099  # about 0 at the floor of a frame's scale
    voice = with_glide(SILENCE, times, cents, weights)
    left = cents - cents_of(voice, times)
    shift = np.average(left, weights=weights) / 100 if voice != SILENCE else 0
    offset = round(8 * (objective.key + shift - note))  # as near as a voice can be tuned
    voice = with_vibrato(voice, times, left, weights, insist=not objective.is_error)
    # By ear, drafts follow the target's own curve, lest a vibrato out of step should dull them.
    curve = cents_of(voice, times) if objective.is_error else cents - 100 * shift
    return Tuning(note, offset, voice, curve)


def cents_of(voice: Voice, times: np.ndarray) -> np.ndarray:
    """The pitch curve of a voice while its key is held, if its LFO is a sine or a triangle."""
    swing = _swing(times, voice.lfo_speed, voice.lfo_wave, voice.lfo_sync)
    vibrato = _depths(voice)[voice.vibrato] * _onset(times, voice.lfo_delay) * swing
    return vibrato + _bend(times, [*voice.pitch_rates[:3], *voice.pitch_levels])


def with_glide(voice: Voice, times: np.ndarray, cents: np.ndarray, weights: np.ndarray) -> Voice:
    """With the pitch envelope that is nearest to the curve, if that explains most of it."""

    def miss(settings: list[int]) -> float:
        return float(np.cov(cents - _bend(times, settings), aweights=weights))

    if np.ptp(cents) < FAINTEST_GLIDE:
        return voice
    found = []
    for share, rate in product((0.03, 0.15, 0.5), (60, 90)):
        passed = np.interp(times[-1] * np.array([share, (1 + share) / 2, 1, 0]), times, cents)
        levels = np.abs(1200 * BENDS - passed[:, None] + np.median(cents)).argmin(axis=1)
        settings = [rate, rate // 2, rate // 3, *levels.tolist()]
        for step, place in product((16, 8, 4, 4, 2, 2, 1, 1), range(len(settings))):
            values = np.clip(settings[place] + step * np.array([0, -1, 1, -2, 2]), 0, 99).tolist()
            settings = min(
                ([*settings[:place], v, *settings[place + 1 :]] for v in values), key=miss
            )
        found.append(settings)
    best = min(found, key=miss)
    if miss(best) > miss([0] * 3 + [UNBENT] * 4) / 2:
        return voice
    # The fourth level is also where a released note heads, so it goes there as slowly as it can.
    return voice.model_copy(update={"pitch_rates": (*best[:3], 0), "pitch_levels": tuple(best[3:])})


def with_vibrato(
    voice: Voice, times: np.ndarray, cents: np.ndarray, weights: np.ndarray, *, insist: bool
) -> Voice:
    """With the LFO that is most nearly in step with the curve.

    An LFO drifts out of step with a player, and least squares then makes it shallow or late. With
    `insist`, it has the depth and the delay of the curve's own vibrato all the same.
    """
    hertz = np.fft.fftfreq(4 * len(times), times[1])
    band = (hertz > LFO_HERTZ[SPEEDS[0]]) & (hertz < LFO_HERTZ[SPEEDS[-1]])
    centred = (cents - np.average(cents, weights=weights)) * (weights > 0.1)
    analytic = np.fft.ifft(2 * band * np.fft.fft(centred, len(hertz)))[: len(times)]
    onsets = np.array([_onset(times, delay) for delay in DELAYS])
    lfos = list(product(SPEEDS, (SINE, TRIANGLE), (1, 0)))
    swings = np.array([_swing(times, *lfo) for lfo in lfos])
    if insist:
        (delay,), depth = _best_fit(onsets, np.abs(analytic), weights)
        (lfo,), _ = _best_fit(onsets[delay] * swings, analytic.real, weights)
        depth *= np.sqrt(0.5 / np.mean(swings[lfo] ** 2))  # a triangle must reach further
    else:
        (delay, lfo), depth = _best_fit(onsets[:, None] * swings, analytic.real, weights)
    is_regular = weights @ analytic.real**2 > weights @ centred**2 / 4
    if depth < FAINTEST_VIBRATO or not is_regular:
        return voice
    settings: dict[str, Any] = dict(
        zip(["lfo_speed", "lfo_wave", "lfo_sync"], lfos[lfo], strict=True)
    )
    amount = int(np.abs(_depths(voice) - depth).argmin())
    # The tremolo is not heard unless finishing makes an operator sensitive to it.
    settings |= {"lfo_delay": DELAYS[delay], "vibrato": amount, "tremolo": 80}
    return voice.model_copy(update=settings)


def _best_fit(shapes: np.ndarray, curve: np.ndarray, weights: np.ndarray) -> tuple[Any, float]:
    """The place of the shape that best fits a curve, and the factor at which it does."""
    products, norms = shapes @ (weights * curve), shapes**2 @ weights + 0.02 * weights.sum()
    place = np.unravel_index(np.argmax(products / np.sqrt(norms)), norms.shape)
    return place, products[place] / norms[place]


def _bend(times: np.ndarray, settings: list[int]) -> np.ndarray:
    """In cents, from three rates and four levels. The fourth level is the start."""
    levels = BENDS[[settings[-1], *settings[3:6]]]
    durations = np.abs(levels[1:] - levels[:-1]) / BEND_SPEEDS[settings[:3]]
    return 1200 * np.interp(times, [0, *durations.cumsum()], levels)


def _swing(times: np.ndarray, speed: int, wave: int, sync: int) -> np.ndarray:
    phase = (LFO_HERTZ[speed] * times + sync / 2) % 1
    return np.sin(2 * np.pi * phase) if wave == SINE else 1 - 4 * np.abs(phase - 0.5)


def _onset(times: np.ndarray, delay: int) -> np.ndarray:
    wait, fade = lfo_onset(delay)
    return np.clip((times - wait) / fade, 0, 1)


def _depths(voice: Voice) -> np.ndarray:
    """In cents, of each amount of vibrato."""
    return 1200 * LFO_DEPTHS * VIBRATO_OCTAVES[voice.vibrato_sensitivity]
