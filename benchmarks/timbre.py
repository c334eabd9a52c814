"""Which metric predicts published ratings of timbre: `python -m benchmarks.timbre [FOLDER]`.

FOLDER has a folder for each study, holding its sounds and `dissimilarity.csv`. Each sound is the
target in turn, and the score is the mean over all sounds of Spearman's rho with the ratings.

Timbre distance is scored with the study's whole family left out of its scales and weights, and
of the inner cross-validation that chooses the prior's spread. The last table is the fit to every
study, which is what matcher/sound/timbre.py holds. Takes about a minute.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import permutations
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd

import matcher
from evalapp.analysis.correlation import spearman
from evalapp.analysis.weights import Comparisons, fit_weights
from matcher.sound import RATE
from matcher.sound.metrics import measure_pairs
from matcher.sound.timbre import FACETS, analyse_timbre

FOLDER = Path(__file__).parents[2] / "shared" / "data" / "timbre"
SAME_SOUNDS = {"Saitis2020": "Siedenburg2016"}
SPREADS = (0.0125, 0.025, 0.05, 0.1, 0.2)
FAMILY_WORTH = 200  # independent comparisons: every family counts alike


@dataclass(frozen=True, eq=False)
class Study:
    name: str
    sounds: list[np.ndarray]
    ratings: np.ndarray  # targets x the other sounds
    differences: np.ndarray  # the same, x facets

    @property
    def family(self) -> str:
        authors = self.name.partition("_")[0]
        return SAME_SOUNDS.get(authors, authors)

    @cached_property
    def comparisons(self) -> tuple[np.ndarray, np.ndarray]:
        """Every two sounds against each target, and whether the first was rated further."""
        places = np.arange(self.ratings.size).reshape(self.ratings.shape)
        pairs = np.stack([places[:, each].ravel() for each in np.triu_indices(places.shape[1], 1)])
        return pairs, (1 + np.sign(np.subtract(*self.ratings.ravel()[pairs]))) / 2

    def facets(self, scales: np.ndarray) -> np.ndarray:
        return np.log2(1 + self.differences / scales)


def others(square: np.ndarray) -> np.ndarray:
    """A matrix without its diagonal."""
    count = len(square)
    return square[~np.eye(count, dtype=bool)].reshape(count, count - 1, *square.shape[2:])


def read_study(folder: Path) -> Study:
    ratings = pd.read_csv(folder / "dissimilarity.csv", index_col=0)
    files = {path.stem: path for path in folder.iterdir()}
    sounds = [matcher.as_mono(*matcher.read_sound(files[name])) for name in ratings.columns]
    timbres = [analyse_timbre(sound) for sound in sounds]
    differences = [
        [[facet.difference(a[name], b[name]) for name, facet in FACETS.items()] for b in timbres]
        for a in timbres
    ]
    return Study(folder.name, sounds, others(ratings.to_numpy()), others(np.array(differences)))


def read_studies(folder: Path) -> tuple[Study, ...]:
    return tuple(read_study(path.parent) for path in sorted(folder.glob("*/dissimilarity.csv")))


@cache  # leaving out one family and then another comes to the same in either order
def fit(studies: tuple[Study, ...], spread: float | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The facets' scales and weights. Without a spread, cross-validation chooses one."""
    spread = spread or max(SPREADS, key=lambda each: overall(held_out(studies, each)))
    scales = np.median([np.median(each.differences, axis=(0, 1)) for each in studies], axis=0)
    compared = []
    for study in studies:
        pairs, shares = study.comparisons
        total = sum(len(each.comparisons[1]) for each in studies if each.family == study.family)
        facets = study.facets(scales).reshape(-1, len(FACETS))
        compared.append(Comparisons(facets, pairs, shares, FAMILY_WORTH / total))
    return scales, fit_weights(compared, np.full(len(FACETS), 1 / len(FACETS)), spread)


def held_out(studies: tuple[Study, ...], spread: float | None = None) -> list[np.ndarray]:
    """For each study, each target's rho by a fit to the other families."""
    fits = {
        family: fit(tuple(each for each in studies if each.family != family), spread)
        for family in {study.family for study in studies}
    }
    return [
        spearman(study.facets(scales) @ weights, study.ratings)
        for study in studies
        for scales, weights in [fits[study.family]]
    ]


def overall(rhos: Sequence[np.ndarray]) -> float:
    return float(np.nanmean(np.concatenate(rhos)))


def metric_rhos(study: Study) -> dict[str, np.ndarray]:
    """Each target's rho by every metric that has no fitted weights, and by each facet alone."""
    pairs = list(permutations(range(len(study.sounds)), 2))
    measured = measure_pairs(dict(enumerate(study.sounds)), pairs)
    values = pd.DataFrame([measured[pair] for pair in pairs]).drop(columns="timbre_distance")
    shape = study.ratings.shape
    return {
        name: spearman(x.to_numpy().reshape(shape), study.ratings) for name, x in values.items()
    }


def panels(studies: Sequence[Study]) -> dict[str, float]:
    """One panel against another, wherever two rated the same sounds."""
    return {
        f"{a.name} against {b.name}": float(spearman(a.ratings, b.ratings).mean())
        for i, a in enumerate(studies)
        for b in studies[:i]
        if a.differences.shape == b.differences.shape and np.allclose(a.differences, b.differences)
    }


def milliseconds(seconds: float) -> float:
    """The median processor time to measure one sound against an analysed target."""
    target, sound = np.random.default_rng(0).normal(size=(2, int(seconds * RATE)))
    work, times = partial(matcher.METRICS["timbre_distance"].against(target), sound), []
    for _ in range(21):
        start = process_time()
        work()
        times.append(process_time() - start)
    return 1000 * float(np.median(times))


def main(folder: Path) -> None:
    for seconds in (2, 20):
        print(f"A sound of {seconds} s takes {milliseconds(seconds):.1f} ms of processor time.")
    if not (studies := read_studies(folder)):
        print(f"Skipped the rest: {folder} holds no studies.")
        return
    by_study = [metric_rhos(study) for study in studies]
    rhos = {"timbre_distance": held_out(studies)}
    rhos |= {name: [each[name] for each in by_study] for name in by_study[0]}
    table = {name: [overall(each), *(overall([r]) for r in each)] for name, each in rhos.items()}
    numbers = range(1, len(studies) + 1)
    print("\n" + ", ".join(f"{n} {s.name}" for n, s in zip(numbers, studies, strict=True)))
    print(pd.DataFrame(table, ["All", *numbers]).T.to_string(float_format="{:.3f}".format))
    print("\n" + "\n".join(f"{pair}: {rho:.2f}" for pair, rho in panels(studies).items()) + "\n")
    scales, weights = fit(studies)
    fitted = pd.DataFrame({"scale": scales, "weight": weights.round(3)}, list(FACETS))
    print(fitted.to_string(float_format="{:.3g}".format))


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else FOLDER)
