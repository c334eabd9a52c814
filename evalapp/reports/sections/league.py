"""Which metric predicts best: the planned comparisons, and then all the metrics in order."""

import math
from functools import cached_property, partial
from itertools import combinations

import numpy as np
import pandas as pd

from evalapp.analysis.comparisons import differences
from evalapp.analysis.prediction import Prediction
from evalapp.reports.sections import plots
from evalapp.reports.sections import wording as say
from evalapp.reports.sections.base import Part
from evalapp.reports.sections.blocks import Block, Figure, ReportTable
from evalapp.reports.sections.conditions import as_planned, difference_cells
from matcher import METRICS

ALIKE = 0.9  # rho between two metrics above which sounds can hardly separate them
UNDEFINED = "A dash marks a metric or a difference that does not vary, or too few answers."
MARKS = {
    "added": ("†", "Added after the study began."),
    "fitted": ("‡", "Fitted to these answers, which flatters it, so it is not ranked or tested."),
    "direction_fitted": ("§", "Its direction is unknown, so it is taken in the one that fits."),
    "variant": ("°", "A variant of another metric here, so it is not ranked or tested."),
}


class League:
    def __init__(self, part: Part, prediction: Prediction) -> None:
        self.part, self.prediction = part, prediction
        self.pairs = part.planned.among(part.metrics.keys() - part.design.fitted_metrics)

    @cached_property
    def planned(self) -> pd.DataFrame:
        return differences({pair: self.prediction.difference(*pair) for pair in self.pairs})

    @property
    def planned_by_name(self) -> pd.DataFrame:
        return self.planned.assign(**self.planned[["first", "second"]].map(say.metric_name))

    @cached_property
    def table(self) -> pd.DataFrame:
        """A metric whose comparison with the best was planned keeps the p of that family."""
        part = self.part
        named = {part.metric, *(name for pair in self.pairs for name in pair)}
        others = (name for name in part.metrics if name in METRICS and name not in named)
        marked = {
            "added": part.design.added_metrics,
            "fitted": part.design.fitted_metrics,
            "direction_fitted": part.unknown_direction,
            "variant": {name for name in others if METRICS[name].variant_of in part.metrics},
        }
        table = self.prediction.league(aside={*marked["fitted"], *marked["variant"]})
        for own in self.planned.itertuples():
            if table["metric"][0] in (pair := [own.first, own.second]):
                table.loc[table["metric"].isin(pair) & (table.index > 0), "p_holm"] = own.p_holm
        table["closer"] = ["smaller" if part.metrics[n] > 0 else "larger" for n in table["metric"]]
        return table.assign(**{mark: table["metric"].isin(names) for mark, names in marked.items()})

    def blocks(self) -> list[Block]:
        table = self.table
        if len(table) < (2 if self.part.metric else 1) or table["rho"].isna().all():
            return []
        labels = table["metric"].map(say.metric_label)
        for name, (mark, _) in MARKS.items():
            labels += table[name].map({True: mark, False: ""})
        if len(table) == 1:
            return [self._table(list(labels))]
        overlaps = self._overlaps(list(table["metric"]))
        return [
            *self._planned_table(),
            self._finding(overlaps),
            self._plot(list(labels)),
            self._table(list(labels)),
            _overlap_table(overlaps),
        ]

    def _planned_table(self) -> list[Block]:
        cells = difference_cells(self.planned_by_name, "Metric")
        table = ReportTable("planned_metrics", "Planned comparisons of ρ.", self.planned, cells)
        return as_planned(table, self.part.planned)

    def _table(self, labels: list[str]) -> ReportTable:
        table, notes = self.table, []
        cells = {"Metric": labels} | say.estimates(table, "rho", "ρ")
        if table["direction_fitted"].any():
            cells["Closer is"] = list(table["closer"])
        if table["sounds"].nunique() > 1:
            cells["Sounds"] = say.numbers(table["sounds"], 0)
            notes.append("Each difference is taken on the sounds that both metrics have.")
        if len(table) > 1:
            cells["Behind the best"] = ["", *say.numbers(table["behind"][1:])]
            cells["Its interval"] = ["", *say.spans(table[1:], "behind")]
            cells["p (Holm)"] = ["", *say.p_values(table["p_holm"][1:])]
            notes.append("Holm’s adjustment counts every pair of tested metrics.")
            notes.append("Planned comparisons keep their own p." if self.pairs else "")
            notes.append("The intervals are not adjusted.")
        notes.append(UNDEFINED)
        notes += self._marks()
        return ReportTable("metrics", "The metrics, best first.", table, cells, say.joined(*notes))

    def _marks(self) -> list[str]:
        return [" ".join(mark) for name, mark in MARKS.items() if self.table[name].any()]

    def _overlaps(self, names: list[str]) -> pd.DataFrame:
        rho = np.eye(len(names))
        for (i, a), (j, b) in combinations(enumerate(names), 2):
            rho[i, j] = rho[j, i] = self.prediction.overlap(a, b)
        return pd.DataFrame(rho, names, names)

    def _finding(self, overlaps: pd.DataFrame) -> str:
        league = self.table
        tested = league[1:].dropna(subset="rho").query("not fitted and not variant")
        best, rest = league["metric"][0], tested[tested["ranked"]]
        beaten = (rest["p_holm"] < 0.05) & (rest["behind"] > 0)
        worse, level = (list(rest["metric"][which]) for which in (beaten, ~beaten))
        text = f"{say.metric_label(best)} has the highest ρ, {say.number(league['rho'][0])}."
        if worse:
            text += f" It predicts better than {_metric_list(worse)}."
        if level and rest["p_holm"].notna().any():
            text += f" This study cannot tell it apart from {_metric_list(level)}."
        for gappy in tested[~tested["ranked"]].head(say.LISTED).itertuples():
            there = self.prediction.on_common_ground(best, gappy.metric).rho(best).value
            text += (
                f" {say.metric_label(gappy.metric)} has values for only {gappy.sounds} of "
                f"{len(self.prediction.panel.sounds)} sounds, so it is not ranked: on those, its "
                f"ρ is {say.number(gappy.rho)} and that of {say.metric_name(best)} is "
                f"{say.number(there)}."
            )
        if alike := [name for name in level if overlaps[best][name] >= ALIKE]:
            text += (
                f" On these sounds it agrees with {_metric_list(alike)} at ρ ≥ {ALIKE}: sounds on "
                "which they disagree would separate them better than more listeners would."
            )
        selection = self.part.design.selection
        if selection and selection.method == "ladder" and selection.metrics:
            text += (
                f" The sounds were chosen to be spread out in {_metric_list(selection.metrics)}, "
                "which makes most metrics order them alike."
            )
        return text

    def _plot(self, labels: list[str]) -> Figure:
        league, band = self.table, self.prediction.ceiling
        draw = partial(
            plots.intervals,
            labels=labels,
            frame=league,
            column="rho",
            axis="Spearman’s ρ with the listeners",
            stressed=dict(zip(league["metric"], labels, strict=True)).get(self.part.metric),
            band=None if band is None or math.isnan(band[0]) else band,
            line=0,
        )
        caption = "Each metric’s ρ with its 95% interval."
        caption += " The diamond is the metric under test." if self.part.metric else ""
        height = plots.rows_height(min(len(labels), plots.MOST_ROWS)) + 0.2
        return Figure("metrics", say.joined(caption, *self._marks()), draw, height)


def _metric_list(metrics: list[str]) -> str:
    return say.listed([say.metric_name(metric) for metric in metrics], most=10)


def _overlap_table(overlaps: pd.DataFrame) -> ReportTable:
    cells = {"Metric": [f"{i}. {say.metric_label(m)}" for i, m in enumerate(overlaps, 1)]}
    for i, metric in enumerate(overlaps.columns[:-1], 1):
        cells[str(i)] = [""] * i + say.numbers(overlaps[metric][i:])
    data = overlaps.rename_axis(index="first", columns="second").stack().reset_index(name="rho")
    caption = "How far the metrics agree with each other on these sounds (ρ)."
    return ReportTable("metric_agreement", caption, data, cells)
