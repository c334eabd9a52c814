"""`evalapp report` and `evalapp plan`."""

import statistics
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from evalapp import methods
from evalapp.cli.options import data_option, site
from evalapp.errors import EvalappError

if TYPE_CHECKING:
    from evalapp.analysis.planning import Assumptions
    from evalapp.reports import Results

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls")

metric_option = click.option(
    "--metric", metavar="NAME", help="The metric under test. By default, relative_spectral_error."
)
simulated_option = click.option("--simulated", is_flag=True, help="Include simulated listeners.")


@click.command()
@click.argument("source")
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder to write. An earlier report in it is replaced.",
)
@click.option(
    "--method",
    type=click.Choice(methods.NAMES, case_sensitive=False),
    help="What kind of test a table holds; of several, the one to report.",
)
@metric_option
@simulated_option
@click.option(
    "--p-values",
    type=click.Choice(["exact", "t"]),
    default="exact",
    show_default=True,
    help="For single rankings. t is the approximation that SPSS uses.",
)
@click.option("--identifiers", is_flag=True, help="Study: export recruitment identifiers.")
@click.option("--recordings", is_flag=True, help="Study: export spoken comments.")
@click.option("--participant", metavar="COLUMN", help="Table: the column that names the listeners.")
@click.option(
    "--larger-is-closer",
    metavar="METRIC",
    multiple=True,
    help="Table: a metric that is a similarity, not a distance. May be repeated.",
)
@click.option(
    "--good",
    type=click.Choice(["low", "high", "neither"]),
    help="Table: the good end of its rating scales.",
)
@click.option(
    "--labels",
    metavar="A,B,...",
    callback=lambda _context, _option, text: text.split(",") if text else (),
    help="Table: the points of ratings that are words, lowest first.",
)
@click.option(
    "--stimuli",
    type=click.Path(file_okay=False, path_type=Path),
    help="Table: its stimulus set, for metrics, spectra and players.",
)
@data_option
def report(
    source: str,
    out: Path,
    method: str | None,
    metric: str | None,
    simulated: bool,
    p_values: Any,
    identifiers: bool,
    recordings: bool,
    data: Path,
    **for_table: Any,
) -> None:
    """Report on a study, or on a table of answers.

    SOURCE is a study's name, or a CSV, TSV or Excel file; webMUSHRA's are read as they are.
    """
    from evalapp.reports import build_report, write_report

    if (out / "answers.csv").resolve() == Path(source).resolve():
        raise EvalappError(f"{source} would be overwritten by its own report; name another --out")
    for_study = {"identifiers": identifiers, "recordings": recordings}
    results = _results(source, data, simulated, method, for_study, for_table)
    made = build_report(results, method=method, metric=metric, p_values=p_values)
    page = write_report(made, out)
    for note in results.notes:
        click.echo(f"Note: {note}", err=True)
    if results.simulated_left_out:
        click.echo("Note: simulated listeners were left out; --simulated includes them.", err=True)
    if made.people.simulated:
        click.echo(f"These results include simulated listeners: {made.people.simulated}.")
    for part in made.parts:
        headline = part.section.headline
        _say(f"{part.title}. {headline.question}\n  {headline.verdict}\n  {headline.detail}")
    click.echo(f"Report: {page}")


@click.command()
@click.option(
    "--width",
    type=click.FloatRange(0, 2, min_open=True),
    default=0.2,
    show_default=True,
    help="Of the whole 95% interval of mean rho: 0.2 is about ± 0.1.",
)
@click.option(
    "--design",
    type=click.IntRange(2, 100_000),
    nargs=2,
    metavar="LISTENERS TRIALS",
    help="Give the width of this design instead.",
)
@click.option("--pilot", metavar="SOURCE", help="A study or table to take the assumptions from.")
@click.option("--rho", type=float, help="The true mean rho.  [default: 0.62]")
@click.option("--listener-sd", type=float, help="SD of rho between listeners.  [default: 0.07]")
@click.option("--trial-sd", type=float, help="SD of rho between trials.  [default: 0.19]")
@click.option("--residual-sd", type=float, help="SD of what is left.  [default: 0.28]")
@click.option(
    "--assurance",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.8,
    show_default=True,
    help="The share of studies whose interval must be that narrow.",
)
@metric_option
@simulated_option
@data_option
def plan(
    width: float,
    design: tuple[int, int] | None,
    pilot: str | None,
    assurance: float,
    metric: str | None,
    simulated: bool,
    data: Path,
    **given: float | None,
) -> None:
    """Say how many listeners and trials give an interval of a wanted width."""
    from evalapp.analysis.planning import Assumptions

    assumed = Assumptions()
    if pilot:
        from evalapp.reports import pilot_assumptions

        assumed = pilot_assumptions(_results(pilot, data, simulated, None, {}, {}), metric=metric)
    assumed = replace(assumed, **{name: x for name, x in given.items() if x is not None})
    lines = [_width_of(assumed, *design)] if design else _designs(assumed, width, assurance)
    click.echo(
        f"Assuming a mean rho of {assumed.rho:.2f}, with SDs of {assumed.listener_sd:.2f} between "
        f"listeners, {assumed.trial_sd:.2f} between trials\n"
        f"and {assumed.residual_sd:.2f} left over,"
    )
    click.echo("\n".join(lines))
    if pilot:
        click.echo("A small pilot gives rough SDs; try larger ones too, such as --trial-sd 0.19.")


def _width_of(assumed: "Assumptions", listeners: int, trials: int) -> str:
    width = statistics.median(assumed.widths(listeners, trials))
    return f"{listeners} listeners by {trials} trials give an interval about {width:.2f} wide."


def _designs(assumed: "Assumptions", width: float, assurance: float) -> list[str]:
    from evalapp.analysis import planning

    designs = planning.plan(width, assumed, assurance=assurance)
    if designs.empty:
        limits = f"{planning.LISTENERS[-1]} listeners and {planning.TRIALS[-1]} trials"
        raise EvalappError(f"no design of up to {limits} gives an interval {width:g} wide")
    best = designs.loc[designs["answers"].idxmin()]
    return [
        f"these designs give an interval at most {width:g} wide in {assurance:.0%} of studies.\n",
        designs.rename(columns=lambda name: name.replace("_", " ")).round(2).to_string(index=False),
        f"\nFewest answers: {best['listeners']:.0f} listeners by {best['trials']:.0f} trials.",
    ]


def _results(
    source: str,
    data: Path,
    simulated: bool,
    method: str | None,
    for_study: dict[str, Any],
    for_table: dict[str, Any],
) -> "Results":
    path = Path(source)
    is_table = path.is_file() or path.suffix.lower() in TABLE_SUFFIXES or path.name != source
    for name, value in (for_study if is_table else for_table).items():
        if value:
            kind = "a study" if is_table else "a table"
            raise click.UsageError(f"--{name.replace('_', '-')} applies only to {kind}")
    if is_table:
        from evalapp.reports import read_results

        return read_results(path, method=method, simulated=simulated, **for_table)
    if not data.is_dir():
        raise EvalappError(f"{source} is not a file, and there is no data folder {data} of studies")
    from evalapp.studies.export import study_results

    with site(data):
        return study_results(source, simulated=simulated, **for_study)


def _say(text: str) -> None:
    """Print to a terminal that may have no Greek."""
    plain, encoding = text.replace("ρ", "rho").replace("α", "alpha"), sys.stdout.encoding
    click.echo(plain.encode(encoding, "replace").decode(encoding))
