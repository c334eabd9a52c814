"""`evalapp archive`: a study in one file."""

from pathlib import Path

import click

from evalapp.cli.account import owner_option
from evalapp.cli.options import data_option, site
from evalapp.cli.sets import account_of


@click.group()
def archive() -> None:
    """Export a study with its sounds and answers, and load or merge such files."""


@archive.command()
@click.argument("study")
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), help="By default, STUDY.evalapp.zip."
)
@data_option
def export(study: str, out: Path | None, data: Path) -> None:
    """Write a study's archive. It holds recruitment identifiers and recordings."""
    from evalapp.console.wording import counted
    from evalapp.studies.archive import SUFFIX, write_archive
    from evalapp.studies.catalogue import find_study

    with site(data):
        found = find_study(study)
        out = out or Path(found.name + SUFFIX)
        click.echo(f"Wrote {out}, with {counted(write_archive(found, out), 'sitting')}.")


@archive.command("import")
@click.argument("files", nargs=-1, required=True, type=click.Path(dir_okay=False, path_type=Path))
@click.option("--name", help="The study to create or merge into. By default, the archive's own.")
@owner_option
@data_option
def load(files: tuple[Path, ...], name: str | None, owner: str | None, data: Path) -> None:
    """Load archives. One whose study is already here is merged into it."""
    from evalapp.console.access import claim
    from evalapp.studies.archive_merging import load_archive

    with site(data):
        account = account_of(owner)
        for file in files:
            loaded = load_archive(file, name=name)
            if loaded.is_new and account:
                claim(loaded.study, account)
            click.echo(loaded)
