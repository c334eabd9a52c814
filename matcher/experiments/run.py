"""Running an experiment on all cores, into a folder of tables, figures and a report."""

from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
from joblib import Parallel, cpu_count, delayed

from matcher.common.errors import SettingError
from matcher.common.files import whole_folder
from matcher.common.progress import Progress
from matcher.common.settings import check_settings
from matcher.common.tables import write_csv
from matcher.experiments.comparison import Comparison, Job, Outcome, run_seeds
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
    checked = check_settings(options, Options)
    check_options(name, checked)
    if workers is not None and workers < 1:
        raise SettingError(f"workers must be at least 1, not {workers}")
    with whole_folder(out) as folder:
        if name == "landscapes":
            tables = write_landscapes(checked, folder)
        else:
            tables = _compare(name, checked, folder, workers or cpu_count(), progress)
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
    jobs = _jobs(comparisons, run_seeds(options.seed, options.runs), options.evaluations)
    results = list(zip(jobs, _solve_all(jobs, workers, progress), strict=True))
    tables = analyse(comparisons, pd.DataFrame([_row(*each) for each in results]))
    if options.stimuli:
        write_stimuli(results, folder / "stimuli")
    write_report(name, options, comparisons, results, tables, folder)
    return {stem: table for stem, table in tables.items() if len(table)}


def _jobs(comparisons: Sequence[Comparison], seeds: list[int], budget: int | None) -> list[Job]:
    count = len(seeds) * sum(len(each.problems) * len(each.contenders) for each in comparisons)
    if count > MAX_RUNS:
        raise SettingError(f"that would be {count:,} runs in all, and the limit is {MAX_RUNS:,}")
    return [
        Job(comparison.title, problem, contender, run, seed, budget)
        for comparison in comparisons
        for problem in comparison.problems
        for contender in comparison.contenders
        for run, seed in enumerate(seeds, 1)
    ]


def _solve_all(jobs: list[Job], workers: int, progress: Progress | None) -> Iterator[Outcome]:
    pool = Parallel(n_jobs=min(workers, len(jobs)), return_as="generator")
    for done, outcome in enumerate(pool(delayed(job.solve)() for job in jobs), 1):
        if progress:
            progress(done, len(jobs), jobs[done - 1].comparison)
        yield outcome


def _row(job: Job, outcome: Outcome) -> dict[str, Any]:
    return {
        "comparison": job.comparison,
        "target": job.problem.target,
        "algorithm": job.contender.label,
        "run": job.run,
        "seed": job.seed,
        "evaluations": outcome.evaluations,
        **outcome.measures,
    }
