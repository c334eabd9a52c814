from functools import cached_property
from typing import ClassVar

import pandas as pd

from evalapp.analysis.estimate import Estimate
from evalapp.analysis.prediction import WithinTrials
from evalapp.reports.sections import wording as say
from evalapp.reports.sections.base import MethodReport, Part
from evalapp.reports.sections.blocks import Headline, Section, Topic
from evalapp.reports.sections.conditions import Conditions, Score, sounds_table
from evalapp.reports.sections.listeners import comments_topic, listeners_topic
from evalapp.reports.sections.metrics import Relation
from evalapp.reports.sections.trials import Trials


class RankingReport(MethodReport):
    title: ClassVar = "Similarity ranking"
    procedure: ClassVar = "ranked the sounds of each trial by their similarity to its target"
    about_metrics: ClassVar = True

    def __init__(self, part: Part) -> None:
        super().__init__(part)
        self.panel = part.panel(part.rows["rank"], 1)
        self.prediction = WithinTrials(self.panel)
        self.relation = Relation(part, self.prediction, "the rankings", "Mean rank (1 is closest)")
        self.score = Score("rank", 1, max(self.panel.most_sounds, 2))
        self.conditions = Conditions(self.panel, self.score, planned=part.planned)

    @cached_property
    def trials(self) -> Trials:
        return Trials(self.part, self.prediction)

    def key_figures(self) -> dict[str, Estimate]:
        figures = self.relation.key_figures() | self.conditions.key_figures()
        return figures or {"mean Kendall’s W": self.concordance}

    def key_tables(self) -> dict[str, pd.DataFrame]:
        return self.relation.key_tables() | self.conditions.key_tables()

    @property
    def concordance(self) -> Estimate:
        return Estimate(self.trials.agreement["kendall_w"].mean())

    def section(self) -> Section:
        score, conditions = self.score, self.conditions
        topics = [
            *self.relation.topics(lead=self.trials.rho_blocks()),
            conditions.topic(),
            Topic("Trials", [self.trials.agreement_table(), sounds_table(self.panel, score)]),
            listeners_topic(self.part, self.prediction, "rank", self.judged, "ranks"),
            comments_topic(self.part),
        ]
        values = {"mean_rho": None, "mean_rho_ci": None} | self.relation.values()
        values |= conditions.values() | {"trials": self.trials.values()}
        headline = self.relation.headline_or(self._without_a_metric(), conditions)
        analysis = say.joined(self.relation.analysis(), self.trials.analysis, conditions.analysis)
        return Section(headline, topics, values, analysis)

    def _without_a_metric(self) -> Headline:
        conditions = self.conditions
        if len(conditions) > 1:
            return conditions.headline("Which condition was ranked closest to the target?")
        w = self.concordance
        verdict = f"Kendall’s W averages {say.number(w.value)}, where 1 is perfect agreement."
        return Headline(
            "Do the listeners agree?",
            verdict if w.defined else "There are too few answers to say yet.",
            "Add a numeric column to the table for each metric that should be tested.",
        )


REPORT = RankingReport
