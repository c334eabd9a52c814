"""How well listeners agree. Each function takes listeners x sounds, and sounds are the cases."""

import numpy as np
import pandas as pd
from scipy import special

from evalapp.analysis.correlation import midranks, spearman
from evalapp.analysis.crossed import components, occupied
from evalapp.analysis.estimate import NAN, TINY, Array, Estimate, mean, ratio

TAILS = np.array([0.975, 0.025])


def alpha(scores: Array) -> Estimate:
    """Cronbach's alpha with Feldt's interval, over the listeners who judged every sound."""
    import pingouin

    scores = _complete(scores)
    listeners, sounds = scores.shape
    if why := _too_few(scores):
        return Estimate(n=listeners, why=why)
    if scores.sum(axis=0).var() < TINY:
        return Estimate(n=listeners, why="every sound has the same mean")
    value = float(pingouin.cronbach_alpha(pd.DataFrame(scores.T))[0])
    if value > 1 - TINY:
        return Estimate(1.0, n=listeners, why="the listeners agree perfectly")
    # pingouin rounds its own interval.
    low, high = 1 - (1 - value) * special.fdtri(sounds - 1, (sounds - 1) * (listeners - 1), TAILS)
    return Estimate(value, low, high, n=listeners)


def kendall_w(scores: Array) -> Estimate:
    """Kendall's W, corrected for ties, over the listeners who judged every sound."""
    scores = _complete(scores)
    if why := _too_few(scores):
        return Estimate(n=len(scores), why=why)
    ranks = midranks(scores)
    value = float(ratio(ranks.mean(axis=0).var(), ranks.var(axis=1).mean()))
    return Estimate(value, n=len(scores), why="the answers do not vary" if np.isnan(value) else "")


def icc(scores: Array) -> Estimate:
    """ICC(A,1), the absolute agreement of single listeners, with McGraw and Wong's interval."""
    scores = occupied(scores)
    k, n = scores.shape
    parts = components(scores) if min(k, n) > 1 else None
    if parts is None:
        return Estimate(n=k, why="it needs two listeners who judged the same two sounds")
    total = parts.rows + parts.columns + parts.residual
    if total < TINY:
        return Estimate(n=k, why="the answers do not vary")
    value, error = parts.columns / total, parts.residual
    if np.isnan(scores).any() or error < TINY:
        why = "the listeners agree perfectly" if error < TINY else "the table has gaps"
        return Estimate(value, n=k, why=why)
    sounds, listeners = k * parts.columns + error, n * parts.rows + error  # mean squares
    a, b = k * value * listeners, (n * (1 + (k - 1) * value) - k * value) * error
    df = ratio((k - 1) * (n - 1) * (a + b) ** 2, (n - 1) * a**2 + b**2)
    f = special.fdtri(n - 1, df, TAILS)
    spread = k * listeners + (k * n - k - n) * error
    low, high = ratio(n * (sounds - f * error), f * spread + n * sounds)
    return Estimate(value, low, high, n=k)


def against_the_rest(scores: Array) -> Array:
    """Each listener's rho with the mean of the others. Listeners are the first axis."""
    others = ratio(np.nansum(scores, axis=0) - scores, np.isfinite(scores).sum(axis=0) - 1)
    return spearman(scores, others)


def noise_ceiling(scores: Array) -> tuple[Array, Array]:
    """Bounds on the rho that any metric could reach, for each listener and trial.

    The lower sets a listener against the others' mean ranks, and the upper against everyone's.
    """
    ranks = midranks(scores)
    enough = np.isfinite(ranks).any(axis=-1).sum(axis=0) >= 3
    lower, upper = against_the_rest(ranks), spearman(ranks, mean(ranks, 0))
    return np.where(enough, lower, NAN), np.where(enough, upper, NAN)


def _complete(scores: Array) -> Array:
    scores = occupied(scores)
    return scores[np.isfinite(scores).all(axis=1)]


def _too_few(scores: Array) -> str:
    if scores.shape[1] < 2:
        return "there is only one sound"
    return "fewer than two listeners judged every sound" if len(scores) < 2 else ""
