"""The report's plots. Colours are Okabe and Ito's or ColorBrewer's, and never the only cue."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import cycle, takewhile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import MaxNLocator
from scipy.signal import welch

from evalapp.analysis.estimate import Array
from evalapp.reports.sections.wording import number
from matcher.sound import RATE
from matcher.sound.audio import read_mono

BLUE, VERMILION, GREY, PALE = "#0072b2", "#d55e00", "#6b7280", "#e5e8ee"
COLOURS = (BLUE, VERMILION, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "black", GREY)
MARKERS = "osD^vPX*<>ph"
MOST_NAMED = len(MARKERS)
CROWDED = 500  # dots
NARROW_BELOW = 5  # inches
MOST_TICKS = 30
MOST_ROWS = 40  # of a plot with a row for each thing
LONGEST_LABEL = 32
SPECTRUM_FRAME = 2048  # samples
SPECTRUM_RANGE = 80  # dB


def rows_height(rows: int) -> float:
    return 0.9 + 0.24 * rows


def is_narrow(canvas: Any) -> bool:
    """Whether a figure is being drawn for a phone."""
    return bool(canvas.get_figwidth() < NARROW_BELOW)


def short(label: str, longest: int = LONGEST_LABEL) -> str:
    label = "".join(c if c.isprintable() else " " for c in label)  # which XML could not hold
    half = longest // 2
    return label if len(label) <= longest else f"{label[: half - 1]}…{label[-half:]}"


def told_apart(names: Iterable[str], longest: int = LONGEST_LABEL) -> list[str]:
    """Names shortened. Any that would then look alike keep the place at which they differ."""
    names, alike = list(names), defaultdict(list)
    for name in dict.fromkeys(names):
        alike[short(name, longest)].append(name)
    labels, head = {}, longest // 4
    for label, group in alike.items():
        shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*group, strict=False))
        start = max(len(list(shared)) - 3, head)
        for name in group:
            kept = f"{name[:head]}…{short(name[start:], longest - head - 1)}"
            labels[name] = label if len(group) == 1 else short(kept, longest)
    return [labels[name] for name in names]


def _legend(canvas: Canvas, lines: Sequence[Artist], names: Iterable[str]) -> None:
    """Beside the plot, or on a phone below it, where the figure grows to make room."""
    labels = told_apart(names, 18 if is_narrow(canvas) else LONGEST_LABEL)
    if is_narrow(canvas):
        canvas.set_figheight(canvas.get_figheight() + 0.09 * len(labels))
        canvas.legend(
            lines, labels, loc="outside lower center", ncols=2, columnspacing=0.6, handlelength=1
        )
    else:
        canvas.legend(lines, labels, loc="outside right center")


def _name_ticks(axis: Axis, labels: Sequence[str], rotation: int = 0) -> None:
    step = math.ceil(len(labels) / MOST_ROWS)
    shown = told_apart(labels[::step], 23 if is_narrow(axis.figure) else LONGEST_LABEL)
    axis.set_ticks(range(0, len(labels), step), shown, rotation=rotation)
    axis.set_tick_params(length=0)


def _name_rows(axes: Axes, labels: Sequence[str]) -> None:
    _name_ticks(axes.yaxis, labels)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.spines["left"].set_visible(False)


def heat_map_height(listeners: list[str], trials: list[str]) -> float:
    return 1.4 + 0.19 * min(len(trials), MOST_ROWS) + 0.08 * _upright_length(listeners)


def _upright_length(listeners: list[str]) -> int:
    """The longest name, if the names are shown and do not fit side by side."""
    longest = max(len(short(name)) for name in listeners)
    return longest if len(listeners) <= MOST_TICKS and len(listeners) * longest > 60 else 0


def heat_map(canvas: Canvas, rho: Array, listeners: list[str], trials: list[str]) -> None:
    """Rho for each listener (columns) and trial (rows)."""
    axes = canvas.subplots()
    colours = colormaps["RdBu"].with_extremes(bad="#9aa0aa")
    image = axes.imshow(rho.T, colours, vmin=-1, vmax=1, aspect="auto", interpolation="none")
    _name_ticks(axes.yaxis, trials)
    narrow = is_narrow(canvas)
    if len(listeners) <= (12 if narrow else MOST_TICKS):
        _name_ticks(axes.xaxis, listeners, 90 if narrow or _upright_length(listeners) else 0)
    else:
        axes.set_xticks([])
    axes.set_xlabel(f"Listeners ({len(listeners)})")
    axes.spines[:].set_visible(False)
    if len(listeners) <= 12 and rho.size <= 150 and not narrow:
        for (x, y), value in np.ndenumerate(rho):
            colour = "white" if abs(value) > 0.6 else "black"
            axes.text(x, y, number(value), ha="center", va="center", color=colour, in_layout=False)
    bar = canvas.colorbar(image, label="Spearman’s ρ", ticks=[-1, -0.5, 0, 0.5, 1], pad=0.02)
    bar.outline.set_visible(False)


def against_metric(
    canvas: Canvas, sounds: pd.DataFrame, metric: str, score: str, *, joined: bool, named: list[str]
) -> None:
    """Each sound's `mean` against its `value` of a metric; a trial's sounds may be joined.

    The `named` trials get a colour, a marker and a line in the legend, unless the sounds are few
    enough to be named themselves.
    """
    axes = canvas.subplots()
    sounds = sounds.sort_values(["trial", "value"])
    few = not joined and len(sounds) <= MOST_NAMED and not is_narrow(canvas)
    named = [] if few else named
    if not joined and len(sounds) <= MOST_ROWS:
        axes.vlines(sounds["value"], sounds["mean_low"], sounds["mean_high"], GREY, linewidth=0.9)
    rest = sounds[~sounds["trial"].isin(named)]
    breaks = np.flatnonzero(rest["trial"].to_numpy()[1:] != rest["trial"].to_numpy()[:-1]) + 1
    path = (np.insert(rest[name].to_numpy(), breaks, np.nan) for name in ("value", "mean"))
    crowded = len(rest) > CROWDED
    line: dict[str, Any] = {"linestyle": "-" if joined else "", "markeredgewidth": 0}
    faint = {"markersize": 2.5, "alpha": 0.4, "rasterized": True} if crowded else {"markersize": 5}
    colour = "#b4bac6" if named else BLUE
    axes.plot(*path, marker="o", color=colour, linewidth=0.6, **line, **faint)
    lines = []
    for trial, colour, marker in zip(named, cycle(COLOURS), MARKERS):
        own = sounds[sounds["trial"] == trial]
        x, y = own["value"], own["mean"]
        lines += axes.plot(x, y, color=colour, marker=marker, markersize=5.5, linewidth=0.9, **line)
    if few:
        _label_points(axes, sounds)
    elif named:
        _legend(canvas, lines, named)
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.set(xlabel=short(metric, 44), ylabel=score)
    axes.grid(axis="y")


def _label_points(axes: Axes, sounds: pd.DataFrame) -> None:
    """Name each dot, to the right of its neighbours and clear of the names below."""
    axes.margins(x=0.2)
    axes.autoscale_view()
    sounds = sounds.dropna(subset=["value", "mean"]).sort_values("mean")
    points = sounds[["value", "mean"]].to_numpy()
    places = axes.transLimits.transform(points)  # as shares of the axes
    line = {"arrowstyle": "-", "color": GREY, "linewidth": 0.4, "relpos": (0, 0.5)}
    taken: list[tuple[float, float]] = []
    for label, point, place in zip(told_apart(sounds["label"]), points, places, strict=True):
        x = places[(abs(places - place) < 0.1).all(axis=1), 0].max() + 0.03
        y = max([place[1], *(below + 0.055 for beside, below in taken if abs(beside - x) < 0.15)])
        taken.append((x, y))
        style: dict[str, Any] = {"textcoords": "axes fraction", "va": "center", "arrowprops": line}
        axes.annotate(label, point, (x, y), **style)


def intervals(
    canvas: Canvas,
    labels: Sequence[str],
    frame: pd.DataFrame,
    column: str,
    axis: str,
    *,
    stressed: str | None = None,
    band: tuple[float, float] | None = None,
    line: float | None = None,
) -> None:
    """A dot and its interval for each row of a table, with an optional shaded noise ceiling."""
    axes = canvas.subplots()
    y, special = np.arange(len(labels)), np.array([label == stressed for label in labels])
    if band:
        axes.axvspan(*band, facecolor=PALE, edgecolor=GREY, linewidth=0.4, label="Noise ceiling")
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0)
    if line is not None:
        axes.axvline(line, color=GREY, linewidth=0.8, linestyle="--")
    for chosen, marker, colour in ((~special, "o", BLUE), (special, "D", VERMILION)):
        rows = frame[chosen]
        axes.hlines(y[chosen], rows[f"{column}_low"], rows[f"{column}_high"], color=colour)
        axes.plot(rows[column], y[chosen], marker, color=colour, markersize=5.5)
    _name_rows(axes, labels)
    axes.set_xlabel(axis, wrap=True)
    axes.grid(axis="x")


def distributions(
    canvas: Canvas, labels: Sequence[str], counts: pd.DataFrame, summary: pd.DataFrame, axis: str
) -> None:
    """How many listeners gave each sound each rating, with the mean and its interval below."""
    axes = canvas.subplots()
    points, given = counts.columns.to_numpy(float), counts.to_numpy()
    y, x = np.nonzero(given)
    axes.scatter(points[x], y - 0.12, 150 * given[y, x] / given.max(), BLUE, alpha=0.6, linewidth=0)
    below = np.arange(len(labels)) + 0.28
    axes.hlines(below, summary["mean_low"], summary["mean_high"], color=VERMILION, linewidth=1)
    axes.plot(summary["mean"], below, "D", color=VERMILION, markersize=3.5)
    _name_rows(axes, labels)
    axes.xaxis.set_major_locator(MaxNLocator(11, integer=True))
    axes.set(xlabel=axis, xlim=(points.min() - 0.5, points.max() + 0.5))
    axes.grid(axis="x")


def spreads(
    canvas: Canvas, scores: dict[str, Array], summary: pd.DataFrame, axis: str, ends: list[float]
) -> None:
    """Each condition's scores as a box with whiskers to the extremes, and its mean's interval."""
    axes = canvas.subplots()
    y = np.arange(len(scores))
    least, q1, median, q3, most = np.array(
        [np.nanpercentile(values, [0, 25, 50, 75, 100]) for values in scores.values()]
    ).T
    axes.hlines(y - 0.14, least, most, color=GREY, linewidth=0.6)
    axes.hlines(y - 0.14, q1, q3, color="#a6cbe3", linewidth=7)
    axes.plot(median, y - 0.14, "|", color=BLUE, markersize=7, markeredgewidth=1.6)
    axes.hlines(y + 0.2, summary["mean_low"], summary["mean_high"], color=VERMILION, linewidth=1.2)
    axes.update_datalim([(end, 0) for end in ends])
    axes.plot(summary["mean"], y + 0.2, "D", color=VERMILION, markersize=4)
    _name_rows(axes, list(scores))
    axes.locator_params("x", integer=ends[1] - ends[0] > 1)
    axes.set_xlabel(axis)
    axes.grid(axis="x")


def profile(canvas: Canvas, means: pd.DataFrame) -> None:
    """A line through the scales (rows) for each sound or condition (columns), scaled 0 to 1."""
    axes = canvas.subplots()
    lines = [
        axes.plot(means[name], range(len(means)), color=colour, marker=marker, markersize=5)[0]
        for name, colour, marker in zip(means, COLOURS, MARKERS, strict=False)
    ]
    _name_rows(axes, list(means.index))
    axes.set_xticks([0, 0.5, 1], ["Low", "Middle", "High"])
    axes.set_xlim(-0.04, 1.04)
    axes.grid(axis="x")
    _legend(canvas, lines, means)


def spectra(canvas: Canvas, target: Path | None, sounds: dict[str, Path]) -> None:
    """The long-term spectrum of each of two sounds, over the target's."""
    behind = _spectrum(target) if target else None
    drawn = {label: _spectrum(path) for label, path in sounds.items()}
    curves = [*drawn.values(), *filter(None, [behind])]
    top = max(level.max() for _, level in curves)
    reach = max(khz[level > top - 60].max(initial=1) for khz, level in curves)
    narrow = is_narrow(canvas)
    canvas.set_figheight(canvas.get_figheight() * (1.6 if narrow else 1))
    panels = canvas.subplots(*((2, 1) if narrow else (1, 2)), sharex=True, sharey=True)
    for axes, (label, (khz, level)), colour in zip(
        panels, drawn.items(), (BLUE, VERMILION), strict=True
    ):
        if behind:
            axes.fill_between(behind[0], behind[1] - top, -200, color="#c9ced8", linewidth=0)
        axes.plot(khz, level - top, color=colour, linewidth=0.8)
        axes.set(title=label.replace(": ", ":\n", 1), xlabel="Frequency (kHz)", ylabel="Level (dB)")
        axes.label_outer()
    panels[0].set(ylim=(-SPECTRUM_RANGE, 3), xlim=(0, 1.05 * reach))


def _spectrum(path: Path) -> tuple[Array, Array]:
    samples = read_mono(path)
    hz, power = welch(samples, RATE, nperseg=min(len(samples), SPECTRUM_FRAME), detrend=False)
    return hz / 1000, 10 * np.log10(power + 1e-24)
