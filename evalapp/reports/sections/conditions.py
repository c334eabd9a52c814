"""Topics that set sounds and conditions side by side."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations
from typing import Any, Self

import pandas as pd

from evalapp.analysis.comparisons import label_summary, pairwise, sound_summary
from evalapp.analysis.crossed import Crossed
from evalapp.analysis.estimate import Estimate
from evalapp.analysis.panel import Panel, condition_or_name
from evalapp.reports.sections import plots
from evalapp.reports.sections import wording as say
from evalapp.reports.sections.base import Pair, Planned
from evalapp.reports.sections.blocks import (
    Block,
    Cells,
    Figure,
    Gauge,
    Headline,
    ReportTable,
    Topic,
)

MOST_COMPARED = 40  # conditions, which make 780 pairs
TOO_MANY = f"Over {MOST_COMPARED} conditions are not compared in pairs."
TOO_FEW = "There are too few answers to test two conditions against each other."
CROSSED = (
    "The 95% intervals of their means and differences treat listeners and trials as crossed random "
    "samples."
)
PAIRED = "Paired on listeners and trials where both conditions have most of the same ones."
ONE_TRIAL = (
    "With one trial, the conditions’ differences have paired t tests over listeners, which say "
    "nothing of other material."
)
NO_INTERVAL = "there are too few answers, or they do not vary"
ON_GAUGE = 10
USUAL_TOPS = (1, 5, 6, 7, 9, 10, 11, 100)


@dataclass(frozen=True)
class Score:
    """What a panel's numbers are: a name, a range, and the decimals worth printing."""

    name: str
    least: float
    most: float
    digits: int = 2

    @classmethod
    def holding(cls, name: str, scores: pd.Series) -> Self:
        """For a scale whose ends are not stated: the shortest usual one that holds the scores."""
        least, most = scores.min(), scores.max()
        if least < 0:
            return cls(name, -max(-least, most), max(-least, most))
        least = 1 if least >= 1 and most <= 11 else 0
        tops = (top for top in USUAL_TOPS if top >= most and top > least)
        return cls(name, least, next(tops, most))

    @property
    def reach(self) -> float:
        return self.most - self.least

    def clipped(self, summary: pd.DataFrame) -> pd.DataFrame:
        ends = [name for name in summary if name.endswith(("_low", "_high"))]
        return summary.assign(**summary[ends].clip(self.least, self.most))

    def cells(self, summary: pd.DataFrame) -> Cells:
        rough = max(self.digits - 1, 1)
        quartiles = zip(summary["q1"], summary["q3"], strict=True)
        cells = say.estimates(summary, "mean", "Mean", self.digits)
        if "panel_low" in summary:
            cells["These trials only"] = say.spans(summary, "panel", self.digits)
        return cells | {
            "Median": say.numbers(summary["median"], rough),
            "Interquartile range": [say.span(*ends, rough) for ends in quartiles],
            "SD": say.numbers(summary["sd"], self.digits),
            "n": say.numbers(summary["n"], 0),
        }


def sounds_table(panel: Panel, score: Score, extra: pd.DataFrame | None = None) -> ReportTable:
    """A row for each sound. `extra` adds columns of counts, in the order of `panel.sounds`."""
    data = score.clipped(sound_summary(panel))
    cells = {"Sound": say.sound_labels(data)} | score.cells(data)
    note = "These are t intervals over listeners. A dash means one listener, or no variation."
    if extra is not None:
        cells["Counts"] = [" · ".join(map(str, row)) for row in extra.to_numpy()]
        data = data.join(extra.add_prefix("count_"))
        note += f" Counts are of the ratings {extra.columns[0]} to {extra.columns[-1]}, in order."
    caption = f"{say.capital(score.name)} of each sound."
    return ReportTable("sounds", caption, data, cells, note, result=f"Mean {score.name}")


def by_trial(sounds: pd.DataFrame) -> dict[str, Any]:
    """A table of sounds, nested by trial and stimulus, for report.json."""
    nested: dict[str, Any] = {}
    for row in sounds.to_dict("records"):
        nested.setdefault(row.pop("trial"), {})[row.pop("stimulus")] = row
    return nested


