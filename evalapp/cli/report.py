"""`evalapp report`."""

from pathlib import Path
from typing import Any

import click

from evalapp.cli.sources import (
    ANALYSIS,
    analysis_options,
    echo,
    metric_file,
    read_source,
    reading_notes,
    source_options,
    summary,
)
from evalapp.errors import EvalappError
from evalapp.reports.formats import EXPORTS


@click.command()
@click.argument("source")
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder to write. An earlier report in it is replaced.",
)
@click.option(
    "--only",
    type=click.Choice(list(EXPORTS)),
    multiple=True,
    help="Write only this export; a zip is written as a folder. May be repeated.",
)
@analysis_options
@click.option("--identifiers", is_flag=True, help="Study: export recruitment identifiers.")
@click.option("--recordings", is_flag=True, help="Study: export spoken comments.")
@source_options
def report(source: str, out: Path, only: tuple[str, ...], **options: Any) -> None:
    """Report on a study, or on a table of answers.

    SOURCE is a study's name, or a CSV, TSV or Excel file; webMUSHRA's are read as they are.
    """
    if (out / "answers.csv").resolve() == Path(source).resolve():
        raise EvalappError(f"{source} would be overwritten by its own report; name another --out")
    choices = {name: options.pop(name) for name in ANALYSIS}
    results = read_source(source, **options)
    from evalapp.reports import build_report, with_metric_file, write_report

    if metric_file(choices["metric"]):
        results, choices["metric"] = with_metric_file(results, choices["metric"])
    for note in reading_notes(results):
        echo(note, err=True)
    made = build_report(results, method=options["method"], **choices)
    page = write_report(made, out, only=only, warn=lambda note: echo(f"Note: {note}", err=True))
    if set(only) != {"answers.csv"}:  # which needs no analysis
        echo("\n".join(summary(made)))
    echo(f"Report: {page if page.exists() else out}")
