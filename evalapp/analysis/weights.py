"""The weights of a sum of facets that best follows listeners, drawn towards prior weights.

Every method's answers come down to comparisons: which of two sounds was put further from the
target. Fitting those, and not the scores, assumes nothing of a scale. A line through mean ranks
would favour whichever facet happens to rise most evenly.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, sparse, special
from threadpoolctl import ThreadpoolController

from evalapp.analysis.estimate import SEED, TINY, Array, Indices
from evalapp.analysis.pairs import BetweenSounds
from evalapp.analysis.panel import Panel
from evalapp.analysis.prediction import Prediction

SPREAD = 0.1  # the prior's standard deviation for each weight, where the weights sum to 1
SLOPE_SPREAD = 20  # in log odds for a typical difference; finite, for answers with no errors
RIVALS = 12  # in a large group, a sound is compared with this many on either side
EVIDENCE = 2  # comparisons' worth in each sound, however many it is in: they are not independent
FOLDS = 20


@dataclass(frozen=True)
class Comparisons:
    """`facets` has a row for each sound, and `pairs` two rows of the numbers of compared sounds.

    `shares` says how many of the listeners put the first of a pair further from the target, and
    `worth` how much of an independent observation a pair is.
    """

    facets: Array
    pairs: Indices
    shares: Array
    worth: float

    @classmethod
    def of(cls, prediction: Prediction) -> Self:
        """From a panel whose metrics are the facets."""
        panel = prediction.panel
        facets = np.column_stack(list(panel.metrics.values()))
        known = np.flatnonzero(np.isfinite(facets.sum(axis=1) + panel.means))
        groups = panel.sounds["t"].to_numpy() * prediction.averaged
        pairs = np.hstack([np.empty((2, 0), int), *_pairs(known, groups[known])])
        sounds = len(known) / (2 if isinstance(prediction, BetweenSounds) else 1)  # in two trials
        worth = min(EVIDENCE * sounds / max(pairs.shape[1], 1), 1)
        return cls(facets, pairs, _shares(panel, pairs), worth)

    def without(self, sounds: NDArray[np.bool_]) -> Self:
        kept = ~sounds[self.pairs].any(axis=0)
        return replace(self, pairs=self.pairs[:, kept], shares=self.shares[kept])


def _pairs(sounds: Indices, groups: Indices) -> Iterator[Indices]:
    """Each sound with all the others of its group, or with its neighbours in a shuffled ring."""
    rng = np.random.default_rng(SEED)
    for group in np.split(sounds, np.flatnonzero(np.diff(groups)) + 1):
        if len(group) <= 2 * RIVALS + 1:
            yield group[np.array(np.triu_indices(len(group), 1))]
        else:
            ring = rng.permutation(group)
            yield from (np.stack([ring, np.roll(ring, step)]) for step in range(1, RIVALS + 1))


def _shares(panel: Panel, pairs: Indices) -> Array:
    """Of the listeners who told the two apart, or by the means if nobody judged both."""
    places, shape = (panel.sound, panel.listener), (len(panel.sounds), len(panel.listeners))
    scores, judged = (
        sparse.csr_array((values, places), shape)
        for values in (panel.distances, np.ones(len(panel.distances)))
    )
    first, second = pairs
    both = judged[first] * judged[second]
    votes = ((scores[first] - scores[second]) * both).sign()
    lean = votes.sum(axis=1) / np.maximum(abs(votes).sum(axis=1), 1)
    by_means = np.sign(panel.sign * (panel.means[first] - panel.means[second]))
    return (1 + np.where(both.sum(axis=1) > 0, lean, by_means)) / 2


# On matrices this small, threads only wait for each other: ten times as long on a busy machine.
@ThreadpoolController().wrap(limits=1, user_api="blas")
def fit_weights(compared: Sequence[Comparisons], prior: Array, spread: float = SPREAD) -> Array:
    """The most probable weights that are not negative and sum to 1.

    The log odds of a comparison are a slope times the difference of the weighted sums, as in the
    Bradley-Terry model, with a slope for each panel. Answers that follow no facet have no slope,
    and so leave the weights at the prior.
    """
    panels = []
    for each in compared:
        gaps = np.subtract(*each.facets[each.pairs])
        if (size := np.linalg.norm(gaps @ prior)) > TINY:
            panels.append((gaps * np.sqrt(len(gaps)) / size, each.shares, each.worth))
    count, total = len(prior), 1 + sum(worth * len(shares) for _, shares, worth in panels)
    centre = np.r_[prior, np.zeros(len(panels))]
    spreads = np.r_[np.full(count, spread), np.full(len(panels), SLOPE_SPREAD)]

    def surprise(point: Array) -> tuple[float, Array]:
        """Minus the log of the posterior, and its gradient."""
        deviations = (point - centre) / spreads
        value, gradient = deviations @ deviations / 2, deviations / spreads
        for place, (gaps, shares, worth) in enumerate(panels, count):
            sums = gaps @ point[:count]
            odds = point[place] * sums
            errors = worth * (special.expit(odds) - shares)
            value += worth * (np.logaddexp(0, odds) - shares * odds).sum()
            gradient[:count] += point[place] * (errors @ gaps)
            gradient[place] += errors @ sums
        return value / total, gradient / total

    found = optimize.minimize(
        surprise,
        np.r_[prior, np.full(len(panels), 2.0)],
        jac=True,
        method="SLSQP",
        bounds=optimize.Bounds(0, np.inf),
        constraints=optimize.LinearConstraint(np.arange(len(centre)) < count, 1, 1),
        options={"ftol": 1e-11, "maxiter": 500},
    )
    return np.maximum(found.x[:count], 0)


def held_out(predictions: Sequence[Prediction], prior: Array) -> list[Array]:
    """Each sound's weighted sum, by weights that were fitted without its trial.

    A trial is left out of all the panels at once. Among pairs, so is every pair with its sound.
    """
    compared = [Comparisons.of(each) for each in predictions]
    trials = sorted({trial for each in predictions for trial in each.panel.trials})
    values = [np.empty(len(each.facets)) for each in compared]
    for fold in range(min(FOLDS, len(trials))):
        names = trials[fold::FOLDS]
        left_out = [each.panel.sounds["trial"].isin(names).to_numpy() for each in predictions]
        touched = map(_touched, predictions, left_out)
        weights = fit_weights(list(map(Comparisons.without, compared, touched)), prior)
        for sums, each, out in zip(values, compared, left_out, strict=True):
            sums[out] = each.facets[out] @ weights
    return values


def _touched(prediction: Prediction, left_out: NDArray[np.bool_]) -> NDArray[np.bool_]:
    if isinstance(prediction, BetweenSounds):
        return left_out | np.isin(prediction.other, prediction.target[left_out])
    return left_out
