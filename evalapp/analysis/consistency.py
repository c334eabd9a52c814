"""How listeners answer, whatever they hear: consistency on repeats, and the pull of the screen."""

import numpy as np
import pandas as pd

from evalapp.analysis.correlation import spearman
from evalapp.analysis.crossed import crossed_mean
from evalapp.analysis.estimate import TINY, Estimate


def retest(rows: pd.DataFrame, score: str, judged: list[str]) -> pd.DataFrame:
    """By listener: the judgements made twice, their rho, and their mean absolute change.

    `judged` names the columns that tell one judgement from another.
    """
    keys = ["participant", *judged]
    repeated = rows["role"] == "repeat"
    if not repeated.any():
        return pd.DataFrame()
    first, second = (rows[which].groupby(keys)[score].mean() for which in (~repeated, repeated))
    pairs = pd.concat({"first": first, "second": second}, axis=1).dropna().droplevel(judged)
    if pairs.empty:
        return pd.DataFrame()
    wide = pairs.set_index(pairs.groupby(level=0).cumcount(), append=True).unstack()
    count = wide["first"].count(axis=1)
    rho = spearman(wide["first"].to_numpy(float), wide["second"].to_numpy(float))
    change = (wide["first"] - wide["second"]).abs().mean(axis=1)
    return pd.DataFrame(
        {"retest_n": count, "retest_rho": np.where(count > 2, rho, np.nan), "retest_change": change}
    )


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
