"""How often two groups of simulated listeners are called different, on the newer methods.

    python -m benchmarks.groups [STUDIES]

benchmarks/coverage.py does the same for rankings and ratings.
"""

import sys
from random import Random

import numpy as np
from scipy.spatial.distance import cdist

from benchmarks.fitting import rated
from benchmarks.threshold import LADDERS, analysed, tracks
from evalapp.analysis.comparisons import group_difference
from evalapp.reports.groups import Split

LADDER = LADDERS["12 rungs, 0.01 to 0.5"]


def thresholds(rng, listeners, trials, ratio):
    """The p of two groups whose thresholds are in this ratio."""
    random, groups = Random(rng.random()), {}
    targets = 0.07 * rng.lognormal(0, 0.25, trials)
    for name, factor in (("a", 1), ("b", ratio)):
        rows = tracks(LADDER, factor * targets * rng.lognormal(0, 0.25, (listeners, 1)), random)
        groups[name] = analysed(rows.assign(participant=name + rows["participant"]))
    return Split("group", ["the threshold"], groups, 3).gaps["p"][0]


def dissimilarities(rng, sizes, ratio):
    """The p of two groups, of which one gives `ratio` times the weight to what a metric lacks."""
    points, tables = rng.normal(size=(14, 3)), []
    for name, listeners, weight in zip("ab", sizes, (1, ratio), strict=True):
        heard = (points * [1, 1, weight] * rng.lognormal(0, 0.2, 3) for _ in range(listeners))
        ratings = np.array([cdist(own, own) for own in heard])
        errors = np.triu(rng.normal(0, 0.7, ratings.shape), 1)
        metric = {"metric": cdist(points[:, :2], points[:, :2])}
        prediction = rated(ratings + errors + errors.swapaxes(1, 2), metric)
        cells = prediction.panel.named(prediction.cells("metric"))
        tables.append(cells.assign(participant=name + cells["participant"]))
    return group_difference(*tables).p


DESIGNS = {
    "Thresholds, 8 and 8 listeners, 1 target": (thresholds, 8, 1),
    "Thresholds, 8 and 8 listeners, 4 targets": (thresholds, 8, 4),
    "Dissimilarities, 10 and 10 listeners, 14 sounds": (dissimilarities, (10, 10)),
    "Dissimilarities, 4 and 16 listeners, 14 sounds": (dissimilarities, (4, 16)),
}


def main(studies=1000):
    rng = np.random.default_rng(0)
    print("| Design | Equal groups differ | Groups that differ twofold do |")
    for name, (study, *design) in DESIGNS.items():
        equal, twofold = (
            np.mean([study(rng, *design, ratio) < 0.05 for _ in range(count)])
            for ratio, count in ((1, studies), (2, studies // 10))
        )
        print(f"| {name} | {equal:.1%} | {twofold:.0%} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
