"""Sounds and conditions, summarised and set against each other."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy import special, stats

from evalapp.analysis.crossed import crossed_difference, crossed_mean
from evalapp.analysis.estimate import TINY, Array, Estimate, holm, mean, ratio, t_interval
from evalapp.analysis.panel import Panel

CONSENSUS = 0.75  # the share of listeners who must agree against a metric
PRIOR_WINS = 0.5  # added to each side of every pair, or a sound that always won would score inf


def sound_summary(panel: Panel) -> pd.DataFrame:
    """Each sound's n, median, SD and mean, with a t interval over its listeners."""
    scores = panel.by_sound(panel.scores)
    frame, (low, high) = pd.DataFrame(scores), t_interval(scores)
    return panel.sounds[["trial", "stimulus", "condition"]].assign(
        n=frame.count(),
        median=frame.median(),
        sd=frame.std(),
        mean=frame.mean(),
        mean_low=low,
        mean_high=high,
    )


def label_summary(tables: dict[str, Array], label: str) -> pd.DataFrame:
    """The same for listeners x trials tables, with an interval over both.

    `panel_low` and `panel_high` are the customary t interval on listeners' means, which holds for
    these trials and no others.
    """
    rows = []
    for name, table in tables.items():
        seen = np.isfinite(table)
        estimate, values = crossed_mean(table), pd.Series(table[seen])
        counts = {"listeners": seen.any(axis=1).sum(), "trials": seen.any(axis=0).sum()}
        spread = {"n": estimate.n, "median": values.median(), "sd": values.std()}
        low, high = map(float, t_interval(mean(table, 1)))
        fixed_trials = {"panel_low": low, "panel_high": high}
        rows.append({label: name, **counts, **spread, **estimate.row("mean"), **fixed_trials})
    return pd.DataFrame(rows)


def pairwise(tables: dict[str, Array]) -> pd.DataFrame:
    """Every difference between two conditions, with Holm's adjustment over them all."""
    gaps = {(a, b): crossed_difference(tables[a], tables[b]) for a, b in combinations(tables, 2)}
    pairs = pd.DataFrame(
        {"first": a, "second": b, "paired": gap.n, **gap.row("difference"), "p": gap.p}
        for (a, b), gap in gaps.items()
    )
    return pairs.assign(p_holm=holm(pairs["p"]))


def disputes(panel: Panel, metric: str) -> pd.DataFrame:
    """Pairs of sounds that most listeners put the other way round from a metric, clearest first.

    `p` is a two-sided sign test of the listeners, unadjusted: the pairs were picked for it.
    """
    rows = []
    distances = panel.distances
    for t, names in panel.sounds.groupby("t")["stimulus"].agg(list).items():
        values, heard = panel.metrics[metric][t], distances[:, t]
        gaps = heard[:, :, None] - heard[:, None, :]
        against, along, judged = (gaps > 0).sum(0), (gaps < 0).sum(0), np.isfinite(gaps).sum(0)
        disputed = (values[:, None] < values) & (against >= np.maximum(CONSENSUS * judged, 3))
        for a, b in np.argwhere(disputed):
            p = min(2 * special.bdtr(along[a, b], along[a, b] + against[a, b], 0.5), 1)
            pair = (panel.trials[t], names[b], names[a])
            rows.append((*pair, against[a, b], judged[a, b], values[b] - values[a], p))
    columns = ["trial", "listeners_choice", "metric_choice", "agreeing", "n", "metric_gap", "p"]
    found = pd.DataFrame(rows, columns=columns)
    return found.sort_values(["p", "metric_gap"], ascending=[True, False], ignore_index=True)


def screen_effect(rows: pd.DataFrame, score: str, column: str, judged: list[str]) -> Estimate:
    """The change in one sound's score for each step of a column, such as its place on screen."""
    rows = rows.dropna(subset=[score, column])
    values = rows[[column, score]].astype(float)
    centred = values - values.groupby([rows[name] for name in judged]).transform("mean")
    spread = (centred[column] ** 2).mean()
    if not spread > TINY:
        return Estimate(why="each sound was always shown in the same way")
    slopes = centred[column] * centred[score] / spread
    cells = slopes.groupby([rows["participant"], rows["trial"]]).mean().unstack()
    return crossed_mean(cells.to_numpy(float))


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
