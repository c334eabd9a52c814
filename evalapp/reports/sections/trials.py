"""Trial by trial: each listener's rho with the metric, and how well the listeners agree."""

from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from evalapp.analysis import reliability
from evalapp.analysis.correlation import EXACT_UP_TO, p_by
from evalapp.analysis.crossed import Crossed
from evalapp.analysis.estimate import NAN
from evalapp.analysis.prediction import WithinTrials
from evalapp.reports.sections import plots
from evalapp.reports.sections import wording as say
from evalapp.reports.sections.base import Part
from evalapp.reports.sections.blocks import Block, Figure, ReportTable

MOST_DRAWN = 500  # listeners or trials; the exported table has them all
MOST_COLUMNS = 40
P_NOTES = {
    "exact": f"exact two-sided p (by Monte Carlo beyond {EXACT_UP_TO} sounds)",
    "t": "two-sided p by the t approximation, as in SPSS, which is too small for few sounds",
}


class Trials:
    """Table 8.1 of Mitchell (2010), for any method that judges a trial's sounds together."""

    def __init__(self, part: Part, prediction: WithinTrials) -> None:
        self.part, self.panel = part, prediction.panel
        panel, answers = self.panel, self.panel.answers
        self.rho = replace(answers, values=np.full(len(answers.values), NAN))
        self.p = self.rho.values
        if part.metric:
            self.rho, metric = prediction.cells(part.metric), panel.metrics[part.metric]
            pairs = panel.distances, metric[panel.sound]
            self.p = p_by(panel.answer, *pairs, len(self.p), part.p_values)
        rho, lower, upper = (
            cells.column_means(len(panel.trials)) for cells in (self.rho, *prediction.ceiling_cells)
        )
        self.agreement = pd.DataFrame(map(_agreement, panel.trials, panel.by_trial())).assign(
            mean_rho=rho, ceiling_low=lower, ceiling_high=upper
        )

    @property
    def analysis(self) -> str:
        """For the methods paragraph."""
        if self.agreement["kendall_w"].isna().all():
            return ""
        return "Agreement in each trial is given as Cronbach’s α and Kendall’s W."

    def values(self) -> dict[str, Any]:
        """By trial, for report.json."""
        values = {
            row.trial: {
                "n": row.n,
                "mean_rho": row.mean_rho,
                "alpha": row.alpha,
                "alpha_ci": None if np.isnan(row.alpha_low) else (row.alpha_low, row.alpha_high),
                "kendall_w": row.kendall_w,
                "noise_ceiling": (row.ceiling_low, row.ceiling_high),
                "listeners": {},
            }
            for row in self.agreement.itertuples()
        }
        for listener, trial, rho, p in self.cells.itertuples(index=False):
            values[trial]["listeners"][listener] = {"rho": rho, "p": p}
        return values

    @cached_property
    def cells(self) -> pd.DataFrame:
        cells = self.panel.named(self.rho, "rho").assign(p=self.p)
        return cells.iloc[np.lexsort((self.rho.columns, self.rho.rows))].reset_index(drop=True)

    def rho_blocks(self) -> list[Block]:
        if np.isnan(self.rho.values).all():
            return []
        listeners, trials = self.panel.listeners[:MOST_DRAWN], self.panel.trials[:MOST_DRAWN]
        rho = self.rho.corner(len(listeners), len(trials))
        draw = partial(plots.heat_map, rho=rho, listeners=listeners, trials=trials)
        caption = "Each listener’s ρ with the metric in each trial."
        caption += " Grey cells have none." if np.isnan(rho).any() else ""
        caption += self._part_shown(*rho.shape)
        height = plots.heat_map_height(listeners, trials)
        return [Figure("rho", caption, draw, height), self._rho_table()]

    def _part_shown(self, listeners: int, trials: int) -> str:
        cut = [f"{listeners} listeners"] * (listeners < len(self.panel.listeners))
        cut += [f"{trials} trials"] * (trials < len(self.panel.trials))
        return f" The first {say.listed(cut)} are shown." if cut else ""

    def _rho_table(self) -> ReportTable:
        listeners, trials = self.panel.listeners, self.panel.trials
        as_in_thesis = len(listeners) <= max(len(trials), 8)
        most = (MOST_COLUMNS, MOST_DRAWN) if as_in_thesis else (MOST_DRAWN, MOST_COLUMNS)
        listeners, trials = listeners[: most[0]], trials[: most[1]]
        i, t = self.rho.rows, self.rho.columns
        shown = np.full((len(listeners), len(trials)), "", object)
        kept = (i < len(listeners)) & (t < len(trials))
        shown[i[kept], t[kept]] = list(map(_starred, self.rho.values[kept], self.p[kept]))
        if as_in_thesis:
            corner, rows, columns = "Trial", trials, dict(zip(listeners, shown, strict=True))
        else:
            corner, rows, columns = "Listener", listeners, dict(zip(trials, shown.T, strict=True))
        corner += "\N{NO-BREAK SPACE}"  # which no listener's or trial's name ends in
        cells = {corner: rows} | {name: list(column) for name, column in columns.items()}
        if as_in_thesis:
            cells["Cronbach’s α"] = say.numbers(self.agreement["alpha"][: len(trials)], 3)
        note = (
            f"In brackets, {P_NOTES[self.part.p_values]}; * p < 0.05, ** p < 0.01. A single cell’s "
            "p is descriptive. A dash means that the answers or the metric did not vary."
        )
        caption = "Spearman’s ρ with the metric, by listener and trial."
        return ReportTable("rho", caption, self.cells, cells, note + self._part_shown(*shown.shape))

    def agreement_table(self) -> ReportTable:
        data = self.agreement
        cells = {
            "Trial": list(data["trial"]),
            "Listeners": say.numbers(data["n"], 0),
            **say.estimates(data, "alpha", "Cronbach’s α", 3),
            "Kendall’s W": say.numbers(data["kendall_w"], 3),
            "Noise ceiling": list(map(say.bounds, data["ceiling_low"], data["ceiling_high"])),
        }
        if self.part.metric:
            cells["Mean ρ"] = say.numbers(data["mean_rho"])
        note = "Alpha grows with the number of listeners; W does not. A ceiling needs three."
        for why, trials in data[data["why"] != ""].groupby("why")["trial"]:
            note += f" Dashes for {say.listed(list(trials))}: {why}."
        caption = "Agreement between listeners in each trial."
        return ReportTable("reliability", caption, data.drop(columns="why"), cells, note)


def _agreement(trial: str, scores: Crossed) -> dict[str, Any]:
    alpha, w = reliability.alpha(scores), reliability.kendall_w(scores)
    counts = {"trial": trial, "n": scores.size[0]}
    return counts | alpha.row("alpha") | {"kendall_w": w.value, "why": alpha.why}


def _starred(rho: float, p: float) -> str:
    if np.isnan(p):
        return say.number(rho)
    stars = "**" if p < 0.01 else "*" if p < 0.05 else ""
    return f"{say.number(rho)}{stars} ({say.p_value(p)})"
