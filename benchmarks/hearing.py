"""How much matches sound like their targets: `python -m benchmarks.hearing [SEARCH]...`.

Each sound is cut to 2 s, and none was used in tuning. They come from ../shared/data/recordings and
Debian's sonic-pi-samples and espeak-ng; those that are absent are skipped. The judge is the package
zimtohrli, which no search minimises. Times are CPU times on one thread.
"""

import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import click
import librosa
import numpy as np
import soxr
from threadpoolctl import threadpool_limits

import matcher
from benchmarks.matching import RECORDINGS, TUNED_ON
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
COLUMNS = (
    "Log-mel distance, dB",
    "Zimtohrli",
    "Relative spectral error",
    "Pitch correlation",
    "Click over the target's, dB",
    "Seconds",
)
VIBRATO = (3.5, 8.5)  # hertz
LEAST_DEPTH = 5  # cents of standard deviation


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


def has_vibrato(cents: np.ndarray) -> bool:
    """Whether the pitch moves, and mostly at the rate of a vibrato."""
    powers = np.abs(np.fft.rfft(cents - cents.mean())) ** 2
    rates = np.fft.rfftfreq(len(cents), 256 / RATE)
    share = powers[np.digitize(rates, VIBRATO) == 1].sum() / powers.sum()
    return len(cents) > 100 and cents.std() > LEAST_DEPTH and share > 0.5


def pitch_correlation(target: np.ndarray, sound: np.ndarray) -> float:
    """By librosa's YIN, which no search uses; NaN unless the target has vibrato."""
    levels = librosa.feature.rms(y=target, hop_length=256)[0]
    wanted, got = (
        1200 * np.log2(librosa.yin(each, fmin=55, fmax=2000, sr=RATE, hop_length=256))
        for each in (target, sound)
    )
    loud = levels > 0.2 * levels.max()
    near = [np.abs(each - np.median(wanted[loud])) < 150 for each in (wanted, got)]
    if near[0][loud].mean() < 0.9 or not has_vibrato(wanted[loud & near[0]]):
        return np.nan
    both = loud & near[0] & near[1]
    return np.corrcoef(wanted[both], got[both])[0, 1] if both.sum() > loud.sum() / 2 else 0.0


def judged(target: np.ndarray, search: str) -> tuple[np.ndarray, list[float]]:
    start = process_time()
    found = matcher.find_matches(target, threads=1, **SEARCHES[search])
    seconds, sound = process_time() - start, matcher.render(found.matches[0].patch)
    mel, error = matcher.measure(
        target, sound, ["log_mel_distance", "relative_spectral_error"]
    ).values()
    excess = click_measure(sound) - click_measure(target)
    return sound, [
        mel,
        opinion(target, sound),
        error,
        pitch_correlation(target, sound),
        excess,
        seconds,
    ]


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


def line(label: str, figures: list[float]) -> str:
    cells = ("" if np.isnan(each) else f"{each:.2f}" for each in figures)
    return f"| {label} | {' | '.join(cells)} |"


@click.command()
@click.argument("searches", nargs=-1, type=click.Choice(list(SEARCHES)))
@click.option("--picture", type=click.Path(path_type=Path), help="Draw four of the sounds here.")
def main(searches: tuple[str, ...], picture: Path | None) -> None:
    """Print a table for each of SEARCHES, or for all three, and then their means."""
    with TemporaryDirectory() as folder:
        paths = sources(Path(folder))
        targets = {path.stem: matcher.prepare_target(path, seconds=2).samples for path in paths}
    if not targets:
        raise click.ClickException("skipped: none of the sounds is on this machine")
    head = f"| {' | '.join(COLUMNS)} |\n|{'---|' * (len(COLUMNS) + 1)}"
    heard, summary = {"Target": targets}, []
    for search in searches or SEARCHES:
        matcher.find_matches(next(iter(targets.values())), evaluations=100, **SEARCHES[search])
        print(f"| {search} {head}")
        sounds, table = {}, []
        for name, target in targets.items():
            with threadpool_limits(1):
                sounds[name], figures = judged(target, search)
            table.append(figures)
            print(line(name, figures), flush=True)
        heard.setdefault(SEARCHES[search]["model"], sounds)
        means = np.ma.masked_invalid(table).mean(axis=0).filled(np.nan)
        summary.append(line(search, [*means[:4], *np.max(table, axis=0)[4:]]))
        print()
    print(f"| Means of {len(targets)}; the greatest click and time {head}", *summary, sep="\n")
    if picture:
        draw(heard, picture)


if __name__ == "__main__":
    main()
