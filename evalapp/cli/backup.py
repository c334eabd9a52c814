"""`evalapp backup` and `evalapp restore`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from evalapp.cli.options import data_option
from matcher.common.commands import FileOf

if TYPE_CHECKING:
    from evalapp.studies.backup import Holdings


@click.command()
@click.argument("file", type=FileOf(".zip"))
@data_option
def backup(file: Path, data: Path) -> None:
    """Write every study, answer, account and sound to the ZIP file FILE, even while serving."""
    from evalapp.studies.backup import back_up

    _echo(f"Wrote {file}", back_up(data, file))


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--replace", is_flag=True, help="Replace what is stored, after keeping a copy of it.")
@data_option
def restore(file: Path, replace: bool, data: Path) -> None:
    """Restore the backup FILE, without any sitting that has been withdrawn since."""
    from evalapp.studies import backup

    holdings, kept = backup.restore(file, data, replace=replace)
    _echo(f"Restored {file}", holdings)
    if kept:
        click.echo(f"The database that it replaced is kept as {kept}")


def _echo(done: str, held: "Holdings") -> None:
    click.echo(
        f"{done} (studies: {held.studies:,}; sittings: {held.sittings:,}; "
        f"answers: {held.answers:,})."
    )
    if held.missing_sounds:
        count, first = len(held.missing_sounds), held.missing_sounds[0]
        click.echo(f"Warning: sounds are missing ({count}, the first being {first}).", err=True)
