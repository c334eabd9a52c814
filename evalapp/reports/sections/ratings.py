"""The report on sounds rated on scales, which the semantic and category methods share."""

import re
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from typing import Any, ClassVar

import pandas as pd

from evalapp.analysis import reliability
from evalapp.analysis.crossed import crossed_mean
from evalapp.analysis.estimate import Estimate
from evalapp.analysis.panel import in_order
from evalapp.analysis.prediction import AcrossSounds
from evalapp.reports.sections import plots
from evalapp.reports.sections import wording as say
from evalapp.reports.sections.base import MethodReport, Part
from evalapp.reports.sections.blocks import Block, Figure, Headline, ReportTable, Section, Topic
from evalapp.reports.sections.conditions import Conditions, Score, by_trial, sounds_table
from evalapp.reports.sections.listeners import comments_topic, listeners_topic
from evalapp.reports.sections.metrics import Relation

MOST_POINTS = 11  # that are counted one by one
MOST_LINES = 8  # of a profile
NAMED_ENDS = {"good_bad": "low", "bad_good": "high"}
OVERALL = "the mean of all ratings"
AGREEMENTS = ("Cronbach’s α", "ICC(A,1)")


class Scale:
    """One scale's ratings. `good` is "low", "high", "neither", or "" if the table does not say."""

    def __init__(self, part: Part, name: str, good: str, score: Score | None = None) -> None:
        rows = part.rows
        self.name, self.part = name, part
        stated = rows["good_end"][rows["good_end"] != ""]
        self.good = stated.iloc[0] if len(stated) else good
        self.assumed = stated.empty
        self.score = score or Score.holding("rating", rows["rating"])
        if not score and rows["points"].notna().any():
            self.score = Score("rating", min(rows["rating"].min(), 1), rows["points"].max())
        # A scale that is only called "rating" has no name to print.
        self.quality = re.sub(r"(^|[ _-])ratings?$", "", name, flags=re.IGNORECASE)
        self.panel = part.panel(rows["rating"], -1 if self.good == "high" else 1)
        self.prediction = AcrossSounds(self.panel)
        about = say.joined("the", self.quality, "ratings")
        self.relation = Relation(part, self.prediction, about, "Mean rating", self.score)
        self.conditions = Conditions(self.panel, self.score, planned=part.planned)

    @cached_property
    def counts(self) -> pd.DataFrame | None:
        """How often each sound was given each point, on its first showing."""
        rows, score = self.part.rows.query("role == 'main'"), self.score
        if score.reach >= MOST_POINTS or (rows["rating"] % 1).any() or rows.empty:
            return None
        counts = rows.groupby(["trial", "stimulus", rows["rating"].astype(int)]).size().unstack()
        sounds = pd.MultiIndex.from_frame(self.panel.sounds[["trial", "stimulus"]])
        points = range(int(score.least), int(score.most) + 1)
        return counts.reindex(sounds, columns=points).fillna(0).astype(int).reset_index(drop=True)

    @cached_property
    def sounds(self) -> ReportTable:
        return sounds_table(self.panel, self.score, self.counts)

    @cached_property
    def agreement(self) -> tuple[Estimate, Estimate]:
        return reliability.alpha(self.panel.table), reliability.icc(self.panel.table)

    @property
    def has_good_end(self) -> bool:
        return self.good in ("low", "high")

    @property
    def stated(self) -> dict[str, Any]:
        """The scale's settings in its study, if it has one whose pooled parts agree on them."""
        scales = chain(*self.part.design.stated("scales"))
        given = [scale for scale in scales if scale["name"] == self.name]
        return given[0] if given and all(x == given[0] for x in given) else {}

    @property
    def span(self) -> str:
        """Such as "1 (Bad) to 5 (Excellent)". Empty if the scale's ends are not known."""
        stated = self.stated
        low, *_, high = stated.get("labels") or (stated.get("low"), stated.get("high"))
        if low:
            return f"1 ({low}) to {stated['points']} ({high})"
        known = self.part.rows["points"].notna().any()
        return f"{self.score.least:g} to {self.score.most:g}" if known else ""

    @property
    def ends(self) -> str:
        span = f"The scale runs from {self.span}." if self.span else ""
        if self.has_good_end:
            verb = "are taken as" if self.assumed else "are"
            return say.joined(span, f"{say.capital(self.good)} ratings {verb} good.")
        rho = ": positive ρ means higher for further sounds" if self.part.metrics else ""
        return say.joined(span, f"Neither end is known to be good{rho}.")

    def sentence(self) -> str:
        """For the methods paragraph."""
        ratings, question = self.part.rows["rating"], self.stated.get("question")
        scale = f"The scale “{self.quality}”" if self.quality else "The scale"
        if not self.span:
            named = say.joined("Ratings", self.quality and f"of {self.quality}")
            return f"{named} ran from {ratings.min():g} to {ratings.max():g}."
        return f"{scale} ran from {self.span}{f', and asked “{question}”' if question else ''}."

    def headline(self) -> Headline:
        question = f"How were the sounds rated{f' for {self.quality}' if self.quality else ''}?"
        compared = len(self.conditions) > 1
        if not self.has_good_end:
            headline = self._extremes(question)
        else:
            other = self.conditions.headline(question) if compared else self._extremes(question)
            headline = self.relation.headline_or(other, self.conditions)
            if compared and headline.verdict != other.verdict:
                headline = replace(headline, detail=f"{headline.detail} {other.verdict}")
        return replace(headline, detail=f"{headline.detail} {self.ends}")

    def _extremes(self, question: str) -> Headline:
        """The lowest and highest mean among the conditions, or else among the sounds."""
        alpha, icc = self.agreement
        agreement = f"Cronbach’s α is {say.stated(alpha)}. ICC(A,1) is {say.stated(icc)}."
        means, labels, gauge = self.sounds.data["mean"], self.sounds.cells["Sound"], None
        if len(self.conditions) > 1:
            summary, gauge = self.conditions.summary, self.conditions.gauge()
            means, labels = summary["mean"], list(summary["condition"])
        ends = dict.fromkeys([means.argmin(), means.argmax()])
        extremes = " to ".join(f"{say.number(means[i])} ({labels[i]})" for i in ends)
        verb = "Mean ratings run from" if len(ends) > 1 else "The mean rating is"
        return Headline(question, f"{verb} {extremes}.", agreement, gauge=gauge)

    def key_figures(self) -> dict[str, Estimate]:
        overall = crossed_mean(self.panel.answers).within(self.score.least, self.score.most)
        return self.relation.key_figures() | self.conditions.key_figures() | {OVERALL: overall}

    def key_tables(self) -> dict[str, pd.DataFrame]:
        overall = self.panel.named(self.panel.answers)
        return self.relation.key_tables() | self.conditions.key_tables() | {OVERALL: overall}

    def topics(self) -> list[Topic]:
        alpha, icc = self.agreement
        agreement = (
            f"Between listeners, Cronbach’s α is {say.stated(alpha, 3)}. ICC(A,1), which does not "
            f"grow with their number, is {say.stated(icc, 3)}."
        )
        if alpha.defined and alpha.n < len(self.panel.listeners):
            agreement += f" Alpha rests on the {alpha.n} listeners who rated every sound."
        lead: list[Block] = [self.relation.headline().detail] if self.relation else []
        # Among many sounds, the conditions are the result, and a plot of a few sounds says little.
        many = len(self.panel.sounds) > plots.MOST_ROWS and len(self.conditions) > 1
        figure = [] if many else self._figure()
        ratings = Topic("Ratings", [f"{self.ends} {agreement}", *figure, self.sounds])
        conditions = self.conditions.topic()
        return [
            *([conditions, ratings] if many else [ratings, conditions]),
            *self.relation.topics(lead=lead, directed=self.has_good_end),
            listeners_topic(self.part, self.prediction, "rating", ("trial", "stimulus"), "points"),
        ]

    def _figure(self) -> list[Figure]:
        if self.counts is None:
            return []
        labels = self.sounds.cells["Sound"][: plots.MOST_ROWS]
        draw = partial(
            plots.distributions,
            labels=labels,
            counts=self.counts.head(len(labels)),
            summary=self.sounds.data.head(len(labels)),
            axis=f"Rating: {plots.short(self.quality)}" if self.quality else "Rating",
        )
        caption = (
            "Ratings of each sound. A disc’s area is the number of listeners; the diamond and bar "
            "are the mean and its 95% interval."
        )
        caption += f" The first {len(labels)} are shown." if len(labels) < len(self.counts) else ""
        return [Figure("ratings", caption, draw, 0.9 + 0.3 * len(labels))]

    def values(self) -> dict[str, Any]:
        alpha, icc = self.agreement
        return {
            "good_end": self.good or None,
            "alpha": alpha.value,
            "alpha_ci": alpha.interval,
            "icc": icc.value,
            "icc_ci": icc.interval,
            "rho": None,
            **self.relation.values(),
            **self.conditions.values(),
            "trials": by_trial(self.sounds.data),
        }


