"""How much matches sound like their targets: `python -m benchmarks.hearing [SEARCH]...`.

Each sound is cut to 2 s, and none was used in tuning. They come from ../shared/data/recordings and
Debian's sonic-pi-samples and espeak-ng; those that are absent are skipped. The judge is the package
zimtohrli, which no search minimises. Times are CPU times on one thread.

Few of those sounds have vibrato, so the default model also matches every second solo note of
Debian's fluid-soundfont-gm. These count only in the correlations of pitch.
"""

import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import click
import numpy as np
import pandas as pd
import soxr
from threadpoolctl import threadpool_limits

import matcher
from benchmarks.matching import RECORDINGS, TUNED_ON
from benchmarks.vibrato import AUDIBLE, Note, soloists
from matcher.sound import RATE
from matcher.sound.clicks import click_measure
from matcher.sound.spectrograms import spectrogram

SAMPLES = Path("/usr/share/sonic-pi/samples")
FROM_SAMPLES = (
    "ambi_choir",
    "drum_cymbal_closed",
    "drum_tom_mid_hard",
    "guit_harmonics",
    "perc_bell",
    "tabla_na",
)
WORDS = ("seven", "around")
PICTURED = ("violin-A5", "seven", "snare", "kick")
SEARCHES = {
    "natural": {"model": "natural-6"},
    "dynamic": {"model": "dynamic-3"},
    "dynamic-mel": {"model": "dynamic-3", "objective": "log_mel_distance"},
}


def sources(folder: Path) -> Iterator[Path]:
    notes = [*RECORDINGS.glob("*.wav"), *RECORDINGS.glob("*.flac")]
    yield from sorted(path for path in notes if path.stem not in TUNED_ON)
    yield from filter(Path.exists, (SAMPLES / f"{name}.flac" for name in FROM_SAMPLES))
    for word in WORDS if shutil.which("espeak-ng") else ():
        subprocess.run(["espeak-ng", "-w", path := folder / f"{word}.wav", word], check=True)
        yield path


def opinion(target: np.ndarray, sound: np.ndarray) -> float:
    """Zimtohrli's mean opinion score from 1 to 5, with the target's peak at 0.25."""
    try:
        import zimtohrli
    except ImportError:
        return np.nan
    gain = 0.25 / np.abs(target).max()
    pair = (soxr.resample(gain * each, RATE, 48_000).astype("f") for each in (target, sound))
    return zimtohrli.mos_from_zimtohrli(zimtohrli.Pyohrli().distance(*pair))


def judged(target: np.ndarray, search: str) -> tuple[np.ndarray, dict[str, float]]:
    start = process_time()
    found = matcher.find_matches(target, threads=1, **SEARCHES[search])
    seconds, sound = process_time() - start, matcher.render(found.matches[0].patch)
    names = ["log_mel_distance", "relative_spectral_error"]
    mel, error = matcher.measure(target, sound, names).values()
    note = Note.of(target)
    return sound, {
        "mel": mel,
        "opinion": opinion(target, sound),
        "error": error,
        "click": click_measure(sound) - click_measure(target),
        "seconds": seconds,
        "movement": note.cents.std() if note else np.nan,
        "vibrato": note.vibrato if note else np.nan,
        "correlation": note.correlation(sound) if note else np.nan,
    }


def summary(table: pd.DataFrame, targets: list[str]) -> dict[str, str]:
    """The manual's figures for one search, from its row for each sound."""
    means = table.loc[targets].mean()

    def correlations(column: str) -> str:
        found = table.correlation[table[column] >= AUDIBLE]
        return f"{found.mean():.2f} on {len(found)} notes, least {found.min():.2f}"

    return {
        "Log-mel distance, dB (goal: at most 2.0)": f"{means.mel:.2f}",
        "Zimtohrli's score (at least 4.2)": f"{means.opinion:.2f}",
        "Relative spectral error (at most 0.18)": f"{means.error:.2f}",
        "Correlation of pitch tracks, with vibrato (at least 0.9)": correlations("vibrato"),
        "The same, where the pitch moves audibly in any way": correlations("movement"),
        "Worst click over the target's, dB (at most 1.5)": f"{table.click.max():.2f}",
        "Longest processor time, s (at most 8)": f"{table.seconds.max():.1f}",
    }


def draw(rows: dict[str, dict[str, np.ndarray]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 2.2 * len(rows)), layout="constrained")
    grid = figure.subplots(len(rows), len(PICTURED), sharex="col", sharey=True, squeeze=False)
    for row, (label, sounds) in zip(grid, rows.items(), strict=True):
        row[0].set_ylabel(f"{label}\nkHz")
        for axes, name in zip(row, PICTURED, strict=True):
            size = 1024 if name == "violin-A5" else 512
            top = spectrogram(rows["Target"][name], size).max()
            levels = 20 * np.log10(spectrogram(sounds[name], size).T / top + 1e-9)
            extent = (0, len(sounds[name]) / RATE, 0, RATE / 2000)
            axes.imshow(
                levels, "magma", vmin=-85, vmax=0, origin="lower", aspect="auto", extent=extent
            )
            axes.set(ylim=(0, 14), title=name * (label == "Target"))
    figure.supxlabel("Seconds", fontsize="medium")
    figure.savefig(path, dpi=80)


@click.command()
@click.argument("searches", nargs=-1, type=click.Choice(list(SEARCHES)))
@click.option("--picture", type=click.Path(path_type=Path), help="Draw four of the sounds here.")
def main(searches: tuple[str, ...], picture: Path | None) -> None:
    """Print a table for each of SEARCHES, or for all three, and then one of their means."""
    with TemporaryDirectory() as folder:
        paths = sources(Path(folder))
        targets = {path.stem: matcher.prepare_target(path, seconds=2).samples for path in paths}
    if not targets:
        raise click.ClickException("skipped: none of the sounds is on this machine")
    heard, summaries = {"Target": targets}, {}
    for search in searches or SEARCHES:
        matcher.find_matches(next(iter(targets.values())), evaluations=100, **SEARCHES[search])
        solos = dict(list(soloists())[::2]) if search == "natural" else {}
        sounds, rows = {}, {}
        with threadpool_limits(1):
            for name, target in (targets | solos).items():
                sounds[name], rows[name] = judged(target, search)
        table = pd.DataFrame(rows).T.rename_axis(columns=search)
        print(table.to_string(na_rep="", float_format="{:.2f}".format), end="\n\n", flush=True)
        heard.setdefault(SEARCHES[search]["model"], sounds)
        summaries[search] = summary(table, list(targets))
    print(pd.DataFrame(summaries).rename_axis(columns=f"{len(targets)} sounds").to_string())
    if picture:
        draw(heard, picture)


if __name__ == "__main__":
    main()
