"""How long a report takes from a CSV file, and how much memory, imports included.

    python -m benchmarks.report [small]

Each figure is from a process of its own. Exits non-zero if a large study misses its goal.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from matcher import METRICS

NINE_METRICS = list(METRICS)[:9]
EXPORTS = {"html and json": ["--only", "report.html", "--only", "report.json"], "every export": []}
MEASURED = """
import resource, sys
from evalapp.cli import main
main(sys.argv[1:], standalone_mode=False)
used = resource.getrusage(resource.RUSAGE_SELF)
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(used.ru_utime + used.ru_stime, int(peak.split()[1]) / 1000)
"""


def rankings(listeners: int, trials: int, sounds: int = 5) -> pd.DataFrame:
    """Simulated answers with every column that a study exports."""
    rng = np.random.default_rng(0)
    shape = listeners, trials, sounds
    i, t, k = np.indices(shape).reshape(3, -1)
    heard = np.arange(sounds) + rng.normal(size=shape[1:]) + rng.normal(size=shape)
    names = {
        "participant": ("P", i),
        "trial": ("tone", t),
        "stimulus": ("match", k),
        "condition": ("c", k),
    }
    return pd.DataFrame(
        {name: [f"{stem}{n}" for n in numbers] for name, (stem, numbers) in names.items()}
        | {"rank": heard.argsort().argsort().ravel() + 1}
        | {name: (k + 5 + rng.normal(size=shape[1:])[t, k]).round(6) for name in NINE_METRICS}
        | {"page": t + 1, "position": rng.random(shape).argsort().ravel() + 1}
        | {"plays": rng.integers(1, 9, len(i)), "listening_seconds": rng.random(len(i)).round(2)}
        | {
            "response_seconds": (20 + 9 * rng.random(shape[:2]))[i, t].round(2),
            "sample_rate": 48000,
        }
    )


def opinion_scores(listeners: int, each: int, sounds: int, *, items: bool = True) -> pd.DataFrame:
    """Simulated listeners each rate a few of many sounds from 20 systems."""
    rng = np.random.default_rng(0)
    sound = np.concatenate([rng.choice(sounds, each, replace=False) for _ in range(listeners)])
    listener, system = np.repeat(np.arange(listeners), each), sound % 20
    quality = 2 + np.arange(sounds) % 20 / 10 + rng.normal(0, 0.4, sounds)
    rating = (
        quality[sound] + rng.normal(0, 0.4, listeners)[listener] + rng.normal(0, 0.6, len(sound))
    )
    rows = pd.DataFrame(
        {
            "participant": [f"P{n}" for n in listener],
            "trial": [f"item{n}" for n in sound // 20],
            "stimulus": [f"file{n}.wav" for n in sound],
            "condition": [f"system{n}" for n in system],
            "rating": rating.round().clip(1, 5).astype(int),
            "pesq": (quality + rng.normal(0, 0.5, sounds)).round(3)[sound],
        }
    )
    return rows if items else rows.drop(columns="trial")


# Each table, and for report.html and report.json any goal in seconds and megabytes.
TABLES: dict[str, tuple[Callable[[], pd.DataFrame], tuple[int, int] | None]] = {
    "rankings, 6 x 5 x 5": (partial(rankings, 6, 5), None),
    "rankings, 30 x 20 x 5": (partial(rankings, 30, 20), None),
    "rankings, 300 x 20 x 5": (partial(rankings, 300, 20), None),
    "rankings, 300 x 200 x 12": (partial(rankings, 300, 200, 12), (15, 1000)),
    "MOS, 500 x 50 of 5,000": (partial(opinion_scores, 500, 50, 5000), (10, 500)),
    "the same with no trial": (partial(opinion_scores, 500, 50, 5000, items=False), (10, 500)),
    "MOS, 5,000 x 50 of 50,000": (partial(opinion_scores, 5000, 50, 50_000), None),
}


def cost(table: Path, options: list[str]) -> tuple[float, float]:
    """Processor seconds and peak megabytes."""
    command = ["report", str(table), "--out", str(table.with_name("report")), *options]
    done = subprocess.run(
        [sys.executable, "-c", MEASURED, *command], capture_output=True, check=True
    )
    seconds, megabytes = map(float, done.stdout.split()[-2:])
    return seconds, megabytes


def main(small: bool) -> int:
    missed = False
    print(f"{'':28}" + "".join(f"{name:>20}" for name in EXPORTS))
    for name, (make, goal) in list(TABLES.items())[: 3 if small else None]:
        with tempfile.TemporaryDirectory() as folder:
            make().to_csv(table := Path(folder) / "table.csv", index=False)
            costs = [cost(table, options) for options in EXPORTS.values()]
        print(f"{name:28}" + "".join(f"{s:9.1f} s {mb:5.0f} MB" for s, mb in costs), flush=True)
        missed |= bool(goal and np.greater(costs[0], goal).any())
    return int(missed)


if __name__ == "__main__":
    sys.exit(main("small" in sys.argv[1:]))
