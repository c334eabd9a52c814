"""From a draft's smooth envelopes to the DX7's stepped ones.

A rate's steps are a fifth apart, so rounding everything at once can double the error. Here one
setting is rounded at a time, and least squares lets all those still free make up for it.
"""

import numpy as np

from matcher.search.dx7.drafts import RATIO_GRID, Draft, Fitter
from matcher.sound import RATE
from matcher.synth.compiled.operators import (
    FEEDBACK,
    GAIN,
    JUMP,
    LEVELS,
    RELEASE,
    STAGES,
    rise_time,
)
from matcher.synth.dx7.voice import OPERATORS, Operator, Voice

_QUARTERS = np.arange(100) * 41 // 64
SPEEDS = (4 + _QUARTERS % 4) * 2.0 ** (2 + _QUARTERS // 4) * RATE / 2**24
"""Of each rate, in octaves of amplitude a second."""
BLOCK = 64 / RATE  # the engine moves its envelopes once in so many seconds
PAUSE = 1.68  # a stage between equal levels lasts as long as a fall of so many octaves
FULL = 15  # the level of an operator whose output level and envelope are both 99
# Its highest level, by output level from 20 up and by the half step that velocity adds.
TOPS = FULL + 1 / 16 - np.arange(160) / 16
DEPTHS = np.arange(40) / 4  # of its other levels below that, by envelope level from 21 up


class Rounding:
    """A draft in which more and more settings are pinned to real values."""

    def __init__(self, draft: Draft, fitter: Fitter, times: np.ndarray) -> None:
        self.draft, self.fitter, self.cost = draft.copy(), fitter, 0.0
        self.strengths = draft.strengths(times)
        self.bounds = fitter.bounds.copy()
        self.bounds[:, GAIN] += (-3, 3)
        self._pin(FEEDBACK, _feedbacks(draft.algorithm))
        self._round(np.argsort(-self.strengths))

    def improve(self, rng: np.random.Generator) -> None:
        """Free two operators and round them again. Keep the result if it is better."""
        before, pinned = self.draft.copy(), self.bounds.copy()
        odds = np.sqrt(self.strengths + 0.001)
        operators = rng.choice(OPERATORS, 2, replace=False, p=odds / odds.sum())
        for i in operators:
            own = slice(i * STAGES, (i + 1) * STAGES)
            self.bounds[:, own] = self.fitter.bounds[:, own]
        self.cost += self.fitter.fit(self.draft, 5, bounds=self.bounds)
        self._round(operators)
        if self.draft.error >= before.error:
            self.draft, self.bounds = before, pinned

    def voice(self) -> Voice:
        draft = self.draft
        feedback = int(np.abs(_feedbacks(draft.algorithm) - draft.point[FEEDBACK]).argmin())
        operators = list(map(_operator, draft.envelopes, draft.ratios, draft.detunes))
        return Voice(operators=operators, algorithm=draft.algorithm, feedback=feedback)

    def _round(self, operators: np.ndarray) -> None:
        """Levels come first, since the durations that rates can give depend on them."""
        for i in operators:
            highest, *others = np.argsort(-self.draft.envelopes[i, LEVELS])
            self._pin(i * STAGES + highest, TOPS)
            for stage in others:
                self._pin(i * STAGES + stage, self.draft.envelopes[i, highest] - DEPTHS)
            for stage, choices in enumerate(_timings(self.draft.envelopes[i]), LEVELS.stop):
                self._pin(i * STAGES + stage, choices)

    def _pin(self, place: int, choices: np.ndarray) -> None:
        """To the better of the two nearest choices, unless one is much the nearer."""
        choices, wanted = np.unique(choices), self.draft.point[place]
        nearest = choices[np.argsort(np.abs(choices - wanted))[:2]]
        misses = np.abs(nearest - wanted)
        trials = []
        for value in nearest[misses <= 4 * misses[0]]:
            trial, self.bounds[:, place] = self.draft.copy(), value
            self.cost += self.fitter.fit(trial, 2, bounds=self.bounds)
            trials.append(trial)
        self.draft = min(trials, key=lambda trial: trial.error)
        self.bounds[:, place] = self.draft.point[place]


def _feedbacks(algorithm: int) -> np.ndarray:
    """The stand-in's feedback for each setting. Algorithm 32's is a quarter of the others'."""
    return np.r_[-16, np.arange(1, 8) - (10 if algorithm == 31 else 8)]


def _timings(envelope: np.ndarray) -> list[np.ndarray]:
    """For each stage and each rate: the stand-in's duration, or for the release its speed."""
    levels = envelope[LEVELS]
    distances = [
        rise_time(goal) - rise_time(min(max(start, JUMP), goal))
        if goal > start
        else start - goal or PAUSE
        for start, goal in zip([0.0, *levels], levels, strict=False)
    ]
    blocks = np.maximum(np.ceil(np.outer(distances, 1 / SPEEDS) / BLOCK), 1)
    return [*np.log2(blocks * BLOCK), np.log2(SPEEDS)]


def _operator(envelope: np.ndarray, ratio: float, detune: int) -> Operator:
    top = envelope[LEVELS].max()
    below, half = divmod(round(16 * (FULL - top)), -2)
    timed = zip(_timings(envelope), envelope[LEVELS.stop : RELEASE + 1], strict=True)
    coarse, fine = np.argwhere(ratio == RATIO_GRID)[-1].tolist()
    return Operator.model_validate(
        {
            "rates": [int(np.abs(choices - value).argmin()) for choices, value in timed],
            "levels": [*(99 - round(8 * (top - level)) for level in envelope[LEVELS]), 0],
            "output_level": 99 + below,
            "velocity_sensitivity": -half,
            "coarse": coarse,
            "fine": fine,
            "detune": int(detune),
        }
    )
