"""From a table of runs to means, 95% intervals, ANOVA and post hoc tests.

Within a comparison, every algorithm meets the same seeds and targets, so runs are paired: the ANOVA
is for repeated measures, and the post hoc tests are paired t-tests.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
import pingouin
from scipy import stats

from matcher.experiments.comparison import MEASURES, Comparison

ESTIMATE = ["evaluations", "measure", "n", "mean", "sd", "low", "high"]
COLUMNS = {
    "summary": ["comparison", "algorithm", *ESTIMATE],
    "targets": ["comparison", "target", "algorithm", *ESTIMATE],
    "anova": [
        "comparison",
        "measure",
        "f",
        "df_between",
        "df_error",
        "epsilon",
        "p",
        "eta_squared",
    ],
    "post_hoc": [
        "comparison",
        "measure",
        "first",
        "second",
        "difference",
        "low",
        "high",
        "p",
        "p_holm",
    ],
}
NOISE = 1e-9  # differences below this are rounding, however regular they are

Row = dict[str, Any]
Tables = dict[str, pd.DataFrame]


def analyse(comparisons: Sequence[Comparison], runs: pd.DataFrame) -> Tables:
    """`runs` has comparison, target, algorithm, run, evaluations, and a column for each measure."""
    rows: dict[str, list[Row]] = {name: [] for name in COLUMNS}
    for comparison in comparisons:
        own = runs[runs["comparison"] == comparison.title]
        rows["summary"] += _summarise(own, ["comparison", "algorithm"], comparison.measures)
        if len(comparison.problems) > 1:
            rows["targets"] += _summarise(own, COLUMNS["targets"][:3], comparison.measures)
        for measure in comparison.tested:
            scores = own.pivot(index=["target", "run"], columns="algorithm", values=measure)
            scores = scores[own["algorithm"].unique()].reset_index(drop=True).astype(float)
            if min(scores.shape) > 1:
                place = {"comparison": comparison.title, "measure": measure}
                rows["anova"].append(place | anova(scores))
                rows["post_hoc"] += [place | row for row in post_hoc(scores)]
    tables = {name: pd.DataFrame(rows[name], columns=columns) for name, columns in COLUMNS.items()}
    return {"runs": runs, **tables}


def _summarise(runs: pd.DataFrame, by: list[str], measures: Sequence[str]) -> Iterator[Row]:
    for place, own in runs.groupby(by, sort=False):
        for measure in measures:
            values = own[measure].dropna().astype(float)
            low, high = (share_interval if MEASURES[measure].is_count else mean_interval)(values)
            estimate = len(values), values.mean(), values.std(), low, high
            cells = (*place, own["evaluations"].mean(), measure, *estimate)
            yield dict(zip(by + ESTIMATE, cells, strict=True))


def mean_interval(values: pd.Series) -> tuple[float, float]:
    """Student's 95% interval, undefined for fewer than two values."""
    margin = stats.t.ppf(0.975, len(values) - 1) * values.sem()
    return values.mean() - margin, values.mean() + margin


def share_interval(hits: pd.Series) -> tuple[float, float]:
    """Wilson's 95% interval, which stays honest at 0 or 30 out of 30."""
    return stats.binomtest(int(hits.sum()), len(hits)).proportion_ci(method="wilson")


def anova(scores: pd.DataFrame) -> Row:
    """Of a column an algorithm and a row a run, with Greenhouse and Geisser's correction.

    Written out because pingouin's refuses two runs, and scores that never vary.
    """
    x = scores.to_numpy()
    n, k = x.shape
    effects = x.mean(axis=0) - x.mean()
    residuals = x - x.mean(axis=1, keepdims=True) - effects
    row: Row = {"df_between": k - 1, "df_error": (k - 1) * (n - 1)}
    if np.abs(residuals).max() < NOISE:
        return row
    scatter = residuals.T @ residuals
    between, error = n * np.square(effects).sum(), scatter.trace()
    f = (n - 1) * between / error
    epsilon = error**2 / ((k - 1) * np.square(scatter).sum())
    p = stats.f.sf(f, epsilon * row["df_between"], epsilon * row["df_error"])
    return row | {"f": f, "epsilon": epsilon, "p": p, "eta_squared": between / (between + error)}


def post_hoc(scores: pd.DataFrame) -> list[Row]:
    """Every pair's mean difference, its interval, and its p before and after Holm's correction."""
    rows = []
    for first, second in combinations(scores.columns, 2):
        differences = scores[first] - scores[second]
        low, high = mean_interval(differences)
        p = stats.ttest_1samp(differences, 0).pvalue if differences.std() > NOISE else np.nan
        place = {"first": first, "second": second}
        rows.append(place | {"difference": differences.mean(), "low": low, "high": high, "p": p})
    corrected = pingouin.multicomp([row["p"] for row in rows], method="holm")[1]
    return [row | {"p_holm": p} for row, p in zip(rows, corrected, strict=True)]
