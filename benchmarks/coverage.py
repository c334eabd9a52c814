"""Do the report's intervals cover, and do its tests keep their level? Seeded; a few minutes.

    python -m benchmarks.coverage [STUDIES]

Simulated listeners rank five sounds a trial. They perceive the metric's order, plus a distortion of
each trial that they all share, plus noise of their own. Exits non-zero if a figure misses its aim.
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import special

from evalapp.analysis.comparisons import independent_difference, pairwise
from evalapp.analysis.correlation import spearman
from evalapp.analysis.crossed import Crossed, cautious, crossed_difference, crossed_mean
from evalapp.analysis.estimate import Array, Estimate, t_quantile
from evalapp.analysis.prediction import AcrossSounds, WithinTrials
from tests.panels import panel_of

SOUNDS = 5
LADDER = np.arange(SOUNDS, dtype=float)
SIZES = ((6, 5), (20, 5), (12, 12), (20, 20))
LEAST_COVERAGE, LEVEL = 0.92, 0.05

Rng = np.random.Generator


@dataclass(frozen=True)
class World:
    """Sizes are in steps of the ladder. A share `poor` of trials is distorted far more."""

    distortion: float
    noise: float
    signal: float = 1
    skew: float = 0
    poor: float = 0
    dropouts: float = 0

    def perceived(self, rng: Rng, listeners: int, trials: int) -> Array:
        size = self.distortion * np.exp(self.skew * rng.normal(size=(trials, 1)))
        size = np.where(rng.random((trials, 1)) < self.poor, 2.5, size)
        shared = self.signal * LADDER + size * rng.normal(size=(trials, SOUNDS))
        acuity = self.noise * np.exp(0.3 * rng.normal(size=(listeners, 1, 1)))
        heard = shared + acuity * rng.normal(size=(listeners, trials, SOUNDS))
        leaves = rng.random((listeners, 1)) < self.dropouts
        finished = np.where(leaves, rng.integers(1, trials, (listeners, 1)), trials)
        heard[rng.random((listeners, trials)).argsort(axis=1) >= finished] = np.nan
        return heard


MIDDLING = World(1.2, 1.2)
SKEWED = World(0.4, 0.4, skew=0.8)
WORLDS = {
    "middling": MIDDLING,
    "middling, 40% drop out": replace(MIDDLING, dropouts=0.4),
    "useless metric": World(1.4, 1, signal=0),
    "near 1, even": World(0.5, 0.4),
    "near 1, skewed": SKEWED,
    "near 1, skewed, 40% drop out": replace(SKEWED, dropouts=0.4),
    "near 1, 15% poor trials": World(0.25, 0.4, poor=0.15),
}


def on_fishers_z(rho: Estimate) -> Estimate:
    """The crossed interval, carried to Fisher's z by the delta method."""
    if rho.interval is None or abs(rho.value) == 1:
        return rho
    margin = (rho.high - rho.low) / 2 / (1 - rho.value**2)
    low, high = np.tanh(np.arctanh(rho.value) + np.array([-margin, margin]))
    return replace(rho, low=low, high=high)


def korn_graubard(rho: Estimate, *, capped: bool = True) -> Estimate:
    """Clopper and Pearson's interval for (1 + rho) / 2, at the crossed error's effective size."""
    share = (1 + rho.value) / 2
    size = share * (1 - share) / (rho.se / 2) ** 2 if rho.se > 0 else rho.n
    size = (min(size, rho.n) if capped else size) * (
        t_quantile(rho.n - 1) / t_quantile(rho.df)
    ) ** 2
    low = special.betaincinv(size * share, size * (1 - share) + 1, 0.025)
    high = special.betaincinv(size * share + 1, size * (1 - share), 0.975) if share < 1 else 1
    return replace(rho, low=2 * low - 1, high=2 * high - 1)


# Published intervals with no constants of ours. Their widths are given relative to the report's.
RIVALS: dict[str, Callable[[Estimate], Estimate]] = {
    "plain": lambda rho: rho.within(-1, 1),
    "z": on_fishers_z,
    "KG": korn_graubard,
    "KG uncapped": partial(korn_graubard, capped=False),
}


def summary(estimates: list[Estimate], truth: float) -> tuple[float, float]:
    """The share of intervals that cover, and their mean width. One that is undefined misses."""
    low, high = np.array([(each.low, each.high) for each in estimates]).T
    return ((low <= truth) & (truth <= high)).mean(), np.nanmean(high - low)


def mean_rho(studies: int, rng: Rng) -> Iterator[dict[str, object]]:
    for name, world in WORLDS.items():
        truth = np.mean(
            [np.nanmean(spearman(world.perceived(rng, 40, 200), LADDER)) for _ in range(150)]
        )
        for size in SIZES:
            tables = spearman(
                np.array([world.perceived(rng, *size) for _ in range(studies)]), LADDER
            )
            crossed = [crossed_mean(table) for table in tables]
            covered, width = summary([cautious(each) for each in crossed], truth)
            rivals = {}
            for rival, interval in RIVALS.items():
                covers, own = summary(list(map(interval, crossed)), truth)
                rivals |= {f"{rival} covers": covers, f"{rival} width": own / width}
            yield row(name, size, truth, covered, width, crossed) | rivals


