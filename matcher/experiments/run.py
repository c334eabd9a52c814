"""Running an experiment on all cores, into a folder of tables, figures and a report."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from matcher.common.errors import SettingError
from matcher.common.files import whole_folder
from matcher.common.progress import Progress
from matcher.common.tables import write_csv
from matcher.common.workers import cores, run_all
from matcher.experiments.comparison import Attempt, Comparison, Outcome, run_seeds
from matcher.experiments.landscapes import write_landscapes
from matcher.experiments.names import EXPERIMENTS
from matcher.experiments.options import Options, check_options
from matcher.experiments.plan import plan
from matcher.experiments.report import write_report
from matcher.experiments.statistics import Tables, analyse
from matcher.experiments.stimuli import SHARED_BUDGET, write_stimuli

MAX_RUNS = 200_000


def run_experiment(
    name: str,
    out: str | PathLike[str],
    *,
    workers: int | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Tables:
    """Run one of `EXPERIMENTS` into the new or empty folder `out`, and return its tables by name.

    `options` are the fields of `Options`. Results depend on them but not on `workers`, which is
    by default every core. `progress(done, total, note)` counts runs.
    """
    checked = Options(**{key: value for key, value in options.items() if value is not None})
    check_options(name, checked)
    with whole_folder(out) as folder:
        if name == "landscapes":
            tables = write_landscapes(checked, folder)
        else:
            tables = _compare(name, checked, folder, cores(workers), progress)
        for stem, table in tables.items():
            with (folder / f"{stem}.csv").open("w", encoding="utf-8", newline="") as file:
                write_csv(file, list(table.columns), table.itertuples(index=False))
    return tables


def _compare(
    name: str, options: Options, folder: Path, workers: int, progress: Progress | None
) -> Tables:
    options.runs = options.runs or EXPERIMENTS[name].runs
    if options.stimuli:
        options.evaluations = options.evaluations or SHARED_BUDGET
    comparisons = plan(name, options)
    attempts = _attempts(comparisons, run_seeds(options.seed, options.runs), options.evaluations)
    outcomes = run_all(Attempt.solve, attempts, workers=workers, progress=progress, noun="runs")
    results = list(zip(attempts, outcomes, strict=True))
    tables = analyse(comparisons, pd.DataFrame([_row(*each) for each in results]))
    if options.stimuli:
        write_stimuli(results, folder / "stimuli")
    write_report(name, options, comparisons, results, tables, folder)
    return {stem: table for stem, table in tables.items() if len(table)}


def _attempts(
    comparisons: Sequence[Comparison], seeds: list[int], budget: int | None
) -> list[Attempt]:
    count = len(seeds) * sum(len(each.problems) * len(each.contenders) for each in comparisons)
    if count > MAX_RUNS:
        raise SettingError(f"that would be {count:,} runs in all, and the limit is {MAX_RUNS:,}")
    return [
        Attempt(comparison.title, problem, contender, run, seed, budget)
        for comparison in comparisons
        for problem in comparison.problems
        for contender in comparison.contenders
        for run, seed in enumerate(seeds, 1)
    ]


def _row(attempt: Attempt, outcome: Outcome) -> dict[str, Any]:
    return {
        "comparison": attempt.comparison,
        "target": attempt.problem.target,
        "algorithm": attempt.contender.label,
        "run": attempt.run,
        "seed": attempt.seed,
        "evaluations": outcome.evaluations,
        **outcome.measures,
    }
