"""Topics that relate a panel to the metrics: the plot, the league and the disputed pairs."""

import math
from dataclasses import replace
from functools import cached_property, partial
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from evalapp.analysis.comparisons import disputes, sound_summary
from evalapp.analysis.estimate import Estimate
from evalapp.analysis.prediction import Prediction, WithinTrials
from evalapp.reports.sections import plots
from evalapp.reports.sections import wording as say
from evalapp.reports.sections.base import Part
from evalapp.reports.sections.blocks import Block, Figure, Headline, Players, ReportTable, Topic
from evalapp.reports.sections.headline import metric_headline, metric_values

ALIKE = 0.9  # rho between two metrics above which sounds can hardly separate them
MOST_PAIRED = 100  # sounds of one trial
SHOWN_PAIRS = 3  # with spectra and players

WITHIN_TRIALS = (
    "Spearman’s ρ between each listener’s answers and {metric} was computed in each trial and "
    "averaged. Its 95% interval treats listeners and trials as crossed random samples, and is "
    "widened towards zero for the skew of ρ near 1. Its one-sided p comes from permuting the "
    "metric within trials, alike for all listeners."
)
ACROSS_SOUNDS = (
    "Spearman’s ρ was computed between the sounds’ mean results and {metric}, signed so that "
    "positive means agreement, with a jackknife interval over listeners and trials."
)


class Relation:
    """What a section says of the metrics. With no metric, it says nothing.

    `about` names what is predicted ("the rankings"), and `score` labels a plot's axis.
    """

    def __init__(self, part: Part, prediction: Prediction, about: str, score: str) -> None:
        self.part, self.prediction, self.about, self.score = part, prediction, about, score
        self.metric = part.metric or ""
        self.within = isinstance(prediction, WithinTrials)

    def __bool__(self) -> bool:
        return bool(self.metric)

    @cached_property
    def p(self) -> float:
        return self.prediction.p(self.metric)

    def key_figures(self) -> dict[str, Estimate]:
        name = "mean ρ" if self.within else "ρ"
        return {name: self.prediction.rho(self.metric)} if self else {}

    def headline(self) -> Headline:
        headline = metric_headline(self.prediction, self.metric, self.p, self.about)
        if self.metric in self.part.design.added_metrics:
            late = "This metric was added after the study began, so the result is exploratory."
            return replace(headline, cautions=[*headline.cautions, late])
        return headline

    def values(self) -> dict[str, Any]:
        return metric_values(self.prediction, self.metric, self.p) if self else {"metric": None}

    def analysis(self) -> str:
        if not self:
            return ""
        text = WITHIN_TRIALS if self.within else ACROSS_SOUNDS
        if len(self.part.metrics) > 1:
            text += " Metrics were compared by paired differences of ρ, with Holm’s adjustment."
        return text.format(metric=say.metric_name(self.metric))

    def topics(self, *, lead: list[Block] | None = None) -> list[Topic]:
        """`lead` is what the method adds to the first of them."""
        if not self:
            return []
        return [
            Topic("Listeners against the metric", [self._plot(), *(lead or [])]),
            Topic("Which metric predicts best", self._league()),
            Topic("Where listeners agree against the metric", self._disputes()),
        ]

    def _plot(self) -> Figure:
        panel, sign = self.prediction.panel, self.part.metrics[self.metric]
        sounds = sound_summary(panel)
        values = sign * panel.metrics[self.metric]
        sounds = sounds.assign(value=values, label=say.sound_labels(sounds))
        lines = "Lines join the sounds of a trial." if self.within else ""
        if not self.within and len(sounds) <= plots.MOST_ROWS:
            lines = "Bars are 95% intervals over listeners."
        draw = partial(
            plots.against_metric,
            sounds=sounds,
            metric=say.metric_label(self.metric),
            score=self.score,
            joined=self.within,
        )
        caption = f"{self.score} against {say.metric_name(self.metric)}, a dot for each sound."
        return Figure("against_metric", f"{caption} {lines}".strip(), draw)

    def _league(self) -> list[Block]:
        league = self.prediction.league()
        if len(league) < 2 or league["rho"].isna().all():
            return []
        added = league["metric"].isin(self.part.design.added_metrics)
        marks = added.map({True: "†", False: ""})
        labels = list(league["metric"].map(say.metric_label) + marks)
        cells = {
            "Metric": labels,
            "ρ": say.numbers(league["rho"]),
            "95% interval": say.spans(league, "rho"),
            "Behind the best": ["", *say.numbers(league["behind"][1:])],
            "Its interval": ["", *say.spans(league[1:], "behind")],
            "p (Holm)": ["", *say.p_values(league["p_holm"][1:])],
        }
        note = "Holm’s adjustment counts every pair of metrics; the intervals are not adjusted. "
        note += "A dash marks a metric or a difference that does not vary, or too few answers."
        note += " † Added after the study began." if added.any() else ""
        overlaps = self._overlaps(list(league["metric"]))
        return [
            self._league_finding(league, overlaps),
            self._league_plot(league, labels),
            ReportTable(
                "metrics", "The metrics, best first.", league.assign(added=added), cells, note
            ),
            _overlap_table(overlaps),
        ]

    def _overlaps(self, names: list[str]) -> pd.DataFrame:
        rho = np.eye(len(names))
        for (i, a), (j, b) in combinations(enumerate(names), 2):
            rho[i, j] = rho[j, i] = self.prediction.overlap(a, b)
        return pd.DataFrame(rho, names, names)

    def _league_finding(self, league: pd.DataFrame, overlaps: pd.DataFrame) -> str:
        best, rest = league["metric"][0], league[1:].dropna(subset="rho")
        beaten = (rest["p_holm"] < 0.05) & (rest["behind"] > 0)
        worse, level = (list(rest["metric"][which]) for which in (beaten, ~beaten))
        text = f"{say.metric_label(best)} has the highest ρ, {say.number(league['rho'][0])}."
        if worse:
            text += f" It predicts better than {_metric_list(worse)}."
        if level:
            text += f" This study cannot tell it apart from {_metric_list(level)}."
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

    def _league_plot(self, league: pd.DataFrame, labels: list[str]) -> Figure:
        band = self.prediction.ceiling if isinstance(self.prediction, WithinTrials) else None
        draw = partial(
            plots.intervals,
            labels=labels,
            frame=league,
            column="rho",
            axis="Spearman’s ρ with the listeners",
            stressed=labels[list(league["metric"]).index(self.metric)],
            band=None if band is None or math.isnan(band[0]) else band,
            line=0,
        )
        caption = "Each metric’s ρ with its 95% interval. The diamond is the metric under test."
        return Figure("metrics", caption, draw, plots.rows_height(min(len(labels), 40)) + 0.2)

    def _disputes(self) -> list[Block]:
        panel = self.prediction.panel
        if not 2 <= panel.most_sounds <= MOST_PAIRED or len(panel.listeners) < 3:
            return []
        pairs = disputes(panel, self.metric)
        if pairs.empty:
            return ["On no pair of sounds do three quarters of the listeners reverse the metric."]
        blocks: list[Block] = [
            f"On {say.counted(len(pairs), 'pair')} of sounds, at least three quarters of the "
            "listeners reverse the metric’s order. Such pairs show what the metric misses.",
            _dispute_table(pairs),
        ]
        for place, pair in enumerate(pairs.head(SHOWN_PAIRS).itertuples(), 1):
            blocks += self._evidence(place, pair.trial, pair.listeners_choice, pair.metric_choice)
        return blocks

    def _evidence(self, place: int, trial: str, heard: str, measured: str) -> list[Block]:
        design = self.part.design
        if not {(trial, heard), (trial, measured)} <= design.sounds.keys():
            return []
        sounds = {
            f"Listeners’ choice: {plots.short(heard)}": design.sounds[trial, heard],
            f"Metric’s choice: {plots.short(measured)}": design.sounds[trial, measured],
        }
        target = design.targets.get(trial)
        caption = f"Long-term spectra in {trial}{', over the target’s in grey' if target else ''}."
        draw = partial(plots.spectra, target=target, sounds=sounds)
        players = Players(({"Target": target} if target else {}) | sounds)
        return [Figure(f"spectra_{place}", caption, draw, 2.4), players]


