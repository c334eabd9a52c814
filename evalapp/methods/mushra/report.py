from dataclasses import replace
from typing import ClassVar

import pandas as pd

from evalapp.analysis.comparisons import label_summary
from evalapp.analysis.estimate import Estimate
from evalapp.analysis.prediction import AcrossSounds, WithinTrials
from evalapp.methods.page import REFERENCE
from evalapp.reports.sections.base import MethodReport, Part
from evalapp.reports.sections.blocks import Headline, Section, Topic
from evalapp.reports.sections.conditions import Conditions, Score, sounds_table
from evalapp.reports.sections.listeners import comments_topic, listeners_topic
from evalapp.reports.sections.metrics import Relation
from evalapp.reports.sections.trials import Trials

MID_ANCHOR = "anchor70"
CONTROLS = (REFERENCE, "anchor35", MID_ANCHOR)
THRESHOLD, TOLERATED, TOO_HARD = 90, 0.15, 0.25  # ITU-R BS.1534-3, section 4.1.2
SCREENING = (
    "Post-screening follows ITU-R BS.1534-3: it excludes whoever rated the hidden reference below "
    "90, or the mid anchor above 90, in more than 15% of their trials."
)
LEFT_OUT = "Any hidden reference and standard anchors are left out of ρ, α and W."
STANDARD = Score("rating", 0, 100, 1)


class MushraReport(MethodReport):
    title: ClassVar = "MUSHRA"
    procedure: ClassVar = (
        "rated the sounds of each trial side by side, against a reference (MUSHRA)"
    )

    def __init__(self, part: Part) -> None:
        super().__init__(part)
        ratings, names = part.rows["rating"], part.rows["stimulus"].str.casefold()
        self.panel = part.panel(ratings, -1)
        self.has_reference = bool((names == REFERENCE).any())
        # Any metric puts the reference first and the anchors late, which would flatter it.
        tested = ~names.isin(CONTROLS)
        self.tested = part.panel(ratings[tested], -1) if tested.any() else self.panel
        within = self.tested.most_sounds > 2
        prediction = (WithinTrials if within else AcrossSounds)(self.tested)
        self.relation = Relation(part, prediction, "the MUSHRA ratings", "Mean rating")

    @classmethod
    def screen(cls, rows: pd.DataFrame) -> dict[str, str]:
        if _short_scale(rows):
            return {}
        names = rows["stimulus"].str.casefold()
        anchor, reference = (
            rows[names == name].groupby(["participant", "trial"])["rating"].mean()
            for name in (MID_ANCHOR, REFERENCE)
        )
        high = anchor > THRESHOLD
        fair = high.groupby("trial").transform("mean") <= TOO_HARD
        return _failing(high[fair], "the mid anchor above 90") | _failing(
            reference < THRESHOLD, "the hidden reference below 90"
        )

    def key_figures(self) -> dict[str, Estimate]:
        tested = Conditions(self.tested, STANDARD, by_name=True)
        return self.relation.key_figures() or tested.key_figures()

    def section(self) -> Section:
        rows, prediction = self.part.rows, self.relation.prediction
        short = _short_scale(rows)
        score = Score("rating", 0, rows["rating"].max() or 1, known=False) if short else STANDARD
        conditions = Conditions(self.panel, score, by_name=True)
        within = prediction if isinstance(prediction, WithinTrials) else WithinTrials(self.tested)
        trials = Trials(self.part, within)
        topics = [
            conditions.topic(least=1),
            *self.relation.topics(lead=[LEFT_OUT, *trials.rho_blocks()]),
            Topic("Trials", [LEFT_OUT, trials.agreement_table(), sounds_table(self.panel, score)]),
            listeners_topic(self.part, prediction, "rating", self.judged, "points"),
            comments_topic(self.part),
        ]
        stimuli = score.clipped(label_summary(self.panel.by_label("stimulus"), "stimulus"))
        values = self.relation.values() | conditions.values() | {"trials": trials.values()}
        values["stimuli"] = stimuli.set_index("stimulus").to_dict("index")
        screened = self.has_reference and not short
        analysis = [SCREENING if screened else "", conditions.analysis, self.relation.analysis()]
        return Section(self._headline(conditions), topics, values, " ".join(filter(None, analysis)))

    def _headline(self, conditions: Conditions) -> Headline:
        controls = frozenset(name for name in conditions.tables if name.casefold() in CONTROLS)
        headline = conditions.headline("Which condition was rated highest?", ignoring=controls)
        if self.relation:
            related = self.relation.headline()
            headline = replace(related, detail=f"{related.detail} {headline.verdict}")
        if self.has_reference and not _short_scale(self.part.rows):
            return headline
        caution = "Nobody was post-screened: that needs a hidden reference, rated from 0 to 100."
        return replace(headline, cautions=[*headline.cautions, caution])


def _short_scale(rows: pd.DataFrame) -> bool:
    """Some studies use MUSHRA's page with five or ten steps."""
    return bool(rows["rating"].max() <= 10)


def _failing(failed: pd.Series, what: str) -> dict[str, str]:
    tally = failed.groupby("participant").agg(["sum", "count"])
    return {
        name: f"rated {what} in {failures} of {trials} trials"
        for name, failures, trials in tally.itertuples()
        if failures / trials > TOLERATED
    }


REPORT = MushraReport
