"""What listeners attended to: how far each facet of timbre predicts their answers."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

import matcher
from evalapp.analysis.prediction import Prediction
from evalapp.analysis.weights import Comparisons, fit_weights
from evalapp.methods.page import REFERENCE
from evalapp.reports.designs import Design
from evalapp.reports.sections import plots
from evalapp.reports.sections import wording as say
from evalapp.reports.sections.base import Part
from evalapp.reports.sections.blocks import Block, Figure, ReportTable, Topic
from matcher.sound.audio import read_mono
from matcher.sound.metrics import Measurer
from matcher.sound.timbre import FACETS, PREFIX, WEIGHTS

SHIPPED = np.array(list(WEIGHTS.values()))
SOUND = ["trial", "stimulus"]


def facets_of(rows: pd.DataFrame, design: Design) -> pd.DataFrame:
    """The facets of each row's sound. Those that its set did not record are measured now."""
    facets = rows.reindex(columns=list(FACETS)).astype(float)
    lacking = rows.loc[facets.isna().any(axis=1), SOUND]
    for trial, own in lacking[lacking["trial"].isin(design.targets)].groupby("trial"):
        with suppress(matcher.MatcherError):  # a set that has lost its sounds still has a report
            measurer = Measurer(read_mono(design.targets[trial]), [], facets=True)
            for stimulus, places in own.groupby("stimulus").groups.items():
                if path := design.sounds.get((trial, stimulus)):
                    facets.loc[places] = list(measurer(read_mono(path)).values())
                elif stimulus == REFERENCE:
                    facets.loc[places] = 0.0
    return facets


def by_facets(part: Part, prediction: Prediction) -> Prediction | None:
    """The prediction with the facets in place of its metrics, or None if no sound has them."""
    recorded = part.rows.filter([*SOUND, *FACETS]).drop_duplicates(SOUND)
    facets = facets_of(prediction.panel.sounds.merge(recorded, "left", SOUND), part.design)
    if facets.dropna().empty:
        return None
    values = {name: facets[name].to_numpy() for name in FACETS}
    return type(prediction)(replace(prediction.panel, metrics=values))


class Facets:
    """A relation's topic on the facets. It is empty if the sounds have no target."""

    def __init__(self, part: Part, prediction: Prediction) -> None:
        self.part, self.prediction = part, prediction

    @cached_property
    def table(self) -> pd.DataFrame:
        """The facets from best to worst, each with its rho alone and its weight among them all."""
        prediction = by_facets(self.part, self.prediction)
        league = prediction.league() if prediction else pd.DataFrame({"rho": []})
        if prediction is None or league["rho"].isna().all():
            return pd.DataFrame()
        weights = dict(zip(FACETS, fit_weights([Comparisons.of(prediction)], SHIPPED), strict=True))
        league = league.assign(weight=league["metric"].map(weights))
        return league.rename(columns={"metric": "facet"}).drop(columns=["sounds", "ranked"])

    def values(self) -> dict[str, Any]:
        if self.table.empty:
            return {}
        named = self.table.set_index("facet").rename(lambda name: name.removeprefix(PREFIX))
        return {"facets": named.to_dict("index")}

    def topic(self) -> Topic:
        return Topic("What listeners attended to", [] if self.table.empty else self._blocks())

    def _blocks(self) -> list[Block]:
        table = self.table
        facets = [FACETS[name] for name in table["facet"]]
        labels = [facet.label for facet in facets]
        cells = {
            "Facet": labels,
            "ρ": say.numbers(table["rho"]),
            "95% interval": say.spans(table, "rho"),
            "Weight": say.numbers(table["weight"]),
            "What it compares": [say.capital(facet.meaning) for facet in facets],
        }
        note = (
            "ρ is for the facet alone. Facets that rise together have a like ρ, whichever of them "
            "listeners heard, so the weights come from fitting all at once. They sum to 1, and "
            "stay near those of timbre distance, about an eighth each, unless answers move them."
        )
        axis = "Spearman’s ρ with the listeners"
        draw = partial(plots.intervals, labels=labels, frame=table, column="rho", axis=axis, line=0)
        caption = "How far each facet of timbre predicts the answers, with its 95% interval."
        return [
            self._finding(),
            Figure("facets", caption, draw, plots.rows_height(len(labels))),
            ReportTable("facets", "The facets of timbre, best first.", table, cells, note),
        ]

    def _finding(self) -> str:
        table = self.table.dropna(subset="rho")
        names = table["facet"].map(lambda name: FACETS[name].label.lower())
        if table["rho_low"].isna().all():
            return "There are too few answers to say which facet listeners attended to."
        if not (table["rho_low"] > 0).any():
            return "No facet of timbre clearly predicts the answers."
        text = (
            f"{say.capital(names.iloc[0])} has the highest ρ, {say.number(table['rho'].iloc[0])}."
        )
        level = list(names[~((table["p_holm"] < 0.05) & (table["behind"] > 0))])[1:]
        if not level:
            return f"{text} It predicts better than every other facet."
        others = "any other facet" if len(level) == len(names) - 1 else say.listed(level, 8)
        return f"{text} This study cannot tell it apart from {others}."
