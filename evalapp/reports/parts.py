"""One part of a report: the rows that count, the metric under test, and its method's section."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

import pandas as pd

from evalapp import methods
from evalapp.analysis.correlation import PValues
from evalapp.analysis.estimate import Estimate
from evalapp.analysis.panel import condition_or_name
from evalapp.reports.columns import COUNTED
from evalapp.reports.designs import Design
from evalapp.reports.groups import GROUP, Split
from evalapp.reports.results import Results
from evalapp.reports.sections import wording as say
from evalapp.reports.sections.base import MethodReport, Pair, Part, Planned, Screening
from evalapp.reports.sections.blocks import Headline, Section
from evalapp.reports.sections.metrics import Relation
from matcher.sound.timbre import is_facet

PRIMARY = "relative_spectral_error"
NO_CONSENT = "did not consent"  # begins the reason of one whose answers are never put back
NO_ANSWERS = Headline(
    "What did listeners say?",
    "No answers count yet.",
    "Results appear as soon as one included listener has finished a trial of this part.",
)


def report_of(method: str) -> type[MethodReport]:
    return methods.load(method, "report").REPORT


def where(rows: pd.DataFrame, chosen: pd.Series) -> pd.DataFrame:
    """Some rows. A large table is not copied if they are all chosen."""
    return rows if chosen.all() else rows[chosen]


def metrics_of(results: Results) -> dict[str, int]:
    return {name: sign for name, sign in results.metrics.items() if not is_facet(name)}


@dataclass(frozen=True)
class Choices:
    """What the analyst asked of a report. `groups` gives each participant's group."""

    metric: str | None = None
    compare: tuple[Pair, ...] = ()
    groups: pd.Series | None = None
    p_values: PValues = "exact"


@dataclass(frozen=True)
class Shift:
    """A part's key figures as reported, and with other listeners counted."""

    kind: str  # "with_everyone", or "screened" if a screening was not applied
    figures: dict[str, tuple[Estimate, Estimate]]  # as reported, and with the others
    digits: int

    def values(self) -> dict[str, Any]:
        each = {f: {"reported": a.value, self.kind: b.value} for f, (a, b) in self.figures.items()}
        first = next(iter(each))
        return {"figure": first, **each[first], "figures": each}

    def sentence(self) -> str:
        figure, pair = next(iter(self.figures.items()))
        if not all(each.defined for each in pair):
            return ""
        reported, other = (say.number(x.value, self.digits) for x in pair)
        change = f"be {other} in place of" if other != reported else "still be"
        who = "With post-screening" if self.kind == "screened" else "With those who were left out"
        return f"{who}, {figure} would {change} {reported}."


