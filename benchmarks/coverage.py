"""Do the report's intervals cover, and do its tests keep their level? Seeded; about 2 minutes.

    python -m benchmarks.coverage [STUDIES]

Simulated listeners rank five sounds a trial. They perceive the metric's order, plus a distortion of
each trial that they all share, plus noise of their own. Exits non-zero if a figure misses its aim.
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from evalapp.analysis.comparisons import pairwise
from evalapp.analysis.correlation import spearman
from evalapp.analysis.crossed import cautious, crossed_mean
from evalapp.analysis.estimate import Array, Estimate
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
            plain, _ = summary([each.within(-1, 1) for each in crossed], truth)
            yield row(name, size, truth, covered, width, crossed) | {"plain covers": plain}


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
    return (pairwise(dict(zip("abc", ranks + 1.0, strict=True)))["p_holm"] < LEVEL).any()


NULLS: dict[str, Callable[[Rng, int, int], bool]] = {
    "a useless metric, on rankings": useless_metric,
    "a useless metric, on ratings": useless_on_ratings,
    "any of three equal metrics": equal_metrics,
    "any of three equal conditions": equal_conditions,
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