def row(
    name: str,
    size: tuple[int, int],
    truth: float,
    covered: float,
    width: float,
    all_: list[Estimate],
) -> dict[str, object]:
    """`x ideal` sets the width against the range that holds 95% of the estimates themselves."""
    ideal = np.ptp(np.nanquantile([each.value for each in all_], [0.025, 0.975]))
    design = {"world": name, "listeners x trials": "{} x {}".format(*size), "true rho": truth}
    return design | {"covers": covered, "width": width, "x ideal": width / ideal}


def rated(rng: Rng, listeners: int, trials: int, sounds: int, signal: float) -> AcrossSounds:
    """Ratings in which the sounds of a trial are alike, both to the metric and to listeners."""
    metric, other = rng.normal(size=(2, trials, 1)) + rng.normal(size=(2, trials, sounds))
    ratings = signal * metric + other + rng.normal(size=(listeners, trials, sounds))
    return AcrossSounds(panel_of(ratings + rng.normal(size=(listeners, 1, 1)), metric=metric))


def rho_across_sounds(studies: int, rng: Rng) -> Iterator[dict[str, object]]:
    for listeners, trials, sounds in ((12, 12, 1), (12, 6, 4), (20, 20, 4)):
        vast = rated(rng, listeners, 50_000, sounds, 1)
        truth = float(spearman(vast.means, vast.metrics["metric"]))
        rhos = [rated(rng, listeners, trials, sounds, 1).rho("metric") for _ in range(studies)]
        name = f"ratings, {sounds} a trial"
        yield row(name, (listeners, trials), truth, *summary(rhos, truth), rhos)


def useless_metric(rng: Rng, listeners: int, trials: int) -> bool:
    heard = World(1.4, 1, signal=0, dropouts=0.2).perceived(rng, listeners, trials)
    return WithinTrials(panel_of(heard, metric=np.tile(LADDER, (trials, 1)))).p("metric") < LEVEL


def useless_on_ratings(rng: Rng, listeners: int, trials: int) -> bool:
    return rated(rng, listeners, trials, 4, 0).p("metric") < LEVEL


def equal_metrics(rng: Rng, listeners: int, trials: int) -> bool:
    metrics = {name: LADDER + rng.normal(size=(trials, SOUNDS)) for name in "abc"}
    league = WithinTrials(panel_of(MIDDLING.perceived(rng, listeners, trials), **metrics)).league()
    return (league["p_holm"] < LEVEL).any()


def equal_conditions(rng: Rng, listeners: int, trials: int) -> bool:
    """Three algorithms, equally good, whose quality varies by recording and by taste."""
    quality = rng.normal(size=(3, 1, trials)) + 0.3 * rng.normal(size=(3, listeners, 1))
    ranks = (quality + rng.normal(size=(3, listeners, trials))).argsort(0).argsort(0)
    tables = dict(zip("abc", map(Crossed.of, ranks + 1.0), strict=True))
    return (pairwise(tables, combinations(tables, 2))["p_holm"] < LEVEL).any()


def equal_sparse_conditions(rng: Rng, listeners: int, trials: int) -> bool:
    """Two systems in a study five times the size, in which each listener rates a tenth."""
    shape = 5 * listeners, 5 * trials
    shared = rng.normal(size=(shape[0], 1)) + rng.normal(size=shape[1])
    ratings = shared + 0.5 * rng.normal(size=(2, 1, shape[1])) + rng.normal(size=(2, *shape))
    return crossed_difference(*np.where(rng.random(ratings.shape) < 0.1, ratings, np.nan)).p < LEVEL


def equal_groups(rng: Rng, listeners: int, trials: int) -> bool:
    """Two groups, each of this many listeners, on the same trials."""
    rho = spearman(MIDDLING.perceived(rng, 2 * listeners, trials), LADDER)
    first = (np.arange(2 * listeners) < listeners)[:, None]
    return crossed_difference(np.where(first, rho, np.nan), np.where(first, np.nan, rho)).p < LEVEL


def equal_groups_on_ratings(rng: Rng, listeners: int, trials: int) -> bool:
    """The least favourable case, in which each group has trials of its own."""
    first, second = (rated(rng, listeners, trials, 4, 1).rho("metric") for _ in range(2))
    return independent_difference(first, second).p < LEVEL


NULLS: dict[str, Callable[[Rng, int, int], bool]] = {
    "a useless metric, on rankings": useless_metric,
    "a useless metric, on ratings": useless_on_ratings,
    "any of three equal metrics": equal_metrics,
    "any of three equal conditions": equal_conditions,
    "two equal systems, sparsely rated": equal_sparse_conditions,
    "two equal groups, on rankings": equal_groups,
    "two equal groups, on ratings": equal_groups_on_ratings,
}


def main(studies: int = 2000) -> int:
    rng = np.random.default_rng(7)
    coverage = pd.DataFrame([*mean_rho(studies, rng), *rho_across_sounds(studies, rng)])
    print(coverage.to_string(index=False, float_format="%.3f", na_rep=""), flush=True)
    alarms = pd.DataFrame(
        {
            "{} x {}".format(*size): {
                name: np.mean([test(rng, *size) for _ in range(studies)])
                for name, test in NULLS.items()
            }
            for size in (SIZES[0], SIZES[-1])
        }
    )
    print(f"\nShare called significant\n{alarms.to_string(float_format='%.3f')}")
    most = LEVEL + 3 * np.sqrt(LEVEL * (1 - LEVEL) / studies)  # allowing for simulation error
    return int(coverage["covers"].min() < LEAST_COVERAGE or alarms.max(axis=None) > most)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
