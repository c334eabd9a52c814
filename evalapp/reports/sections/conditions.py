"""Topics that set sounds and conditions side by side."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import pandas as pd

from evalapp.analysis.comparisons import label_summary, pairwise, sound_summary
from evalapp.analysis.crossed import Crossed, crossed_mean
from evalapp.analysis.estimate import Estimate
from evalapp.analysis.panel import Panel
from evalapp.reports.sections import plots
from evalapp.reports.sections import wording as say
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
ON_GAUGE = 10


@dataclass(frozen=True)
class Score:
    """What a panel's numbers are: a name, a range, and the decimals worth printing.

    `known` is false if the range is only that of the answers given.
    """

    name: str
    least: float
    most: float
    digits: int = 2
    known: bool = True

    @property
    def possible(self) -> tuple[float, float]:
        return (self.least, self.most) if self.known else (-math.inf, math.inf)

    def clipped(self, summary: pd.DataFrame) -> pd.DataFrame:
        ends = [name for name in summary if name.endswith(("_low", "_high"))]
        return summary.assign(**summary[ends].clip(*self.possible))

    def cells(self, summary: pd.DataFrame) -> Cells:
        return {
            "n": say.numbers(summary["n"], 0),
            "Median": say.numbers(summary["median"], max(self.digits - 1, 1)),
            "SD": say.numbers(summary["sd"], self.digits),
            "Mean": say.numbers(summary["mean"], self.digits),
            "95% interval": say.spans(summary, "mean", self.digits),
        }


def sounds_table(panel: Panel, score: Score, extra: pd.DataFrame | None = None) -> ReportTable:
    """A row for each sound. `extra` adds columns of counts, in the order of `panel.sounds`."""
    data = sound_summary(panel)
    cells = {"Sound": say.sound_labels(data)} | score.cells(data)
    if extra is not None:
        cells["Counts"] = [" · ".join(map(str, row)) for row in extra.to_numpy()]
        data = data.join(extra.add_prefix("count_"))
    note = "These are t intervals over listeners. A dash means one listener, or no variation."
    if extra is not None:
        note += f" Counts are of the ratings {extra.columns[0]} to {extra.columns[-1]}, in order."
    return ReportTable("sounds", f"{say.capital(score.name)} of each sound.", data, cells, note)


def by_trial(sounds: pd.DataFrame) -> dict[str, Any]:
    """A table of sounds, nested by trial and stimulus, for report.json."""
    nested: dict[str, Any] = {}
    for row in sounds.to_dict("records"):
        nested.setdefault(row.pop("trial"), {})[row.pop("stimulus")] = row
    return nested


class Conditions:
    """The conditions of a panel, closest or best first, compared over listeners and trials.

    With `by_name`, a stimulus without a condition stands for one, across the trials that have it.
    """

    analysis = (
        "Conditions were compared in pairs, with intervals that treat listeners and trials as "
        "crossed random samples and with Holm’s adjustment."
    )

    def __init__(self, panel: Panel, score: Score, *, by_name: bool = False) -> None:
        self.score = score
        if by_name:
            named = panel.sounds["condition"].where(lambda c: c != "", panel.sounds["stimulus"])
            panel = replace(panel, sounds=panel.sounds.assign(condition=named))
        tables = panel.by_label("condition")
        self.means = {name: crossed_mean(table) for name, table in tables.items()}
        order = sorted(tables, key=lambda name: panel.sign * self.means[name].value)
        self.tables: dict[str, Crossed] = {name: tables[name] for name in order}

    def __len__(self) -> int:
        return len(self.tables)

    @cached_property
    def summary(self) -> pd.DataFrame:
        return self.score.clipped(label_summary(self.tables, "condition"))

    @cached_property
    def pairs(self) -> pd.DataFrame:
        return pairwise(self.tables) if 1 < len(self) <= MOST_COMPARED else pd.DataFrame()

    def estimate(self, name: str) -> Estimate:
        return self.means[name].within(*self.score.possible)

    def key_figures(self) -> dict[str, Estimate]:
        return {f"the mean {self.score.name} of {n}": self.estimate(n) for n in self.tables}

    def values(self) -> dict[str, Any]:
        if not self:
            return {}
        conditions = self.summary.set_index("condition").to_dict("index")
        return {"conditions": conditions, "condition_pairs": self.pairs.to_dict("records")}

    def headline(self, question: str, *, ignoring: frozenset[str] = frozenset()) -> Headline:
        """Which condition did best, apart from any in `ignoring`, and whether that is certain."""
        best, *others = [name for name in self.tables if name not in ignoring] or self.tables
        detail = f"The mean {self.score.name} of {best} is "
        detail += f"{say.stated(self.estimate(best), self.score.digits)}."
        level = [name for name in others if not self._differ(best, name)]
        if not others:
            verdict = f"There is one condition, {best}."
        elif not level:
            verdict = f"{best} is ahead of every other condition."
        else:
            verdict = f"{best} leads, but this study cannot tell it from {say.listed(level, 4)}."
        marks = {name: self.estimate(name) for name in list(self.tables)[:ON_GAUGE]}
        score = self.score
        gauge = Gauge(f"Mean {score.name}", score.least, score.most, marks, score.digits)
        return Headline(question, verdict, detail, gauge=gauge)

    def _differ(self, first: str, second: str) -> bool:
        if self.pairs.empty:
            return False
        pair = (self.pairs["first"] == first) & (self.pairs["second"] == second)
        return bool((self.pairs["p_holm"][pair] < 0.05).any())

    def topic(self, *, least: int = 2) -> Topic:
        """Empty unless there are at least `least` conditions."""
        blocks: list[Block] = []
        if len(self) >= least:
            blocks = [self._figure(), self._table(), *self._comparison()]
        return Topic("Conditions", blocks)

    def _figure(self) -> Figure:
        shown = {name: self.tables[name].values for name in list(self.tables)[: plots.MOST_ROWS]}
        summary, axis = self.summary.head(len(shown)), say.capital(self.score.name)
        caption = (
            f"{axis} by condition: range, quartiles and median, and below them the mean with its "
            "95% interval over listeners and trials."
        )
        caption += f" The first {len(shown)} are shown." if len(shown) < len(self) else ""
        draw = partial(plots.spreads, scores=shown, summary=summary, axis=axis)
        return Figure("conditions", caption, draw, 0.9 + 0.34 * len(shown))

    def _table(self) -> ReportTable:
        data = self.summary
        cells = {"Condition": list(data["condition"]), "Trials": say.numbers(data["trials"], 0)}
        cells |= self.score.cells(data)
        cells["These trials only"] = say.spans(data, "panel", self.score.digits)
        note = (
            "The 95% interval is over listeners and trials. The last column is the customary t "
            "interval on listeners’ means, which says nothing of other material. A dash means one "
            "listener, one trial or no variation."
        )
        caption = f"{say.capital(self.score.name)} by condition."
        return ReportTable("conditions", caption, data, cells, note)

    def _comparison(self) -> list[Block]:
        pairs, digits = self.pairs, self.score.digits
        if pairs.empty:
            return [TOO_MANY] if len(self) > 1 else []
        cells = {
            "Condition": list(pairs["first"]),
            "Minus": list(pairs["second"]),
            "Difference": say.numbers(pairs["difference"], digits),
            "95% interval": say.spans(pairs, "difference", digits),
            "p (Holm)": say.p_values(pairs["p_holm"]),
        }
        note = (
            "Paired on the listeners and trials that both conditions have, if any. The intervals "
            "are not adjusted. A dash means one listener, one trial or no variation."
        )
        differing = int((pairs["p_holm"] < 0.05).sum())
        return [
            f"Pairs that differ after Holm’s adjustment: {differing} of {len(pairs)}.",
            ReportTable("condition_pairs", "Differences between conditions.", pairs, cells, note),
        ]
