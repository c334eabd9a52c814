"""Ladders and disagreements on real notes: `python -m benchmarks.ladders [PART...] [OPTIONS]`.

`ladders` measures each default ladder against its target, and its processor time against a match's.
`disagreement` makes a set of twelve trials, and has panels of twelve simulated listeners rank it,
each following one of its two metrics. Both read `../shared/data/recordings`, and take about
7 minutes of one core together.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pyloudnorm
from scipy.stats import spearmanr

import matcher
from evalapp.app import create_app
from evalapp.reports import build_report
from evalapp.reports.exporting import export_bytes
from evalapp.simulator import simulate
from evalapp.studies.catalogue import create_study
from evalapp.studies.definition import Definition
from evalapp.studies.export import study_results
from evalapp.studies.links import study_path
from evalapp.studies.materials import in_folder
from matcher.sets.manifest import Trial
from matcher.sound.clicks import click_measure
from matcher.sound.spectrograms import spectrogram

RECORDINGS = Path(__file__).parents[2] / "shared" / "data" / "recordings"
ERROR = "relative_spectral_error"
TRIALS = LISTENERS = 12
HEADINGS = "Note | Errors | Least step | Cents | LU | Contour dB | Click dB | Brightness rho | Cost"


def timed(sound: Path, out: Path, **options: Any) -> tuple[Trial, float]:
    start = time.process_time()
    (trial,) = matcher.match(sound, out, workers=1, **options).trials
    return trial, time.process_time() - start


def column(trial: Trial, metric: str) -> list[float]:
    return [stimulus.metrics.get(metric, np.nan) for stimulus in trial.stimuli]


def contour(target: np.ndarray, sound: np.ndarray) -> float:
    """Mean decibels apart, in 50 ms frames within 40 dB of the target's loudest."""
    frames = [x[: len(x) // 2205 * 2205].reshape(-1, 2205) for x in (target, sound)]
    wanted, got = (20 * np.log10(each.std(axis=1) + 1e-9) for each in frames)
    return np.abs(wanted - got)[wanted > wanted.max() - 40].mean()


def lufs(sound: np.ndarray) -> float:
    """By the standard alone, which needs one block of 400 ms."""
    padded = np.pad(sound, (0, max(0, 17_641 - len(sound))))
    return pyloudnorm.Meter(44_100).integrated_loudness(padded)


def centroid(sound: np.ndarray) -> float:
    spectrum = spectrogram(sound).mean(axis=0)
    return np.average(np.arange(len(spectrum)), weights=spectrum)


def ladders(sounds: list[Path], folder: Path, options: dict[str, Any]) -> None:
    timed(sounds[0], folder / "compiled", choose="ladder", evaluations=50, seconds=0.2)
    print(f"| {HEADINGS} | Findings |\n{'|---' * 10}|")
    for path in sounds:
        _, one = timed(path, folder / "best" / path.stem, **options)
        trial, cost = timed(path, folder / path.stem, choose="ladder", **options)
        target, *rungs = (matcher.read_sound(folder / path.stem / f)[0][:, 0] for f in trial.files)
        figures = [
            np.diff(column(trial, ERROR)).min(),
            np.max(column(trial, "pitch_difference")),  # NaN unless every sound has a pitch
            max(abs(lufs(rung) - lufs(target)) for rung in rungs),
            max(contour(target, rung) for rung in rungs),
            max(map(click_measure, rungs)) - click_measure(target),
            spearmanr(column(trial, ERROR), list(map(centroid, rungs))).statistic,
            cost / one,
        ]
        errors = " ".join(f"{error:.2f}" for error in column(trial, ERROR))
        cells = [path.stem, errors, *(f"{x:.2f}" for x in figures), len(trial.findings or [])]
        print("|", " | ".join(map(str, cells)), "|", flush=True)


def disagreement(sounds: list[Path], folder: Path, options: dict[str, Any], studies: int) -> None:
    chosen = [sounds[n * len(sounds) // TRIALS] for n in range(TRIALS)]
    made = matcher.match(chosen, folder / "opposed", choose="disagreement", workers=1, **options)
    assert made.selection
    metrics = made.selection.metrics
    rhos = [spearmanr(*(column(t, name) for name in metrics)).statistic for t in made.trials]
    worst = max(max(column(trial, ERROR)) for trial in made.trials)
    print(f"{len(rhos)} of {TRIALS} trials made; rho is at most {max(rhos):.2f}")
    print(f"Greatest relative spectral error: {worst:.3f}", flush=True)
    for metric in metrics:
        named = sum(names(metric, folder, seed) for seed in range(studies))
        print(f"Listeners follow {metric}: named in {named} of {studies} reports", flush=True)


def names(metric: str, folder: Path, seed: int) -> bool:
    """Whether the report names the metric that its simulated listeners follow."""
    with tempfile.TemporaryDirectory() as data:
        app = create_app(data)
        pages = [{"kind": "ranking", "stimuli": "opposed", "introduction": False}]
        definition = Definition.model_validate({"name": "opposed", "pages": pages})
        with app.app_context():
            link = study_path(create_study(definition, in_folder(folder), "open"))
        simulate(link, listeners=LISTENERS, metric=metric, seed=seed, app=app)
        with app.app_context():
            report = build_report(study_results("opposed", simulated=True))
        verdict = json.loads(export_bytes(report, "report.json"))["parts"][0]["verdict"]
    label = matcher.METRICS[metric].label.lower()
    return f"{label} predicts the rankings better" in verdict.lower()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["ladders", "disagreement"])
    parser.add_argument("--notes", default="*", help="a pattern for the recordings' names")
    parser.add_argument("--evaluations", type=int, help="of each search; by default, its own")
    parser.add_argument("--seconds", type=float, help="the most of each recording to keep")
    parser.add_argument("--studies", type=int, default=10, help="for each metric")
    given = parser.parse_args()
    sounds = sorted(RECORDINGS.glob(f"{given.notes}.[wf]*"))
    if not sounds:
        raise SystemExit(f"Skipped: there are no such recordings in {RECORDINGS}")
    options = {"evaluations": given.evaluations, "seconds": given.seconds}
    with tempfile.TemporaryDirectory() as scratch:
        if "ladders" in given.parts:
            ladders(sounds, Path(scratch), options)
        if "disagreement" in given.parts:
            disagreement(sounds, Path(scratch), options, given.studies)


if __name__ == "__main__":
    main()
