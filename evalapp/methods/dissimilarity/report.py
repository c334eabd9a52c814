from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

import pandas as pd

from evalapp.analysis import reliability
from evalapp.analysis.crossed import Crossed
from evalapp.analysis.estimate import Estimate
from evalapp.analysis.pairs import BetweenSounds
from evalapp.methods.dissimilarity.spaces import TimbreSpace
from evalapp.methods.dissimilarity.tables import MATRIX
from evalapp.methods.dissimilarity.task import SAME_BELOW
from evalapp.reports.sections import wording as say
from evalapp.reports.sections.base import MethodReport, Part
from evalapp.reports.sections.blocks import Block, Headline, Section, Topic
from evalapp.reports.sections.listeners import comments_topic, listeners_topic
from evalapp.reports.sections.metrics import Relation

MOST_SHOWN = 8  # spaces; report.json holds them all
OWN_RHO = "single listeners’ ρ"
SCALING = (
    "Mean ratings were scaled by SMACOF as an interval scale, from the classical solution and "
    "eight random starts, and turned to principal axes. Each point’s 95% region comes from 200 "
    "resamplings of {resampled}, matched by Procrustes analysis."
)
AGREEMENT = "Agreement is given as Cronbach’s α and ICC(A,1), with pairs as the cases."


class PairRelation(Relation):
    unit: ClassVar = "sound"

    def scope(self) -> str:
        panel = self.prediction.panel
        sounds = f"With each of {say.counted(len(panel.trials), 'sound')} as the target in turn"
        listeners = say.counted(len(panel.listeners), "listener")
        if panel.listeners == [MATRIX["participant"]]:
            return f"{sounds}, mean ρ with the matrix"
        return f"{sounds}, mean ρ with the mean of {listeners}"

    def procedure(self) -> str:
        sides = "sounds and listeners" if len(self.prediction.panel.listeners) > 1 else "sounds"
        return (
            "Each sound was taken as the target in turn, and Spearman’s ρ between the mean ratings "
            f"of the other sounds against it and {say.metric_name(self.metric) or 'each metric'} "
            "was averaged. Since pairs share sounds, its 95% interval is a jackknife’s over "
            f"{sides}. Its one-sided p is the larger of the jackknife’s and that of Mantel’s test, "
            "which permutes the sounds."
        )

    def _plot(self) -> Any:
        figure, metric = super()._plot(), say.metric_name(self.metric)
        caption = f"{self.score} against {metric}, a dot for each pair of sounds in each order."
        plain = {"joined": False, "named": []}
        return replace(figure, caption=caption, draw=lambda canvas: figure.draw(canvas, **plain))

    def _disputes(self) -> list[Block]:
        return []


