"""Results in, a report out: who counts, and each part's section by its method.

Nothing is analysed until it is asked for, so that the answers can be exported whatever happens.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import pandas as pd

from evalapp.analysis.correlation import PValues
from evalapp.analysis.panel import condition_or_name
from evalapp.errors import EvalappError
from evalapp.reports.designs import Design
from evalapp.reports.fitting import fitted_on
from evalapp.reports.groups import groups_of
from evalapp.reports.parts import Choices, PartReport, metrics_of, where
from evalapp.reports.people import People
from evalapp.reports.results import Results
from evalapp.reports.screening import ScreeningRule, screened
from evalapp.reports.sections import wording as say
from evalapp.reports.sections.base import Screening
from evalapp.reports.sections.blocks import Figure, ReportTable
from matcher.common.errors import no_such
from matcher.common.files import distinct, safe_name
from matcher.common.tables import column_key

Item = TypeVar("Item", ReportTable, Figure)

SIMULATED = "simulated_listeners"  # a column of every table, if there are any


@dataclass(frozen=True)
class Report:
    """`answers` is the results' table, with post-screening's reasons filled in."""

    results: Results
    answers: pd.DataFrame
    designs: dict[str, Design]
    screenings: dict[str, Screening] = field(default_factory=dict)
    choices: Choices = field(default_factory=Choices)

    @cached_property
    def parts(self) -> list[PartReport]:
        parts = [self._part(name, design) for name, design in self.designs.items()]
        if fitted := fitted_on(parts):
            return [replace(p, design=replace(p.design, fitted_metrics=fitted)) for p in parts]
        return parts

    def _part(self, name: str, design: Design) -> PartReport:
        rows = where(self.answers, self.answers["part"] == name)
        return PartReport(name, design, rows, self.results, self.choices, self.screenings.get(name))

    @cached_property
    def people(self) -> People:
        return People(self.results, self.answers, self.parts)

    @cached_property
    def simulated(self) -> int:
        """How many of the listeners are simulated."""
        return self.answers["participant"][self.answers["simulated"] == 1].nunique()

    @property
    def mark(self) -> str:
        """What every figure and table must say."""
        return "Includes simulated listeners." if self.simulated else ""

    @property
    def warning(self) -> str:
        """What a page with simulated listeners must begin with."""
        who = say.counted(self.simulated, "simulated listener")
        return f"These results include {who}. They show how the study runs, not what people hear."

    def named(self, kind: type[Item]) -> dict[str, Item]:
        """The tables, or the figures, under names that suit files."""
        blocks = [(f"{p.name}_", block) for p in self.parts for block in p.section.blocks()]
        blocks += [("", table) for table in self.people.tables]
        found = [(prefix + item.name, item) for prefix, item in blocks if isinstance(item, kind)]
        names = distinct(safe_name(name).replace(" ", "_") for name, _ in found)
        return {name: item for name, (_, item) in zip(names, found, strict=True)}

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table of the report at full precision, then the answers themselves."""
        tables = {name: table.data for name, table in self.named(ReportTable).items()}
        if self.results.questionnaire is not None:
            tables["questionnaire"] = self.results.questionnaire
        marked = {name: self.marked(table) for name, table in tables.items()}
        return marked | {"answers": self.answers}

    def marked(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(**{SIMULATED: self.simulated}) if self.simulated else table

    @cached_property
    def values(self) -> dict[str, Any]:
        """What report.json holds, with NaN where that has null."""
        return {
            "title": self.results.title,
            "simulated": self.simulated > 0,
            "participants": {"included": self.people.included, "excluded": self.people.excluded},
            "narrow_band": self.people.narrow_band,
            "parts": [part.values() for part in self.parts],
            "notes": self.results.notes,
        }


def build_report(
    results: Results,
    *,
    method: str | None = None,
    metric: str | None = None,
    compare: Sequence[tuple[str, str]] = (),
    by: str | None = None,
    screening: ScreeningRule | None = None,
    p_values: PValues = "exact",
) -> Report:
    """Analyse every part, or only those of one `method`.

    `metric` is the one under test, `compare` names pairs of metrics or of conditions as planned
    comparisons, and `screening` says whether a standard's post-screening is applied. Each overrides
    the study's own setting. `by` splits the listeners by their group, a reply or a column.
    `p_values="t"` gives single rankings the t approximation's p, as SPSS and Mitchell (2010) do.
    """
    if p_values not in ("exact", "t"):
        raise EvalappError(f"p values are 'exact' or 't', not {p_values!r}")
    designs = {n: each for n, each in results.designs.items() if method in (None, each.method)}
    if results.designs and not designs:
        known = ", ".join(sorted({design.method for design in results.designs.values()}))
        raise EvalappError(f"no part has the method {method!r}; there are {known}")
    table = where(results.table, results.table["part"].isin(designs))
    answers, screenings = screened(table, designs, screening)
    if table.empty:
        return Report(results, answers, designs)
    choices = Choices(
        metric=metric and _spelt("metric", metric, list(metrics_of(results))),
        compare=tuple(_pair(pair, table, results) for pair in compare),
        groups=groups_of(results, by),
        p_values=p_values,
    )
    return Report(results, answers, designs, screenings, choices)


def _spelt(kind: str, name: str, known: list[str]) -> str:
    spellings = {column_key(each): each for each in known}
    if name not in known and column_key(name) not in spellings:
        raise EvalappError(no_such(kind, name, known))
    return name if name in known else spellings[column_key(name)]


def _pair(pair: Sequence[str], table: pd.DataFrame, results: Results) -> tuple[str, str]:
    metrics, conditions = list(metrics_of(results)), list(condition_or_name(table).unique())
    first, second = (_spelt("metric or condition", name, metrics + conditions) for name in pair)
    if first == second or (first in metrics) != (second in metrics):
        raise EvalappError(
            f"{first} cannot be compared with {second}: name two metrics, or two conditions"
        )
    return first, second
