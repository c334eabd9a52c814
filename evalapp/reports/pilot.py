"""What a pilot's answers say about the size that a study needs."""

from evalapp.analysis.planning import Assumptions
from evalapp.errors import EvalappError
from evalapp.reports.building import build_report
from evalapp.reports.results import Results


def pilot_assumptions(results: Results, *, metric: str | None = None) -> Assumptions:
    """From the first part that has a rho for each listener and trial, such as a ranking."""
    for name, table in build_report(results, metric=metric).tables.items():
        if name.endswith("_rho"):
            rho = table.pivot(index="participant", columns="trial", values="rho")
            return Assumptions.from_pilot(rho.to_numpy())
    raise EvalappError("a pilot needs a metric, and answers that order the sounds of each trial")
