from dataclasses import replace
from typing import Any, ClassVar

import pandas as pd

from evalapp.analysis.comparisons import bradley_terry, differences
from evalapp.analysis.crossed import Crossed, crossed_mean
from evalapp.analysis.estimate import Estimate
from evalapp.analysis.panel import in_order
from evalapp.analysis.prediction import WithinTrials
from evalapp.methods.preference.task import BEST, TIE
from evalapp.reports.sections import wording as say
from evalapp.reports.sections.base import MethodReport, Part
from evalapp.reports.sections.blocks import Headline, ReportTable, Section, Topic
from evalapp.reports.sections.conditions import (
    MOST_COMPARED,
    NO_INTERVAL,
    Conditions,
    Score,
    by_trial,
    sounds_table,
)
from evalapp.reports.sections.listeners import comments_topic, listeners_topic
from evalapp.reports.sections.metrics import Relation
from evalapp.reports.sections.trials import Trials

SHARE = Score("share of wins", 0, 1)
GRADE = Score("grade", -BEST, BEST)
PENALTY = "half a win added to each side of every pair"
ANALYSIS = f"Bradley–Terry scores were fitted in each trial, with {PENALTY}."
RESULT = "A listener’s result for a sound is the share of its comparisons that it won."
GRADED_RESULT = "A listener’s result for a sound is its mean grade against the others."


