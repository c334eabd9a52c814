"""Pursuit on the whole sound: arrange elements on an outline, then follow the metric's gradient."""

from dataclasses import dataclass, field, replace
from functools import partial
from itertools import cycle
from operator import attrgetter

import numpy as np

from matcher.evolution.run import Result
from matcher.search.algorithms import Task
from matcher.search.metric_objective import MetricObjective
from matcher.search.objective import Objective
from matcher.search.pursuit.adam import Adam
from matcher.search.pursuit.arranging import Arrangements, Arranger, find_carriers
from matcher.search.pursuit.clicks import best_without_clicks
from matcher.search.pursuit.climbing import Climber
from matcher.search.pursuit.frame_by_frame import frame_by_frame
from matcher.search.pursuit.outline import fit_noise, survey_target
from matcher.sound.metrics import find_metric
from matcher.synth.compiled.sidebands import CARRIER_PHASE
from matcher.synth.natural import NaturalSpace

NATURAL_EFFORT, OTHER_EFFORT, EXTRA_EFFORT = 1400, 3000, 400
"""The default budget in evaluations, which noise makes dearer; and more for each further match."""
MOST_EFFORT = 8  # times the default, past which there is nothing left to gain
ADAM_STEP, OUTLINE_STEP = 2, 1 / 500  # in evaluations, by the time that they take
POPULATION = 4  # an arrangement soon settles, so several short searches beat one long one
ARRANGED, HEATS = 0.35, 0.2  # shares of the budget; the finalists take the rest
CLIMBED = 0.2  # without derivatives; such a metric is often slower than the rest together
ROUND = 20  # steps between reports of progress


def whole_sound(task: Task) -> Result:
    objective = task.objective
    assert isinstance(objective, MetricObjective)
    usual = NATURAL_EFFORT if objective.model.natural else OTHER_EFFORT
    usual += EXTRA_EFFORT * (task.matches - 1)
    total = min(task.budget or usual, MOST_EFFORT * usual)
    guide, budget = objective, float(total)
    if not objective.loss:
        guide, budget = objective.by(find_metric("blended_distance")), (1 - CLIMBED) * total
    search = _Search(task, guide, total, np.random.default_rng(task.seed))
    points = search.arrange(ARRANGED * budget)
    if not objective.model.natural:
        points += search.by_error()
    solutions = best_without_clicks(task, guide, search.refine(points, budget - search.spent))
    if not objective.loss:
        solutions = search.climb(objective, solutions)
    errors = objective(solutions)
    search.report(errors[0], finished=True)
    return Result(solutions, errors, search.done, np.array(search.history))


@dataclass
class _Search:
    task: Task
    guide: MetricObjective
    """The objective whose gradient is followed: the task's own, if that has one."""
    total: int
    rng: np.random.Generator
    spent: float = 0
    history: list[tuple[int, float]] = field(default_factory=list)

    @property
    def done(self) -> int:
        return min(round(self.spent), self.total)

    def report(self, error: float = np.inf, finished: bool = False) -> None:
        best = float(min([error] + [each for _, each in self.history[-1:]]))
        self.history.append((self.done, best))
        if self.task.progress:
            self.task.progress(self.total if finished else self.done, self.total, best)

    def arrange(self, budget: float) -> list[np.ndarray]:
        """A point from each of several arrangers, which work side by side."""
        guide, space, settings = self.guide, self.guide.space, self.task.settings
        survey = survey_target(guide)
        carriers = find_carriers(guide, survey, settings["in_tune"])
        noise = fit_noise(guide) if isinstance(space, NaturalSpace) else None
        count = (settings["population"] or POPULATION) + self.task.matches - 1
        arrangers = [Arranger(space, survey, carriers, rng) for rng in self.rng.spawn(count)]

        def point_of(arrangement: Arrangements) -> np.ndarray:
            (frequencies,), (rows,), _ = arrangement
            phases, levels = rows[:, CARRIER_PHASE:, 0], rows[:, :CARRIER_PHASE]
            point = space.point(frequencies, phases, survey.times, levels)
            if noise and isinstance(space, NaturalSpace):
                space.set_noise(point, *noise)
            return point

        best = list(self.task.pool.map(Arranger.grow, arrangers))
        self.report(self.task.objective(point_of(best[0]))[0])
        for share in (0.25, 0.5, 0.75, 1):
            improve = partial(Arranger.improve, until=share * budget / OUTLINE_STEP / count)
            best = list(self.task.pool.map(improve, arrangers, best))
            self.spent = OUTLINE_STEP * sum(each.spent for each in arrangers)
            self.report()
        return [point_of(each) for each in best]

    def by_error(self) -> list[np.ndarray]:
        """Pursuit's matches by relative spectral error, which finds a target that is itself FM."""
        target, space = self.guide.target, self.guide.space
        frames = 1 if space.model.steady else 24
        plain = Objective(target, space.model, frames=frames, fundamental=space.fundamental)
        budget = max(15 * self.total, 2000)  # on so few frames, it takes as long as the rest
        quiet = self.task.progress and (lambda *_: self.report())
        found = frame_by_frame(replace(self.task, objective=plain, budget=budget, progress=quiet))
        return list(found.solutions[: self.task.matches + 1])

    def refine(self, points: list[np.ndarray], budget: float) -> np.ndarray:
        """Run Adam briefly from every point, then at length from the best. Gives the best first."""
        runs = [Adam(self.guide, point, self.task.settings["in_tune"]) for point in points]
        steps, heats = max(budget, 0) / ADAM_STEP, HEATS / (1 - ARRANGED)
        self._run(runs, np.linspace(1, 0.3, max(1, int(heats * steps / len(runs)))))
        finalists = sorted(runs, key=attrgetter("error"))[: self.task.matches]
        self._run(finalists, np.linspace(1, 0, int((1 - heats) * steps / len(finalists))))
        return np.array([run.best for run in sorted(runs, key=attrgetter("error"))])

    def _run(self, runs: list[Adam], schedule: np.ndarray) -> None:
        for first in range(0, len(schedule), ROUND):
            some = schedule[first : first + ROUND]
            list(self.task.pool.map(partial(Adam.run, schedule=some), runs))
            self.spent += ADAM_STEP * len(some) * len(runs)
            is_own = self.guide is self.task.objective
            self.report(min(run.error for run in runs) if is_own else np.inf)

    def climb(self, objective: MetricObjective, points: np.ndarray) -> np.ndarray:
        """On the caller's thread, since a user's function may not bear any other."""
        in_tune = self.task.settings["in_tune"]
        climbers = [Climber(objective, point, in_tune, self.rng) for point in points]
        self.spent += len(climbers)
        climbs = cycle([climber.climb() for climber in climbers])
        while self.spent + 1 <= self.total:
            next(next(climbs))
            self.spent += 1
            self.report(min(climber.error for climber in climbers))
        return np.array([climber.best for climber in sorted(climbers, key=attrgetter("error"))])
