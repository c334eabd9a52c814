"""A part's results for each group of listeners, and the differences between the groups."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, combinations

import numpy as np
import pandas as pd

from evalapp.analysis.comparisons import differences, group_difference, independent_difference
from evalapp.analysis.crossed import ROUGH_BELOW
from evalapp.analysis.estimate import TINY, Estimate
from evalapp.analysis.panel import in_order
from evalapp.errors import EvalappError
from evalapp.reports.results import Results
from evalapp.reports.sections import plots
from evalapp.reports.sections import wording as say
from evalapp.reports.sections.base import MethodReport
from evalapp.reports.sections.blocks import Figure, ReportTable, Section, Topic
from evalapp.reports.sections.conditions import difference_cells
from matcher.common.errors import no_such
from matcher.common.tables import column_key

GROUP = "group"  # the trait that splits a report unasked
MOST_GROUPS = 12
MOST_FIGURES = 20
NOTE = (
    "The 95% interval is over listeners and trials, or with one trial over listeners. The last "
    "column is Welch’s interval on listeners’ means, which says nothing of other material. Neither "
    "is adjusted. Holm’s adjustment counts every row. A dash means one listener, or no variation."
)


def groups_of(results: Results, by: str | None) -> pd.Series | None:
    """Each participant's group, under the name of the trait that gives it."""
    traits = results.traits
    names = {column_key(name): name for name in traits}
    name = names.get(column_key(by or GROUP))
    if by and name is None:
        raise EvalappError(no_such("group, question or column of listeners", by, names.values()))
    if name is None:
        return None
    groups = traits[name].dropna().astype(str)
    groups = groups[groups != ""]
    groups = groups.groupby(groups.str.strip().str.casefold()).transform(lambda g: g.mode()[0])
    if groups.nunique() <= MOST_GROUPS:
        return groups
    if by:
        raise EvalappError(
            f"{name} has {groups.nunique()} different values; "
            f"a report can be split into at most {MOST_GROUPS} groups"
        )
    return None


def between_listeners(first: pd.DataFrame, second: pd.DataFrame) -> Estimate:
    """Welch's comparison of two groups' cells, by each listener's mean `value`."""
    a, b = (cells.groupby("participant")["value"].mean().dropna() for cells in (first, second))
    variances = np.array([a.sem(), b.sem()]) ** 2
    if not variances.sum() > TINY**2:
        return Estimate(a.mean() - b.mean())
    df = variances.sum() ** 2 / (variances**2 / [len(a) - 1, len(b) - 1]).sum()
    return Estimate.from_error(a.mean() - b.mean(), variances.sum() ** 0.5, df, 0)