class DissimilarityReport(MethodReport):
    title: ClassVar = "Dissimilarity of pairs"
    procedure: ClassVar = "rated how different the two sounds of each pair were"

    def __init__(self, part: Part) -> None:
        super().__init__(part)
        rows = part.rows[part.rows["stimulus"] != part.rows["opponent"]]
        self.pairs = _both_ways(rows)
        self.several = rows["trial"].nunique() > 1
        # For the metrics, each sound is a trial's target, and the others are its stimuli.
        prefix = self.pairs["trial"] + " · " if self.several else ""
        targets = self.pairs.assign(
            trial=prefix + self.pairs["opponent"], stimulus=prefix + self.pairs["stimulus"]
        )
        design = replace(part.design, targets={}, sounds={})
        self.by_target = replace(part, rows=targets.assign(condition=""), design=design)
        self.prediction = BetweenSounds(self.by_target.panel(targets["dissimilarity"], 1))
        self.relation = PairRelation(
            self.by_target, self.prediction, "the dissimilarities", "Mean dissimilarity"
        )

    @cached_property
    def spaces(self) -> list[TimbreSpace]:
        files = self.part.design.files
        return [
            TimbreSpace(str(trial) if self.several else "", rows, files)
            for trial, rows in self.pairs.groupby("trial")
        ]

    @cached_property
    def agreement(self) -> tuple[Estimate, Estimate]:
        panel = self.prediction.panel
        once = (self.prediction.target < self.prediction.other)[panel.sound]
        table = panel.table.only(once).compact()
        return reliability.alpha(table), reliability.icc(table)

    def task_sentences(self) -> list[str]:
        if not (settings := self.part.design.settings):
            return []
        low, high = settings["low"] or "The same", settings["high"] or "Very different"
        sentences = [f"The scale ran from 1 ({low}) to {settings['points']} ({high})."]
        if settings["hear_range"]:
            sentences.append("Listeners first heard all of the sounds.")
        if max(len(space.ratings) for space in self.spaces) > settings["pairs_per_sitting"]:
            count = settings["pairs_per_sitting"]
            sentences.append(f"Each rated a balanced part of {say.counted(count, 'pair')}.")
        return sentences

    def key_figures(self) -> dict[str, Estimate]:
        if not self.relation:
            return {"ICC(A,1)": self.agreement[1]}
        return self.relation.key_figures() | {OWN_RHO: self._own_rho.mean.within(-1, 1)}

    def key_tables(self) -> dict[str, pd.DataFrame]:
        return {OWN_RHO: self.prediction.panel.named(self._own_rho)} if self.relation else {}

    @cached_property
    def _own_rho(self) -> Crossed:
        """Unlike rho with a group's mean, this does not rise with the size of the group."""
        return self.prediction.cells(self.relation.metric)

    def section(self) -> Section:
        alpha, icc = self.agreement
        shown, has_listeners = self.spaces[:MOST_SHOWN], len(self.prediction.panel.listeners) > 1
        topics = [topic for space in shown for topic in space.topics()]
        if len(self.spaces) > MOST_SHOWN:
            more = f"The first {MOST_SHOWN} of {len(self.spaces)} trials are shown."
            topics.append(Topic("Other trials", [f"{more} report.json has every space."]))
        topics += self.relation.topics()
        topics.append(Topic("Agreement", [self._agreement()] * has_listeners + self._identical()))
        if has_listeners:
            # A pair's two rows hold one rating, so their places on the screen show nothing.
            part = replace(self.by_target, rows=self.by_target.rows.drop(columns="position"))
            judged = "trial", "stimulus"
            topics.append(listeners_topic(part, self.prediction, "dissimilarity", judged, "points"))
        values = {"mean_rho": None, "mean_rho_ci": None} | self.relation.values()
        values |= {
            "alpha": alpha.value,
            "alpha_ci": alpha.interval,
            "icc": icc.value,
            "space": {name: x for space in self.spaces for name, x in space.coordinates().items()},
            "trials": {space.trial: space.values() for space in self.spaces},
        }
        resampled = " or ".join(sorted({space.resampled for space in shown if space.space}))
        mapping = SCALING.format(resampled=resampled) if resampled else ""
        analysis = say.joined(mapping, self.relation.analysis(), AGREEMENT * has_listeners)
        return Section(self._headline(), [*topics, comments_topic(self.part)], values, analysis)

    def _headline(self) -> Headline:
        found = "" if self.several else self.spaces[0].finding()
        if self.relation:
            headline = self.relation.headline()
            best = next(self.relation.league.table.itertuples())
            leader = f"The highest ρ is {say.number(best.rho)}, for {say.metric_name(best.metric)}."
            is_another = best.metric != self.relation.metric and best.rho_low > 0
            return replace(
                headline, detail=say.joined(headline.detail, leader * bool(is_another), found)
            )
        verdict = found or f"Each of {len(self.spaces)} trials has a map of its own."
        hint = "To test metrics and to name the axes, give the sounds with --stimuli."
        return Headline("How do the sounds differ?", verdict, hint)

    def _agreement(self) -> str:
        alpha, icc = self.agreement
        return (
            f"Over the pairs, Cronbach’s α between listeners is {say.stated(alpha, 3)}. ICC(A,1), "
            f"which does not grow with their number and allows gaps, is {say.stated(icc, 3)}."
        )

    def _identical(self) -> list[Block]:
        rows = pd.concat([self.part.catches, self.part.rows])
        rows = rows[rows["stimulus"] == rows["opponent"]]
        if rows.empty:
            return []
        same, rest = say.numbers(each["dissimilarity"].mean() for each in (rows, self.pairs))
        text = f"Identical pairs were rated {same} on average, and the other pairs {rest}."
        means = ((rows["dissimilarity"] - 1) / (rows["points"] - 1)).groupby(rows["participant"])
        if high := [str(name) for name, share in means.mean().items() if share >= SAME_BELOW]:
            text += f" {say.listed(high)} put them above the lowest third of the scale."
        return [text]


def _both_ways(rows: pd.DataFrame) -> pd.DataFrame:
    """Every rating under both orders of its pair. Rows that a table has itself come first."""
    turned = rows.assign(stimulus=rows["opponent"], opponent=rows["stimulus"])
    both = pd.concat([rows, turned], ignore_index=True)
    showing = ["participant", "trial", "stimulus", "opponent", "role"]
    rating = both.groupby(showing)["dissimilarity"].transform("mean")
    return both.assign(dissimilarity=rating).drop_duplicates(showing)


REPORT = DissimilarityReport
