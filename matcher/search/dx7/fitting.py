"""Fitting a draft's envelopes to the target, by least squares on the smooth stand-in."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from matcher.search.dx7.drafts import Draft
from matcher.search.dx7.expression import Tuning
from matcher.search.objective import Objective
from matcher.sound import RATE
from matcher.sound.pitch_curve import clock_of
from matcher.sound.spectra import HOP
from matcher.synth.compiled.operators import (
    DURATIONS,
    HOLD,
    HOLD_UNIT,
    LEVELS,
    RELEASE,
    SIZE,
    STAGES,
    Circuit,
    Frames,
    measure,
    refine,
)
from matcher.synth.dx7.engine import wiring
from matcher.synth.dx7.voice import OPERATORS

FRAMES_AN_EVALUATION = 200  # so many of the stand-in's frames take as long as the engine's 2 s
OVERHEAD = 16  # and so many as the rest of a fit
FAINT = 0.001  # of the loudest bin: where compression gives out
GONE = 3.5  # a level 60 dB under a loud carrier's

_SUSTAIN, _LAST_FALL = LEVELS.stop - 1, DURATIONS.stop - 1


@dataclass(frozen=True)
class Fitter:
    """Least squares against some of the target's frames, for operators on one pitch."""

    target: Frames
    tuning: Tuning
    clocks: np.ndarray
    """Each frame's speed, and its start in samples: for fixed frequencies, and then for ratios."""
    bounds: np.ndarray

    @classmethod
    def of(cls, frames: Objective, tuning: Tuning, *, compress: bool) -> Self:
        """With `compress`, it compares the roots of spectra, so that weak partials count."""
        wanted, scales, floor = frames.wanted, frames.scales, 0.0
        if compress:
            floor = FAINT * float(wanted.max())
            roots = np.sqrt(wanted + np.float32(floor)) - np.float32(np.sqrt(floor))
            # A scale is its frame's norm, floored, over the share that the frame stands for.
            sizes = [np.linalg.norm(each, axis=1) for each in (wanted, roots)]
            floored = [
                np.maximum(size, least * size.max())
                for size, least in zip(sizes, (0.01, 0.1), strict=True)
            ]
            wanted, scales = roots, scales / floored[0] * floored[1]
        seconds, gain = len(frames.target) / RATE, np.log2(1.25 * np.abs(frames.target).max())
        # Only the attack may be abrupt, since a later leap would click.
        lowest = [*[0.1] * 3, -9, -6, -6, -4.5] * OPERATORS + [0.1, -7, gain]
        highest = [*[15] * 3, 4, 4, 4, 8] * OPERATORS + [seconds / HOLD_UNIT, -1, gain]
        target = Frames(frames.starts, frames.weights, wanted, scales, floor)
        clock = clock_of(tuning.cents, len(frames.target))
        speeds = (clock[frames.starts + 3 * HOP // 2] - clock[frames.starts + HOP // 2]) / HOP
        starts = clock[frames.starts + HOP] + (1 - HOP) * speeds
        clocks = np.array([[np.ones_like(speeds), speeds], [frames.starts + 1, starts]])
        return cls(target, tuning, clocks, np.array([lowest, highest]))

    def playable(self, seconds: float, *, struck: bool) -> Self:
        """With envelopes that still make sense when the key is held for longer than the target."""
        bounds = self.bounds.copy()
        lowest, highest = (row[:HOLD].reshape(OPERATORS, STAGES) for row in bounds)
        lowest[:, RELEASE] = 2
        lowest[:, _LAST_FALL] = -4  # a quicker change late in a note is heard as a step
        highest[:, DURATIONS] = np.log2(max(seconds, 0.05))
        if struck:
            highest[:, _SUSTAIN], highest[:, _LAST_FALL] = GONE, 5
        return replace(self, bounds=bounds)

    def fit(
        self, draft: Draft, steps: int, *, rival: float = np.inf, bounds: np.ndarray | None = None
    ) -> float:
        """Improve a draft's envelopes in place, and set its error. Gives its cost in renders."""
        bounds = self.bounds if bounds is None else bounds
        _fall_within(draft, bounds[1, :HOLD].reshape(OPERATORS, STAGES)[:, _SUSTAIN])
        np.clip(draft.point, *bounds, out=draft.point)
        draft.error, taken = refine(
            self.target, self.circuit(draft), draft.point, bounds, steps, rival
        )
        return (taken * len(self.target.starts) + OVERHEAD) / FRAMES_AN_EVALUATION

    def quadratic(self, draft: Draft) -> tuple[np.ndarray, np.ndarray]:
        """The Gauss-Newton curvature of the error at a draft, and its steepest descent."""
        normal = np.empty((SIZE + 1, SIZE + 1))
        measure(self.target, self.circuit(draft), draft.point, normal)
        return (normal + np.tril(normal, -1).T)[:-1, :-1], normal[-1, :-1]

    def circuit(self, draft: Draft) -> Circuit:
        turns = self.tuning.hertz(draft.shift, draft.ratios, draft.detunes)[:, None] / RATE
        frequencies, phases = turns * self.clocks.take(draft.ratios > 0, axis=1)
        return Circuit(frequencies, phases, *wiring(draft.algorithm))


def _fall_within(draft: Draft, highest: np.ndarray) -> None:
    """Prolong any last stage that must end far lower than it does, so that it keeps its slope."""
    for envelope, end in zip(draft.envelopes, highest, strict=True):
        start, sustain = envelope[_SUSTAIN - 1 : _SUSTAIN + 1]
        if sustain > end + 1 and start > end:
            envelope[_LAST_FALL] += np.log2((start - end) / max(start - sustain, 0.25))
