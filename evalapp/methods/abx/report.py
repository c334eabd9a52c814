from functools import cached_property, partial
from typing import Any, ClassVar

import pandas as pd

from evalapp.analysis.comparisons import binomial
from evalapp.analysis.crossed import crossed_mean
from evalapp.analysis.estimate import Estimate, holm, t_interval
from evalapp.analysis.panel import condition_or_name, in_order
from evalapp.analysis.prediction import AcrossSounds
from evalapp.reports.sections import plots
from evalapp.reports.sections import wording as say
from evalapp.reports.sections.base import MethodReport, Part
from evalapp.reports.sections.blocks import Figure, Gauge, Headline, ReportTable, Section, Topic
from evalapp.reports.sections.conditions import (
    ON_GAUGE,
    Conditions,
    Score,
    planned_finding,
    sounds_table,
)
from evalapp.reports.sections.listeners import comments_topic
from evalapp.reports.sections.metrics import Relation

SCORE = Score("share correct", 0, 1)
SHARE = "the share correct"
ANALYSIS = (
    "Each listener’s answers in each condition had a one-sided exact binomial test against "
    "guessing, with a Clopper–Pearson interval. A condition was called audible if its pooled "
    "answers passed that test after Holm’s adjustment."
)


class AbxReport(MethodReport):
    title: ClassVar = "ABX"
    procedure: ClassVar = "said which of two sounds was the same as a third (ABX)"

    def __init__(self, part: Part) -> None:
        super().__init__(part)
        rows = part.rows
        self.rows = rows.assign(condition=condition_or_name(rows))
        self.panel = part.panel(rows["correct"], 1)
        prediction = AcrossSounds(self.panel)
        self.relation = Relation(part, prediction, "which differences are heard", "Share correct")
        self.shares = Conditions(self.panel, SCORE, by_name=True, planned=part.planned)

    def task_sentences(self) -> list[str]:
        settings, sentences = self.part.design.settings, []
        if settings.get("x") == "reference":
            sentences.append("X was always the reference.")
        if settings.get("presentations", 1) > 1:
            sentences.append(f"Each sound was presented {settings['presentations']} times.")
        if undecided := self.rows["correct"].isna().sum():
            sentences.append(f"Undecided answers ({undecided:,}) were left out.")
        return sentences

    def key_figures(self) -> dict[str, Estimate]:
        return {SHARE: crossed_mean(self.panel.answers).within(0, 1)}

    def key_tables(self) -> dict[str, pd.DataFrame]:
        return {SHARE: self.panel.named(self.panel.answers)}

    def _tally(self, *keys: str) -> pd.DataFrame:
        grouped = self.rows.groupby(list(keys))["correct"]
        counts = grouped.agg(correct="sum", n="count").astype(int)
        counts["undecided"] = grouped.size() - counts["n"]
        for key in reversed(keys):
            counts = counts.reindex(in_order(self.rows[key]), level=key if len(keys) > 1 else None)
        counts = counts.reset_index()
        return counts.join(binomial(counts["correct"].to_numpy(), counts["n"].to_numpy()))

    @cached_property
    def listeners(self) -> pd.DataFrame:
        tally = self._tally("condition", "participant")
        return tally.assign(p_holm=holm(tally["p"]))

    @cached_property
    def conditions(self) -> pd.DataFrame:
        pooled = self._tally("condition")
        wide = self.listeners.pivot(index="participant", columns="condition")
        shares, p = (wide[name][pooled["condition"]] for name in ("share", "p"))
        low, high = (end.clip(0, 1) for end in t_interval(shares.to_numpy()))
        return pooled.assign(
            p_holm=holm(pooled["p"]),
            panel_low=low,
            panel_high=high,
            listeners=p.count().to_numpy(),
            significant_05=(p < 0.05).sum().to_numpy(),
            significant_01=(p < 0.01).sum().to_numpy(),
        ).sort_values("share", ascending=False, kind="stable", ignore_index=True)

    def section(self) -> Section:
        planned = self.shares.planned_blocks()
        topics = [
            Topic("Conditions", [self._figure(), self._conditions_table(), *planned]),
            *self.relation.topics(lead=[self.relation.headline().detail] if self.relation else []),
            Topic("Sounds", [sounds_table(self.panel, SCORE)]),
            Topic("Listeners", [self._listeners_table()]),
            comments_topic(self.part),
        ]
        conditions: dict[str, Any] = self.conditions.set_index("condition").to_dict("index")
        for name, rows in self.listeners.groupby("condition"):
            each = rows.drop(columns="condition").set_index("participant")
            conditions[name]["listeners"] = each.to_dict("index")
        values = self.relation.values() | {"conditions": conditions}
        values["planned_conditions"] = self.shares.planned_pairs.to_dict("records")
        analysis = say.joined(ANALYSIS, self.relation.analysis())
        return Section(self._headline(), topics, values, analysis)

    def _headline(self) -> Headline:
        data = self.conditions
        heard = data["p_holm"] < 0.05
        audible, rest = (list(data["condition"][which]) for which in (heard, ~heard))
        where = "every condition" if not rest and len(audible) > 1 else say.listed(audible)
        verdict = f"Yes, in {where}." if audible else "No difference was shown."
        detail = f"{data['correct'].sum():,} of {data['n'].sum():,} decided answers were correct."
        if rest:
            detail += (
                f" In {say.listed(rest)} the panel did not clearly beat guessing, which does not "
                "prove that nobody can."
            )
        if self.relation:
            metric, rho = say.metric_name(self.relation.metric), self.relation.rho
            detail += f" Across sounds, ρ of the share correct with {metric} is {say.stated(rho)}."
        for pair in self.shares.planned_pairs.head(1).itertuples():
            detail += f" {planned_finding(pair, 'share correct')}"
        shown = data.dropna(subset="share").head(ON_GAUGE).itertuples()
        marks = {row.condition: Estimate(row.share, row.share_low, row.share_high) for row in shown}
        gauge = Gauge("Share correct; guessing gives 0.5", 0, 1, marks) if marks else None
        question = "Can listeners hear a difference?"
        return Headline(question, verdict, detail, "yes" if audible else "neutral", gauge)

    def _figure(self) -> Figure:
        shown = self.conditions.head(plots.MOST_ROWS)
        labels, axis = list(shown["condition"]), "Share of correct answers"
        draw = partial(
            plots.intervals, labels=labels, frame=shown, column="share", axis=axis, line=0.5
        )
        caption = (
            "Pooled shares of correct answers, with 95% intervals. The dashed line is guessing."
        )
        return Figure("conditions", caption, draw, plots.rows_height(len(shown)))

    def _conditions_table(self) -> ReportTable:
        data = self.conditions
        cells = {"Condition": list(data["condition"])} | _cells(data)
        cells["Over listeners"] = say.spans(data, "panel")
        for level in ("05", "01"):
            counts = zip(data[f"significant_{level}"], data["listeners"], strict=True)
            cells[f"Listeners at p < 0.{level}"] = [f"{some} of {of}" for some, of in counts]
        note = (
            "Pooling tests whether all these listeners guessed. For other listeners, read the t "
            "interval over listeners, which needs two who differ."
        )
        return ReportTable("conditions", "Correct answers in each condition.", data, cells, note)

    def _listeners_table(self) -> ReportTable:
        data = self.listeners
        cells = {"Condition": list(data["condition"]), "Listener": list(data["participant"])}
        cells |= _cells(data) | {"p": say.p_values(data["p"])}
        note = "One-sided exact binomial tests. A dash means that no answer was decided."
        return ReportTable(
            "listeners", "Each listener in each condition.", data, cells, note, keys=2
        )


def _cells(data: pd.DataFrame) -> dict[str, list[str]]:
    cells = {"Correct": [f"{k} of {n}" for k, n in zip(data["correct"], data["n"], strict=True)]}
    if data["undecided"].any():
        cells["Undecided"] = say.numbers(data["undecided"], 0)
    cells |= say.estimates(data, "share", "Share")
    return cells | {"p (Holm)": say.p_values(data["p_holm"])}


REPORT = AbxReport