class RatingsReport(MethodReport):
    usual_good_end: ClassVar[str] = ""
    score: ClassVar[Score | None] = None  # where the method fixes the range

    @cached_property
    def scales(self) -> list[Scale]:
        """In the order asked, but with those that have a good end first."""
        scales = []
        for name, rows in self.part.rows.groupby("scale", sort=False):
            good = NAMED_ENDS.get(name.casefold().replace("-", "_"), self.usual_good_end)
            scales.append(Scale(replace(self.part, rows=rows), name, good, self.score))
        return sorted(scales, key=lambda scale: not scale.has_good_end)

    @property
    def relation(self) -> Relation:
        return self.scales[0].relation

    @property
    def relations(self) -> list[Relation]:
        return [scale.relation for scale in self.scales if scale.has_good_end]

    def task_sentences(self) -> list[str]:
        settings, rows = self.part.design.settings, self.part.rows
        asked = [scale for scale in self.scales if scale.stated or not settings.get("scales")]
        sentences = [scale.sentence() for scale in asked]
        if settings.get("flip_poles", "flipped" in rows and (rows["flipped"] == 1).any()):
            sentences.append("Scales were mirrored for half of the listeners.")
        return sentences

    def key_figures(self) -> dict[str, Estimate]:
        return self.scales[0].key_figures()

    def key_tables(self) -> dict[str, pd.DataFrame]:
        return self.scales[0].key_tables()

    def section(self) -> Section:
        first, several = self.scales[0], len(self.scales) > 1
        topics = [self._profile()] if several else []
        for scale in self.scales:
            topics += [_of_scale(t, scale.name) if several else t for t in scale.topics()]
        values = {"metric": self.part.metric, "scales": {s.name: s.values() for s in self.scales}}
        given = [name for name, x in zip(AGREEMENTS, first.agreement, strict=True) if x.defined]
        agreement = f"Agreement is given as {say.listed(given)}, with sounds as the cases."
        analysis = say.joined(
            agreement if given else "", first.relation.analysis(), first.conditions.analysis
        )
        topics.append(comments_topic(self.part))
        return Section(first.headline(), topics, values, analysis)

    def _profile(self) -> Topic:
        """Each sound's mean on every scale; or each condition's, if the sounds are many."""
        many = max(len(scale.panel.sounds) for scale in self.scales) > MOST_LINES
        conditions = many and all(len(scale.conditions) > 1 for scale in self.scales)
        means, shares = {}, {}
        for scale in self.scales:
            if conditions:
                row = scale.conditions.summary.set_index("condition")["mean"]
            else:
                sounds = scale.panel.sounds
                row = pd.Series(scale.panel.means, sounds["trial"] + " · " + sounds["stimulus"])
            means[scale.name] = row
            shares[scale.name] = (row - scale.score.least) / scale.score.reach
        table = pd.DataFrame(means)
        table = table.loc[in_order(table.index)]
        of = "condition" if conditions else "sound"
        cells = {f"{say.capital(of)}\N{NO-BREAK SPACE}": list(table.index)}
        cells |= {name: say.numbers(table[name]) for name in table}
        data = table.rename_axis(index=of, columns="scale").stack().reset_index(name="mean")
        shown = pd.DataFrame(shares).loc[table.index[:MOST_LINES]].T
        caption = f"Each {of}’s mean rating on every scale."
        drawn = caption + (f" The first {MOST_LINES} are shown." if len(table) > MOST_LINES else "")
        height = max(plots.rows_height(len(means)), 2.2)
        figure = Figure("profile", drawn, partial(plots.profile, means=shown), height)
        blocks: list[Block] = [figure, ReportTable("profile", caption, data, cells)]
        return Topic("Profile across scales", blocks)


def _of_scale(topic: Topic, scale: str) -> Topic:
    """A topic whose title, tables and figures say which scale they concern."""
    blocks = [_block_of_scale(block, scale) for block in topic.blocks]
    return Topic(f"{scale}: {say.uncapital(topic.title)}", blocks)


def _block_of_scale(block: Block, scale: str) -> Block:
    if isinstance(block, ReportTable) and block.result:
        block = replace(block, result=scale)
    if isinstance(block, ReportTable | Figure):
        caption = f"{block.caption} The scale is “{scale}”."
        return replace(block, name=f"{scale}_{block.name}", caption=caption)
    return block
