"""`evalapp fit`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from evalapp.cli.options import site
from evalapp.cli.sources import echo, read_source, reading_notes, source_options
from evalapp.errors import EvalappError
from matcher.common.commands import FileOf

if TYPE_CHECKING:
    from matcher.sound.timbre import FittedMetric


@click.command()
@click.argument("source")
@click.option(
    "--out",
    required=True,
    metavar="METRIC.json",
    type=FileOf(".json"),
    help="The file to write. Give it wherever a metric is named.",
)
@click.option("--add", is_flag=True, help="Study: also add the metric to it, marked as fitted.")
@source_options
def fit(source: str, out: Path, add: bool, **options: Any) -> None:
    """Fit the weights of timbre distance to your own listeners.

    SOURCE is a study's name, or a table of answers. The metric is tested on trials that were left
    out of the fit.
    """
    if out.suffix.lower() != ".json":
        raise EvalappError(f"{out}: a metric's file must end in .json")
    if add and Path(source).is_file():
        raise click.UsageError("--add applies only to a study")
    results = read_source(source, **options)
    from evalapp.reports import build_report, fitting

    for note in reading_notes(results):
        echo(note, err=True)
    fitted = fitting.fit_metric(build_report(results, method=options["method"]))
    fitted.write(out)
    echo("\n".join([*_summary(fitted), f"Metric: {out}"]))
    if add:
        from evalapp.console.fits import add_fitted
        from evalapp.studies.catalogue import find_study

        with site(options["data"]):
            echo(add_fitted(find_study(source), out))


def _summary(fitted: "FittedMetric") -> Iterator[str]:
    from evalapp.reports.fitting import shown

    summary = shown(fitted)
    if summary["simulated"]:
        yield "These results include simulated listeners."
    yield f"{'Facet':<32}{'Weight':>8}  Shipped"
    yield from (f"{label:<32}{own:>8}  {shipped}" for label, own, shipped in summary["weights"])
    for part in summary["parts"]:
        yield f"\n{part['title']}\n{part['verdict']}"
        yield f"{'Metric':<32}{'rho':>14}  95% interval"
        yield from (f"{name:<32}{rho:>14}  {span}".rstrip() for name, rho, span in part["rows"])
    yield ""
