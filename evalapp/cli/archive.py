"""`evalapp archive`: a study in one file."""

from pathlib import Path

import click

from evalapp.cli.account import owner_option
from evalapp.cli.options import on_site
from evalapp.cli.sets import account_of
from matcher.common.commands import FileOf


@click.group()
def archive() -> None:
    """Export a study with its sounds and answers, and load or merge such files."""


@archive.command()
@click.argument("study")
@click.option("--out", type=FileOf(".zip"), help="By default, STUDY.evalapp.zip.")
@on_site
def export(study: str, out: Path | None) -> None:
    """Write a study's archive. It holds recruitment identifiers and recordings."""
    from evalapp.studies.archive import SUFFIX, write_archive
    from evalapp.studies.catalogue import find_study
    from matcher.common.wording import counted

    found = find_study(study)
    out = out or Path(found.name + SUFFIX)
    click.echo(f"Wrote {out}, with {counted(write_archive(found, out), 'sitting')}.")


@archive.command("import")
@click.argument("files", nargs=-1, required=True, type=click.Path(dir_okay=False, path_type=Path))
@click.option("--name", help="The study to create or merge into. By default, the archive's own.")
@click.option(
    "--yes/--only-answers",
    "agrees",
    default=None,
    help="Without asking, make all of a merge's deletions, exclusions and other changes, or none.",
)
@owner_option
@on_site
def load(files: tuple[Path, ...], name: str | None, agrees: bool | None, owner: str | None) -> None:
    """Load archives. One whose study is already here is merged into it.

    A merge asks before it deletes or excludes a sitting, or adds a metric or invitations.
    """
    from evalapp.studies.archive_merging import Outlook, load_archive

    def ask(outlook: Outlook) -> list[str]:
        if outlook.questions:
            click.echo(f"Answers: {outlook.summary}. The archive also has other changes.")
        return [key for key, text in outlook.questions if _agrees(text, agrees)]

    account = account_of(owner)
    for file in files:
        click.echo(load_archive(file, name=name, owner=account, ask=ask))


def _agrees(change: str, answer: bool | None) -> bool:
    if answer is None:
        return click.confirm(f"{change}?")
    click.echo(f"{change}? {'Yes' if answer else 'No'}")
    return answer
