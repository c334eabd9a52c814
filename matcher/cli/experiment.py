"""The command that runs the thesis's experiments."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import matcher
from matcher.cli.options import out_option, parse_pairs, print_table, set_option, workers_option
from matcher.common.progress import progress_bar
from matcher.experiments.names import EXPERIMENTS

if TYPE_CHECKING:
    from pandas import DataFrame

NAMES = "\b\nExperiments:\n" + "\n".join(
    f"  {name:<14}{each.summary}" for name, each in EXPERIMENTS.items()
)


def parse_algorithms(
    context: click.Context, option: click.Parameter, choices: Iterable[str]
) -> list[tuple[str, dict]]:
    """NAME or NAME:KEY=VALUE,KEY=VALUE. A comma before a number or bracket is within a list."""
    algorithms = []
    for choice in choices:
        name, _, settings = choice.partition(":")
        pairs = re.split(r",(?=\s*[A-Za-z])", settings) if settings else []
        algorithms.append((name.strip(), parse_pairs(context, option, pairs)))
    return algorithms


@click.command(epilog=NAMES)
@click.argument("name")
@click.argument("sounds", metavar="[SOUND]...", nargs=-1)
@out_option
@click.option(
    "--algorithm",
    "algorithms",
    metavar="NAME[:KEY=VALUE,...]",
    multiple=True,
    callback=parse_algorithms,
    help="A row of your own. May be repeated.  [default: the thesis's main rows]",
)
@set_option
@click.option("--all-rows", is_flag=True, help="Run every row of the thesis's tables.")
@click.option("--runs", type=int, help="[default: 30; 5 for each tone or recording]")
@click.option("--evaluations", type=int, help="One budget for all.  [default: each algorithm's]")
@click.option("--seed", default=0, show_default=True, help="Decides all runs and targets.")
@click.option("--model", "models", metavar="NAME", multiple=True, help="May be repeated.")
@click.option("--frames", metavar="N|all", help="Frames to fit.  [default: 1 if static, else 10]")
@click.option("--window", type=int, help="Spectral smoothing.  [default: 5; 20 for landscapes]")
@click.option("--stimuli", is_flag=True, help="Also write the matches as a stimulus set.")
@workers_option
def experiment(name: str, out: Path, **options: Any) -> None:
    """Compare algorithms, in the thesis's experiments."""
    with progress_bar("Running") as report:
        tables = matcher.run_experiment(name, out, progress=report, **options)
    if "summary" in tables:
        print_means(tables["summary"])
    click.echo(f"Read the report at {out / 'report.html'}")


def print_means(summary: "DataFrame") -> None:
    from matcher.experiments.comparison import MEASURES

    def cell(measure: str, mean: float, n: int) -> str:
        if MEASURES[measure].is_count:
            return f"{mean * n:.0f} of {n}"
        return f"{mean:.3f}" if n else ""

    for title, table in summary.groupby("comparison", sort=False):
        rows = [
            [algorithm, *map(cell, own["measure"], own["mean"], own["n"])]
            for algorithm, own in table.groupby("algorithm", sort=False)
        ]
        print_table([str(title), *(MEASURES[key].label for key in table["measure"].unique())], rows)
        click.echo()
