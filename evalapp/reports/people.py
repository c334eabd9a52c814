"""Who took part, who was left out and why, and how far that moves the results."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from evalapp.analysis.panel import in_order
from evalapp.reports.columns import COUNTED
from evalapp.reports.parts import PartReport, where
from evalapp.reports.results import Results
from evalapp.reports.screening import SCREENED
from evalapp.reports.sections import wording as say
from evalapp.reports.sections.blocks import ReportTable, Topic

UNANSWERED = "answered no trial that counts"
SHIFTS = {
    "with_everyone": ("exclusions", "With everyone", "How far the exclusions move each result."),
    "screened": ("screening", "Screened", "How far post-screening would move each result."),
}
NARROW_BAND = 32_000  # Hz, as a Bluetooth headset in a call gives


@dataclass(frozen=True)
class People:
    results: Results
    answers: pd.DataFrame
    parts: list[PartReport]

    @cached_property
    def roll(self) -> pd.DataFrame:
        """A row for each participant. One who is included may have a reason too, for some rows."""
        answers, without = self.answers, self.results.without_answers
        names = pd.Index(in_order([*answers["participant"].unique(), *without]), name="participant")
        counted = answers["role"].isin(COUNTED) & (answers["excluded"] == "")
        kept = where(answers[["participant", "part", "trial"]], counted).drop_duplicates()
        trials = kept["participant"].value_counts().reindex(names, fill_value=0)
        reasons = answers[answers["excluded"] != ""].groupby("participant")["excluded"].first()
        rates = answers["sample_rate"].where(counted).groupby(answers["participant"])
        roll = pd.DataFrame(index=names).assign(
            trials=trials,
            included=trials > 0,
            reason=[reasons.get(name) or without.get(name, "") for name in names],
            simulated=names.isin(answers["participant"][answers["simulated"] == 1]),
            lowest_sample_rate=rates.min(),
        )
        roll.loc[~roll["included"] & (roll["reason"] == ""), "reason"] = UNANSWERED
        return roll

    @property
    def included(self) -> list[str]:
        return list(self.roll.index[self.roll["included"]])

    @property
    def excluded(self) -> dict[str, str]:
        return self.roll["reason"][~self.roll["included"]].to_dict()

    def rules(self) -> str:
        rules = " or ".join(self.results.rules)
        return rules and f"Rules fixed beforehand excluded whoever {rules}."

    def left_out(self) -> str:
        """How many were left out altogether, and why."""
        reasons = Counter(
            "failed post-screening" if reason.startswith(SCREENED) else reason
            for reason in self.excluded.values()
        )
        counts = say.listed([f"{reason} ({count})" for reason, count in reasons.most_common()], 4)
        everyone = say.counted(len(self.roll), "listener")
        return f"The analysis leaves out {reasons.total()} of {everyone}: {counts}."

    @property
    def narrow_band(self) -> dict[str, float]:
        """The lowest sample rate of each counted listener whose audio was narrow-band."""
        rates = self.roll["lowest_sample_rate"]
        return rates[rates < NARROW_BAND].to_dict()

    @property
    def cautions(self) -> list[str]:
        if not self.narrow_band:
            return []
        who = say.listed(
            [f"{name} ({rate / 1000:g} kHz)" for name, rate in self.narrow_band.items()]
        )
        return [
            f"{say.counted(len(self.narrow_band), 'listener')} answered through narrow-band audio, "
            f"such as a Bluetooth headset in call mode, and heard nothing above half its rate: "
            f"{who}. Their answers count unless you exclude them."
        ]

    @cached_property
    def tables(self) -> list[ReportTable]:
        return [] if self.roll.empty else [*self._shift_tables(), self._roll_table()]

    def topic(self) -> Topic:
        everyone = say.counted(len(self.roll), "listener")
        text = say.joined(
            f"The results count {len(self.included):,} of {everyone}.",
            "Whoever stopped early is kept, with the trials that they finished.",
            self.rules(),
        )
        notes = filter(None, [self.results.understood, *self.results.notes])
        return Topic("Who took part", [text, *self.cautions, *notes, *self.tables])

    def _roll_table(self) -> ReportTable:
        roll = self.roll.sort_values("reason", key=lambda reason: reason == "", kind="stable")
        counts = roll["included"].map({True: "Yes", False: "No"})
        cells = {
            "Participant": list(roll.index),
            "Trials counted": say.numbers(roll["trials"], 0),
            "Included": list(counts.mask(roll["included"] & (roll["reason"] != ""), "In part")),
        }
        if (roll["reason"] != "").any():
            cells["Left out because"] = list(roll["reason"])
        if self.narrow_band:
            rates = (self.narrow_band.get(name) for name in roll.index)
            cells["Narrow-band audio"] = [f"{rate / 1000:g} kHz" if rate else "" for rate in rates]
        data = roll.reset_index()
        if self.results.identifiers is not None:
            data = data.merge(self.results.identifiers, how="left", on="participant")
        return ReportTable(
            "participants", "The participants, with any who were left out first.", data, cells
        )

    def _shift_tables(self) -> Iterator[ReportTable]:
        for kind, (name, heading, caption) in SHIFTS.items():
            data = pd.DataFrame(
                {"part": part.title, "figure": figure} | reported.row("reported") | other.row(kind)
                for part in self.parts
                if part.shift and part.shift.kind == kind
                for figure, (reported, other) in part.shift.figures.items()
            )
            if len(data):
                digits = max(part.shift.digits for part in self.parts if part.shift)
                cells = {
                    **({"Part": list(data["part"])} if len(self.parts) > 1 else {}),
                    "Figure": list(data["figure"].map(say.capital)),
                    **say.estimates(data, "reported", "As reported", digits),
                    heading: say.numbers(data[kind], digits),
                    "Its interval": say.spans(data, kind, digits),
                }
                yield ReportTable(name, caption, data, cells, keys=1 + ("Part" in cells))
