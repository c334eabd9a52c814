"""From a draft's smooth envelopes to the DX7's stepped ones.

A rate's steps are a fifth apart, so rounding everything at once can double the error. Here one
operator is rounded at a time, and least squares lets all those still free make up for it. Its
levels and rates are chosen together, since the durations that rates can give depend on the levels.
"""

from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise, product

import numpy as np

from matcher.search.dx7.drafts import FIXED, Draft
from matcher.search.dx7.fitting import Fitter
from matcher.sound import RATE
from matcher.synth.compiled.operators import FEEDBACK, GAIN, LEVELS, RELEASE, STAGES, rise_time
from matcher.synth.dx7.engine import wiring
from matcher.synth.dx7.units import (
    BLOCK,
    FULL,
    JUMP,
    PAUSES,
    RATIO_GRID,
    SPEEDS,
    VELOCITY_STEP,
    feedbacks,
)
from matcher.synth.dx7.voice import CENTRED, OPERATORS, Operator, Voice

# An operator's highest level, by output level from 20 up and by the half step that velocity adds.
TOPS = FULL + VELOCITY_STEP * (1 - np.arange(160))
DEPTHS = np.arange(40) / 4  # of its other levels below that, by envelope level from 21 up
FAINTEST = TOPS[-1] - 1  # an operator that stays below this is switched off
TRIED = 3  # of an operator's roundings, those that are fitted
_PLACES = np.arange(OPERATORS * STAGES).reshape(OPERATORS, STAGES)


class Rounding:
    """A draft in which more and more settings are pinned to real values."""

    def __init__(self, draft: Draft, fitter: Fitter, times: np.ndarray) -> None:
        self.draft, self.fitter, self.cost = draft.copy(), fitter, 0.0
        self.bounds = fitter.bounds.copy()
        self._lift()
        near = _nearest(feedbacks(draft.algorithm), draft.point[FEEDBACK], 2)
        self._pin(np.r_[FEEDBACK], near[:, None])
        for i in np.argsort(-draft.strengths(times)):
            choices = _roundings(self.draft.envelopes[i])
            self._pin(_PLACES[i], choices[np.argsort(self._losses(_PLACES[i], choices))[:TRIED]])

    def voice(self) -> Voice:
        draft = self.draft
        feedback = int(np.abs(feedbacks(draft.algorithm) - draft.point[FEEDBACK]).argmin())
        operators = list(map(_operator, draft.envelopes, draft.ratios, draft.detunes))
        settings = {"operators": operators, "algorithm": draft.algorithm, "feedback": feedback}
        return self.fitter.tuning.voice(draft.shift).model_copy(update=settings)

    def _lift(self) -> None:
        """Raise the carriers by whole octaves, since the engine's steps make a faint one gritty."""
        draft, (_, carriers, looped) = self.draft, wiring(self.draft.algorithm)
        tops = draft.envelopes[:, LEVELS].max(axis=1)
        lift = max(np.floor(FULL - 0.2 - tops[carriers].max()), 0)
        draft.envelopes[carriers & (tops >= FAINTEST), LEVELS] += lift
        draft.point[[FEEDBACK, GAIN]] -= lift * carriers[looped], lift
        self.bounds[:, GAIN] = draft.point[GAIN] + np.array([-1, 1])
        self.cost += self.fitter.fit(draft, 5, bounds=self.bounds)

    def _losses(self, places: np.ndarray, choices: np.ndarray) -> np.ndarray:
        """What each choice should add to the error, once the free settings have made up for it."""
        point, (lowest, highest) = self.draft.point, self.bounds
        curvature, descent = self.fitter.quadratic(self.draft)
        curvature += np.diag(0.02 * curvature.diagonal() + 1e-4)  # trusts only short steps
        free = np.setdiff1d(np.flatnonzero((lowest < point) & (point < highest)), places)
        coupling = curvature[np.ix_(free, places)]
        making_up = np.linalg.solve(curvature[np.ix_(free, free)], coupling)
        own = curvature[np.ix_(places, places)] - coupling.T @ making_up  # Schur's complement
        steps, pull = choices - point[places], descent[places] - descent[free] @ making_up
        self.cost += 1.5  # with listing the choices
        return (steps @ own * steps).sum(axis=1) / 2 - steps @ pull

    def _pin(self, places: np.ndarray, choices: np.ndarray) -> None:
        """To the choice that fits best."""
        trials = [replace(self.draft.copy(), error=np.inf) for _ in choices]
        for trial, choice in zip(trials, choices, strict=True):
            trial.point[places] = self.bounds[:, places] = choice
            rival = min(each.error for each in trials)
            self.cost += self.fitter.fit(trial, 3, rival=rival, bounds=self.bounds)
        self.draft = min(trials, key=lambda trial: trial.error)
        self.bounds[:, places] = self.draft.point[places]


def _nearest(choices: np.ndarray, wanted: float, count: int) -> np.ndarray:
    choices = np.unique(choices)
    return choices[np.argsort(np.abs(choices - wanted))[:count]]


def _roundings(envelope: np.ndarray) -> np.ndarray:
    """Some hundreds of real envelopes near this one."""
    wanted, found = envelope[LEVELS], []
    if wanted.max() < FAINTEST:
        return np.array([[0, 0, 0, *envelope[LEVELS.stop :]]])
    wanted = wanted + max(TOPS[-1] - wanted.max(), 0)
    for top in _nearest(TOPS, wanted.max(), 3):
        for levels in product(*(_nearest(top - DEPTHS, level, 3) for level in wanted)):
            if max(levels) == top:
                timed = zip(_timings(levels), envelope[LEVELS.stop :], strict=True)
                near = (_nearest(choices, value, 2) for choices, value in timed)
                found += [levels + times for times in product(*near)]
    return np.array(found)


def _timings(levels: Iterable[float]) -> list[np.ndarray]:
    """For each stage and each rate: the stand-in's duration, or for the release its speed."""
    seconds = [_seconds(*stage) for stage in pairwise([0.0, *levels])]
    blocks = np.maximum(np.ceil(np.array(seconds) * RATE / BLOCK), 1)
    return [*np.log2(blocks * BLOCK / RATE), np.log2(SPEEDS)]


def _seconds(start: float, goal: float) -> np.ndarray:
    if goal > start:
        return (rise_time(goal) - rise_time(min(max(start, JUMP), goal))) / SPEEDS
    return (start - goal) / SPEEDS if goal < start else PAUSES


def _operator(envelope: np.ndarray, ratio: float, detune: int) -> Operator:
    top = envelope[LEVELS].max()
    if top < TOPS[-1]:
        return Operator()
    below, half = divmod(round(16 * (FULL - top)), -2)
    timed = zip(_timings(envelope[LEVELS]), envelope[LEVELS.stop : RELEASE + 1], strict=True)
    coarse, fine = np.argwhere(ratio == (RATIO_GRID if ratio > 0 else -FIXED[None]))[-1].tolist()
    return Operator.model_validate(
        {
            "rates": [int(np.abs(choices - value).argmin()) for choices, value in timed],
            "levels": [*(99 - round(8 * (top - level)) for level in envelope[LEVELS]), 0],
            "output_level": 99 + below,
            "velocity_sensitivity": -half,
            "fixed": int(ratio < 0),
            "coarse": coarse,
            "fine": fine,
            "detune": int(detune) if ratio > 0 else CENTRED,
        }
    )
