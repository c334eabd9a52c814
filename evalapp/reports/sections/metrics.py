"""Topics that relate a panel to the metrics: the plot, the league and the disputed pairs."""

import math
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, ClassVar

import pandas as pd

from evalapp.analysis.comparisons import disputes, sound_summary
from evalapp.analysis.estimate import NAN, Estimate
from evalapp.analysis.prediction import Prediction, WithinTrials
from evalapp.reports.sections import plots
from evalapp.reports.sections import wording as say
from evalapp.reports.sections.base import Part
from evalapp.reports.sections.blocks import Block, Figure, Headline, Players, ReportTable, Topic
from evalapp.reports.sections.conditions import Conditions, Score
from evalapp.reports.sections.facets import Facets
from evalapp.reports.sections.headline import metric_headline, untested_column
from evalapp.reports.sections.league import League
from matcher import METRICS

MOST_PAIRED = 100  # sounds of one trial
SHOWN_PAIRS = 3  # with spectra and players
NAMED_TRIALS = 6  # on the plot, if there are too many to name them all

# How rho, its interval and its p are found, by whether it is a mean over trials.
PROCEDURES = {
    True: (
        "Spearman’s ρ between each listener’s answers and {metric} was computed in each trial and "
        "averaged.",
        "Its 95% interval treats listeners and trials as crossed random samples, and is widened "
        "towards zero for the skew of ρ near 1.",
        "Its {sides}-sided p comes from permuting the metric within trials, alike for all "
        "listeners.",
    ),
    False: (
        "Spearman’s ρ was computed between the sounds’ mean results and {metric}, signed so that "
        "positive means agreement.",
        "Its 95% interval is a jackknife’s over listeners and trials, on Fisher’s z.",
        "Its two-sided p comes from {test}.",
    ),
}
CEILING = "The noise ceiling runs from listeners’ mean ρ with the others to that with everyone."
COMPARED = "Metrics were compared by paired differences of ρ, with Holm’s adjustment."
FACETS = "Each facet of timbre was analysed likewise, and their weights were fitted together."


