"""`evalapp study`: a study's life from the command line."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from evalapp.cli.options import address_option, csv_output, data_option, site, yes_option
from evalapp.errors import EvalappError

if TYPE_CHECKING:
    from evalapp.storage.tables import Study, StudyState

name_argument = click.argument("name")
file_argument = click.argument("file", type=click.Path(dir_okay=False, path_type=Path))


@click.group()
def study() -> None:
    """Create, open and close studies."""


@study.command()
@file_argument
@click.option("--draft", is_flag=True, help="Admit nobody until `evalapp study open`.")
@click.option("--replace", is_flag=True, help="Update the study of the same name.")
@address_option
@data_option
def create(file: Path, draft: bool, replace: bool, address: str, data: Path) -> None:
    """Store the study of a TOML file with its sounds, open it and print its link."""
    from evalapp.studies.catalogue import contents, load_study

    with site(data):
        state: StudyState = "draft" if draft else "open"
        stored = load_study(file, state=state, replace=replace, tell=click.echo)
        click.echo(" ".join(contents(stored).delivery))
        for warning in contents(stored).warnings:
            click.echo(f"Warning: {warning}", err=True)
        click.echo(f"Study {stored.name!r} is {'a ' * (stored.state == 'draft')}{stored.state}.")
        _echo_link(stored, address)


@study.command("list")
@data_option
def list_studies(data: Path) -> None:
    """List the studies and their states."""
    from evalapp.console.sittings import standing
    from evalapp.studies.catalogue import all_studies

    with site(data):
        for each in all_studies():
            click.echo(f"{each.name}\t{standing(each)}")


@study.command()
@name_argument
@address_option
@data_option
def links(name: str, address: str, data: Path) -> None:
    """Print a study's link, and links for previewing and piloting it that last a day."""
    from evalapp.studies.catalogue import find_study
    from evalapp.studies.links import study_path

    with site(data):
        found = find_study(name)
        _echo_link(found, address)
        click.echo(f"Preview link: {address.rstrip('/')}{study_path(found, 'preview')}")
        click.echo(f"Pilot link: {address.rstrip('/')}{study_path(found, 'pilot')}")


@study.command()
@name_argument
@click.argument("labels", nargs=-1, required=True)
@address_option
@data_option
def invite(name: str, labels: tuple[str, ...], address: str, data: Path) -> None:
    """Print a personal link for each label, as CSV."""
    from evalapp.studies import catalogue
    from evalapp.studies.links import invitation_path
    from matcher.common.tables import write_csv

    with site(data):
        found = catalogue.find_study(name)
        rows = [
            (each.label, address.rstrip("/") + invitation_path(found, each))
            for each in catalogue.invite(found, list(labels), tell=partial(click.echo, err=True))
        ]
    write_csv(csv_output(), ["label", "link"], rows)


@study.command()
@name_argument
@click.argument("labels", nargs=-1, required=True)
@data_option
def uninvite(name: str, labels: tuple[str, ...], data: Path) -> None:
    """Cancel invitations. A sitting that one has begun keeps its answers."""
    from evalapp.studies.catalogue import cancel_invitation, find_study

    with site(data):
        for label in labels:
            cancel_invitation(find_study(name), label)


@study.command()
@click.argument("code")
@data_option
def withdraw(code: str, data: Path) -> None:
    """Delete the sitting of a withdrawal code, with its answers and recordings."""
    from evalapp.studies import withdrawal

    with site(data):
        sitting = withdrawal.find_by_code(code)
        if sitting is None:
            raise EvalappError(f"no sitting has the withdrawal code {code!r}")
        withdrawal.withdraw(sitting)
        click.echo(f"Deleted {sitting.participant}.")


@study.command()
@name_argument
@data_option
def sittings(name: str, data: Path) -> None:
    """Print who took part, how it ended and how long it took, as CSV: the payment list."""
    from evalapp.console.sittings import write_payments
    from evalapp.studies.catalogue import find_study

    with site(data):
        write_payments(find_study(name), csv_output())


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

    with site(data), whole_file(out) as file:
        write_sheet(find_study(name), file)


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
@click.argument("metric")
@click.argument("closer", type=click.Choice(["smaller", "larger"], case_sensitive=False))
@data_option
def direction(name: str, metric: str, closer: str, data: Path) -> None:
    """Correct whether smaller or larger values of one of your own metrics are closer."""
    from evalapp.studies.catalogue import find_study
    from evalapp.studies.metrics import set_direction

    with site(data):
        set_direction(find_study(name), metric, higher_is_closer=closer == "larger")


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
    from evalapp.storage.folder import DataFolder
    from evalapp.studies.catalogue import delete_study, find_study

    DataFolder(data).release_reserve()
    with site(data):
        found = find_study(name)
        if not yes:
            click.confirm(f"Delete study {name!r}, with {what_goes_with(found)}?", abort=True)
        delete_study(found)


def _state_command(verb: str, state: "StudyState", summary: str) -> None:
    @study.command(verb, help=summary)
    @name_argument
    @data_option
    def command(name: str, data: Path) -> None:
        from evalapp.studies.catalogue import find_study, set_state

        with site(data):
            set_state(find_study(name), state)
        click.echo(f"Study {name!r} is {state}.")


_state_command("open", "open", "Admit participants.")
_state_command("pause", "paused", "Admit nobody new, and let those under way finish.")
_state_command("close", "closed", "Take no more answers.")


def _echo_link(stored: "Study", address: str) -> None:
    from evalapp.studies.catalogue import contents
    from evalapp.studies.links import prolific_path, study_path

    entry = contents(stored).definition.entry
    path = prolific_path(stored) if entry == "prolific" else study_path(stored)
    if entry == "invitation":
        click.echo(f"Make personal links with: evalapp study invite {stored.name} LABEL...")
    else:
        click.echo(f"Participant link: {address.rstrip('/')}{path}")
