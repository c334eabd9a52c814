"""The course of a search for a DX7 voice, and the accounts of its budget."""

from dataclasses import dataclass, field
from functools import partial
from operator import attrgetter

import numpy as np

from matcher.evolution.run import Result
from matcher.search.algorithms import Task
from matcher.search.dx7.drafts import Draft
from matcher.search.dx7.expression import express
from matcher.search.dx7.finishing import Finisher
from matcher.search.dx7.fitting import Fitter
from matcher.search.dx7.hints import Hints
from matcher.search.dx7.moves import Moves
from matcher.search.dx7.objective import VoiceObjective
from matcher.search.dx7.rounding import Rounding
from matcher.search.objective import Objective
from matcher.synth.dx7.voice import OPERATORS
from matcher.synth.playing import Course

EFFORT, EXTRA_EFFORT = 9000, 1200
"""The default budget in renders by the engine: for one match, and for each one more."""
# A line soon settles in one family of voices, so many short lines beat a few long ones. Six
# operators can half fit anything, so the right few stand out only while the rest are kept silent.
HEATS = ((88, 4, 12, 0.26), (32, 5, 16, 0.2), (10, 6, 28, 0.18), (4, 6, 56, 0.12))
"""For each: its lines at the default budget, operators heard, frames, and share of the budget."""
ROUNDED, ROUNDING_FRAMES = 0.15, 80  # the engine takes what is left
SPARE = 2  # drafts rounded beyond those wanted, since rounding spoils some more than others
STARTS = 3  # first drafts tried for each line
TOLERANCE = 0.02  # the mean share of the error that a line may at first give up for a change
STEPS = 12  # of least squares; a change that has not paid by then seldom does


def pursue_voice(task: Task) -> Result:
    objective = task.objective
    assert isinstance(objective, VoiceObjective)
    race = _Race(task, objective, task.budget or EFFORT + EXTRA_EFFORT * (task.matches - 1))
    finishers = race.finish(race.round(race.draft()))
    points = np.array([each.best for each in finishers])
    errors = objective(points)
    race.report(errors[0], finished=True)
    return Result(points, errors, round(race.spent), np.array(race.history))


@dataclass
class _Race:
    task: Task
    objective: VoiceObjective
    total: int
    spent: float = 0
    history: list[tuple[int, float]] = field(default_factory=list)

    def __post_init__(self) -> None:
        objective = self.objective
        self.rng = np.random.default_rng(self.task.seed)
        self.frames = Objective(objective.target, "dynamic-1", frames="all")
        # Other metrics hear weak partials and vibrato, which relative spectral error forgives.
        self.by_ear = not objective.is_error
        self.tuning = express(objective, self.frames)
        self.hints = Hints.of(self.frames.sketch(12), objective.flat, self.tuning)

    def report(self, error: float = np.inf, finished: bool = False) -> None:
        best = float(min([error] + [each for _, each in self.history[-1:]]))
        self.history.append((round(self.spent), error if finished else best))
        if self.task.progress:
            done = self.total if finished else min(round(self.spent), self.total)
            self.task.progress(done, self.total, self.history[-1][1])

    def draft(self) -> list[Draft]:
        """The best draft of each line that is left after the heats."""
        drafts: list[Draft] = []
        for lines, heard, frames, share in HEATS:
            count = max(round(lines * min(self.total / EFFORT, 4)), self.task.matches + SPARE)
            budget, mates = share * self.total / count, drafts[: 2 * count]
            line = partial(self._line, self._fitter(frames), heard, budget, mates)
            ends = self.task.pool.map(line, drafts[:count] or [None] * count, self.rng.spawn(count))
            drafts = []
            for draft, cost in ends:
                drafts.append(draft)
                self.spent += cost
                self.report()
            drafts.sort(key=attrgetter("error"))
        return drafts

    def _fitter(self, frames: int) -> Fitter:
        fitter = Fitter.of(self.frames.sketch(frames), self.tuning, compress=self.by_ear)
        seconds = self.hints.seconds
        is_struck = Course.of(self.objective.target, seconds).decay > 0
        return fitter.playable(seconds, struck=is_struck) if self.by_ear else fitter

    def _line(
        self,
        fitter: Fitter,
        heard: int,
        budget: float,
        mates: list[Draft],
        start: Draft | None,
        rng: np.random.Generator,
    ) -> tuple[Draft, float]:
        """Simulated annealing. Gives the best draft met, and the cost."""
        moves = Moves(self.hints, heard, rng, mates)
        starts = [start] if start else [moves.first() for _ in range(STARTS)]
        cost = sum(fitter.fit(each, STEPS) for each in starts)
        best = here = min(starts, key=attrgetter("error"))
        while cost < budget:
            draft = moves.vary(here)
            allowed = here.error * (1 + TOLERANCE * (1 - cost / budget) * rng.exponential())
            cost += fitter.fit(draft, STEPS, rival=allowed)
            if draft.error < allowed:
                here, best = draft, min(best, draft, key=attrgetter("error"))
        return best, cost

    def round(self, drafts: list[Draft]) -> list[Rounding]:
        fitter, count = self._fitter(ROUNDING_FRAMES), self.task.matches + SPARE

        def rounded(draft: Draft, rng: np.random.Generator) -> Rounding:
            """Some drafts round far better than others, so near ones are tried too."""
            moves, times = Moves(self.hints, OPERATORS, rng), self.hints.times
            best = Rounding(draft, fitter, times)
            cost = best.cost
            while cost < ROUNDED * self.total / count:
                trial, allowed = moves.vary(draft), (1 - TOLERANCE) * best.draft.error
                cost += fitter.fit(trial, STEPS, rival=allowed)
                if trial.error < allowed:
                    rounding = Rounding(trial, fitter, times)
                    cost += rounding.cost
                    if rounding.draft.error < best.draft.error:
                        draft, best = trial, rounding
            best.cost = cost
            return best

        roundings = list(self.task.pool.map(rounded, drafts[:count], self.rng.spawn(count)))
        self.spent += sum(each.cost for each in roundings)
        return roundings

    def finish(self, roundings: list[Rounding]) -> list[Finisher]:
        """On the caller's thread, since a user's function may not bear any other."""
        objective, finishers = self.objective, []
        for rounding in roundings:
            voice, hold = rounding.voice(), rounding.draft.hold
            finisher = Finisher(objective, voice, hold, self.task.settings["in_tune"], self.rng)
            finishers.append(finisher)
            self.spent += finisher.spent
            self.report(finisher.least)
        finishers.sort(key=attrgetter("least"))
        places = objective.distinct(np.array([each.best for each in finishers]), self.task.matches)
        finalists = [finishers[place] for place in places]
        while self.spent + 1 <= self.total:
            finalists[len(self.history) % len(finalists)].climb()
            self.spent += 1
            self.report(min(each.least for each in finalists))
        return sorted(finalists, key=lambda each: objective(each.best)[0])
