"""What a pilot's answers say about the size that a study needs."""

from collections.abc import Iterator

from evalapp.analysis.crossed import Crossed
from evalapp.analysis.planning import Assumptions, Difference
from evalapp.analysis.prediction import WithinTrials
from evalapp.errors import EvalappError
from evalapp.reports.building import Report, build_report
from evalapp.reports.results import Results
from evalapp.reports.sections.conditions import Conditions, Score


def pilot_assumptions(results: Results, *, metric: str | None = None) -> Assumptions:
    """From the first part that has a rho for each listener and trial, such as a ranking."""
    for part in build_report(results, metric=metric).parts:
        for relation in filter(None, part.relations):
            if isinstance(relation.prediction, WithinTrials):
                return Assumptions.from_pilot(relation.prediction.cells(relation.metric))
    needs = "a metric, and answers that order the sounds of each trial"
    raise EvalappError(f"a pilot needs {needs}{results.hint}")


def pilot_difference(results: Results, first: str, second: str) -> Difference:
    """From the first part in which one answer gives both of two metrics or conditions."""
    for gaps in _paired(build_report(results, compare=[(first, second)])):
        if len(gaps.known().values):
            return Difference.from_pilot(gaps)
    needs = f"trials in which one listener’s answers give both {first} and {second}"
    raise EvalappError(f"a pilot needs {needs}{results.hint}")


def _paired(report: Report) -> Iterator[Crossed]:
    for first, second in report.choices.compare:
        for part in report.parts:
            for relation in part.relations:
                prediction = relation.prediction
                if relation.league.pairs and isinstance(prediction, WithinTrials):
                    shared = prediction.on_common_ground(first, second)
                    yield shared.cells(first) - shared.cells(second)
                tables = Conditions(prediction.panel, Score("", 0, 1), by_name=True).tables
                if first in tables and second in tables:
                    yield tables[first] - tables[second]
