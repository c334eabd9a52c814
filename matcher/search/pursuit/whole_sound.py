"""Pursuit on the whole sound: arrange elements on an outline, then descend on the metric itself."""

from dataclasses import dataclass, field, replace
from functools import partial
from itertools import cycle

import numpy as np

from matcher.evolution.run import Result
from matcher.search.algorithms import Task
from matcher.search.metric_objective import MetricObjective
from matcher.search.objective import Objective
from matcher.search.pursuit.arranging import Arrangements, Arranger, find_carriers
from matcher.search.pursuit.clicks import best_without_clicks
from matcher.search.pursuit.climbing import Climber
from matcher.search.pursuit.descent import Descent
from matcher.search.pursuit.least_squares import by_least_squares
from matcher.search.pursuit.outline import fit_noise, survey_target
from matcher.sound.metrics import find_metric
from matcher.synth.compiled.sidebands import CARRIER_PHASE
from matcher.synth.natural import NaturalSpace

NATURAL_EFFORT, OTHER_EFFORT, EXTRA_EFFORT = 1400, 3000, 400
"""The default budget in evaluations, which noise makes dearer; and more for each further match."""
MOST_EFFORT = 8  # times the default, past which descent has nothing left to gain
STEP, OUTLINE_STEP = 2, 1 / 500  # in evaluations, by the time that they take
LINES = 4
ARRANGED, HEATS = 0.35, 0.2  # shares of the budget; the final takes the rest
CLIMBED = 0.2  # without derivatives; such a metric is often slower than the rest together
ROUND = 20  # steps between reports of progress
# For choosing frequencies, a metric is taken as log-mel distance and relative spectral error.
LIKENESS = {"blended_distance": (1, 5), "relative_spectral_error": (0.02, 5)}
LOGARITHMIC = (1, 0.3)


def by_descent(task: Task) -> Result:
    objective = task.objective
    assert isinstance(objective, MetricObjective)
    usual = NATURAL_EFFORT if objective.model.natural else OTHER_EFFORT
    usual += EXTRA_EFFORT * (task.matches - 1)
    total = min(task.budget or usual, MOST_EFFORT * usual)
    search = _Search(task, objective, total, np.random.default_rng(task.seed))
    guide = objective if objective.loss else objective.by(find_metric("blended_distance"))
    budget = total if objective.loss else (1 - CLIMBED) * total
    points = search.arrange(guide, ARRANGED * budget)
    if not objective.model.natural:
        points += search.by_error()
    points = search.descend(guide, points, budget - search.spent, HEATS / (1 - ARRANGED))
    points = list(best_without_clicks(task, guide, np.array(points)))
    if not objective.loss:
        points = search.climb(points)
    errors = objective(np.array(points))
    order = np.argsort(errors, kind="stable")
    search.report(errors.min(), finished=True)
    return Result(np.array(points)[order], errors[order], search.done, np.array(search.history))


@dataclass
class _Search:
    task: Task
    objective: MetricObjective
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

    def arrange(self, guide: MetricObjective, budget: float) -> list[np.ndarray]:
        """A point from each line, side by side."""
        space, name = guide.space, guide.metric.variant_of or guide.metric.name
        survey = survey_target(guide, *LIKENESS.get(name, LOGARITHMIC))
        carriers = find_carriers(guide, survey, self.task.settings["in_tune"])
        noise = fit_noise(guide) if isinstance(space, NaturalSpace) else None
        count = (self.task.settings["population"] or LINES) + self.task.matches - 1
        lines = [Arranger(guide, survey, carriers, rng) for rng in self.rng.spawn(count)]

        def point_of(arrangement: Arrangements) -> np.ndarray:
            (frequencies,), (rows,), _ = arrangement
            phases, levels = rows[:, CARRIER_PHASE:, 0], rows[:, :CARRIER_PHASE]
            point = space.point(frequencies, phases, survey.times, levels)
            if noise and isinstance(space, NaturalSpace):
                space.set_noise(point, *noise)
            return point

        best = list(self.task.pool.map(Arranger.grow, lines))
        self.report(self.objective(point_of(best[0]))[0])
        for share in np.linspace(0, 1, 5)[1:]:
            improve = partial(Arranger.improve, until=share * budget / OUTLINE_STEP / count)
            best = list(self.task.pool.map(improve, lines, best))
            self.spent = OUTLINE_STEP * sum(line.spent for line in lines)
            self.report()
        return [point_of(each) for each in best]

    def by_error(self) -> list[np.ndarray]:
        """Pursuit's matches by relative spectral error, which finds a target that is itself FM."""
        objective, count = self.objective, self.task.matches + 1
        fundamental = objective.space.fundamental
        frames = 1 if objective.model.steady else 24
        plain = Objective(objective.target, objective.model, frames=frames, fundamental=fundamental)
        budget = max(15 * self.total, 2000)  # on so few frames, it takes as long as the rest
        quiet = self.task.progress and (lambda *_: self.report())
        found = by_least_squares(replace(self.task, objective=plain, budget=budget, progress=quiet))
        return list(found.solutions[:count])

    def descend(
        self, guide: MetricObjective, points: list[np.ndarray], budget: float, heats: float
    ) -> list[np.ndarray]:
        """All take the share `heats` of the budget, and those wanted as matches take the rest."""
        in_tune, wanted = self.task.settings["in_tune"], self.task.matches
        runners = [Descent(guide, point, in_tune) for point in points]
        steps = max(budget, 0) / STEP
        self._run(guide, runners, np.linspace(1, 0.3, max(1, int(heats * steps / len(runners)))))
        runners.sort(key=lambda runner: runner.least)
        finalists = runners[:wanted]
        self._run(guide, finalists, np.linspace(1, 0, int((1 - heats) * steps / len(finalists))))
        return [runner.best for runner in sorted(runners, key=lambda runner: runner.least)]

    def _run(self, guide: MetricObjective, runners: list[Descent], paces: np.ndarray) -> None:
        for first in range(0, len(paces), ROUND):
            some = paces[first : first + ROUND]
            list(self.task.pool.map(partial(Descent.run, paces=some), runners))
            self.spent += STEP * len(some) * len(runners)
            self.report(min(each.least for each in runners) if guide is self.objective else np.inf)

    def climb(self, points: list[np.ndarray]) -> list[np.ndarray]:
        """On the caller's thread, since a user's function may not bear any other."""
        in_tune = self.task.settings["in_tune"]
        climbers = [Climber(self.objective, point, in_tune, self.rng) for point in points]
        self.spent += len(climbers)
        climbs = cycle([climber.climb() for climber in climbers])
        while self.spent + 1 <= self.total:
            next(next(climbs))
            self.spent += 1
            self.report(min(each.least for each in climbers))
        return [climber.best for climber in climbers]
