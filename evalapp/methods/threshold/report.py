import math
from functools import cached_property, partial
from itertools import cycle
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from matplotlib.axis import Axis as PlotAxis
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from evalapp.analysis import psychometric
from evalapp.analysis.crossed import ROUGH_BELOW, Crossed, crossed_mean
from evalapp.analysis.estimate import Estimate, t_interval
from evalapp.analysis.panel import numbered
from evalapp.methods.threshold.task import FEWEST_ANSWERS
from evalapp.reports.sections import plots
from evalapp.reports.sections import wording as say
from evalapp.reports.sections.base import MethodReport, Part
from evalapp.reports.sections.blocks import Figure, Gauge, Headline, ReportTable, Section, Topic
from evalapp.reports.sections.listeners import comments_topic
from matcher import METRICS

MOST_PANELS = 12
MOST_LINES = 30  # of a panel
MEASURED, SHORT = "measured", "too few answers"
FLOOR, CEILING = "heard even the hardest rung", "did not hear the easiest rung"
QUESTION = "How small a difference can listeners hear?"
ANALYSIS = (
    "A Weibull function, with a guessing rate of 1/3 and a lapse rate of 0.01, was fitted to each "
    "track, with flat priors on its threshold and on the logarithm of its slope (1 to 5). The "
    "threshold is the posterior median of the level that gives 70.7% correct. Tracks whose "
    "threshold lay beyond either end of their ladder were counted and not averaged. The others’ "
    "{mean} has a 95% interval {interval}."
)
INTERVALS = {  # by whether there are several listeners, and several targets
    (True, True): "that treats listeners and targets as crossed random samples",
    (True, False): "over listeners",
    (False, True): "over targets",
    (False, False): "from the posterior of its one track",
}
FIGURE = "the threshold"


def _fitted(track: pd.DataFrame, hardest: float, easiest: float) -> dict[str, Any]:
    fit = psychometric.fit(track["place"], track["correct"], (hardest, easiest))
    result = FLOOR if fit.place < hardest else CEILING if fit.place > easiest else MEASURED
    is_descending = result == FLOOR and track["rung"].min() > 1
    result = SHORT if len(track) < FEWEST_ANSWERS or is_descending else result
    values = {name: x if result == MEASURED else math.nan for name, x in vars(fit).items()}
    return {"n": len(track), "result": result} | values


