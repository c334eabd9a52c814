from typing import Any, ClassVar

import pandas as pd

from evalapp.analysis.comparisons import bradley_terry
from evalapp.analysis.estimate import Estimate
from evalapp.analysis.panel import in_order
from evalapp.analysis.prediction import WithinTrials
from evalapp.reports.sections import wording as say
from evalapp.reports.sections.base import MethodReport, Part
from evalapp.reports.sections.blocks import ReportTable, Section, Topic
from evalapp.reports.sections.conditions import Conditions, Score, by_trial
from evalapp.reports.sections.listeners import comments_topic, listeners_topic
from evalapp.reports.sections.metrics import Relation
from evalapp.reports.sections.trials import Trials

SHARE = Score("share of wins", 0, 1)
PENALTY = "half a win added to each side of every pair"
ANALYSIS = (
    f"Bradley–Terry scores were fitted in each trial, with {PENALTY}. A listener’s result for a "
    "sound is the share of its comparisons that it won."
)


class PreferenceReport(MethodReport):
    title: ClassVar = "Paired preference"
    procedure: ClassVar = "chose one sound from each pair"

    def __init__(self, part: Part) -> None:
        super().__init__(part)
        # Repeats are averaged first, so that a listener has one vote on each pair.
        keys = ["participant", *self.judged]
        votes = part.rows.groupby(keys)["preferred"].transform("mean")
        self.votes = part.rows.assign(preferred=votes).drop_duplicates(keys)
        self.panel = part.panel(self.votes["preferred"], -1)
        self.prediction = WithinTrials(self.panel)
        self.relation = Relation(part, self.prediction, "the preferences", "Share of wins")
        self.conditions = Conditions(self.panel, SHARE, by_name=True)

    def key_figures(self) -> dict[str, Estimate]:
        return self.relation.key_figures() or self.conditions.key_figures()

    def section(self) -> Section:
        trials, scores, pairs = Trials(self.part, self.prediction), self._scores(), self._pairs()
        topics = [
            self.conditions.topic(),
            Topic("Bradley–Terry scores", [scores, pairs]),
            *self.relation.topics(lead=trials.rho_blocks()),
            Topic("Trials", [trials.agreement_table()]),
            listeners_topic(self.part, self.prediction, "preferred", self.judged, "share of wins"),
            comments_topic(self.part),
        ]
        values: dict[str, Any] = self.relation.values() | self.conditions.values()
        sounds = by_trial(scores.data)
        values["trials"] = {t: each | {"stimuli": sounds[t]} for t, each in trials.values().items()}
        question = "Which condition is preferred?"
        headline = self.relation.headline() if self.relation else self.conditions.headline(question)
        analysis = f"{ANALYSIS} {self.conditions.analysis} {self.relation.analysis()}".strip()
        return Section(headline, topics, values, analysis)

    def _scores(self) -> ReportTable:
        frames = []
        by_name = dict(iter(self.votes.groupby("trial")))
        for trial in self.panel.trials:
            votes = by_name[trial]
            names = in_order([*votes["stimulus"], *votes["opponent"]])
            wins = votes.groupby(["stimulus", "opponent"])["preferred"].sum().unstack()
            wins = wins.reindex(names, columns=names).fillna(0).to_numpy(float)
            counts = {
                "wins": wins.sum(1),
                "n": (wins + wins.T).sum(1),
                "score": bradley_terry(wins),
            }
            frames.append(pd.DataFrame({"trial": trial, "stimulus": names, **counts}))
        data = pd.concat(frames, ignore_index=True)
        cells = {
            "Sound": say.sound_labels(data),
            "Wins": [f"{wins:g} of {n:g}" for wins, n in zip(data["wins"], data["n"], strict=True)],
            "Score": say.numbers(data["score"]),
        }
        note = (
            f"Scores are log odds, centred in each trial, with {PENALTY}: without that penalty a "
            "sound that always won would have no finite score."
        )
        return ReportTable(
            "scores", "Each sound’s wins and Bradley–Terry score.", data, cells, note
        )

    def _pairs(self) -> ReportTable:
        once = self.votes[self.votes["stimulus"] < self.votes["opponent"]]
        data = once.groupby(list(self.judged))["preferred"].agg(wins="sum", n="count").reset_index()
        cells = {
            "Trial": list(data["trial"]),
            "Stimulus": list(data["stimulus"]),
            "Opponent": list(data["opponent"]),
            "Wins": [f"{wins:g} of {n}" for wins, n in zip(data["wins"], data["n"], strict=True)],
        }
        return ReportTable("pairs", "How often each stimulus beat each opponent.", data, cells)


REPORT = PreferenceReport
