"""Pursuit beside other searches: `python -m benchmarks.matching [SECTION]...`.

Every search minimises relative spectral error. Pursuit was tuned on other targets and seeds, and
on only the recordings in TUNED_ON. Times are CPU times on one thread, except in `cores`.
"""

import resource
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from time import perf_counter, process_time

import click
import cma
import librosa
import numpy as np
from joblib import Parallel, cpu_count, delayed
from scipy.optimize import differential_evolution
from threadpoolctl import threadpool_limits

from benchmarks.kernel import MODELS, least_seconds, thesis_frames
from matcher.search.matching import find_matches, prepare_target
from matcher.search.objective import Objective
from matcher.sound import RATE
from matcher.sound.spectra import relative_spectral_error
from matcher.synth.models import Model
from matcher.synth.rendering import random_patch, render

SEED = 2010
RECOVERED = 0.01
BUDGETS = {"static": 70_000, "dynamic": 130_000}
RECORDINGS = Path(__file__).parents[2] / "shared" / "data" / "recordings"
TUNED_ON = {"bassoon-G2", "horn-D5", "oboe-G5", "piano-Fs3", "trumpet-F4", "violin-G5"}


def by_pursuit(objective: Objective, seed: int) -> float:
    frames = len(objective.starts)
    found = find_matches(
        objective.target, model=objective.model, frames=frames, seed=seed, threads=1
    )
    return found.matches[0].error


def by_differential_evolution(objective: Objective, seed: int) -> float:
    """SciPy's defaults, vectorised, with the whole budget spent and no polish."""
    generations = BUDGETS[objective.model.kind] // (15 * objective.dimensions)
    return differential_evolution(
        lambda columns: objective(columns.T),
        [(0, 1)] * objective.dimensions,
        maxiter=generations - 1,
        tol=0,
        polish=False,
        vectorized=True,
        updating="deferred",
        rng=seed,
    ).fun


def by_cma(objective: Objective, seed: int) -> float:
    """pycma with IPOP restarts from random points, stopping at the error at which pursuit does."""
    rng, errors = np.random.default_rng(seed), []

    def measure(points: list[np.ndarray]) -> list[float]:
        batch = objective(np.array(points))
        errors.append(batch.min())
        return batch.tolist()

    options = {"bounds": [0, 1], "maxfevals": BUDGETS[objective.model.kind], "ftarget": 1e-3}
    quiet = {"seed": seed, "verbose": -9, "verb_log": 0}
    start = partial(rng.random, objective.dimensions)
    cma.fmin2(None, start, 0.25, options | quiet, parallel_objective=measure, restarts=9)
    return min(errors)


SEARCHES = {"pursuit": by_pursuit, "de": by_differential_evolution, "cma": by_cma}


def timed(work: Callable[[], float]) -> tuple[float, float]:
    start = process_time()
    return work(), process_time() - start


