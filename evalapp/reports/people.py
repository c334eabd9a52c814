"""Who took part, who was left out and why, and how far that moves the results."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from evalapp.analysis.estimate import Estimate
from evalapp.analysis.panel import in_order
from evalapp.reports.columns import COUNTED
from evalapp.reports.results import Results
from evalapp.reports.sections import wording as say
from evalapp.reports.sections.blocks import Block, ReportTable, Topic

UNANSWERED = "answered no trial that counts"


@dataclass(frozen=True)
class Shift:
    """A part's key figure as reported, and with those who were left out put back."""

    figure: str
    reported: Estimate
    with_everyone: Estimate

    def values(self) -> dict[str, Any]:
        values = {"reported": self.reported.value, "with_everyone": self.with_everyone.value}
        return {"figure": self.figure} | values

    def sentence(self) -> str:
        if not (self.reported.defined and self.with_everyone.defined):
            return ""
        everyone, reported = say.numbers([self.with_everyone.value, self.reported.value])
        change = f"be {everyone} in place of" if everyone != reported else "still be"
        return f"With those who were left out, {self.figure} would {change} {reported}."


@dataclass(frozen=True)
class People:
    results: Results
    answers: pd.DataFrame
    shifts: dict[str, Shift]  # by the title of a part

    @cached_property
    def roll(self) -> pd.DataFrame:
        """A row for each participant. One who is included may have a reason too, for some rows."""
        answers, without = self.answers, self.results.without_answers
        names = pd.Index(in_order([*answers["participant"].unique(), *without]), name="participant")
        counted = answers[answers["role"].isin(COUNTED)].groupby(["participant", "part", "trial"])
        kept = counted["excluded"].min() == ""
        reasons = answers[answers["excluded"] != ""].groupby("participant")["excluded"].first()
        roll = pd.DataFrame(index=names).assign(
            trials=kept.groupby("participant").size().reindex(names, fill_value=0),
            included=kept.groupby("participant")
            .any()
            .reindex(names, fill_value=False)
            .astype(bool),
            reason=[reasons.get(name) or without.get(name, "") for name in names],
            simulated=names.isin(answers["participant"][answers["simulated"] == 1]),
        )
        roll.loc[~roll["included"] & (roll["reason"] == ""), "reason"] = UNANSWERED
        return roll

    @property
    def included(self) -> list[str]:
        return list(self.roll.index[self.roll["included"]])

    @property
    def excluded(self) -> dict[str, str]:
        return self.roll["reason"][~self.roll["included"]].to_dict()

    @property
    def simulated(self) -> int:
        return int(self.roll["simulated"].sum())

    @cached_property
    def tables(self) -> list[ReportTable]:
        if self.roll.empty:
            return []
        return [*([self._shift_table()] if self.shifts else []), self._roll_table()]

    def topic(self) -> Topic:
        everyone = say.counted(len(self.roll), "participant")
        text = f"Of {everyone}, the results count {len(self.included)}."
        text += " Whoever stopped early is kept, with the trials that they finished."
        if self.results.rules:
            text += f" The study’s rules left out whoever {say.listed(self.results.rules)}."
        blocks: list[Block] = [text, *self.results.notes, *self.tables]
        return Topic("Who took part", blocks)

    def _roll_table(self) -> ReportTable:
        roll = self.roll.sort_values("reason", key=lambda reason: reason == "", kind="stable")
        counts = roll["included"].map({True: "Yes", False: "No"})
        cells = {
            "Participant": list(roll.index),
            "Trials": say.numbers(roll["trials"], 0),
            "Counted": list(counts.mask(roll["included"] & (roll["reason"] != ""), "In part")),
        }
        if (roll["reason"] != "").any():
            cells["Left out because"] = list(roll["reason"])
        data = roll.reset_index()
        if self.results.identifiers is not None:
            data = data.merge(self.results.identifiers, how="left", on="participant")
        return ReportTable(
            "participants", "The participants, with any who were left out first.", data, cells
        )

    def _shift_table(self) -> ReportTable:
        data = pd.DataFrame(
            {"part": part, "figure": shift.figure}
            | shift.reported.row("reported")
            | shift.with_everyone.row("with_everyone")
            for part, shift in self.shifts.items()
        )
        cells = {
            "Part": list(data["part"]),
            "Figure": list(data["figure"]),
            "As reported": say.numbers(data["reported"]),
            "95% interval": say.spans(data, "reported"),
            "With everyone": say.numbers(data["with_everyone"]),
            "Its interval": say.spans(data, "with_everyone"),
        }
        return ReportTable("exclusions", "How far the exclusions move each result.", data, cells)
