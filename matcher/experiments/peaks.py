"""The experiments on test functions (chapters 4 and 5)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from matcher.common.errors import SettingError
from matcher.evolution import OPTIMISERS, optimise, optimiser_settings
from matcher.evolution.settings import OFFSPRING_PER_PARENT, TRIALS_TO_CONVERGE
from matcher.experiments import functions
from matcher.experiments.comparison import Comparison, Contender, Outcome, each, varied
from matcher.experiments.functions import Function

GLOBAL = ("global", "gap")
NICHES = ("global", "total", "optima", "peak_ratio")
HEIGHTS = ("global", "optima", "peak_sum")


@dataclass(frozen=True)
class PeakFinding:
    """A function, and the population that the thesis sets on it."""

    function: Function
    parents: int = 20
    target: str = ""

    @property
    def name(self) -> str:
        return self.function.name

    def check(self, contender: Contender) -> None:
        if contender.algorithm not in OPTIMISERS:
            raise SettingError(f"{contender.algorithm} only matches sounds")
        optimiser_settings(
            contender.algorithm, self._settings(contender), len(self.function.bounds)
        )

    def solve(self, contender: Contender, seed: int, budget: int | None) -> Outcome:
        function, settings = self.function, self._settings(contender)
        result = optimise(
            contender.algorithm,
            function.error,
            function.bounds,
            seed=seed,
            budget=budget,
            **settings,
        )
        evaluations, errors = result.history.T
        gaps = function.gap(errors)
        measures = function.score(result.solutions) | {"gap": gaps[-1]}
        return Outcome(measures, result.evaluations, np.c_[evaluations, gaps], result.solutions[0])

    def _settings(self, contender: Contender) -> dict[str, Any]:
        offspring, n = OFFSPRING_PER_PARENT * self.parents, len(self.function.bounds)
        if contender.algorithm == "mses":  # the others' budget, among climbers that can converge
            generations = TRIALS_TO_CONVERGE * n
            return {"population": offspring // n, "generations": generations, **contender.settings}
        if "population" in OPTIMISERS[contender.algorithm].settings.model_fields:
            return {"population": offspring, **contender.settings}
        return {"parents": self.parents, **contender.settings}


def _strategies(contenders: list[Contender]) -> list[Contender]:
    """The four rows that most of the thesis's tables give to each algorithm."""
    return varied(contenders, selection="plus", recombination="intermediate")


def _ccces(*sizes: tuple[int, int]) -> list[Contender]:
    return [Contender("ccces", {"parents": mu, "clusters": k}) for mu, k in sizes]


_CLUSTERED = [
    Contender("fces", {"scope": "restricted"}),
    Contender("ces"),
    Contender("fces"),
    Contender("ces", {"scope": "global"}),
]


def _global_search(function: Function, source: str) -> Comparison:
    cooperative = [Contender("cces1"), Contender("cces2", {"generations": 50})]
    main = [*each("es", "mses"), *cooperative, *each("fces", "ces")]
    rows = [*each("mses"), *_strategies([*each("es"), *cooperative, *_CLUSTERED])]
    return Comparison([PeakFinding(function)], source, GLOBAL, main, rows)


def _table(
    problem: PeakFinding, source: str, measures: tuple[str, ...], main: list[Contender]
) -> Comparison:
    return Comparison([problem], source, measures, main, _strategies(main))


def multimodal() -> list[Comparison]:
    function = functions.multimodal()
    sizes = _ccces((5, 1), (10, 2), (15, 3), (20, 4), (30, 5), (50, 10), (75, 15))
    return [
        _table(PeakFinding(function, 125), "Table 4.4", NICHES, _CLUSTERED[:2]),
        _table(PeakFinding(function), "Table 5.3", HEIGHTS, sizes),
        _global_search(function, "Figure 4.5"),
    ]


def multimodal_n() -> list[Comparison]:
    pair = [
        Contender("mses", {"population": 750}),
        Contender("ces", {"offspring": 750, "clusters": 5}),
    ]
    cces = Contender("cces1", {"parents": 30, "recombination": "intermediate"})
    table_4_7 = [
        Comparison(
            [PeakFinding(functions.multimodal(n), 150)],
            "Table 4.7",
            ("global", "gap", "optima", "basins"),
            [*pair, cces] if n == 10 else pair,
        )
        for n in range(3, 11)
    ]
    table_5_4 = [
        Comparison(
            [PeakFinding(functions.multimodal(n), 25)],
            "Table 5.4",
            HEIGHTS,
            [Contender("ccces", {"groups": n, "recombination": "centroid"})],
        )
        for n in range(3, 7)
    ]
    return table_4_7 + table_5_4


def langermann() -> list[Comparison]:
    return [_global_search(functions.langermann(), "Figure 4.7")]


def himmelblau() -> list[Comparison]:
    problem, measures = PeakFinding(functions.himmelblau()), ("total", "optima")
    sizes = _ccces(*((mu, 4) for mu in (8, 12, 16, 20, 40, 80)))
    return [
        _table(problem, "Table 4.3", NICHES, [row.changed(clusters=5) for row in _CLUSTERED]),
        _table(problem, "Table 5.1", measures, sizes),
        _table(problem, "Table 5.2", measures, _ccces((25, 5), (30, 6))),
    ]


def waves() -> list[Comparison]:
    return [_table(PeakFinding(functions.waves(), 50), "Table 4.5", NICHES, _CLUSTERED[:2])]


def sine() -> list[Comparison]:
    return [
        Comparison(
            [PeakFinding(functions.sine(n), 5 * 2**n)],
            "Table 4.6",
            NICHES,
            [Contender("mses", {"population": 35 * 2**n}), *each("mses", "ces")],
        )
        for n in range(2, 7)
    ]


def _cooperation(function: Function, source: str, main: list[Contender]) -> Comparison:
    rows = varied(main, recombination="intermediate")
    return Comparison([PeakFinding(function, 12)], source, GLOBAL, main, rows)


def mtq() -> list[Comparison]:
    main = [Contender("cces1"), Contender("cces2", {"generations": 50}), Contender("cces-mu")]
    main += [Contender("ccces", {"clusters": k}) for k in (2, 4, 6)]
    function = functions.mtq()
    return [_cooperation(function, "Table 5.5", main), _global_search(function, "Figure 4.9")]


def mtq2() -> list[Comparison]:
    main = [Contender("cces-mu"), Contender("ccces", {"clusters": 6})]
    return [_cooperation(functions.mtq2(), "Table 5.6", main)]
