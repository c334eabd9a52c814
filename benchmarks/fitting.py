"""How often fits and tests of pairs are right, in simulation: `python -m benchmarks.fitting [SET]`.

Simulated listeners rank the stimuli of a set by known weights of the facets, or at random. The
set is SET, or else 20 graded ladders of contrived targets, whose facets rise together and so are
hard to tell apart. Others rate pairs of points in a space. Takes about five minutes.
"""

import sys
import tempfile
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

import matcher
from evalapp.analysis.pairs import BetweenSounds
from evalapp.analysis.panel import Panel
from evalapp.analysis.prediction import Prediction, WithinTrials
from evalapp.analysis.weights import Comparisons, fit_weights, held_out
from matcher.sound.timbre import FACETS, WEIGHTS

SHIPPED = np.array(list(WEIGHTS.values()))
LEADING = 0.5  # the weight of the facet that simulated listeners attend to most
NOISE = 0.1  # of their judgements, where a typical difference between instruments is 1


def ranked(facets: np.ndarray, seen: np.ndarray) -> WithinTrials:
    """Rankings of what listeners x trials x sounds seem to be, given trials x sounds x facets."""
    listener, trial, sound = np.indices(seen.shape).reshape(3, -1).astype(str)
    rows = pd.DataFrame({"participant": listener, "trial": trial, "stimulus": sound})
    rows[list(FACETS)] = np.tile(facets.reshape(-1, len(FACETS)), (len(seen), 1))
    rows = rows.assign(condition="", rank=seen.argsort().argsort().ravel())
    return WithinTrials(Panel.of(rows, "rank", 1, dict.fromkeys(FACETS, 1)))


def recovers(facets: np.ndarray, leading: int, rng: np.random.Generator) -> bool:
    """Whether a fit to 12 listeners gives most weight to the facet that they do."""
    weights = rng.dirichlet(np.full(len(FACETS), 4))
    weights[leading] = 0
    weights *= (1 - LEADING) / weights.sum()
    weights[leading] = LEADING
    seen = facets @ weights + rng.normal(0, NOISE, (12, *facets.shape[:2]))
    return fit_weights([Comparisons.of(ranked(facets, seen))], SHIPPED).argmax() == leading


def called_predictive(prediction: Prediction) -> bool:
    [values] = held_out([prediction], SHIPPED)
    panel = replace(prediction.panel, metrics={"fitted": values})
    return bool(type(prediction)(panel).rho("fitted").low > 0)


def rated(ratings: np.ndarray, metrics: dict[str, np.ndarray]) -> BetweenSounds:
    """From listeners x sounds x sounds, with NaN where nobody rated, and square metrics."""
    listener, target, sound = np.nonzero(
        np.isfinite(ratings) & ~np.eye(ratings.shape[1], dtype=bool)
    )
    names = {"participant": listener, "trial": target, "stimulus": sound}
    rows = pd.DataFrame(names).astype(str).assign(condition="")
    rows = rows.assign(rating=ratings[listener, target, sound])
    rows = rows.assign(**{name: square[target, sound] for name, square in metrics.items()})
    return BetweenSounds(Panel.of(rows, "rating", 1, dict.fromkeys(metrics, 1)))


def pairs_study(
    listeners: int, sounds: int, rng: np.random.Generator, share: float = 1
) -> BetweenSounds:
    """Listeners who each weigh three dimensions in their own way, and rate a share of the pairs.

    The metric `partial` knows two of the dimensions, and `useless` knows three others.
    """
    points, others = rng.normal(size=(2, sounds, 3))
    ratings = np.array([cdist(*[points * rng.lognormal(0, 0.2, 3)] * 2) for _ in range(listeners)])
    errors = np.where(rng.random(ratings.shape) < share, rng.normal(0, 0.7, ratings.shape), np.nan)
    errors = np.triu(errors, 1)
    metrics = {"partial": cdist(points[:, :2], points[:, :2]), "useless": cdist(others, others)}
    return rated(ratings + errors + errors.transpose(0, 2, 1), metrics)


def ladders(folder: str | None) -> np.ndarray:
    with tempfile.TemporaryDirectory() as scratch:
        if not folder:
            recipe = matcher.Recipe(contrived=20, models="dynamic-2", seconds=0.5, choose="ladder")
            matcher.run_batch(recipe, folder := f"{scratch}/set", workers=1)
        trials = matcher.read_manifest(folder).trials
    return np.array([[[s.metrics[name] for name in FACETS] for s in t.stimuli] for t in trials])


def main(folder: str | None) -> None:
    facets, rng = ladders(folder), np.random.default_rng(0)
    print(f"The leading facet is recovered by 12 listeners and {len(facets)} trials, of 50 runs:")
    for leading, name in enumerate(FACETS):
        print(f"  {name}: {np.mean([recovers(facets, leading, rng) for _ in range(50)]):.0%}")
    print("A metric fitted to random answers is called predictive, of 400 runs:")
    for listeners, trials in [(12, 20), (12, 6), (4, 10)]:
        own = facets[:trials]
        answers = rng.normal(size=(400, listeners, *own.shape[:2]))
        share = np.mean([called_predictive(ranked(own, seen)) for seen in answers])
        print(f"  {listeners} listeners by {len(own)} trials: {share:.1%}")
    print("Ratings of pairs, of 300 runs:")
    for listeners, sounds, share in [(12, 16, 1), (1, 16, 1), (6, 8, 1), (12, 24, 0.15)]:
        studies = [pairs_study(listeners, sounds, rng, share) for _ in range(300)]
        small = np.mean([each.p("useless") < 0.05 for each in studies])
        above = np.mean([each.rho("useless").low > 0 for each in studies])
        rhos = [each.rho("partial") for each in studies]
        truth = np.mean([rho.value for rho in rhos])
        covered = np.mean([rho.low <= truth <= rho.high for rho in rhos])
        print(
            f"  {listeners} listeners, {sounds} sounds, {share:.0%} of pairs each: a useless "
            f"metric has p < 0.05 in {small:.1%} and an interval above 0 in {above:.1%}; "
            f"intervals of a good one cover {covered:.1%}"
        )


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else None)
