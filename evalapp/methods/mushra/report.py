from collections import ChainMap
from dataclasses import replace
from typing import ClassVar

import pandas as pd

from evalapp.analysis.comparisons import label_summary
from evalapp.analysis.estimate import Estimate
from evalapp.analysis.prediction import AcrossSounds, WithinTrials
from evalapp.methods.page import REFERENCE
from evalapp.reports.sections import wording as say
from evalapp.reports.sections.base import MethodReport, Part, Screening
from evalapp.reports.sections.blocks import Headline, Section, Topic
from evalapp.reports.sections.conditions import Conditions, Score, sounds_table
from evalapp.reports.sections.listeners import comments_topic, listeners_topic
from evalapp.reports.sections.metrics import Relation
from evalapp.reports.sections.trials import Trials

MID_ANCHOR = "anchor70"
CONTROLS = {
    REFERENCE: "a hidden reference",
    "anchor35": "a low anchor (3.5 kHz low-pass)",
    MID_ANCHOR: "a mid anchor (7 kHz low-pass)",
}
THRESHOLD, TOLERATED, TOO_HARD = 90, 0.15, 0.25  # ITU-R BS.1534-3, section 4.1.2
STANDARD = Score("rating", 0, 100, 1)


class MushraReport(MethodReport):
    title: ClassVar = "MUSHRA"
    procedure: ClassVar = "rated the sounds of each trial side by side (MUSHRA)"

    def __init__(self, part: Part) -> None:
        super().__init__(part)
        ratings, names = part.rows["rating"], _names(part.rows)
        trials = part.rows["trial"].groupby(names).nunique()
        self.controls = {name: trials[name] for name in CONTROLS if name in trials}  # in how many
        self.score = Score.holding("rating", ratings) if _short_scale(part.rows) else STANDARD
        self.panel = part.panel(ratings, -1)
        self.conditions = Conditions(self.panel, self.score, by_name=True, planned=part.planned)
        # Any metric puts the reference first and the anchors late, which would flatter it.
        tested = ~names.isin(CONTROLS)
        self.tested = (
            part.panel(ratings[tested], -1) if self.controls and tested.any() else self.panel
        )
        within = self.tested.most_sounds > 2
        prediction = (WithinTrials if within else AcrossSounds)(self.tested)
        self.relation = Relation(part, prediction, "the MUSHRA ratings", "Mean rating", self.score)

    @classmethod
    def screen(cls, rows: pd.DataFrame) -> Screening | None:
        names = _names(rows)
        anchor, reference = (
            rows[names == name].groupby(["participant", "trial"])["rating"].mean()
            for name in (MID_ANCHOR, REFERENCE)
        )
        high = anchor > THRESHOLD
        faults = {
            "the hidden reference below 90": reference < THRESHOLD,
            "the mid anchor above 90": high[high.groupby("trial").transform("mean") <= TOO_HARD],
        }
        checked = [what for what, failed in faults.items() if len(failed)]
        if _short_scale(rows) or not checked:
            return None
        failed = dict(ChainMap(*(_failing(faults[what], what) for what in checked)))
        rule = f"rated {' or '.join(checked)} in more than 15% of their trials"
        if len(faults["the mid anchor above 90"]):
            rule += " (for the anchor, not counting trials in which over 25% of listeners did so)"
        return Screening("ITU-R BS.1534-3", rule, failed, rows["participant"].nunique())

    def task_sentences(self) -> list[str]:
        ratings, labels = self.part.rows["rating"], self.part.design.settings.get("labels")
        scale = "The scale ran from 0 to 100"
        scale += f", labelled {say.listed(labels, len(labels))}." if labels else "."
        if _short_scale(self.part.rows):
            scale = f"Ratings ran from {ratings.min():g} to {ratings.max():g}."
        total = len(self.panel.trials)
        hidden = [
            CONTROLS[name] + (f" that was in {trials} of the trials" if trials < total else "")
            for name, trials in self.controls.items()
        ]
        others = (name for name in self.conditions.tables if name.casefold() not in CONTROLS)
        hidden += [f"the anchor “{name}”" for name in others if _is_control(name)]
        return [scale, f"The sounds included {say.listed(hidden)}." if hidden else ""]

    def _left_out(self) -> list[str]:
        if self.tested is self.panel:
            return []
        anchors = len(self.controls.keys() - {REFERENCE})
        names = ["the hidden reference"] * (REFERENCE in self.controls)
        names += [f"the low-pass anchor{'s' * (anchors > 1)}"] * bool(anchors)
        return [f"Correlations and agreement leave out {say.listed(names)}."]

    @property
    def digits(self) -> int:
        return 2 if self.relation else self.score.digits

    def key_figures(self) -> dict[str, Estimate]:
        """The conditions under test come before the reference and anchors."""
        figures = zip(self.conditions.tables, self.conditions.key_figures().items(), strict=True)
        ordered = sorted(figures, key=lambda each: _is_control(each[0]))
        return self.relation.key_figures() | dict(figure for _, figure in ordered)

    def key_tables(self) -> dict[str, pd.DataFrame]:
        return self.relation.key_tables() | self.conditions.key_tables()

    def section(self) -> Section:
        prediction, score, conditions = self.relation.prediction, self.score, self.conditions
        within = prediction if isinstance(prediction, WithinTrials) else WithinTrials(self.tested)
        trials = Trials(self.part, within)
        left_out = self._left_out()
        topics = [
            conditions.topic(least=1),
            *self.relation.topics(lead=[*left_out, *trials.rho_blocks()]),
            Topic("Trials", [*left_out, trials.agreement_table(), sounds_table(self.panel, score)]),
            listeners_topic(self.part, prediction, "rating", self.judged, "points"),
            comments_topic(self.part),
        ]
        stimuli = score.clipped(label_summary(self.panel.by_label("stimulus"), "stimulus"))
        values = self.relation.values() | conditions.values() | {"trials": trials.values()}
        values["stimuli"] = stimuli.set_index("stimulus").to_dict("index")
        analysis = say.joined(
            conditions.analysis, self.relation.analysis(), trials.analysis, *left_out
        )
        return Section(self._headline(), topics, values, analysis)

    def _headline(self) -> Headline:
        conditions = self.conditions
        controls = frozenset(name for name in conditions.tables if _is_control(name))
        best = conditions.headline("Which condition was rated highest?", ignoring=controls)
        headline = self.relation.headline_or(best, conditions)
        if headline.verdict != best.verdict and len(conditions) - len(controls) > 1:
            headline = replace(headline, detail=f"{headline.detail} {best.verdict}")
        if REFERENCE in self.controls and not _short_scale(self.part.rows):
            return headline
        caution = "Listeners could not be screened by a hidden reference rated from 0 to 100."
        return replace(headline, cautions=[*headline.cautions, caution])


def _is_control(name: str) -> bool:
    """Whether a condition is there to check listeners, and so cannot win."""
    return name.casefold() == REFERENCE or "anchor" in name.casefold()


def _names(rows: pd.DataFrame) -> pd.Series:
    """Each row's stimulus in lower case, or its condition if that is a reference or anchor."""
    stimulus, condition = (
        rows[column].map({name: name.casefold() for name in rows[column].unique()})
        for column in ("stimulus", "condition")
    )
    return stimulus.mask(condition.isin(CONTROLS), condition)


def _short_scale(rows: pd.DataFrame) -> bool:
    """Some studies use MUSHRA's page with five or ten steps."""
    return bool(rows["rating"].max() <= 10)


def _failing(failed: pd.Series, what: str) -> dict[str, str]:
    tally = failed.groupby("participant").agg(["sum", "count"])
    return {
        name: f"rated {what} in {failures} of {say.counted(trials, 'trial')}"
        for name, failures, trials in tally.itertuples()
        if failures / trials > TOLERATED
    }


REPORT = MushraReport