class Conditions:
    """The conditions of a panel, closest or best first, compared over listeners and trials.

    With `by_name`, or if a planned comparison names it, a stimulus without a condition stands for
    one, across the trials that have it.
    """

    def __init__(
        self, panel: Panel, score: Score, *, by_name: bool = False, planned: Planned | None = None
    ) -> None:
        self.score, self.planned = score, planned or Planned()
        named = condition_or_name(panel.sounds)
        if by_name or self.planned.among(set(named)):
            panel = replace(panel, sounds=panel.sounds.assign(condition=named))
        self.panel, self.one_trial = panel, len(panel.trials) == 1
        tables = panel.by_label("condition")
        order = sorted(tables, key=lambda name: panel.sign * tables[name].mean.value)
        self.tables: dict[str, Crossed] = {name: tables[name] for name in order}

    def __len__(self) -> int:
        return len(self.tables)

    @cached_property
    def summary(self) -> pd.DataFrame:
        return self.score.clipped(label_summary(self.tables, "condition"))

    @cached_property
    def planned_pairs(self) -> pd.DataFrame:
        return self._differences(self.planned.among(self.tables))

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """Every pair. One that was planned keeps the p of its own family."""
        if not 1 < len(self) <= MOST_COMPARED:
            return pd.DataFrame()
        pairs = self._differences(combinations(self.tables, 2)).assign(planned=False)
        for own in self.planned_pairs.itertuples():
            same = pairs[["first", "second"]].isin([own.first, own.second]).all(axis=1)
            pairs.loc[same, ["p_holm", "planned"]] = own.p_holm, True
        return pairs

    @property
    def tested(self) -> int:
        """How many pairs have a p."""
        return int(self.pairs["p"].count()) if len(self.pairs) else 0

    def _differences(self, pairs: Iterable[Pair]) -> pd.DataFrame:
        gaps = pairwise(self.tables, pairs, one_trial=self.one_trial)
        return Score("", -self.score.reach, self.score.reach).clipped(gaps)

    @property
    def analysis(self) -> str:
        """For the methods paragraph."""
        if not self.tested and self.planned_pairs["p"].isna().all():
            return ""
        adjusted = ", with Holm’s adjustment" if self.tested > 1 else ""
        return say.joined(
            f"Conditions were compared in pairs{adjusted}.",
            ONE_TRIAL if self.one_trial else CROSSED,
            self.planned.sentence(self.planned.among(self.tables)),
        )

    def estimate(self, name: str) -> Estimate:
        return self.tables[name].mean.within(self.score.least, self.score.most)

    def key_figures(self) -> dict[str, Estimate]:
        return {f"the mean {self.score.name} of {n}": self.estimate(n) for n in self.tables}

    def key_tables(self) -> dict[str, pd.DataFrame]:
        tables = map(self.panel.named, self.tables.values())
        return dict(zip(self.key_figures(), tables, strict=True))

    def values(self) -> dict[str, Any]:
        if not self:
            return {}
        return {
            "conditions": self.summary.set_index("condition").to_dict("index"),
            "condition_pairs": self.pairs.to_dict("records"),
            "planned_conditions": self.planned_pairs.to_dict("records"),
        }

    def headline(self, question: str, *, ignoring: frozenset[str] = frozenset()) -> Headline:
        """Which condition did best, apart from any in `ignoring`, and whether that is certain."""
        best, *others = [name for name in self.tables if name not in ignoring] or self.tables
        detail = f"The mean {self.score.name} of {best} is "
        detail += f"{say.stated(self.estimate(best), self.score.digits)}."
        level = [name for name in others if self.tested and not self._differ(best, name)]
        if not others:
            verdict = f"There is one condition, {best}."
        elif not self.tested:
            verdict = f"{best} has the best mean, but the differences were not tested."
            detail += f" {TOO_MANY if len(self) > MOST_COMPARED else TOO_FEW}"
        elif not level:
            verdict = f"{best} is ahead of every other condition."
        else:
            verdict = f"{best} leads, but this study cannot tell it from {say.listed(level, 4)}."
        if self.one_trial and self.tested and others:
            verdict = f"In this one trial, {verdict}"
        headline = Headline(question, verdict, detail, gauge=self.gauge())
        if self.planned_pairs.empty:
            return headline
        pair = next(self.planned_pairs.itertuples())
        order = [name for name in self.tables if name in (pair.first, pair.second)]
        found = "{} is ahead of {}." if pair.p_holm < 0.05 else "This study cannot tell {} from {}."
        planned = planned_finding(pair, f"mean {self.score.name}", self.score.digits)
        question = f"Does {pair.first} differ from {pair.second}?"
        detail = say.joined(planned, ONE_TRIAL * self.one_trial, detail)
        return replace(headline, question=question, verdict=found.format(*order), detail=detail)

    def gauge(self) -> Gauge:
        marks = {name: self.estimate(name) for name in list(self.tables)[:ON_GAUGE]}
        score = self.score
        return Gauge(f"Mean {score.name}", score.least, score.most, marks, score.digits)

    def _differ(self, first: str, second: str) -> bool:
        pair = (self.pairs["first"] == first) & (self.pairs["second"] == second)
        return bool((self.pairs["p_holm"][pair] < 0.05).any())

    def topic(self, *, least: int = 2) -> Topic:
        """Empty unless there are at least `least` conditions."""
        if len(self) < least:
            return Topic("Conditions", [])
        comparisons = [*self.planned_blocks(), *self._comparison()]
        return Topic("Conditions", [self._figure(), self._table(), *comparisons])

    def _figure(self) -> Figure:
        shown = {name: self.tables[name].values for name in list(self.tables)[: plots.MOST_ROWS]}
        summary, axis = self.summary.head(len(shown)), say.capital(self.score.name)
        caption = (
            f"{axis} by condition: range, quartiles and median, and below them the mean with its "
            "95% interval over listeners and trials."
        )
        caption += f" The first {len(shown)} are shown." if len(shown) < len(self) else ""
        ends = [self.score.least, self.score.most]
        draw = partial(plots.spreads, scores=shown, summary=summary, axis=axis, ends=ends)
        return Figure("conditions", caption, draw, 0.9 + 0.34 * len(shown))

    def _table(self) -> ReportTable:
        data = self.summary
        cells = {"Condition": list(data["condition"])} | self.score.cells(data)
        cells["Trials"] = say.numbers(data["trials"], 0)
        note = (
            "The 95% interval is over listeners and trials. Beside it is the customary t interval "
            "on listeners’ means, which says nothing of other material. n counts each listener "
            "once in a trial. A dash means one listener, one trial or no variation."
        )
        caption = f"{say.capital(self.score.name)} by condition."
        return ReportTable("conditions", caption, data, cells, note)

    def planned_blocks(self) -> list[Block]:
        cells = difference_cells(self.planned_pairs, "Condition", self.score.digits)
        table = ReportTable("planned_conditions", "Planned comparisons.", self.planned_pairs, cells)
        return as_planned(table, self.planned)

    def _comparison(self) -> list[Block]:
        pairs = self.pairs
        if pairs.empty:
            return [TOO_MANY] if len(self) > 1 else []
        note = say.joined(
            ONE_TRIAL if self.one_trial else PAIRED,
            "The intervals are not adjusted. A dash means too few answers, or no variation.",
        )
        note += " Planned comparisons keep their own p." if pairs["planned"].any() else ""
        cells = difference_cells(pairs, "Condition", self.score.digits)
        differing = (pairs["p_holm"] < 0.05).sum()
        found = f"After Holm’s adjustment, {differing} of the {self.tested} tested pairs differ."
        caption = "Differences between conditions."
        table = ReportTable("condition_pairs", caption, pairs, cells, note, keys=2)
        return [found if self.tested else TOO_FEW, table]


def difference_cells(pairs: pd.DataFrame, heading: str, digits: int = 2) -> Cells:
    """The rows of `comparisons.differences`, as people read them."""
    return {
        heading: list(pairs["first"]),
        "Minus": list(pairs["second"]),
        **say.estimates(pairs, "difference", "Difference", digits),
        "p (Holm)" if len(pairs) > 1 else "p": say.p_values(pairs["p_holm"]),
    }


def as_planned(table: ReportTable, planned: Planned) -> list[Block]:
    """A table of planned comparisons with its note, unless it is empty."""
    note = f"Named {planned.by}. The p values are two-sided, and adjusted only for each other."
    return [replace(table, note=note, keys=2)] if table.length else []


def planned_finding(pair: Any, figure: str, digits: int = 2) -> str:
    """One row of `comparisons.differences`, in a sentence."""
    gap = Estimate(pair.difference, pair.difference_low, pair.difference_high, why=NO_INTERVAL)
    test = "" if math.isnan(pair.p_holm) else f", {say.p_clause(pair.p_holm)}"
    subject = f"The planned difference of {figure}, {pair.first} minus {pair.second},"
    return f"{subject} is {say.stated(gap, digits)}{test}."
