from dataclasses import replace
from typing import ClassVar

import numpy as np
import pandas as pd

from evalapp.analysis.estimate import Estimate, summary_by
from evalapp.analysis.prediction import AcrossSounds
from evalapp.reports.sections import wording as say
from evalapp.reports.sections.base import MethodReport, Part
from evalapp.reports.sections.blocks import Headline, ReportTable, Section, Topic
from evalapp.reports.sections.conditions import Conditions, Score, by_trial, sounds_table
from evalapp.reports.sections.listeners import comments_topic, listeners_topic
from evalapp.reports.sections.metrics import Relation

GRADE = Score("difference grade", -4, 4)
ANALYSIS = "Each answer became a difference grade: the sound’s grade less the hidden reference’s."


class Bs1116Report(MethodReport):
    title: ClassVar = "BS.1116 small impairments"
    procedure: ClassVar = "graded each sound and a hidden reference against an open one (BS.1116)"

    def __init__(self, part: Part) -> None:
        rows = part.rows.assign(_grade=part.rows["rating"] - part.rows["reference_rating"])
        super().__init__(replace(part, rows=rows))
        self.panel = part.panel(rows["_grade"], -1)
        self.prediction = AcrossSounds(self.panel)
        about, axis = "the impairments", "Mean difference grade"
        self.relation = Relation(part, self.prediction, about, axis, GRADE)
        self.conditions = Conditions(self.panel, GRADE, by_name=True, planned=part.planned)

    def task_sentences(self) -> list[str]:
        return ["Grades ran from 1.0 (very annoying) to 5.0 (imperceptible)."]

    def key_figures(self) -> dict[str, Estimate]:
        return self.relation.key_figures() | self.conditions.key_figures()

    def key_tables(self) -> dict[str, pd.DataFrame]:
        return self.conditions.key_tables()

    def section(self) -> Section:
        conditions, sounds = self.conditions, sounds_table(self.panel, GRADE)
        listeners = listeners_topic(self.part, self.prediction, "_grade", self.judged, "grades")
        topics = [
            conditions.topic(least=1),
            *self.relation.topics(),
            Topic("Sounds", [sounds]),
            replace(listeners, blocks=[*listeners.blocks, self._expertise()]),
            comments_topic(self.part),
        ]
        values = self.relation.values() | conditions.values() | {"trials": by_trial(sounds.data)}
        analysis = say.joined(ANALYSIS, conditions.analysis, self.relation.analysis())
        return Section(self._headline(conditions), topics, values, analysis)

    def _headline(self, conditions: Conditions) -> Headline:
        headline = conditions.headline("Which condition is least impaired?")
        impaired = [name for name in conditions.tables if conditions.estimate(name).high < 0]
        audible = f"Audibly impaired: {say.listed(impaired) or 'no condition, as far as is shown'}."
        headline = self.relation.headline_or(headline, conditions)
        return replace(headline, detail=f"{headline.detail} {audible}")

    def _expertise(self) -> ReportTable:
        panel, count = self.panel, len(self.panel.listeners)
        data = pd.DataFrame(
            {
                "participant": panel.listeners,
                "found": np.bincount(panel.listener[panel.score < 0], minlength=count),
                "mistaken": np.bincount(panel.listener[panel.score > 0], minlength=count),
            }
        ).join(summary_by(panel.listener, panel.score, count).filter(like="mean"))
        cells = {
            "Listener": self.panel.listeners,
            "Found the reference": say.numbers(data["found"], 0),
            "Mistook it": say.numbers(data["mistaken"], 0),
            **say.estimates(data, "mean", "Mean difference grade"),
        }
        note = (
            "A listener whose interval is not below 0 may be guessing. Nobody is excluded for it."
        )
        return ReportTable(
            "expertise", "How surely each listener heard impairments.", data, cells, note
        )


REPORT = Bs1116Report