class PreferenceReport(MethodReport):
    title: ClassVar = "Paired preference"
    procedure: ClassVar = "compared the sounds in pairs"

    libraries: ClassVar = ("choix",)

    def __init__(self, part: Part) -> None:
        super().__init__(part)
        rows = part.rows
        self.graded = "grade" in rows and bool(rows["grade"].notna().any())
        self.answers = say.counted(len(rows) // 2, "answer")
        self.ties = int((rows["preferred"] == TIE).sum()) // 2
        # Repeats are averaged first, so that a listener has one vote on each pair.
        keys, scores = ["participant", *self.judged], ["preferred", "grade"][: 1 + self.graded]
        votes = rows.assign(tied=rows["preferred"] == TIE).groupby(keys)[[*scores, "tied"]]
        self.votes = rows.assign(**votes.transform("mean")).drop_duplicates(keys)
        self.column, score = ("grade", GRADE) if self.graded else ("preferred", SHARE)
        self.panel = part.panel(self.votes[self.column], -1)
        self.prediction = WithinTrials(self.panel)
        self.relation = Relation(part, self.prediction, "the preferences", say.capital(score.name))
        self.conditions = Conditions(self.panel, score, by_name=True, planned=part.planned)

    def task_sentences(self) -> list[str]:
        settings = self.part.design.settings
        question, baseline = settings.get("question"), settings.get("baseline")
        graded = "They graded the difference from −3 to 3 (comparison rating, ITU-T P.800)."
        ties = f"{self.ties:,} of {self.answers} were ties, each counted as half a win"
        return [
            f"They were asked “{question}”" if question else "",
            f"Each sound was paired with {baseline}." if baseline else "",
            graded if self.graded else "",
            f"{ties} for both sounds." if self.ties else "",
        ]

    def key_figures(self) -> dict[str, Estimate]:
        return self.relation.key_figures() | self.conditions.key_figures()

    def key_tables(self) -> dict[str, pd.DataFrame]:
        return self.relation.key_tables() | self.conditions.key_tables()

    def section(self) -> Section:
        trials, scores, pairs = Trials(self.part, self.prediction), self._scores(), self._pairs()
        duels, score = self._duels(), self.conditions.score
        topics = [
            self.conditions.topic(),
            Topic("Head to head", [duels] if duels.length else []),
            Topic("Bradley–Terry scores", [scores, pairs]),
            *self.relation.topics(lead=trials.rho_blocks()),
            Topic("Trials", [trials.agreement_table(), sounds_table(self.panel, score)]),
            listeners_topic(self.part, self.prediction, self.column, self.judged, score.name),
            comments_topic(self.part),
        ]
        values: dict[str, Any] = self.relation.values() | self.conditions.values()
        values |= {"ties": self.ties, "head_to_head": duels.data.to_dict("records")}
        sounds = by_trial(scores.data)
        values["trials"] = {t: each | {"stimuli": sounds[t]} for t, each in trials.values().items()}
        result = GRADED_RESULT if self.graded else RESULT
        analysis = say.joined(
            ANALYSIS, result, self.conditions.analysis, self.relation.analysis(), trials.analysis
        )
        return Section(self._headline(duels.data), topics, values, analysis)

    def _headline(self, duels: pd.DataFrame) -> Headline:
        best = self.conditions.headline("Which condition is preferred?")
        headline = self.relation.headline_or(best, self.conditions)
        detail = [headline.detail]
        for duel in duels.head(1 if self.graded else 0).itertuples():
            grade = Estimate(duel.mean, duel.mean_low, duel.mean_high, why=NO_INTERVAL)
            detail.append(
                f"The CMOS of {duel.condition} against {duel.opponent} is {say.stated(grade)}."
            )
        if self.ties:
            detail.append(f"Ties: {self.ties:,} of {self.answers}.")
        return replace(headline, detail=say.joined(*detail))

    def _duels(self) -> ReportTable:
        """Each condition against each that it met: its mean grade, or its share of the wins."""
        votes, score = self.votes, self.conditions.score
        sounds = self.conditions.panel.sounds.set_index(["trial", "stimulus"])["condition"]
        baseline = sounds.index.get_level_values(1) == self.part.design.settings.get("baseline")
        # A baseline is always the opponent, so that a CMOS below zero means worse than it.
        names = sorted(self.conditions.tables, key=set(sounds[baseline]).__contains__)
        places = {name: place for place, name in enumerate(names)}
        first, second = (
            sounds.reindex(pd.MultiIndex.from_frame(votes[["trial", side]])).map(places).to_numpy()
            for side in ("stimulus", "opponent")
        )
        met = votes.assign(first=first, second=second).query("first < second")
        even, gaps = (score.least + score.most) / 2, {}
        for (a, b), own in met.groupby(["first", "second"]) if len(names) <= MOST_COMPARED else ():
            listener, trial = (pd.factorize(own[name])[0] for name in ("participant", "trial"))
            lead = Crossed.averaging(listener, trial, own[self.column].to_numpy() - even)
            gaps[names[int(a)], names[int(b)]] = crossed_mean(lead)
        data = differences(gaps, ("condition", "opponent")).rename(columns={"paired": "n"})
        data = data.rename(columns=lambda name: name.replace("difference", "mean"))
        data = score.clipped(data.assign(**data.filter(like="mean") + even))
        cells = {
            "Condition": list(data["condition"]),
            "Against": list(data["opponent"]),
            "n": say.numbers(data["n"], 0),
            **say.estimates(data, "mean", "Mean grade (CMOS)" if self.graded else "Share of wins"),
            "p (Holm)": say.p_values(data["p_holm"]),
        }
        note = f"The interval is over listeners and trials, and p tests a value of {even:g}."
        caption = "Conditions that were heard against each other."
        return ReportTable("head_to_head", caption, data, cells, note, keys=2)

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
            "Wins": _wins(data),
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
        pairs = once.groupby(list(self.judged))
        data = pairs["preferred"].agg(wins="sum", n="count").reset_index()
        cells = {
            "Trial": list(data["trial"]),
            "Stimulus": list(data["stimulus"]),
            "Opponent": list(data["opponent"]),
            "Wins": _wins(data),
        }
        if self.ties:
            data["ties"] = pairs["tied"].sum().to_numpy()
            cells["Ties"] = [f"{ties:g}" for ties in data["ties"]]
        note = "A tie counts as half a win." if self.ties else ""
        return ReportTable(
            "pairs", "How often each stimulus beat each opponent.", data, cells, note, keys=3
        )


def _wins(data: pd.DataFrame) -> list[str]:
    return [f"{wins:g} of {n:g}" for wins, n in zip(data["wins"], data["n"], strict=True)]


REPORT = PreferenceReport
