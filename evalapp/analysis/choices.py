"""Forced choices: telling two sounds apart, and preferring one to the other."""

import numpy as np
import pandas as pd
from scipy import stats

from evalapp.analysis.estimate import Array, ratio

PRIOR_WINS = 0.5  # added to each side of every pair, or a sound that always won would score inf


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
