"""The weights of a sum of facets that best follows listeners, drawn towards prior weights."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls

from evalapp.analysis.estimate import TINY, Array, Indices
from evalapp.analysis.pairs import BetweenSounds
from evalapp.analysis.prediction import Prediction

SPREAD = 0.1  # the prior's standard deviation for each weight, where the weights sum to 1
ROUNDS = 30
FOLDS = 20


@dataclass(frozen=True)
class Scored:
    """Sounds that were judged on one scale: their facets, a row each, and their mean scores.

    Larger scores are further from the target, and are compared only within a group. `worth` is
    how much of an independent observation one row is.
    """

    facets: Array
    scores: Array
    groups: Indices
    worth: float = 1.0

    @classmethod
    def of(cls, prediction: Prediction) -> Self:
        """From a panel whose metrics are the facets."""
        panel = prediction.panel
        groups = panel.sounds["t"].to_numpy() * prediction.averaged
        worth = 0.5 if isinstance(prediction, BetweenSounds) else 1.0  # a pair is in two rows
        facets = np.column_stack(list(panel.metrics.values()))
        return cls(facets, panel.sign * panel.means, groups, worth)

    def only(self, rows: NDArray[np.bool_]) -> Self:
        kept = {name: getattr(self, name)[rows] for name in ("facets", "scores", "groups")}
        return replace(self, **kept)


def fit_weights(scored: Sequence[Scored], prior: Array, spread: float = SPREAD) -> Array:
    """The most probable weights that are not negative and sum to 1.

    The model is scores = slope * facets @ weights + noise, with a slope and a noise for each
    scale. Scores that follow no facet have no slope, and so leave the weights at the prior.
    """
    scales = [each for each in (_standardised(s, prior) for s in scored) if each]
    weights, slopes = prior, [1.0] * len(scales)
    for _ in range(ROUNDS):
        rows = [slope * x for slope, (x, _) in zip(slopes, scales, strict=True)]
        rows += [np.eye(len(prior)) / spread, np.full((1, len(prior)), 1e4)]
        wanted = [*(y for _, y in scales), prior / spread, [1e4]]  # the last row holds the sum
        weights = nnls(np.vstack(rows), np.concatenate(wanted))[0]
        slopes = [_slope(x @ weights, y) for x, y in scales]
    return weights / weights.sum()


def held_out(predictions: Sequence[Prediction], prior: Array) -> list[Array]:
    """Each sound's weighted sum, by weights that were fitted without its trial.

    A trial is left out of all the panels at once. Among pairs, so is every pair with its sound.
    """
    scored = [Scored.of(each) for each in predictions]
    trials = sorted({trial for each in predictions for trial in each.panel.trials})
    values = [np.empty(len(each.scores)) for each in scored]
    for fold in range(min(FOLDS, len(trials))):
        left_out = [each.panel.sounds["trial"].isin(trials[fold::FOLDS]) for each in predictions]
        rest = [
            rows.only(~_touched(prediction, out.to_numpy()))
            for prediction, rows, out in zip(predictions, scored, left_out, strict=True)
        ]
        weights = fit_weights(rest, prior)
        for each, rows, out in zip(values, scored, left_out, strict=True):
            each[out] = rows.facets[out] @ weights
    return values


def _touched(prediction: Prediction, left_out: NDArray[np.bool_]) -> NDArray[np.bool_]:
    if isinstance(prediction, BetweenSounds):
        return left_out | np.isin(prediction.other, prediction.target[left_out])
    return left_out


def _standardised(scored: Scored, prior: Array) -> tuple[Array, Array] | None:
    """Facets and scores in units of the noise, reduced to a few rows that fit alike."""
    table = np.column_stack([scored.facets, scored.scores])
    known = np.isfinite(table).all(axis=1)
    table, (_, group) = table[known], np.unique(scored.groups[known], return_inverse=True)
    counts = np.bincount(group)
    if (free := len(table) - len(counts)) < 2:
        return None
    table = table - np.array([np.bincount(group, column) / counts for column in table.T]).T[group]
    reduced = np.linalg.qr(table, mode="r")
    x, y = reduced[:, :-1], reduced[:, -1]
    sizes = np.linalg.norm(x @ prior), np.linalg.norm(y)
    if min(sizes) < TINY:
        return None
    x, y = x / sizes[0], y / sizes[1]
    # Whatever the prior misses counts as noise: a fit's own residuals vanish in a small study.
    noise = max(1 - _slope(x @ prior, y) ** 2, 0.05) / (free * scored.worth)
    return x / np.sqrt(noise), y / np.sqrt(noise)


def _slope(predicted: Array, scores: Array) -> float:
    return max(predicted @ scores, 0) / (predicted @ predicted + TINY)
