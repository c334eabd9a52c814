"""Results in, a report out: who counts, and each part's section by its method."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from evalapp import methods
from evalapp.analysis.correlation import PValues
from evalapp.analysis.crossed import Crossed
from evalapp.analysis.estimate import Estimate
from evalapp.analysis.planning import Assumptions
from evalapp.errors import EvalappError
from evalapp.reports.columns import COUNTED
from evalapp.reports.people import People, Shift
from evalapp.reports.results import Results
from evalapp.reports.sections.base import Design, MethodReport, Part
from evalapp.reports.sections.blocks import Figure, Headline, ReportTable, Section
from matcher.common.errors import suggest
from matcher.common.files import distinct, safe_name
from matcher.common.tables import column_key

PRIMARY = "relative_spectral_error"
SCREENED = "post-screening: "
NO_ANSWERS = Headline(
    "What did listeners say?",
    "No answers count yet.",
    "Results appear as soon as one included listener has finished a trial of this part.",
)


def report_of(method: str) -> type[MethodReport]:
    return methods.load(method, "report").REPORT


@dataclass(frozen=True)
class PartReport:
    name: str
    design: Design
    rows: pd.DataFrame  # those that count
    section: Section
    excluded: dict[str, str] = field(default_factory=dict)
    shift: Shift | None = None

    @property
    def method(self) -> type[MethodReport]:
        return report_of(self.design.method)

    @property
    def title(self) -> str:
        title = self.method.title
        return title if self.name == self.design.method else f"{title}: {self.name}"


@dataclass(frozen=True)
class Report:
    """`answers` is the results' table, with post-screening's reasons filled in."""

    results: Results
    answers: pd.DataFrame
    parts: list[PartReport]
    people: People

    @cached_property
    def items(self) -> dict[str, ReportTable | Figure]:
        """Every table and figure, under a name that suits a file."""
        found = [*self._named(), *((f"table/{table.name}", table) for table in self.people.tables)]
        names = distinct(name for name, _ in found)
        return {name: item for name, (_, item) in zip(names, found, strict=True)}

    def _named(self) -> Iterator[tuple[str, Any]]:
        for part in self.parts:
            for block in part.section.blocks():
                if isinstance(block, ReportTable | Figure):
                    name = safe_name(f"{part.name}_{block.name}").replace(" ", "_")
                    yield f"{'figure' if isinstance(block, Figure) else 'table'}/{name}", block

    def named(self, kind: type) -> dict[str, Any]:
        """The tables, or the figures, by name."""
        return {
            n.partition("/")[2]: item for n, item in self.items.items() if isinstance(item, kind)
        }

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table of the report at full precision, then the answers themselves."""
        tables = {name: table.data for name, table in self.named(ReportTable).items()}
        if self.results.questionnaire is not None:
            tables["questionnaire"] = self.results.questionnaire
        return tables | {"answers": self.answers}

    @cached_property
    def values(self) -> dict[str, Any]:
        """What report.json holds, with NaN where that has null."""
        parts = [
            {
                "name": part.name,
                "method": part.design.method,
                "verdict": part.section.headline.verdict,
            }
            | {"listeners": part.rows["participant"].nunique(), "excluded": part.excluded}
            | {"exclusion_effect": part.shift and part.shift.values()}
            | part.section.values
            for part in self.parts
        ]
        people = {"included": self.people.included, "excluded": self.people.excluded}
        about = {"title": self.results.title, "simulated": self.people.simulated > 0}
        return about | {"participants": people, "parts": parts, "notes": self.results.notes}


def build_report(
    results: Results,
    *,
    method: str | None = None,
    metric: str | None = None,
    p_values: PValues = "exact",
) -> Report:
    """Analyse every part, or only those of one `method`.

    `metric` is the one under test: by default relative spectral error, or else the table's first.
    `p_values="t"` gives single rankings the t approximation's p, as SPSS and Mitchell (2010) do.
    """
    if p_values not in ("exact", "t"):
        raise EvalappError(f"p values are 'exact' or 't', not {p_values!r}")
    designs = {
        n: design for n, design in results.designs.items() if method in (None, design.method)
    }
    if results.designs and not designs:
        known = ", ".join(sorted({design.method for design in results.designs.values()}))
        raise EvalappError(f"no part has the method {method!r}; there are {known}")
    answers = _screened(results.table[results.table["part"].isin(designs)], designs)
    metric = _chosen(metric, results)
    parts = [
        _part_report(name, design, answers[answers["part"] == name], results, metric, p_values)
        for name, design in designs.items()
    ]
    shifts = {part.title: part.shift for part in parts if part.shift}
    return Report(results, answers, parts, People(results, answers, shifts))


def pilot_assumptions(results: Results, *, metric: str | None = None) -> Assumptions:
    """From the first part that has a rho for each listener and trial, such as a ranking."""
    for name, table in build_report(results, metric=metric).tables.items():
        if name.endswith("_rho"):
            return Assumptions.from_pilot(
                Crossed.of(
                    table.pivot(index="participant", columns="trial", values="rho").to_numpy()
                )
            )
    raise EvalappError("a pilot needs a metric, and answers that order the sounds of each trial")


def _chosen(metric: str | None, results: Results) -> str | None:
    known = {column_key(name): name for name in results.metrics}
    if metric is None or results.table.empty:
        return metric
    if column_key(metric) not in known:
        hint = suggest(metric, results.metrics) if known else "the answers have none"
        raise EvalappError(f"there is no metric {metric!r}; {hint}")
    return known[column_key(metric)]


def _screened(answers: pd.DataFrame, designs: dict[str, Design]) -> pd.DataFrame:
    """Screening starts afresh, so that an export that holds its reasons gives the same result."""
    reasons = answers["excluded"].mask(answers["excluded"].str.startswith(SCREENED), "")
    for name, design in designs.items():
        open_rows = (answers["part"] == name) & (reasons == "")
        rows = answers[open_rows & answers["role"].isin(COUNTED)]
        if len(rows) and (failed := report_of(design.method).screen(rows)):
            out = open_rows & answers["participant"].isin(failed)
            reasons = reasons.mask(out, SCREENED + answers["participant"].map(failed))
    return answers.assign(excluded=reasons)


def _part_report(
    name: str,
    design: Design,
    answers: pd.DataFrame,
    results: Results,
    metric: str | None,
    p_values: PValues,
) -> PartReport:
    def analysis(rows: pd.DataFrame) -> MethodReport:
        metrics = {n: sign for n, sign in results.metrics.items() if rows[n].notna().any()}
        tested = next((n for n in (metric, PRIMARY, *metrics) if n in metrics), None)
        return report_of(design.method)(Part(name, rows, design, metrics, tested, p_values))

    everyone = answers[answers["role"].isin(COUNTED)]
    rows = everyone[everyone["excluded"] == ""]
    left_out = everyone[everyone["excluded"] != ""].groupby("participant")["excluded"].first()
    if rows.empty:
        return PartReport(name, design, rows, Section(NO_ANSWERS, [], {}), left_out.to_dict())
    report, shift = analysis(rows), None
    if len(left_out):
        figure, reported = next(iter(report.key_figures().items()))
        shift = Shift(figure, reported, analysis(everyone).key_figures().get(figure, Estimate()))
    return PartReport(name, design, rows, report.section(), left_out.to_dict(), shift)