@dataclass(frozen=True)
class PartReport:
    name: str
    design: Design
    answers: pd.DataFrame  # all of the part's rows
    results: Results
    choices: Choices
    screening: Screening | None = None

    @property
    def method(self) -> type[MethodReport]:
        return report_of(self.design.method)

    @property
    def title(self) -> str:
        title = self.method.title
        return title if self.name == self.design.method else f"{title}: {self.name}"

    @cached_property
    def _everyone(self) -> pd.DataFrame:
        return where(self.answers, self.answers["role"].isin(COUNTED))

    @cached_property
    def rows(self) -> pd.DataFrame:
        """Those that count."""
        return where(self._everyone, self._everyone["excluded"] == "")

    @cached_property
    def excluded(self) -> dict[str, str]:
        left_out = self._everyone[self._everyone["excluded"] != ""]
        return left_out.groupby("participant")["excluded"].first().to_dict()

    @cached_property
    def analysis(self) -> MethodReport | None:
        """None if no answers count. A metric of unknown direction gets the one that fits."""
        if self.rows.empty:
            return None
        analysis = self.method(part := self._part())
        for relation in analysis.relations[:1]:
            turned = {n: -1 for n in part.unknown_direction if relation.prediction.rho(n).value < 0}
            if turned:
                return self.method(replace(part, metrics=part.metrics | turned))
        return analysis

    @property
    def relations(self) -> list[Relation]:
        return self.analysis.relations if self.analysis else []

    def _part(self) -> Part:
        rows, answers, planned = self.rows, self.answers, self._planned()
        metrics = {n: sign for n, sign in metrics_of(self.results).items() if rows[n].notna().any()}
        unknown = self.results.unknown_direction.intersection(metrics)
        known = [name for name in metrics if name not in unknown | self.design.fitted_metrics]
        # A column that nobody has called a metric is tested only if there is nothing else to say.
        conditions = set(rows["condition"].unique()) - {""}
        guesses = list(metrics) if self.method.about_metrics or len(conditions) < 2 else []
        named = [self.choices.metric, *self.design.stated("metric")]
        wanted = [*named, *(first for first, _ in planned.pairs), PRIMARY, *known, *guesses]
        tested = next((name for name in wanted if name in metrics), None)
        catches = answers[(answers["role"] == "catch") & (answers["excluded"] == "")]
        p_values = self.choices.p_values
        return Part(
            self.name, rows, self.design, metrics, tested, p_values, planned, unknown, catches
        )

    def _planned(self) -> Planned:
        if self.choices.compare:
            return Planned(self.choices.compare, "by the analyst")
        lists, by = self.design.stated("compare"), "in the study’s design"
        selection = self.design.selection
        if not lists and selection and selection.method == "disagreement":
            lists, by = [selection.metrics], "when the stimuli were made"
        return Planned(tuple((names[0], other) for names in lists for other in names[1:]), by)

    def analysis_of(self, rows: pd.DataFrame) -> MethodReport:
        """The same analysis, of other rows."""
        assert self.analysis
        return self.method(replace(self.analysis.part, rows=rows))

    @cached_property
    def shift(self) -> Shift | None:
        if self.analysis is None:
            return None
        if self.screening and self.screening.failed and not self.screening.applied:
            kind = "screened"
            rows = self.rows[~self.rows["participant"].isin(self.screening.failed)]
        else:
            kind = "with_everyone"
            refused = [name for name, why in self.excluded.items() if why.startswith(NO_CONSENT)]
            rows = where(self._everyone, ~self._everyone["participant"].isin(refused))
        if len(rows) == len(self.rows) or not (figures := self.analysis.key_figures()):
            return None
        other = self.analysis_of(rows).key_figures() if len(rows) else {}
        pairs = {name: (x, other.get(name, Estimate())) for name, x in figures.items()}
        return Shift(kind, pairs, self.analysis.digits)

    @cached_property
    def split(self) -> Split | None:
        groups, whole = self.choices.groups, self.analysis
        if groups is None or whole is None:
            return None
        each = self.rows.groupby(self.rows["participant"].map(groups))
        if each.ngroups < 2:
            return None
        analyses = {str(name): self.analysis_of(rows) for name, rows in each}
        return Split(str(groups.name), list(whole.key_figures()), analyses, whole.digits)

    @cached_property
    def section(self) -> Section:
        if self.analysis is None:
            return Section(NO_ANSWERS, [], {})
        section = self.analysis.section()
        if self.split:
            section = self.split.added_to(section)
        headline, shift = section.headline, self.shift.sentence() if self.shift else ""
        detail = f"{headline.detail}\n{shift}".strip()
        cautions = [*self._cautions(self.analysis.part), *headline.cautions]
        return replace(section, headline=replace(headline, detail=detail, cautions=cautions))

    def _cautions(self, part: Part) -> Iterator[str]:
        if self.screening and self.screening.failed:
            yield f"{self.screening.outcome()} The option --screening changes this."
        groups = self.choices.groups
        if groups is not None and groups.name != GROUP and not self.split:
            yield f"This part’s listeners do not differ in {groups.name}."
        listeners = self.rows["participant"].drop_duplicates()
        if groups is not None and self.split and (lacking := sum(~listeners.isin(groups.index))):
            who = say.counted(lacking, "listener")
            yield f"The split by {groups.name} leaves out {who} with no value of it."
        named = {*self.design.stated("metric"), *chain(*part.planned.pairs)}
        absent = sorted(named - {*part.metrics, *condition_or_name(self.rows).unique()})
        if absent and not self.choices.compare:
            yield f"The design names {say.listed(absent)}, which is no metric or condition here."

    def values(self) -> dict[str, Any]:
        """For report.json."""
        return {
            "name": self.name,
            "method": self.design.method,
            "verdict": self.section.headline.verdict,
            "cautions": self.section.headline.cautions,
            "listeners": self.rows["participant"].nunique(),
            "excluded": self.excluded,
            "screening": self.screening and asdict(self.screening),
            "exclusion_effect": self.shift and self.shift.values(),
        } | self.section.values