def contrived(kind: str, searches: tuple[str, ...], targets: int) -> Iterator[str]:
    yield "| Model | Search | Recovered | Mean error | Mean s | Longest s | Plain evaluations, s |"
    yield "|---|---|---|---|---|---|---|"
    for model in (each for each in MODELS if each.kind == kind):
        rng = np.random.default_rng([SEED, model.dimensions, kind == "static"])
        sounds = [render(random_patch(model, rng)) for _ in range(targets)]
        objectives = [Objective(sound, model, frames=thesis_frames(model)) for sound in sounds]
        points = rng.random((BUDGETS[kind] // 100, model.dimensions))
        plain = 100 * least_seconds(partial(objectives[0], points))
        for name in searches:
            runs = [partial(SEARCHES[name], each, SEED + i) for i, each in enumerate(objectives)]
            errors, seconds = np.array([timed(run) for run in runs]).T
            recovered = f"{(errors < RECOVERED).sum()} of {targets}"
            times = f"{seconds.mean():.2f} | {seconds.max():.2f} | {plain:.2f}"
            yield f"| `{model}` | {name} | {recovered} | {errors.mean():.4f} | {times} |"


def cents_apart(target: np.ndarray, sound: np.ndarray) -> float:
    """By librosa's YIN, which the search does not use, over the target's louder frames."""
    levels = librosa.feature.rms(y=target, frame_length=4096, hop_length=1024)[0]
    wanted, got = (
        librosa.yin(each, fmin=50, fmax=2000, sr=RATE, frame_length=4096, hop_length=1024)
        for each in (target, sound)
    )
    loud = levels > 0.1 * levels.max()
    return float(1200 * np.log2(np.median(got[loud]) / np.median(wanted[loud])))


def _recording(path: Path) -> list[float]:
    """CCCES's error, and then the error, cents and seconds of pursuit with each model."""
    target = prepare_target(path).samples
    match = partial(find_matches, target, seed=SEED, threads=1)
    thesis = render(match(algorithm="ccces", frames=10).matches[0].patch)
    figures = [relative_spectral_error(target, thesis)]
    for model in ("dynamic-3", "shaped-6"):
        start = process_time()
        sound = render(match(model=model).matches[0].patch)
        seconds = process_time() - start
        figures += [relative_spectral_error(target, sound), cents_apart(target, sound), seconds]
    return figures


def recordings() -> Iterator[str]:
    yield "| Note | CCCES | `dynamic-3` | Cents | s | `shaped-6` | Cents | s |"
    yield "|---|---|---|---|---|---|---|---|"
    held_out = []
    for path in sorted(each for each in RECORDINGS.glob("*.wav") if each.stem not in TUNED_ON):
        held_out.append(figures := _recording(path))
        cells = "{:.3f} | {:.3f} | {:+.1f} | {:.0f} | {:.3f} | {:+.1f} | {:.0f}".format(*figures)
        yield f"| {path.stem} | {cells} |"
    means = np.mean(held_out, axis=0)[[0, 1, 4]]
    row = "| {} | {:.3f} | {:.3f} | | | {:.3f} | | |"
    yield row.format(f"Mean of the {len(held_out)} not tuned on", *means)
    yield row.format("As a share of CCCES's", *means / means[0])


def _one_match(model: str, threads: int) -> tuple[float, float]:
    """Seconds by the clock, and the process's peak memory in MB (as Linux counts it)."""
    target = prepare_target(RECORDINGS / "cello-A3.wav").samples
    _load_kernels()
    start = perf_counter()
    find_matches(target, model=model, seed=SEED, threads=threads)
    return perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def cores() -> Iterator[str]:
    yield f"| Model | One thread, s | {cpu_count()} threads, s | Peak memory, MB |"
    yield "|---|---|---|---|"
    for model in ("dynamic-3", "shaped-6"):
        # In another process, so that its peak memory is not that of the sections before.
        (alone, _), (together, memory) = (
            Parallel(2)([delayed(_one_match)(model, threads)])[0] for threads in (1, cpu_count())
        )
        yield f"| `{model}` | {alone:.1f} | {together:.1f} | {memory:.0f} |"


def _load_kernels() -> None:
    find_matches(
        render(random_patch(Model("dynamic", 1), np.random.default_rng(0))),
        model="dynamic-3",
        frames=2,
        evaluations=2000,
    )


SECTIONS = ("static", "dynamic", "recordings", "cores")


@click.command()
@click.argument("sections", nargs=-1, type=click.Choice(SECTIONS))
@click.option(
    "--search",
    "searches",
    multiple=True,
    type=click.Choice(list(SEARCHES)),
    help="Run only this search on contrived targets.",
)
@click.option("--targets", default=30, show_default=True, help="Contrived targets for each model.")
def main(sections: tuple[str, ...], searches: tuple[str, ...], targets: int) -> None:
    """Print the tables of SECTIONS, or all four."""
    _load_kernels()
    for section in sections or SECTIONS:
        if section in BUDGETS:
            lines = contrived(section, searches or tuple(SEARCHES), targets)
        elif RECORDINGS.is_dir():
            lines = recordings() if section == "recordings" else cores()
        else:
            lines = iter([f"Skipped {section}: {RECORDINGS} is absent."])
        with threadpool_limits(1):
            for line in lines:
                print(line, flush=True)
        print()


if __name__ == "__main__":
    main()
