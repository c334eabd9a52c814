"""What the commands that analyse a study or a table share: options, reading and a summary."""

from collections.abc import Callable, Iterator
from functools import reduce
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING, Any, TypeVar

import click

from evalapp import methods
from evalapp.cli.options import data_option, site
from evalapp.errors import EvalappError
from matcher.common.errors import suggest

if TYPE_CHECKING:
    from evalapp.reports import Report, Results

Command = TypeVar("Command", bound=Callable[..., Any])

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls")
ANALYSIS = ("metric", "compare", "by", "screening", "p_values")
FOR_STUDY = ("identifiers", "recordings")
ROLES = {
    "participant": "names the listeners",
    "trial": "names the trial, item or excerpt",
    "stimulus": "names the sound judged",
    "condition": "names the system or condition",
    "scale": "names the question or scale",
    "opponent": "names the other sound of a pair",
}

metric_option = click.option(
    "--metric",
    metavar="NAME",
    help="The metric under test, or a fitted .json file. By default, relative_spectral_error.",
)
simulated_option = click.option("--simulated", is_flag=True, help="Include simulated listeners.")


def _together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    return lambda command: reduce(lambda f, option: option(f), reversed(options), command)


def _listed(name: str, metavar: str, text: str) -> Callable[[Command], Command]:
    def split(_context: click.Context, _option: click.Parameter, given: str | None) -> list[str]:
        return given.split(",") if given else []

    return click.option(name, metavar=metavar, callback=split, help=f"Table: {text}")


# The options that `read_source` takes. Those for a table are keywords of `read_results`.
source_options = _together(
    click.option(
        "--method",
        type=click.Choice(methods.NAMES, case_sensitive=False),
        help="What kind of test a table holds; of several, the one to report.",
    ),
    simulated_option,
    *(
        click.option(f"--{role}", metavar="COLUMN", help=f"Table: the column that {text}.")
        for role, text in ROLES.items()
    ),
    click.option(
        "--answer",
        metavar="COLUMN",
        multiple=True,
        help="Table: the column of answers. Repeat it for several scales.",
    ),
    _listed("--wide", "A,B,...", "its columns that are a sound each; * stands for any text."),
    click.option(
        "--names",
        metavar="PATTERN",
        help='Table: how its sounds are named, such as "{condition}/{trial}".',
    ),
    *(
        click.option(
            f"--{way}-is-closer",
            metavar="METRIC",
            multiple=True,
            help=f"Table: a metric that is {kind}. May be repeated.",
        )
        for way, kind in (("larger", "a similarity"), ("smaller", "a distance"))
    ),
    click.option(
        "--good",
        type=click.Choice(["low", "high", "neither"], case_sensitive=False),
        help="Table: the good end of its rating scales.",
    ),
    _listed("--labels", "A,B,...", "the points of ratings that are words, lowest first."),
    click.option(
        "--stimuli",
        type=click.Path(file_okay=False, path_type=Path),
        help="Table: its stimulus set or folder of sounds, for metrics, spectra and players.",
    ),
    data_option,
)
# The options that `build_report` takes, apart from the method.
analysis_options = _together(
    metric_option,
    click.option(
        "--compare",
        nargs=2,
        multiple=True,
        metavar="A B",
        help="A planned comparison of two metrics or conditions. May be repeated.",
    ),
    click.option(
        "--by",
        metavar="NAME",
        help="Split the listeners by group, by a question or by a column.",
    ),
    click.option(
        "--screening",
        type=click.Choice(["auto", "standard", "none"], case_sensitive=False),
        help="MUSHRA's post-screening. The default, auto, applies the standard's rule unless "
        "that would leave out over half of the listeners.",
    ),
    click.option(
        "--p-values",
        type=click.Choice(["exact", "t"]),
        default="exact",
        show_default=True,
        help="For single rankings. t is the approximation that SPSS uses.",
    ),
)


def metric_file(metric: str | None) -> Path | None:
    """The file that --metric names, if it names one. Only commands open a path for a metric."""
    return Path(metric) if metric and metric.casefold().endswith(".json") else None


def reading_notes(results: "Results") -> Iterator[str]:
    if results.understood:
        yield results.understood
    yield from (f"Note: {note}" for note in results.notes)
    if results.simulated_left_out:
        yield "Note: simulated listeners were left out; --simulated includes them."


def summary(report: "Report") -> Iterator[str]:
    """What the report's first screen says."""
    people = report.people
    if report.simulated:
        yield f"These results include simulated listeners: {report.simulated}."
    if people.excluded:
        yield people.left_out()
    yield from people.cautions
    for part in report.parts:
        headline = part.section.headline
        yield f"{part.title}. {headline.question}"
        yield indent("\n".join([headline.verdict, headline.detail, *headline.cautions]), "  ")


def read_source(
    source: str, *, data: Path, simulated: bool, method: str | None, **options: Any
) -> "Results":
    """The results of a study or a table. A wrong name is refused before anything heavy loads."""
    path = Path(source)
    is_table = path.is_file() or path.suffix.lower() in TABLE_SUFFIXES or path.name != source
    given = {name: value for name, value in options.items() if value}
    for name in given:
        if (name in FOR_STUDY) == is_table:
            kind = "a study" if is_table else "a table"
            raise click.UsageError(f"--{name.replace('_', '-')} applies only to {kind}")
    if is_table:
        if not path.exists():
            beside = [p.name for p in path.parent.glob("*") if p.suffix.lower() in TABLE_SUFFIXES]
            hint = f"; {suggest(path.name, beside)}" if beside else ""
            raise EvalappError(f"{source}: No such file{hint}")
        from evalapp.reports import read_results

        return read_results(path, method=method, simulated=simulated, **given)
    if not data.is_dir():
        raise EvalappError(f"{source} is not a file, and there is no data folder {data} of studies")
    from evalapp.studies.catalogue import find_study

    with site(data):
        find_study(source)
        from evalapp.studies.export import study_results

        return study_results(source, simulated=simulated, **given)


def echo(text: str, *, err: bool = False) -> None:
    """Print a report's sentences with their figures in ASCII, as scripts and logs expect."""
    plain = {"ρ": "rho", "α": "alpha", "−": "-", "\N{NO-BREAK SPACE}": " "}
    click.echo(text.translate(str.maketrans(plain)), err=err)