def _metric_list(metrics: list[str]) -> str:
    return say.listed([say.metric_name(metric) for metric in metrics], most=10)


def _overlap_table(overlaps: pd.DataFrame) -> ReportTable:
    cells = {"Metric": [f"{i}. {say.metric_label(m)}" for i, m in enumerate(overlaps, 1)]}
    for i, metric in enumerate(overlaps.columns[:-1], 1):
        cells[str(i)] = [""] * i + say.numbers(overlaps[metric][i:])
    data = overlaps.rename_axis(index="first", columns="second").stack().reset_index(name="rho")
    caption = "How far the metrics agree with each other on these sounds (ρ)."
    return ReportTable("metric_agreement", caption, data, cells)


def _dispute_table(pairs: pd.DataFrame) -> ReportTable:
    cells = {
        "Trial": list(pairs["trial"]),
        "Closer to listeners": list(pairs["listeners_choice"]),
        "Closer by the metric": list(pairs["metric_choice"]),
        "Listeners": [f"{a} of {n}" for a, n in zip(pairs["agreeing"], pairs["n"], strict=True)],
        "Metric’s gap": say.numbers(pairs["metric_gap"], 3),
        "p": say.p_values(pairs["p"]),
    }
    note = "p is a two-sided sign test, and only descriptive: the pairs were picked for it."
    return ReportTable("disputes", "Disputed pairs, clearest first.", pairs, cells, note)