class Relation:
    """What a section says of the metrics. It is false if no metric is under test.

    `about` names what is predicted ("the rankings"), and `score` labels a plot's axis, on which
    intervals stay inside `scale`. A method with a `Prediction` of its own overrides `scope` and
    `procedure`.
    """

    unit: ClassVar[str] = "trial"  # what its panel's trials are

    def __init__(
        self, part: Part, prediction: Prediction, about: str, score: str, scale: Score | None = None
    ) -> None:
        self.part, self.prediction, self.about, self.score = part, prediction, about, score
        self.scale = scale or Score.holding("", prediction.panel.judgements["score"])
        self.metric = part.metric or ""
        self.figure = "mean ρ" if prediction.averaged else "ρ"
        self.league = League(part, prediction)
        self.facets = Facets(part, prediction)

    def __bool__(self) -> bool:
        return bool(self.metric)

    @cached_property
    def rho(self) -> Estimate:
        return self.prediction.rho(self.metric)

    @cached_property
    def p(self) -> float:
        if self.metric in self.part.design.fitted_metrics:
            return NAN
        p = self.prediction.p(self.metric)
        either_way = self.prediction.averaged and self.metric in self.part.unknown_direction
        return min(2 * p, 1.0) if either_way else p

    def scope(self) -> str:
        """What rho rests on, as the start of a sentence that goes on "is 0.62"."""
        panel = self.prediction.panel
        listeners = say.counted(len(panel.listeners), "listener")
        if self.prediction.averaged:
            return f"Over {listeners} and {say.counted(len(panel.trials), 'trial')}, mean ρ"
        return f"Over {say.counted(self.rho.n, 'sound')}, ρ with the mean of {listeners}"

    def procedure(self) -> str:
        """How rho was computed, for the methods paragraph."""
        prediction = self.prediction
        rho, interval, p = PROCEDURES[prediction.averaged]
        has_interval = self.league.table["rho_low"].notna().any()
        has_p = bool(self) and not math.isnan(self.p)
        has_ceiling = prediction.ceiling is not None and not math.isnan(prediction.ceiling[0])
        text = say.joined(rho, interval * bool(has_interval), p * has_p, CEILING * has_ceiling)
        return text.format(
            metric=say.metric_name(self.metric) or "each metric",
            sides="two" if self.metric in self.part.unknown_direction else "one",
            test="permuting the sounds" if prediction.independent_sounds else "the jackknife too",
        )

    def key_figures(self) -> dict[str, Estimate]:
        return {self.figure: self.rho} if self else {}

    def key_tables(self) -> dict[str, pd.DataFrame]:
        if not (self and isinstance(self.prediction, WithinTrials)):
            return {}
        return {self.figure: self.prediction.panel.named(self.prediction.cells(self.metric))}

    def headline(self) -> Headline:
        return metric_headline(self)

    def headline_or(self, other: Headline, conditions: Conditions) -> Headline:
        """The metric's headline, unless there is none or the study is about its conditions."""
        if self and (self.league.pairs or conditions.planned_pairs.empty):
            return self.headline()
        aside = self.headline().verdict if self else untested_column(self)
        return replace(other, detail=say.joined(other.detail, aside))

    def values(self) -> dict[str, Any]:
        """For report.json."""
        values: dict[str, Any] = {"metric": self.part.metric} | self.facets.values()
        if self.part.metrics:
            values["metrics"] = self.league.table.set_index("metric").to_dict("index")
            values["planned_metrics"] = self.league.planned.to_dict("records")
        if not self:
            return values
        rho, name = self.rho, "mean_rho" if self.prediction.averaged else "rho"
        values |= {name: rho.value, f"{name}_ci": rho.interval, "p": self.p, "n": rho.n}
        if self.prediction.ceiling:
            values["noise_ceiling"] = self.prediction.ceiling
        return values | {"undefined_because": rho.why or None}

    def analysis(self) -> str:
        if not self.part.metrics:
            return ""
        pairs = [(say.metric_name(a), say.metric_name(b)) for a, b in self.league.pairs]
        return say.joined(
            self.procedure(),
            COMPARED if self.league.table["p_holm"].notna().any() else "",
            self.part.planned.sentence(pairs),
            FACETS if self.facets.values() else "",
        )

    def definitions(self) -> dict[str, str]:
        """A sentence for each metric under test or in a planned comparison. The rest get none."""
        named = {self.metric, *(name for pair in self.league.pairs for name in pair)}
        return {name: self._definition(name) if name in named else "" for name in self.part.metrics}

    def _definition(self, metric: str) -> str:
        part, label = self.part, say.metric_label(metric)
        if metric in METRICS and METRICS[metric].definition:
            text = f"{label} is {METRICS[metric].definition}."
        else:
            closer = "smaller" if part.metrics[metric] > 0 else "larger"
            why = ", since that fitted the answers" if metric in part.unknown_direction else ""
            text = f"The values of {label} were supplied, and {closer} was taken as closer{why}."
        late = "It was added after the study began." if metric in part.design.added_metrics else ""
        fitted = "It was fitted to these answers." if metric in part.design.fitted_metrics else ""
        return say.joined(text, late, fitted)

    def topics(self, *, lead: list[Block] | None = None, directed: bool = True) -> list[Topic]:
        """`lead` is what the method adds to the first of them.

        Unless the answers are `directed`, with an end that means close, none can reverse a metric.
        """
        if not self:
            columns = self.league.blocks() if self.part.metrics else []
            return [Topic("Other columns", columns), self.facets.topic()]
        return [
            Topic("Listeners against the metric", [self._plot(), *(lead or [])]),
            Topic("Which metric predicts best", self.league.blocks()),
            self.facets.topic(),
            Topic("Where listeners agree against the metric", self._disputes() if directed else []),
        ]

    def _plot(self) -> Figure:
        panel, joined = self.prediction.panel, self.prediction.averaged
        sounds = self.scale.clipped(sound_summary(panel))
        values = self.part.metrics[self.metric] * panel.metrics[self.metric]
        sounds = sounds.assign(value=values, label=say.sound_labels(sounds))
        caption = f"{self.score} against {say.metric_name(self.metric)}, a dot for each sound."
        if joined:
            caption += " Lines join the sounds of a trial."
        elif len(sounds) <= plots.MOST_ROWS:
            caption += " Bars are 95% intervals over listeners."
        named = self._named_trials()
        if 0 < len(named) < len(panel.trials):
            caption += f" The {len(named)} trials with the lowest ρ are named."
        unit = METRICS[self.metric].unit if self.metric in METRICS else ""
        label = say.joined(say.metric_label(self.metric), unit and f"({unit})")
        axes: dict[str, Any] = {"metric": label, "score": self.score}
        draw = partial(plots.against_metric, sounds=sounds, joined=joined, named=named, **axes)
        return Figure("against_metric", caption, draw)

    def _named_trials(self) -> list[str]:
        trials = self.prediction.panel.trials
        if len(trials) <= plots.MOST_NAMED:
            return trials
        if not isinstance(self.prediction, WithinTrials):
            return []
        rho = self.prediction.cells(self.metric).column_means(len(trials))
        return [trials[t] for t in sorted(rho.argsort(kind="stable")[:NAMED_TRIALS])]

    def _disputes(self) -> list[Block]:
        panel = self.prediction.panel
        if not 2 <= panel.most_sounds <= MOST_PAIRED or len(panel.listeners) < 3:
            return []
        pairs = disputes(panel, self.metric)
        if pairs.empty:
            return ["On no pair of sounds do three quarters of the listeners reverse the metric."]
        blocks: list[Block] = [
            f"On {say.counted(len(pairs), 'pair')} of sounds, at least three quarters of the "
            "listeners reverse the metric’s order. Such pairs show what the metric misses.",
            _dispute_table(pairs),
        ]
        for place, pair in enumerate(pairs.head(SHOWN_PAIRS).itertuples(), 1):
            blocks += self._evidence(place, pair.trial, pair.listeners_choice, pair.metric_choice)
        return blocks

    def _evidence(self, place: int, trial: str, heard: str, measured: str) -> list[Block]:
        design, names = self.part.design, plots.told_apart([heard, measured])
        paths = [path for name in (heard, measured) if (path := design.sounds.get((trial, name)))]
        target = design.targets.get(trial)
        # A set that has lost its sounds still has a report.
        if len(paths) < 2 or not all(path.is_file() for path in filter(None, [target, *paths])):
            return []
        labels = f"Listeners’ choice: {names[0]}", f"Metric’s choice: {names[1]}"
        sounds = dict(zip(labels, paths, strict=True))
        caption = f"Long-term spectra in {trial}{', over the target’s in grey' if target else ''}."
        draw = partial(plots.spectra, target=target, sounds=sounds)
        players = Players(({"Target": target} if target else {}) | sounds)
        return [Figure(f"spectra_{place}", caption, draw, 2.55), players]


def _dispute_table(pairs: pd.DataFrame) -> ReportTable:
    cells = {
        "Trial": list(pairs["trial"]),
        "Closer to listeners": list(pairs["listeners_choice"]),
        "Closer by the metric": list(pairs["metric_choice"]),
        "Listeners": [f"{a} of {n}" for a, n in zip(pairs["agreeing"], pairs["n"], strict=True)],
        "Metric’s gap": say.numbers(pairs["metric_gap"], 3),
        "p": say.p_values(pairs["p"]),
    }
    note = "p is a two-sided sign test, and only descriptive: the pairs were picked for it."
    return ReportTable("disputes", "Disputed pairs, clearest first.", pairs, cells, note, keys=3)
