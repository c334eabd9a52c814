"""The last of a search for a DX7 voice, by the metric itself and on Dexed's engine."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from matcher.search.dx7.objective import VoiceObjective
from matcher.sound import RATE
from matcher.sound.clicks import click_measure
from matcher.sound.pitch import estimate_pitch
from matcher.synth.dx7.space import AXES, HOLD, TRIM, WIDTH, steps_at, with_steps
from matcher.synth.dx7.voice import EIGHTHS_A_BEND, OPERATORS, Voice

ALLOWED = 1.0  # dB over the target's click measure, leaving room for 16-bit rounding
CLICK_COST, OCTAVE_COST = 0.2, 0.2  # shares of the error: for each dB more, and for a wrong pitch
VIBRATO = (3.5, 9.0)  # hertz
FAINTEST_VIBRATO, FAINTEST_GLIDE = 6, 150  # cents
SPEEDS_A_HERTZ, CENTS_A_STEP = 6.1, 1.57  # of the LFO, at a vibrato sensitivity of 3
CHAINED = {2: 3, 4: 5}  # algorithms, and their twins with feedback through a chain
# The least change that alters the sound, of the settings that climbing may change.
STRIDES = {
    "rates": 2,
    "levels": 2,
    "output_level": 1,
    "velocity_sensitivity": 1,
    "tremolo_sensitivity": 1,
    "feedback": 1,
    "lfo_speed": 1,
    "lfo_delay": 5,
    "tremolo": 5,
}
_STRIDES = np.array([STRIDES.get(axis.field, 0) for axis in AXES])
_LOUDNESS = np.flatnonzero([axis.field == "output_level" for axis in AXES])


class Finisher:
    """One voice. `least` is its distance from the target, raised if it clicks or is out of tune."""

    def __init__(
        self,
        objective: VoiceObjective,
        voice: Voice,
        hold: float,
        in_tune: bool,
        rng: np.random.Generator,
    ) -> None:
        self._objective, self._rng, self.spent = objective, rng, 1
        self._clicks = click_measure(objective.target) + ALLOWED
        self._handicap, self._next = 1.0, np.zeros(0)
        self.best, self.least = objective.voices.point(voice, hold), np.inf
        if in_tune and objective.pitch:
            pitch = estimate_pitch(objective.sound(self.best).astype(float))
            flat = 12 * np.log2(objective.pitch / pitch) if pitch else np.inf
            if abs(flat) < 1:
                self.best = objective.voices.point(voice.retuned(flat), hold)
            else:
                self._handicap += OCTAVE_COST
        self._try(self.best)
        for _ in range(8):
            self._try(self.best + np.eye(len(self.best))[TRIM] * rng.normal(0, 0.04))

    def express(self, insist: bool) -> int:
        """Try what the stand-in lacks, and give the cost.

        An LFO cannot keep in step with a player's vibrato, and a metric would rather have none
        than one out of step. With `insist`, the voice has it all the same.
        """
        objective, before = self._objective, self.spent
        voice = objective.voices.voice(self.best)
        if voice.algorithm in CHAINED:
            self._try_settings([{"algorithm": CHAINED[voice.algorithm]}])
        self._try_settings(list(_glides(objective.cents, voice)))
        vibratos = list(_vibratos(objective.cents, len(objective.target) / RATE))
        if vibratos and insist:
            self.least = np.inf
        self._try_settings(vibratos)
        return self.spent - before

    def climb(self) -> None:
        """Try a move, then its opposite if it fails, and repeat it while it succeeds."""
        is_fresh = not self._next.size
        move = self._move() if is_fresh else self._next
        steps = steps_at(self.best) + move[:HOLD].astype(int)
        if self._try(with_steps(self.best + move, steps).clip(0, 1)):
            self._next = move
        else:
            self._next = -move if is_fresh else np.zeros(0)

    def _move(self) -> np.ndarray:
        """One setting, or two of one operator. Louder operators are likelier."""
        rng, move = self._rng, np.zeros(len(self.best))
        if rng.random() < 0.08:
            move[rng.choice([HOLD, TRIM])] = rng.normal(0, rng.choice([0.003, 0.02]))
            return move
        odds = np.r_[2 ** (steps_at(self.best)[_LOUDNESS] / 24), 4]
        first = WIDTH * rng.choice(OPERATORS + 1, p=odds / odds.sum())
        own = first + np.flatnonzero(_STRIDES[first : first + WIDTH])
        chosen = rng.choice(own, rng.integers(1, 3), replace=False)
        move[chosen] = _STRIDES[chosen] * rng.choice([-3, -1, -1, -1, 1, 1, 1, 3], len(chosen))
        return move

    def _try_settings(self, choices: list[dict[str, Any]]) -> None:
        voices, start = self._objective.voices, self.best
        for settings in choices:
            point = voices.point(voices.voice(start).model_copy(update=settings), 0)
            self._try(np.r_[point[:HOLD], start[HOLD:]])

    def _try(self, point: np.ndarray) -> bool:
        self.spent += 1
        sound = self._objective.sound(point)
        error = self._objective.distance(sound) * self._handicap
        if error < self.least:  # measuring clicks costs as much as all the rest
            error *= 1 + CLICK_COST * max(click_measure(sound) - self._clicks, 0)
        if error >= self.least:
            return False
        self.best, self.least = point, error
        return True


def _vibratos(cents: np.ndarray, seconds: float) -> Iterator[dict[str, Any]]:
    """Settings of the LFO near the rate and depth of the pitch curve's strongest swing."""
    size = 8 * len(cents)
    swings = np.fft.rfft(cents - np.median(cents), size)
    hertz = np.fft.rfftfreq(size, seconds / len(cents))
    swings[(hertz < VIBRATO[0]) | (hertz > VIBRATO[1])] = 0
    depth = np.sqrt(2) * np.median(np.abs(np.fft.irfft(swings)[: len(cents)]))  # as for a sine
    if depth >= FAINTEST_VIBRATO and depth > np.std(cents) / 2:
        speed = round(SPEEDS_A_HERTZ * hertz[np.abs(swings).argmax()])
        amount = min(round(depth / CENTS_A_STEP), 99)
        for change, delay, wave in product(range(-3, 4), (0, 35), (0, 4)):
            yield {
                "lfo_speed": speed + change,
                "lfo_delay": delay,
                "lfo_wave": wave,
                "vibrato": amount,
            }


def _glides(cents: np.ndarray, voice: Voice) -> Iterator[dict[str, Any]]:
    """Pitch envelopes from where the curve begins, at many rates. The fourth level is the start."""
    opening = cents[: max(len(cents) // 20, 1)].mean()
    if abs(opening) >= FAINTEST_GLIDE:
        tuned, step = voice.pitch_levels[0], 12.5 * EIGHTHS_A_BEND
        ends = [tuned, int(np.clip(tuned + cents[len(cents) // 2] / step, 15, 85))]
        for reach, rate, end in product((1, 1.5), range(50, 100, 7), set(ends)):
            start = int(np.clip(tuned + reach * opening / step, 0, 99))
            yield {"pitch_rates": (rate, 40, 40, 0), "pitch_levels": (tuned, end, end, start)}
