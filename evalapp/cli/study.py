"""`evalapp study`: a study's life from the command line."""

from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING

import click

from evalapp.cli.options import address_option, csv_output, data_option, on_site, site, yes_option
from evalapp.errors import EvalappError
from matcher.common.commands import FileOf

if TYPE_CHECKING:
    from evalapp.storage.tables import Study, StudyState

Command = Callable[..., None]
_warn = partial(click.echo, err=True)


@click.group()
def study() -> None:
    """Create, open and close studies."""


def _study_command(verb: str | None = None, help: str | None = None) -> Callable[[Command], object]:
    """A command whose first argument names a study. The function is given that study."""

    def register(command: Command) -> object:
        @wraps(command)
        def run(name: str, data: Path, **given: object) -> None:
            from evalapp.studies.catalogue import find_study

            with site(data):
                command(find_study(name), **given)

        return data_option(study.command(verb, help=help)(click.argument("name")(run)))

    return register


@study.command()
@click.argument("file", type=FileOf(".toml"))
@click.option("--draft", is_flag=True, help="Admit nobody until `evalapp study open`.")
@click.option("--replace", is_flag=True, help="Update the study of the same name.")
@address_option
@on_site
def create(file: Path, draft: bool, replace: bool, address: str) -> None:
    """Store the study of a TOML file with its sounds, open it and print its link."""
    from evalapp.studies.catalogue import contents, load_study

    state: StudyState = "draft" if draft else "open"
    stored = load_study(file, state=state, replace=replace, tell=click.echo)
    click.echo(" ".join(contents(stored).delivery))
    for warning in contents(stored).warnings:
        _warn(f"Warning: {warning}")
    click.echo(f"Study {stored.name!r} is {'a ' * (stored.state == 'draft')}{stored.state}.")
    _echo_link(stored, address)


@study.command("list")
@on_site
def list_studies() -> None:
    """List the studies and their states."""
    from evalapp.console.sittings import standing
    from evalapp.studies.catalogue import all_studies

    for each in all_studies():
        click.echo(f"{each.name}\t{standing(each)}")


@_study_command()
@address_option
def links(found: "Study", address: str) -> None:
    """Print a study's link, and links for previewing and piloting it that last a day."""
    from evalapp.studies.links import study_path

    _echo_link(found, address)
    click.echo(f"Preview link: {address}{study_path(found, 'preview')}")
    click.echo(f"Pilot link: {address}{study_path(found, 'pilot')}")


@_study_command()
@click.argument("labels", nargs=-1, required=True)
@address_option
def invite(found: "Study", labels: tuple[str, ...], address: str) -> None:
    """Print a personal link for each label, as CSV."""
    from evalapp.studies import catalogue
    from evalapp.studies.links import invitation_path
    from matcher.common.tables import write_csv

    made = catalogue.invite(found, list(labels), tell=_warn)
    rows = [(each.label, address + invitation_path(found, each)) for each in made]
    write_csv(csv_output(), ["label", "link"], rows)


@_study_command()
@click.argument("labels", nargs=-1, required=True)
def uninvite(found: "Study", labels: tuple[str, ...]) -> None:
    """Cancel invitations. A sitting that one has begun keeps its answers."""
    from evalapp.studies.catalogue import cancel_invitation

    for label in labels:
        cancel_invitation(found, label)


@study.command()
@click.argument("code")
@on_site
def withdraw(code: str) -> None:
    """Delete the sitting of a withdrawal code, with its answers and recordings."""
    from evalapp.studies import withdrawal

    sitting = withdrawal.find_by_code(code)
    if sitting is None:
        raise EvalappError(f"no sitting has the withdrawal code {code!r}")
    withdrawal.withdraw(sitting)
    click.echo(f"Deleted {sitting.participant}.")


@_study_command()
def sittings(found: "Study") -> None:
    """Print who took part, how it ended and how long it took, as CSV: the payment list."""
    from evalapp.console.sittings import write_payments

    write_payments(found, csv_output())


@_study_command()
@click.argument("participant")
@click.argument("reason")
def exclude(found: "Study", participant: str, reason: str) -> None:
    """Leave a participant out of the results, for a reason that reports will give."""
    from evalapp.console import sittings

    sittings.exclude(sittings.find_participant(found, participant), reason)


@_study_command()
@click.argument("participant")
def include(found: "Study", participant: str) -> None:
    """Undo `exclude`."""
    from evalapp.console import sittings

    sittings.include(sittings.find_participant(found, participant))


@_study_command()
@click.option("--out", required=True, type=FileOf(".zip"))
def stimuli(found: "Study", out: Path) -> None:
    """Write a zip of the exact files heard, and a sheet to add metrics to."""
    from evalapp.studies.metrics import write_sheet
    from matcher.common.files import whole_file

    with whole_file(out) as file:
        write_sheet(found, file)


@_study_command("add-metrics")
@click.argument("sheet", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--smaller", multiple=True, help="A new column in which smaller is closer.")
@click.option("--larger", multiple=True, help="A new column in which larger is closer.")
def add_metrics(
    found: "Study", sheet: Path, smaller: tuple[str, ...], larger: tuple[str, ...]
) -> None:
    """Add a sheet's new columns as metrics. Each needs --smaller or --larger."""
    from evalapp.studies import metrics
    from matcher.common.tables import column_key

    new = metrics.read_sheet(found, sheet, tell=_warn)
    if sorted(map(column_key, smaller + larger)) != sorted(new):
        raise EvalappError(
            f"{sheet}: name each new column once with --smaller or --larger: {', '.join(new)}"
        )
    metrics.add_metrics(found, new, higher_is_closer=list(map(column_key, larger)))
    click.echo(f"Added {', '.join(new)}.")


@_study_command()
@click.argument("metric")
@click.argument("closer", type=click.Choice(["smaller", "larger"], case_sensitive=False))
def direction(found: "Study", metric: str, closer: str) -> None:
    """Correct whether smaller or larger values of one of your own metrics are closer."""
    from evalapp.studies.metrics import set_direction

    set_direction(found, metric, higher_is_closer=closer == "larger")


@_study_command()
@click.argument("new_name")
def duplicate(found: "Study", new_name: str) -> None:
    """Copy a study's design and sounds into a new draft."""
    from evalapp.studies.catalogue import duplicate_study

    duplicate_study(found, new_name)


@study.command()
@click.argument("name")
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
    @_study_command(verb, help=summary)
    def command(found: "Study") -> None:
        from evalapp.studies.catalogue import set_state

        set_state(found, state)
        click.echo(f"Study {found.name!r} is {state}.")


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
        click.echo(f"Participant link: {address}{path}")
