"""`evalapp set`: the stimulus sets that the console offers for studies."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from evalapp.cli.account import owner_option
from evalapp.cli.options import data_option, site, yes_option
from evalapp.errors import EvalappError
from matcher.common.commands import FileOf

if TYPE_CHECKING:
    from evalapp.storage.tables import Account


@click.group("set")
def stimulus_set() -> None:
    """Add, list and export the console's stimulus sets."""


def account_of(owner: str | None) -> "Account | None":
    from evalapp.console.accounts import find_account

    return find_account(owner) if owner else None


@stimulus_set.command()
@click.argument("source", type=click.Path(exists=True, path_type=Path))
@click.option("--name", help="By default, the name of SOURCE.")
@click.option(
    "--levels",
    type=click.Choice(["relative", "equal", "as-is"]),
    help="One gain a trial (the default), equal loudness, or no change (that of a finished set).",
)
@owner_option
@data_option
def add(source: Path, name: str | None, levels: str | None, owner: str | None, data: Path) -> None:
    """Make a set of a batch recipe (.toml), a finished set, or a folder, zip or sheet of sounds."""
    from evalapp.console.sets import add_set, summary
    from matcher.common.progress import progress_bar
    from matcher.sets.manifest import summarise_findings

    with site(data), progress_bar("Making the set") as progress:
        made = add_set(source, name=name, owner=account_of(owner), levels=levels, progress=progress)
    click.echo(f"Added {summary(made)}.")
    for line in [*made.notes, *summarise_findings(made.trials)]:
        click.echo(line)
    if made.failures:
        raise EvalappError("\n".join(failure.cause for failure in made.failures))


@stimulus_set.command("list")
@owner_option
@data_option
def list_sets(owner: str | None, data: Path) -> None:
    """List an account's sets and how they stand."""
    from evalapp.console.sets import note_on, sets_of, state_of

    with site(data):
        for each in sets_of(account_of(owner)):
            click.echo(f"{each.name}\t{state_of(each)}\t{' '.join(note_on(each).split())}")


@stimulus_set.command()
@click.argument("name")
@click.option("--out", required=True, type=FileOf(".zip"))
@owner_option
@data_option
def export(name: str, out: Path, owner: str | None, data: Path) -> None:
    """Write a set as a zip, with its manifest and audition page."""
    from evalapp.console.sets import find_set, pack_set
    from matcher.common.files import whole_file

    with site(data), whole_file(out) as partial:
        pack_set(find_set(name, account_of(owner)), partial)


@stimulus_set.command()
@click.argument("name")
@yes_option
@owner_option
@data_option
def delete(name: str, yes: bool, owner: str | None, data: Path) -> None:
    """Delete a set. Studies keep their own copies of its sounds."""
    from evalapp.console.sets import delete_set, find_set

    with site(data):
        found = find_set(name, account_of(owner))
        if not yes:
            click.confirm(f"Delete the set {name!r}, with its {found.summary}?", abort=True)
        delete_set(found)
