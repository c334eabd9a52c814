"""More of `evalapp study`: what the console does with a study that has run."""

import sys
from pathlib import Path

import click

from evalapp.cli.account import yes_option
from evalapp.cli.options import data_option, site
from evalapp.cli.study import study

name_argument = click.argument("name")


@study.command()
@name_argument
@data_option
def sittings(name: str, data: Path) -> None:
    """Print who took part, how it ended and how long it took, as CSV: the payment list."""
    from evalapp.console.sittings import write_payments
    from evalapp.studies.catalogue import find_study

    with site(data):
        write_payments(find_study(name), sys.stdout)


@study.command()
@name_argument
@click.argument("participant")
@click.argument("reason")
@data_option
def exclude(name: str, participant: str, reason: str, data: Path) -> None:
    """Leave a participant out of the results, for a reason that reports will give."""
    from evalapp.console import sittings
    from evalapp.studies.catalogue import find_study

    with site(data):
        sittings.exclude(sittings.find_participant(find_study(name), participant), reason)


@study.command()
@name_argument
@click.argument("participant")
@data_option
def include(name: str, participant: str, data: Path) -> None:
    """Undo `exclude`."""
    from evalapp.console import sittings
    from evalapp.studies.catalogue import find_study

    with site(data):
        sittings.include(sittings.find_participant(find_study(name), participant))


@study.command()
@name_argument
@click.option("--out", required=True, type=click.Path(dir_okay=False, path_type=Path))
@data_option
def stimuli(name: str, out: Path, data: Path) -> None:
    """Write a zip of the exact files heard, and a sheet to add metrics to."""
    from evalapp.studies.catalogue import find_study
    from evalapp.studies.metrics import write_sheet
    from matcher.common.files import whole_file

    with site(data), whole_file(out) as partial:
        write_sheet(find_study(name), partial)


@study.command("add-metrics")
@name_argument
@click.argument("sheet", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--smaller", multiple=True, help="A new column in which smaller is closer.")
@click.option("--larger", multiple=True, help="A new column in which larger is closer.")
@data_option
def add_metrics(
    name: str, sheet: Path, smaller: tuple[str, ...], larger: tuple[str, ...], data: Path
) -> None:
    """Add a sheet's new columns as metrics. Each needs --smaller or --larger."""
    from evalapp.errors import EvalappError
    from evalapp.studies import metrics
    from evalapp.studies.catalogue import find_study
    from matcher.common.tables import column_key

    with site(data):
        found = find_study(name)
        new = metrics.read_sheet(found, sheet)
        if sorted(map(column_key, smaller + larger)) != sorted(new):
            raise EvalappError(
                f"{sheet}: name each new column once with --smaller or --larger: {', '.join(new)}"
            )
        metrics.add_metrics(found, new, higher_is_closer=list(map(column_key, larger)))
    click.echo(f"Added {', '.join(new)}.")


@study.command()
@name_argument
@click.argument("new_name")
@data_option
def duplicate(name: str, new_name: str, data: Path) -> None:
    """Copy a study's design and sounds into a new draft."""
    from evalapp.studies.catalogue import duplicate_study, find_study

    with site(data):
        duplicate_study(find_study(name), new_name)


@study.command()
@name_argument
@yes_option
@data_option
def delete(name: str, yes: bool, data: Path) -> None:
    """Delete a study with all its answers."""
    from evalapp.console.sittings import what_goes_with
    from evalapp.studies.catalogue import delete_study, find_study

    with site(data):
        found = find_study(name)
        if not yes:
            click.confirm(f"Delete study {name!r}, with {what_goes_with(found)}?", abort=True)
        delete_study(found)
