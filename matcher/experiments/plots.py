"""A comparison's figure: convergence beside the means and their intervals."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from matcher.evolution.run import Floats
from matcher.experiments.comparison import CURVE_POINTS, MEASURES, Comparison

SMALLEST_GAP = 1e-6


def mean_curve(histories: Sequence[Floats]) -> Floats:
    """Rows of evaluations and the mean best error by then. A run that ends early holds its last."""
    start, end = max(h[0, 0] for h in histories), max(h[-1, 0] for h in histories)
    grid = np.unique(np.geomspace(start, end, CURVE_POINTS).round())
    errors = [h[h[:, 0].searchsorted(grid, side="right") - 1, 1] for h in histories]
    return np.column_stack([grid, np.mean(errors, axis=0)])


def plot_comparison(
    comparison: Comparison, curves: Mapping[str, Floats], summary: pd.DataFrame, path: Path
) -> None:
    """The right panel is also the legend of the left."""
    measure = comparison.tested[0]
    means = summary[summary["measure"] == measure].set_index("algorithm")
    figure = Figure(figsize=(10, max(3.4, 1 + 0.27 * len(curves))), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=(3, 2))
    styles = cycle((colormaps["tab10"](i), dash) for dash in ("-", "--", ":") for i in range(10))
    for row, ((label, curve), (colour, dash)) in enumerate(
        zip(curves.items(), styles, strict=False)
    ):
        left.plot(curve[:, 0], np.maximum(curve[:, 1], SMALLEST_GAP), dash, color=colour)
        right.plot(
            means.loc[label, ["low", "high"]].to_numpy(float), [row, row], dash, color=colour
        )
        right.plot(means.loc[label, "mean"], row, "o", color=colour)
    _label_convergence(left, on_function="average" not in comparison.measures)
    right.set_yticks(range(len(curves)), [label.replace(",", ", ") for label in curves], size=9)
    right.set(
        ylim=(len(curves) - 0.5, -0.5), xlabel=f"{MEASURES[measure].label}: mean, 95% interval"
    )
    for axes in (left, right):
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    figure.savefig(path, dpi=130)


def _label_convergence(axes: Axes, *, on_function: bool) -> None:
    if on_function:
        axes.set(ylabel="Mean gap to the highest peak", xscale="log", yscale="log")
    else:
        axes.set(ylabel="Mean best error", xlim=0, ylim=0)
        axes.locator_params(axis="x", nbins=5)
    axes.set_xlabel("Evaluations")
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
