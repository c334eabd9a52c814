"""Sounds and conditions, summarised and set against each other."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special, stats

from evalapp.analysis.crossed import Crossed, crossed_difference, crossed_mean
from evalapp.analysis.estimate import (
    NAN,
    TINY,
    Array,
    Estimate,
    holm,
    ratio,
    summary_by,
    t_interval,
)
from evalapp.analysis.panel import Panel

CONSENSUS = 0.75  # the share of listeners who must agree against a metric
PRIOR_WINS = 0.5  # added to each side of every pair, or a sound that always won would score inf


def sound_summary(panel: Panel) -> pd.DataFrame:
    """Each sound's n, median, quartiles, SD and mean, with a t interval over its listeners."""
    summary = summary_by(panel.sound, panel.score, len(panel.sounds))
    quartiles = pd.Series(panel.score).groupby(panel.sound).quantile
    summary = summary.assign(q1=quartiles(0.25), q3=quartiles(0.75))
    return panel.sounds[["trial", "stimulus", "condition"]].join(summary)


def label_summary(tables: dict[str, Crossed], label: str) -> pd.DataFrame:
    """The same for listeners x trials tables, with quartiles, and an interval over both.

    `panel_low` and `panel_high` are the customary t interval on listeners' means, which holds for
    these trials and no others.
    """
    rows = []
    for name, table in tables.items():
        estimate, values = table.mean, table.values
        counts = dict(zip(("listeners", "trials"), table.size, strict=True)) | {"n": estimate.n}
        q1, median, q3 = np.percentile(values, [25, 50, 75])
        spread = {"median": median, "q1": q1, "q3": q3, "iqr": q3 - q1}
        spread["sd"] = values.std(ddof=1) if len(values) > 1 else NAN
        low, high = map(float, t_interval(table.row_means()))
        fixed_trials = {"panel_low": low, "panel_high": high}
        rows.append({label: name, **counts, **spread, **estimate.row("mean"), **fixed_trials})
    return pd.DataFrame(rows)


def differences(
    gaps: Mapping[Any, Estimate], names: Sequence[str] = ("first", "second")
) -> pd.DataFrame:
    """A family of differences, with Holm's adjustment over them all. `names` heads their keys."""
    rows = [(*key, gap.n, gap.value, gap.low, gap.high, gap.p) for key, gap in gaps.items()]
    pairs = pd.DataFrame(rows, columns=[*names, "paired", *Estimate().row("difference"), "p"])
    return pairs.assign(p_holm=holm(pairs["p"]))


def group_difference(first: pd.DataFrame, second: pd.DataFrame) -> Estimate:
    """Between the mean `value` of two groups' cells, each of a `participant` and a `trial`."""
    both = pd.concat([first, second])
    listener, trial = (pd.factorize(both[name])[0] for name in ("participant", "trial"))
    cells = Crossed(listener, trial, both["value"].to_numpy(float))
    is_first = np.arange(len(both)) < len(first)
    return crossed_difference(cells.only(is_first), cells.only(~is_first))


def independent_difference(a: Estimate, b: Estimate) -> Estimate:
    """From two intervals alone (Zou, 2007). It is too wide if the estimates share their trials."""
    gap = a.value - b.value
    below = math.hypot(a.value - a.low, b.high - b.value)
    above = math.hypot(a.high - a.value, b.value - b.low)
    margin = below if gap > 0 else above  # the one that faces zero
    p = 2 * special.ndtr(special.ndtri(0.025) * ratio(abs(gap), margin))
    return Estimate(gap, gap - below, gap + above, float(p), why=a.why or b.why)


def over_listeners(first: Crossed, second: Crossed) -> Estimate:
    """The paired t test of two tables, which holds for their trials and no others."""
    gaps = (first - second).compact().row_means()
    if len(gaps) < 2 or gaps.std() < TINY:
        return crossed_difference(first, second)
    se = gaps.std(ddof=1) / math.sqrt(len(gaps))
    return Estimate.from_error(gaps.mean(), se, len(gaps) - 1, len(gaps))


def pairwise(
    tables: Mapping[str, Crossed], pairs: Iterable[tuple[str, str]], *, one_trial: bool = False
) -> pd.DataFrame:
    """The differences between these pairs of conditions, as one family."""
    difference = over_listeners if one_trial else crossed_difference
    return differences({(a, b): difference(tables[a], tables[b]) for a, b in pairs})


def disputes(panel: Panel, metric: str) -> pd.DataFrame:
    """Pairs of sounds that most listeners put the other way round from a metric, clearest first.

    `p` is a two-sided sign test of the listeners, unadjusted: the pairs were picked for it.
    """
    rows, names = [], panel.sounds["stimulus"].to_numpy()
    for trial, table in zip(panel.trials, panel.by_trial(), strict=True):
        sounds, places = np.unique(table.columns), table.compact()
        heard, values = panel.sign * places.corner(*places.size), panel.metrics[metric][sounds]
        gaps = heard[:, :, None] - heard[:, None, :]
        against, along, judged = (gaps > 0).sum(0), (gaps < 0).sum(0), np.isfinite(gaps).sum(0)
        disputed = (values[:, None] < values) & (against >= np.maximum(CONSENSUS * judged, 3))
        for a, b in np.argwhere(disputed):
            p = min(2 * special.bdtr(along[a, b], along[a, b] + against[a, b], 0.5), 1)
            pair = (trial, names[sounds[b]], names[sounds[a]])
            rows.append((*pair, against[a, b], judged[a, b], values[b] - values[a], p))
    columns = ["trial", "listeners_choice", "metric_choice", "agreeing", "n", "metric_gap", "p"]
    found = pd.DataFrame(rows, columns=columns)
    return found.sort_values(["p", "metric_gap"], ascending=[True, False], ignore_index=True)


def screen_effect(rows: pd.DataFrame, score: str, column: str, judged: list[str]) -> Estimate:
    """The change in one sound's score for each step of a column, such as its place on screen."""
    rows = rows[[*dict.fromkeys(["participant", "trial", *judged]), column, score]].dropna()
    values = rows[[column, score]].astype(float)
    centred = values - values.groupby([rows[name] for name in judged]).transform("mean")
    spread = (centred[column] ** 2).mean()
    if not spread > TINY:
        return Estimate(why="each sound was always shown in the same way")
    slopes = centred[column] * centred[score] / spread
    listener, trial = (pd.factorize(rows[name])[0] for name in ("participant", "trial"))
    return crossed_mean(Crossed.averaging(listener, trial, slopes.to_numpy()))


def binomial(correct: Array, n: Array) -> pd.DataFrame:
    """Shares with Clopper-Pearson intervals, and the one-sided exact p of guessing."""
    low = np.where(correct > 0, stats.beta.ppf(0.025, correct, n - correct + 1), 0)
    high = np.where(correct < n, stats.beta.ppf(0.975, correct + 1, n - correct), 1)
    p = stats.binom.sf(correct - 1, n, 0.5)
    found = pd.DataFrame({"share": ratio(correct, n), "share_low": low, "share_high": high, "p": p})
    return found.where(found["share"].notna())


def bradley_terry(wins: Array) -> Array:
    """Scores in log odds, centred on zero, from how often each row beat each column."""
    import choix

    return choix.ilsr_pairwise_dense(wins + PRIOR_WINS * (1 - np.eye(len(wins))), max_iter=10_000)