class ThresholdReport(MethodReport):
    title: ClassVar = "Threshold"
    procedure: ClassVar = "picked the odd one out of three sounds, two of which were the target"

    def __init__(self, part: Part) -> None:
        super().__init__(part)
        rows = part.rows.sort_values("page", kind="stable")
        ends = rows.dropna(subset="rung").sort_values("rung").groupby("trial")["level"]
        rising = (ends.last() >= ends.first()).all()
        if not ends.ngroups:  # with no rungs, the easy end is the one with more right answers
            own = rows.groupby(["trial", "participant"])["level"].transform("mean")
            rising = ((rows["level"] - own) * rows["correct"]).sum() >= -1e-9
        self.axis = psychometric.Axis.of(rows["level"].to_numpy(), rising=bool(rising))
        self.rows = rows.assign(place=self.axis.place(rows["level"].to_numpy()))
        self.measures = list(rows["measure"].unique())
        self.measure = " or ".join(self.measures)

    def task_sentences(self) -> list[str]:
        answers = self.part.design.settings.get("answers")
        if not answers:
            return []
        order = "were interleaved" if self.part.design.settings["shuffle_trials"] else "ran in turn"
        return [
            f"The odd sound followed a two-down, one-up staircase (Levitt, 1971) along a ladder in "
            f"{say.metric_name(self.measure)}, for {say.counted(answers, 'answer')} a track, "
            f"without feedback. The targets’ tracks {order}."
        ]

    def definitions(self) -> dict[str, str]:
        known = {name: METRICS[name] for name in self.measures if name in METRICS}
        return {name: f"{m.label} is {m.definition}." for name, m in known.items() if m.definition}

    @cached_property
    def tracks(self) -> pd.DataFrame:
        """A row for each listener and trial. Only a measured track has a `place` on the axis."""
        ladders = self.rows.groupby("trial")["place"].agg(["min", "max"])
        tracks = pd.DataFrame(
            {"trial": trial, "participant": listener} | _fitted(rows, *ladders.loc[trial])
            for (trial, listener), rows in self.rows.groupby(["trial", "participant"])
        )
        keys = ["trial", "participant"]
        return tracks.sort_values(keys, key=lambda names: numbered(names)[1], ignore_index=True)

    def _threshold(self, tracks: pd.DataFrame) -> Estimate:
        """In the measure's units. Undefined if the ladder missed most of the tracks."""
        measured = tracks.dropna(subset="place")
        if 2 * len(measured) <= (tracks["result"] != SHORT).sum():
            return Estimate()
        places = measured["place"].to_numpy()
        sides = [pd.factorize(measured[name])[0] for name in ("participant", "trial")]
        if len(measured) == 1:
            low, high = measured[["low", "high"]].iloc[0]
        elif min(side.max() for side in sides) == 0:  # one listener, or one target
            low, high = t_interval(places)
        else:
            crossed = crossed_mean(Crossed(sides[0], sides[1], places))
            low, high = crossed.low, crossed.high
        return self._in_units(places.mean(), low, high)

    def _in_units(self, *places: Any) -> Estimate:
        value, *ends = map(float, self.axis.level(np.array(places)))
        return Estimate(value, min(ends), max(ends), why="the tracks do not vary")

    @cached_property
    def measured(self) -> pd.DataFrame:
        return self.tracks.dropna(subset="place")

    @cached_property
    def threshold(self) -> Estimate:
        return self._threshold(self.tracks) if len(self.measures) == 1 else Estimate()

    @cached_property
    def panel_interval(self) -> tuple[float, float] | None:
        """Over listeners alone, which holds for these targets and no others."""
        if not self.threshold.defined:
            return None
        means = self.measured.groupby("participant")["place"].mean().to_numpy()
        return self._in_units(means.mean(), *t_interval(means)).interval

    @cached_property
    def digits(self) -> int:
        """Decimals that give a typical level three figures."""
        typical = self.rows["level"].abs().median() or 1
        return min(max(2 - math.floor(math.log10(typical)), 0), 8)

    def key_figures(self) -> dict[str, Estimate]:
        return {FIGURE: self.threshold} if len(self.measures) == 1 else {}

    def key_tables(self) -> dict[str, pd.DataFrame]:
        """Thresholds along the axis's tangent, so that their mean is the geometric one."""
        if not self.threshold.defined:
            return {}
        places = self.measured["place"].to_numpy()
        tangent = self.threshold.value * (1 + places - places.mean())
        values = tangent if self.axis.is_log else self.axis.level(places)
        return {FIGURE: self.measured[["participant", "trial"]].assign(value=values)}

    def section(self) -> Section:
        targets, tracks = self._targets(), self._tracks()
        topics = [
            Topic("Thresholds", [targets, self._function_figure()]),
            Topic("Tracks", [self._tracks_figure(), tracks]),
            comments_topic(self.part),
        ]
        trials: dict[str, Any] = targets.data.set_index("trial").to_dict("index")
        for trial, own in tracks.data.groupby("trial"):
            each = own.drop(columns="trial").set_index("participant")
            trials[trial]["listeners"] = each.to_dict("index")
        values = {
            "metric": self.measure,
            "threshold": self.threshold.value,
            "threshold_ci": self.threshold.interval,
            "threshold_panel_ci": self.panel_interval,
            "tracks": self._counts(self.tracks),
            "trials": trials,
        }
        listeners, trial_count = self.measured[["participant", "trial"]].nunique()
        analysis = ANALYSIS.format(
            mean="geometric mean" if self.axis.is_log else "mean",
            interval=INTERVALS[listeners > 1, trial_count > 1],
        )
        return Section(self._headline(), topics, values, analysis)

    @staticmethod
    def _counts(tracks: pd.DataFrame) -> dict[str, int]:
        names = {"measured": MEASURED, "at_floor": FLOOR, "at_ceiling": CEILING, "short": SHORT}
        return {name: int((tracks["result"] == result).sum()) for name, result in names.items()}

    def _headline(self) -> Headline:
        counts, name = self._counts(self.tracks), say.metric_name(self.measure)
        of = f"of {say.counted(len(self.tracks), 'track')}"
        ends = [
            f"In {counts[key]} {of} the listener {result}."
            for key, result in (("at_floor", FLOOR), ("at_ceiling", CEILING))
            if counts[key]
        ]
        if len(self.measures) > 1:
            mixed = f"The levels are of different metrics: {say.listed(self.measures)}."
            return Headline(QUESTION, "These tracks cannot be averaged.", mixed)
        if not self.threshold.defined:
            if not ends:
                need = f"A track needs {FEWEST_ANSWERS} answers, and must have stopped descending."
                return Headline(QUESTION, "There are too few answers to say yet.", need)
            harder = counts["at_floor"] >= counts["at_ceiling"]
            side, remedy = ("hardest", "closer to") if harder else ("easiest", "further from")
            verdict = f"The threshold lies beyond the ladder’s {side} rung."
            return Headline(QUESTION, verdict, say.joined(*ends, f"Add rungs {remedy} the target."))
        verdict = f"The threshold is {say.number(self.threshold.value, self.digits)} in {name}."
        detail = (
            f"The odd one of three is found 70.7% of the time at "
            f"{say.stated(self.threshold, self.digits)}, going by {counts['measured']} {of}."
        )
        targets = self.measured["trial"].nunique()
        if 1 < targets < ROUGH_BELOW and self.panel_interval:
            span = say.span(*self.panel_interval, self.digits)
            detail += f" For these {targets} targets alone, the interval is {span}."
        levels = [self.threshold.value, *(self.threshold.interval or ())]
        least, *_, most = MaxNLocator(2).tick_values(min(0, *levels), max(0, *levels))
        marks = {"Threshold": self.threshold}
        gauge = Gauge(say.metric_label(self.measure), least, most, marks, self.digits)
        bias = ["Such tracks give no number, so the threshold describes only the others."]
        cautions = [say.joined(*ends, *bias)] if ends else []
        return Headline(QUESTION, verdict, detail, gauge=gauge, cautions=cautions)

    def _targets(self) -> ReportTable:
        data = pd.DataFrame(
            {"trial": trial, **self._threshold(own).row("threshold"), **self._counts(own)}
            for trial, own in self.tracks.groupby("trial", sort=False)
        )
        cells = {
            "Trial": list(data["trial"]),
            **say.estimates(data, "threshold", "Threshold", self.digits),
            "Measured": say.numbers(data["measured"], 0),
            "Heard all": say.numbers(data["at_floor"], 0),
            "Heard none": say.numbers(data["at_ceiling"], 0),
        }
        caption = f"Each target’s threshold in {say.metric_name(self.measure)}."
        note = (
            "The interval is over listeners. The last columns count tracks: those that gave a "
            "threshold, and those in which every rung, or none, was heard."
        )
        return ReportTable("thresholds", caption, data, cells, note)

    def _tracks(self) -> ReportTable:
        tracks = self.tracks
        low, high = np.sort(self.axis.level(tracks[["low", "high"]].to_numpy())).T
        data = tracks[["trial", "participant", "n", "result"]].assign(
            threshold=self.axis.level(tracks["place"].to_numpy()),
            threshold_low=low,
            threshold_high=high,
        )
        numbers = pd.Series(say.numbers(data["threshold"], self.digits))
        cells = {
            "Trial": list(data["trial"]),
            "Listener": list(data["participant"]),
            "Answers": say.numbers(data["n"], 0),
            "Threshold": list(numbers.where(data["result"] == MEASURED, data["result"])),
            "95% interval": say.spans(data, "threshold", self.digits),
        }
        note = "A track’s interval is the central 95% of its posterior."
        return ReportTable("tracks", "Each track’s threshold.", data, cells, note, keys=2)

    def _tracks_figure(self) -> Figure:
        trials = list(self.tracks["trial"].unique())
        caption = "The odd sound’s level on each page of each track. A cross is a wrong answer."
        if len(trials) > MOST_PANELS or self.tracks["trial"].value_counts().max() > MOST_LINES:
            caption += f" At most {MOST_PANELS} targets and {MOST_LINES} listeners are shown."
        shown = trials[:MOST_PANELS]
        return Figure("tracks", caption, partial(self._draw_tracks, shown), 0.6 + 1.5 * len(shown))

    def _draw_tracks(self, trials: list[str], canvas: Canvas) -> None:
        panels = canvas.subplots(len(trials), sharex=True, squeeze=False)[:, 0]
        colours = dict(zip(self.tracks["participant"].unique(), cycle(plots.COLOURS), strict=False))
        for axes, trial in zip(panels, trials, strict=True):
            tracks = list(self.rows[self.rows["trial"] == trial].groupby("participant"))
            for listener, rows in tracks[:MOST_LINES]:
                x, y = np.arange(1, len(rows) + 1), rows["level"].to_numpy()
                wrong = rows["correct"].to_numpy() == 0
                axes.plot(x, y, color=colours[listener], linewidth=0.9, alpha=0.7)
                axes.plot(x[wrong], y[wrong], "x", color=colours[listener], markersize=3.5)
            axes.set_title(plots.short(trial), loc="left", fontsize="medium")
            axes.set_yscale("log" if self.axis.is_log else "linear")
            self._plain_ticks(axes.yaxis)
        panels[-1].set_xlabel("Page of the track")
        canvas.supylabel(plots.short(say.metric_label(self.measure)), fontsize="medium")

    def _function_figure(self) -> Figure:
        caption = (
            "The share of right answers at each rung, over all listeners. A disc’s area is the "
            "number of answers. The curve is the mean of the measured tracks’ fitted functions, "
            "and the dashed lines are guessing and 70.7%. The band is the threshold’s interval."
        )
        return Figure("psychometric_function", caption, self._draw_function)

    def _draw_function(self, canvas: Canvas) -> None:
        axes = canvas.subplots()
        rungs = self.rows.groupby(["trial", "level"])["correct"].agg(["mean", "size"]).reset_index()
        areas = 8 + 120 * rungs["size"] / rungs["size"].max()
        axes.scatter(rungs["level"], rungs["mean"], areas, plots.BLUE, alpha=0.5, linewidths=0)
        if len(fits := self.measured):
            places = np.linspace(self.rows["place"].min(), self.rows["place"].max(), 200)
            beyond = places[:, None] - fits["place"].to_numpy()
            curve = psychometric.share_correct(beyond, fits["slope"].to_numpy()).mean(axis=1)
            axes.plot(self.axis.level(places), curve, color="black", linewidth=1.4)
        for share in (psychometric.GUESSING, psychometric.CRITERION):
            axes.axhline(share, color=plots.GREY, linestyle="--", linewidth=0.8)
        if interval := self.threshold.interval:  # which few targets make far wider than the ladder
            ladder = rungs["level"].min(), rungs["level"].max()
            axes.axvspan(*np.clip(interval, *ladder), color=plots.PALE, zorder=0)
        axes.set(xlabel=plots.short(say.metric_label(self.measure)), ylabel="Share correct")
        axes.set(xscale="log" if self.axis.is_log else "linear", ylim=(-0.04, 1.04))
        self._plain_ticks(axes.xaxis)

    def _plain_ticks(self, axis: PlotAxis) -> None:
        if self.axis.is_log:
            wide = np.ptp(self.rows["place"]) > math.log(300)
            axis.set_major_locator(LogLocator(subs=(1,) if wide else (1, 2, 5)))
            axis.set_major_formatter(StrMethodFormatter("{x:g}"))
            axis.set_minor_formatter(NullFormatter())


REPORT = ThresholdReport