@dataclass(frozen=True)
class Split:
    """`figures` names the key figures of the whole part, and `groups` has each group's analysis."""

    by: str
    figures: list[str]
    groups: dict[str, MethodReport]
    digits: int

    @cached_property
    def estimates(self) -> dict[str, dict[str, Estimate]]:
        """By figure, and then by each group that has it."""
        own = {name: self.groups[name].key_figures() for name in in_order(self.groups)}
        return {
            figure: {name: found[figure] for name, found in own.items() if figure in found}
            for figure in self.figures[:MOST_FIGURES]
        }

    @cached_property
    def summary(self) -> pd.DataFrame:
        sizes = {
            name: each.part.rows["participant"].nunique() for name, each in self.groups.items()
        }
        return pd.DataFrame(
            {"figure": figure, "group": name, "listeners": sizes[name], **estimate.row("value")}
            for figure, estimates in self.estimates.items()
            for name, estimate in estimates.items()
        )

    @cached_property
    def gaps(self) -> pd.DataFrame:
        tables = {name: each.key_tables() for name, each in self.groups.items()}
        gaps, alone = {}, []
        for figure, own in self.estimates.items():
            for a, b in combinations(own, 2):
                gap, fixed = independent_difference(own[a], own[b]), Estimate()
                if figure in tables[a] and figure in tables[b]:
                    cells = tables[a][figure], tables[b][figure]
                    fixed = between_listeners(*cells)
                    has_trials = all(each["trial"].nunique() > 1 for each in cells)
                    gap = group_difference(*cells) if has_trials else fixed
                reach = max(own[a].reach, own[b].reach)
                gaps[figure, a, b] = gap.within(-reach, reach)
                alone.append(fixed.within(-reach, reach))
        table = differences(gaps, ("figure", "first", "second")).drop(columns="paired")
        return table.assign(panel_low=[x.low for x in alone], panel_high=[x.high for x in alone])

    def added_to(self, section: Section) -> Section:
        if self.summary.empty or self.summary["value"].isna().all():
            return section
        topic = Topic(f"By {self.by}", [self._figure(), *self._tables()])
        values = {
            "by": self.by,
            "figures": self.summary.to_dict("records"),
            "differences": self.gaps.to_dict("records"),
        }
        analysis = (
            f"Listeners were split by {self.by}. The intervals of the groups’ differences allow "
            "for both listeners and material, or with a single trial are Welch’s."
        )
        return Section(
            replace(section.headline, detail=f"{section.headline.detail}\n{self._finding()}"),
            [topic, *section.topics],
            section.values | {"groups": values},
            say.joined(section.analysis, analysis),
        )

    def _finding(self) -> str:
        """On the first figure in which the groups differ, or else on the first mean."""
        differing = self.gaps[self.gaps["p_holm"] < 0.05]
        means = self.gaps.dropna(subset="panel_low")  # the others' intervals are far wider
        gap = next(chain(*(each.itertuples() for each in (differing, means, self.gaps))), None)
        figure = gap.figure if gap else self.figures[0]
        if not any(each.defined for each in self.estimates[figure].values()):
            return ""
        each = [
            f"{say.number(x.value, self.digits)} for {name}"
            for name, x in self.estimates[figure].items()
        ]
        text = f"By {self.by}, {figure} is {say.listed(each)}."
        if gap is None or pd.isna(gap.difference_low):
            return text
        difference = Estimate(gap.difference, gap.difference_low, gap.difference_high)
        verdict = (
            "The groups differ" if len(differing) else "This study cannot tell the groups apart"
        )
        found, test = say.stated(difference, self.digits), say.p_clause(gap.p_holm)
        text += f" {verdict}: {gap.first} minus {gap.second} is {found}, {test}."
        fewest_trials = min(group.part.rows["trial"].nunique() for group in self.groups.values())
        if 1 < fewest_trials < ROUGH_BELOW and pd.notna(gap.panel_low):
            span = say.span(gap.panel_low, gap.panel_high, self.digits)
            text += f" For these trials alone, the interval is {span}."
        return text

    def _figure(self) -> Figure:
        figure = self.summary.dropna(subset="value")["figure"].iloc[0]
        shown = self.summary[self.summary["figure"] == figure]
        draw = partial(
            plots.intervals,
            labels=list(shown["group"]),
            frame=shown,
            column="value",
            axis=say.capital(figure),
        )
        caption = f"{say.capital(figure)} by {self.by}, with 95% intervals."
        return Figure("groups", caption, draw, plots.rows_height(len(shown)))

    def _tables(self) -> Iterator[ReportTable]:
        summary, gaps = self.summary, self.gaps
        cells = {
            "Figure": list(summary["figure"].map(say.capital)),
            "Group": list(summary["group"]),
            "Listeners": say.numbers(summary["listeners"], 0),
            **say.estimates(summary, "value", "Value", self.digits),
        }
        yield ReportTable("groups", f"The results by {self.by}.", summary, cells, keys=2)
        if len(gaps):
            cells = {
                "Figure": list(gaps["figure"].map(say.capital)),
                **difference_cells(gaps, "Group", self.digits),
                "These trials only": say.spans(gaps, "panel", self.digits),
            }
            caption = "Differences between the groups."
            yield ReportTable("group_differences", caption, gaps, cells, NOTE, keys=3)
