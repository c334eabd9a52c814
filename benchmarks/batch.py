"""How `matcher batch` scales with cores and targets: `python -m benchmarks.batch`.

Each run is the whole command, from start-up to its audition page, on random 2-second recordings.
Memory is the peak of the command and its workers together. Takes about 3 minutes, and needs two
otherwise idle cores.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

import matcher
from matcher.sound import RATE

COMMAND = [sys.executable, "-c", "from matcher.cli import main; main()"]
RECIPE = 'targets = "{}"\nmodels = "dynamic-2"\nframes = 10\nevaluations = 12000\n'


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def children_cpu() -> float:
    times = os.times()
    return times.children_user + times.children_system


def run(*arguments: str | Path) -> Cost:
    start, used, peak = time.perf_counter(), children_cpu(), 0
    process = psutil.Popen([*COMMAND, *arguments], stdout=subprocess.DEVNULL)
    while True:
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(each.memory_info().rss for each in family))
        with suppress(psutil.TimeoutExpired):
            if process.wait(0.25):
                raise SystemExit(f"matcher {arguments[0]} failed")
            return Cost(time.perf_counter() - start, children_cpu() - used, peak / 1e6)


def write_recipe(folder: Path, targets: int) -> Path:
    rng = np.random.default_rng(targets)
    for number in range(targets):
        sound = matcher.render(matcher.random_patch("dynamic-2", rng, samples=2 * RATE))
        matcher.write_sound(folder / str(targets) / f"{number}.wav", 0.5 * sound / abs(sound).max())
    recipe = folder / f"{targets}.toml"
    recipe.write_text(RECIPE.format(targets))
    return recipe


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        recipes = {targets: write_recipe(folder, targets) for targets in (2, 30, 300)}
        run("batch", recipes[2], "--out", folder / "compiled")
        print("| Run | Time (s) | CPU (s) | Memory (MB) |\n|---|---|---|---|")
        costs = {}
        for targets, cores in [(30, 2), (300, 2), (300, 1)]:
            out = folder / f"{targets}-on-{cores}"
            cost = run("batch", recipes[targets], "--out", out, "--workers", str(cores))
            costs[targets, cores] = show(f"{targets} targets, `--workers {cores}`", cost)
        show("The 300 again, all resumed", run("batch", recipes[300], "--out", out))
        show("`matcher import` of those 600 sounds", run("import", out, "--out", folder / "copy"))
    print(f"\nTwo cores against one: {costs[300, 1].seconds / costs[300, 2].seconds:.2f} times")
    print(f"`matcher --help`: {min(run('--help').seconds for _ in range(3)):.2f} s")


def show(name: str, cost: Cost) -> Cost:
    print(
        f"| {name} | {cost.seconds:.1f} | {cost.cpu_seconds:.1f} | {cost.megabytes:.0f} |",
        flush=True,
    )
    return cost


if __name__ == "__main__":
    main()
