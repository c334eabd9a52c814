"""Trial by trial: each listener's rho with the metric, and how well the listeners agree."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from evalapp.analysis import reliability
from evalapp.analysis.correlation import EXACT_UP_TO, p_values
from evalapp.analysis.estimate import NAN, mean
from evalapp.analysis.prediction import WithinTrials
from evalapp.reports.sections import plots
from evalapp.reports.sections import wording as say
from evalapp.reports.sections.base import Part
from evalapp.reports.sections.blocks import Block, Figure, ReportTable

P_NOTES = {
    "exact": f"exact two-sided p (by Monte Carlo beyond {EXACT_UP_TO} sounds)",
    "t": "two-sided p by the t approximation, as in SPSS, which is too small for few sounds",
}


class Trials:
    """Table 8.1 of Mitchell (2010), for any method that judges a trial's sounds together."""

    def __init__(self, part: Part, prediction: WithinTrials) -> None:
        self.part, self.panel = part, prediction.panel
        self.rho = self.p = np.full(self.panel.scores.shape[:2], NAN)
        if part.metric:
            self.rho, self.pooled = prediction.cells[part.metric], prediction.plain_rho(part.metric)
            grid = self.panel.metrics[part.metric]
            self.p = p_values(self.panel.distances, grid, part.p_values)
        self.answered = np.isfinite(mean(self.panel.scores, 2))
        lower, upper = (mean(bound, 0) for bound in prediction.ceiling)
        self.agreement = pd.DataFrame(map(self._agreement, range(len(self.panel.trials)))).assign(
            mean_rho=mean(self.rho, 0), ceiling_low=lower, ceiling_high=upper
        )

    def _agreement(self, t: int) -> dict[str, Any]:
        scores = self.panel.scores[:, t]
        alpha, w = reliability.alpha(scores), reliability.kendall_w(scores)
        counts = {"trial": self.panel.trials[t], "n": self.answered[:, t].sum()}
        return counts | alpha.row("alpha") | {"kendall_w": w.value, "why": alpha.why}

    def values(self) -> dict[str, Any]:
        """By trial, for report.json."""
        return {
            row.trial: {
                "n": row.n,
                "mean_rho": row.mean_rho,
                "alpha": row.alpha,
                "alpha_ci": None if np.isnan(row.alpha_low) else (row.alpha_low, row.alpha_high),
                "kendall_w": row.kendall_w,
                "noise_ceiling": (row.ceiling_low, row.ceiling_high),
                "listeners": {
                    self.panel.listeners[i]: {"rho": self.rho[i, t], "p": self.p[i, t]}
                    for i in np.flatnonzero(self.answered[:, t])
                },
            }
            for t, row in enumerate(self.agreement.itertuples())
        }

    def rho_blocks(self) -> list[Block]:
        if np.isnan(self.rho).all():
            return []
        listeners, trials = self.panel.listeners, self.panel.trials
        draw = partial(plots.heat_map, rho=self.rho, listeners=listeners, trials=trials)
        caption = "Each listener’s ρ with the metric in each trial."
        caption += " Grey cells have none." if np.isnan(self.rho).any() else ""
        height = plots.heat_map_height(listeners, trials)
        pooled = (
            f"The mean of these cells is {say.stated(self.pooled, 3)}, by the crossed analysis of "
            "variance alone. The headline’s interval adds an allowance for the skew of ρ near 1."
        )
        return [Figure("rho", caption, draw, height), self._rho_table(), pooled]

    def _rho_table(self) -> ReportTable:
        listeners, trials = self.panel.listeners, self.panel.trials
        i, t = np.nonzero(self.answered)
        names = {"participant": np.take(listeners, i), "trial": np.take(trials, t)}
        data = pd.DataFrame(names | {"rho": self.rho[i, t], "p": self.p[i, t]})
        shown = np.full(self.rho.shape, "", object)
        shown[i, t] = list(map(_starred, data["rho"], data["p"]))
        if len(listeners) <= max(len(trials), 8):
            corner, rows, columns = "Trial", trials, dict(zip(listeners, shown, strict=True))
        else:
            corner, rows, columns = "Listener", listeners, dict(zip(trials, shown.T, strict=True))
        corner += "\N{NO-BREAK SPACE}"  # which no listener's or trial's name ends in
        cells = {corner: rows} | {name: list(column) for name, column in columns.items()}
        if rows is trials:  # the thesis's own layout
            cells["Cronbach’s α"] = say.numbers(self.agreement["alpha"], 3)
        note = (
            f"In brackets, {P_NOTES[self.part.p_values]}; * p < 0.05, ** p < 0.01. A single cell’s "
            "p is descriptive. A dash means that the answers or the metric did not vary."
        )
        return ReportTable(
            "rho", "Spearman’s ρ with the metric, by listener and trial.", data, cells, note
        )

    def agreement_table(self) -> ReportTable:
        data = self.agreement
        cells = {
            "Trial": list(data["trial"]),
            "Listeners": say.numbers(data["n"], 0),
            "Cronbach’s α": say.numbers(data["alpha"], 3),
            "95% interval": say.spans(data, "alpha", 3),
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


def _starred(rho: float, p: float) -> str:
    if np.isnan(p):
        return say.number(rho)
    stars = "**" if p < 0.01 else "*" if p < 0.05 else ""
    return f"{say.number(rho)}{stars} ({say.p_value(p)})"
