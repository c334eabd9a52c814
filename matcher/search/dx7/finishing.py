"""The last of a search for a DX7 voice, by the metric itself and on Dexed's engine."""

import numpy as np

from matcher.search.dx7.objective import VoiceObjective
from matcher.sound.clicks import ALLOWED, click_measure
from matcher.sound.pitch import estimate_pitch
from matcher.synth.dx7.space import AXES, HOLD, TRIM, WIDTH, steps_at, with_steps
from matcher.synth.dx7.voice import OPERATORS, Voice

CLICK_COST, OCTAVE_COST = 0.2, 0.2  # shares of the error: for each dB more, and for a wrong pitch
CHAINED = {2: 3, 4: 5}  # algorithms, and their twins with feedback through a chain
# The least change that alters the sound, of the settings that climbing may change.
STRIDES = {
    "rates": 2,
    "levels": 2,
    "output_level": 1,
    "velocity_sensitivity": 1,
    "tremolo_sensitivity": 1,
    "feedback": 1,
    "tremolo": 5,
}
_STRIDES = np.array([STRIDES.get(axis.field, 0) for axis in AXES])
_LOUDNESS, _TREMBLING = (
    np.flatnonzero([axis.field == name for axis in AXES])
    for name in ("output_level", "tremolo_sensitivity")
)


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
        if in_tune and objective.pitch:
            pitch = estimate_pitch(
                objective.sound(objective.voices.point(voice, hold)).astype(float)
            )
            flat = 12 * np.log2(objective.pitch / pitch) if pitch else np.inf
            if abs(flat) < 1:
                voice = voice.retuned(flat)
            else:
                self._handicap += OCTAVE_COST
        self.best, self.least = objective.voices.point(voice, hold), np.inf
        self._try(self.best)
        if twin := CHAINED.get(voice.algorithm):
            self._try(objective.voices.point(voice.model_copy(update={"algorithm": twin}), hold))
        for step in np.outer([0.16, 0.08, 0.04, 0.02, 0.01], np.eye(len(self.best))[TRIM]):
            if not self._try(self.best + step):
                self._try(self.best - step)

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
        move[_TREMBLING] = np.maximum(move[_TREMBLING], -steps_at(self.best)[_TREMBLING])
        move[_LOUDNESS] += 2 * move[_TREMBLING]  # tremolo only ever lowers a level
        return move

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
