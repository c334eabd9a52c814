"""How well listeners agree. A table is listeners x sounds, and sounds are the cases."""

import numpy as np
from scipy import special

from evalapp.analysis.correlation import centred_ranks
from evalapp.analysis.crossed import Crossed, components
from evalapp.analysis.estimate import NAN, TINY, Array, Estimate, Indices, mean_by, ratio
from evalapp.analysis.panel import Panel

TAILS = np.array([0.975, 0.025])
FEWEST_FOR_CEILING = 3  # listeners


def alpha(table: Array | Crossed) -> Estimate:
    """Cronbach's alpha with Feldt's interval, over the listeners who judged every sound."""
    scores = Crossed.of(table).complete_rows()
    listeners, sounds = scores.shape
    if why := _too_few(scores):
        return Estimate(n=listeners, why=why)
    total = scores.sum(axis=0).var()
    if total < TINY:
        return Estimate(n=listeners, why="every sound has the same mean")
    value = float(listeners / (listeners - 1) * (1 - scores.var(axis=1).sum() / total))
    if value > 1 - TINY:
        return Estimate(1.0, n=listeners, why="the listeners agree perfectly")
    low, high = 1 - (1 - value) * special.fdtri(sounds - 1, (sounds - 1) * (listeners - 1), TAILS)
    return Estimate(value, low, high, n=listeners)


def kendall_w(table: Array | Crossed) -> Estimate:
    """Kendall's W, corrected for ties, over the listeners who judged every sound."""
    scores = Crossed.of(table).complete_rows()
    if why := _too_few(scores):
        return Estimate(n=len(scores), why=why)
    listener = np.repeat(np.arange(len(scores)), scores.shape[1])
    ranks = centred_ranks(listener, scores.ravel(), len(scores)).reshape(scores.shape)
    value = float(ratio(ranks.mean(axis=0).var(), ranks.var(axis=1).mean()))
    return Estimate(value, n=len(scores), why="the answers do not vary" if np.isnan(value) else "")


def icc(table: Array | Crossed) -> Estimate:
    """ICC(A,1), the absolute agreement of single listeners, with McGraw and Wong's interval."""
    table = Crossed.of(table).known()
    (k, n), parts = table.size, components(table)
    if parts is None:
        return Estimate(n=k, why="it needs two listeners who judged the same two sounds")
    total = parts.rows + parts.columns + parts.residual
    if total < TINY:
        return Estimate(n=k, why="the answers do not vary")
    value, error = parts.columns / total, parts.residual
    if len(table.values) < k * n or error < TINY:
        why = "the listeners agree perfectly" if error < TINY else "the table has gaps"
        return Estimate(value, n=k, why=why)
    sounds, listeners = k * parts.columns + error, n * parts.rows + error  # mean squares
    a, b = k * value * listeners, (n * (1 + (k - 1) * value) - k * value) * error
    df = ratio((k - 1) * (n - 1) * (a + b) ** 2, (n - 1) * a**2 + b**2)
    f = special.fdtri(n - 1, df, TAILS)
    spread = k * listeners + (k * n - k - n) * error
    low, high = ratio(n * (sounds - f * error), f * spread + n * sounds)
    return Estimate(value, low, high, n=k)


def others_mean(sounds: Indices, scores: Array) -> Array:
    """For each judgement, the mean of the other listeners' scores of its sound."""
    return ratio(np.bincount(sounds, scores)[sounds] - scores, np.bincount(sounds)[sounds] - 1)


def noise_ceiling(panel: Panel) -> tuple[Array, Array]:
    """Bounds on the rho that any metric could reach, for each of a panel's answers.

    The lower sets a listener against the others' mean ranks, and the upper against everyone's.
    """
    trial, ranks = panel.answers.columns, panel.ranks
    means = others_mean(panel.sound, ranks), mean_by(panel.sound, ranks, 0)[panel.sound]
    enough = np.bincount(trial)[trial] >= FEWEST_FOR_CEILING
    lower, upper = (np.where(enough, panel.rho_with(each), NAN) for each in means)
    return lower, upper


def _too_few(scores: Array) -> str:
    if scores.shape[1] < 2:
        return "there is only one sound"
    return "fewer than two listeners judged every sound" if len(scores) < 2 else ""
