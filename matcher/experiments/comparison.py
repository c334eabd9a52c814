"""What an experiment is made of: contenders, a problem to run them on, and what is measured."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, NamedTuple, Protocol

import numpy as np

from matcher.common.workers import Share
from matcher.evolution.run import Floats

CURVE_POINTS = 200  # enough to plot, and few enough to keep for every run


class Measure(NamedTuple):
    label: str
    meaning: str
    is_count: bool = False
    """Whether each run gives 0 or 1."""
    is_tested: bool = True


MEASURES = {
    "global": Measure("Global", "Runs that found the highest peak.", True, False),
    "total": Measure("Total", "Runs that found every peak.", True, False),
    "optima": Measure("Optima", "How many different peaks a run's solutions lie on."),
    "basins": Measure(
        "Basins", "How many different peaks are the nearest to one of them.", is_tested=False
    ),
    "peak_ratio": Measure("Peak ratio", "The heights of the peaks found, over those of all peaks."),
    "peak_sum": Measure("Sum", "The heights of the peaks found, added up."),
    "gap": Measure("Gap", "How far the best solution is below the highest peak."),
    "success": Measure("Success", "Runs whose error fell below 0.01.", True, False),
    "average": Measure("Average", "The best match's error, on the frames that the search fitted."),
    "remaining": Measure("Remaining", "The error of the runs that did not succeed.", False, False),
    "whole_sound": Measure("Whole sound", "The best match's error on all frames."),
    "root_outside": Measure(
        "Root outside",
        "The same error with its root taken outside the sum over frames, which is nearer to the "
        "thesis's figures for several frames.",
        is_tested=False,
    ),
    "root_outside_success": Measure(
        "Success, root outside", "Runs in which that figure fell below 0.01.", True, False
    ),
}


@dataclass(frozen=True)
class Contender:
    """An algorithm, and the settings in which it differs from the problem's usual ones."""

    algorithm: str
    settings: Mapping[str, Any] = field(default_factory=dict)

    @property
    def label(self) -> str:
        """As it would be given to `--algorithm`."""
        settings = ",".join(f"{key}={value}" for key, value in self.settings.items())
        return f"{self.algorithm}:{settings}" if settings else self.algorithm

    def changed(self, **settings: Any) -> "Contender":
        return Contender(self.algorithm, {**self.settings, **settings})


def each(*algorithms: str) -> list[Contender]:
    return [Contender(algorithm) for algorithm in algorithms]


def varied(contenders: Sequence[Contender], **changes: Any) -> list[Contender]:
    """Each contender with and without each of the changes."""
    options: list[tuple[dict, dict]] = [({}, {key: value}) for key, value in changes.items()]
    return [
        contender.changed(**{key: value for part in parts for key, value in part.items()})
        for contender in contenders
        for parts in product(*options)
    ]


@dataclass(frozen=True)
class Outcome:
    """One run of one contender."""

    measures: Mapping[str, float]
    evaluations: int
    history: Floats
    solution: Any
    """The best point, or the best patch."""


class SearchProblem(Protocol):
    @property
    def name(self) -> str:
        """The function or the model."""

    @property
    def target(self) -> str:
        """The sound, where it is one of several; otherwise empty."""

    def check(self, contender: Contender) -> None:
        """Raise a `SettingError` if the contender cannot run."""

    def solve(self, contender: Contender, seed: int, budget: int | None) -> Outcome:
        """One run. Contenders given the same seed meet the same target."""


@dataclass(frozen=True)
class Comparison:
    """One table of results."""

    problems: Sequence[SearchProblem]
    """Every contender makes every run on each of these."""
    source: str
    """Where the thesis has it."""
    measures: Sequence[str]
    """The first that is tested is the one plotted."""
    contenders: Sequence[Contender]
    all_rows: Sequence[Contender] = ()
    """Every row of the thesis's table, where `contenders` has only the main ones."""

    @property
    def title(self) -> str:
        name = self.problems[0].name
        return f"{name} ({self.source})" if self.source else name

    @property
    def tested(self) -> list[str]:
        return [name for name in self.measures if MEASURES[name].is_tested]


@dataclass(frozen=True)
class Attempt:
    """One run, as it is sent to a worker."""

    comparison: str
    problem: SearchProblem
    contender: Contender
    run: int
    seed: int
    budget: int | None

    def solve(self, _share: Share) -> Outcome:
        outcome = self.problem.solve(self.contender, self.seed, self.budget)
        rows = np.unique(np.linspace(0, len(outcome.history) - 1, CURVE_POINTS).round().astype(int))
        return replace(outcome, history=outcome.history[rows])


Results = Sequence[tuple[Attempt, Outcome]]


def run_seeds(seed: int, runs: int) -> list[int]:
    """A seed for each run. More runs extend the list, and another seed shares none of it."""
    return np.random.SeedSequence(seed).generate_state(runs).tolist()
