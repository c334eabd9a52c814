"""How long a report takes, after imports, from a CSV file of rankings with nine metrics.

python -m benchmarks.report
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from evalapp.reports import Report, build_report, export_bytes, read_results, write_report
from matcher import METRICS

SIZES = ((6, 5), (30, 20), (300, 20))
SOUNDS = 5
RUNS = 3


def rankings(listeners: int, trials: int) -> pd.DataFrame:
    """Simulated answers with every column that a study exports."""
    rng = np.random.default_rng(0)
    shape = listeners, trials, SOUNDS
    i, t, k = np.indices(shape).reshape(3, -1)
    heard = np.arange(SOUNDS) + rng.normal(size=shape[1:]) + rng.normal(size=shape)
    names = {
        "participant": ("P", i),
        "trial": ("tone", t),
        "stimulus": ("match", k),
        "condition": ("c", k),
    }
    return pd.DataFrame(
        {name: [f"{stem}{n}" for n in numbers] for name, (stem, numbers) in names.items()}
        | {"rank": heard.argsort().argsort().ravel() + 1}
        | {name: (k + 5 + rng.normal(size=shape[1:])[t, k]).round(6) for name in METRICS}
        | {"page": t + 1, "position": rng.random(shape).argsort().ravel() + 1}
        | {"plays": rng.integers(1, 9, len(i)), "listening_seconds": rng.random(len(i)).round(2)}
        | {
            "response_seconds": (20 + 9 * rng.random(shape[:2]))[i, t].round(2),
            "sample_rate": 48000,
        }
    )


def least_seconds(export: Callable[[Report], object], table: Path) -> float:
    """Processor time of the quickest of a few runs."""
    times = []
    for _ in range(RUNS):
        start = time.process_time()
        export(build_report(read_results(table)))
        times.append(time.process_time() - start)
    return min(times)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder) / "table.csv"
        exports: dict[str, Callable[[Report], object]] = {
            "DataFrames": lambda report: report.tables,
            "report.html": lambda report: export_bytes(report, "report.html"),
            "every export": lambda report: write_report(report, Path(folder) / "report"),
        }
        seconds = {}
        for size in SIZES:
            rankings(*size).to_csv(table, index=False)
            seconds["{} x {}".format(*size)] = {
                n: least_seconds(e, table) for n, e in exports.items()
            }
    print("Seconds, by listeners x trials")
    print(pd.DataFrame(seconds).T.to_string(float_format="%.2f"))


if __name__ == "__main__":
    main()
