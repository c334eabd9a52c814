"""A table's other columns: metrics of its sounds, facts about its listeners, and the rest."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from evalapp import methods
from evalapp.reports.columns import reserved_columns
from evalapp.reports.reading.layout import ABOUT, NOT_A_JUDGEMENT
from evalapp.reports.results import is_measured, usual_direction
from matcher.common.directions import is_label
from matcher.common.tables import Table, TableError

MOST_METRICS = 100
SLIPS = 0.1  # of rows: fewer that differ are slips in a metric, and more are something else
_IDENTIFYING = re.compile(r"timestamp|date$|e_?mail|(?<![a-z])name$")
_SUMMARY = re.compile(r"(mean_|avg_)?(mos|score|rating)(_(mean|avg|std|sd|ci\d*))?|std|sd|ci\d*")


@dataclass
class Others:
    """Sorts the columns. `declared` are those that the analyst gave a direction, as metrics."""

    table: Table
    rows: pd.DataFrame
    declared: Collection[str]
    notes: list[str]
    metrics: dict[str, pd.Series] = field(default_factory=dict)
    traits: dict[str, pd.Series] = field(default_factory=dict)

    def __post_init__(self) -> None:
        rows = self.rows
        self._own = [methods.columns_of(name) for name in rows["method"].unique()]
        keys = ["part", "trial", "stimulus", *{own.against for own in self._own if own.against}]
        self._sound = rows.groupby(keys, sort=False).ngroup()
        self._listener = rows.groupby("participant", sort=False).ngroup()
        reserved = reserved_columns(rows["method"].unique()) - {"group"}
        for name in self.table.columns:
            if name not in reserved:
                self._sort(name)
            if len(self.metrics) > MOST_METRICS:
                limit = f"a table may have at most {MOST_METRICS} metrics"
                raise TableError(f"{self.table.source}: {limit}")

    def _sort(self, name: str) -> None:
        is_certain = name in self.declared or is_measured(name)
        is_numeric = ABOUT not in name and self.table.is_numeric(name)
        is_named = is_certain or (is_numeric and usual_direction(name) is not None)
        if not is_named and (self._add_trait(name) or not is_numeric):
            return
        try:
            values = pd.Series(self.table.metric(name, self.notes.append), dtype=float)
        except TableError as error:
            if is_named:
                raise
            self.notes.append(f"The column {name} is not a metric ({error}).")
            return
        varying = varies(values, self._sound)
        if varying.any() and (is_certain or (is_named and varying.mean() < SLIPS)):
            index = varying.idxmax()
            sound = f"{self.rows['trial'][index]!r}, {self.rows['stimulus'][index]!r}"
            raise self.table.error(index, f"{name} differs from that in an earlier row of {sound}")
        objection = "" if is_named else self._objection(name, values)
        if objection := "it differs for one and the same sound" if varying.any() else objection:
            self.notes.append(f"The column {name} is not a metric: {objection}.")
        elif values.notna().any():
            self.metrics[name] = values

    def _objection(self, name: str, values: pd.Series) -> str:
        """Why a column with an unknown name and one value for each sound is still no metric."""
        if is_label(name) or name == "group":
            return "it holds code numbers"
        if NOT_A_JUDGEMENT.fullmatch(name):
            return "it does not describe the sound"
        if _SUMMARY.fullmatch(name) or self._is_mean_answer(values):
            return "it sums up the answers themselves"
        return ""

    def _is_mean_answer(self, values: pd.Series) -> bool:
        """Whether it is, but for rounding, the mean answer for each sound or for each condition."""
        scores = self.rows[self._own[0].score]
        groups = [self._sound, self.rows["stimulus"], self.rows.get("condition", self._sound)]
        gaps = ((scores.groupby(each).transform("mean") - values).abs().max() for each in groups)
        return any(gap <= 0.0125 * (scores.max() - scores.min()) for gap in gaps)

    def _add_trait(self, name: str) -> bool:
        """Keep a column that has one value for each listener, however many sounds they judged."""
        cells = pd.Series(self.table.columns[name], dtype=object)
        codes = pd.Series(pd.factorize(cells.where(cells != ""))[0]).replace(-1, np.nan)
        if varies(codes, self._listener).any():
            return False
        if ABOUT not in name and name != "group" and not varies(self._sound, self._listener).any():
            return False  # with one sound each, it could as well describe the sound
        replies = cells.where(cells != "").groupby(self.rows["participant"], sort=False).first()
        if codes.nunique() > 1 and not _IDENTIFYING.search(name):
            self.traits[name.removeprefix(ABOUT)] = replies
        return True


def varies(values: pd.Series, groups: pd.Series) -> pd.Series:
    """The rows whose number is not the first one given in their group."""
    first = values.groupby(groups).transform("first")
    return (values - first).abs() > 1e-9 * first.abs().clip(lower=1)
