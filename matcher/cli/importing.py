"""The command that makes a stimulus set from sounds made elsewhere."""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from matcher.cli.options import parse_pairs, workers_option
from matcher.cli.sets import summarise
from matcher.common.files import whole_folder
from matcher.common.progress import progress_bar


@click.command("import")
@click.argument(
    "sources",
    metavar="SOURCE...",
    nargs=-1,
    required=True,
    type=click.Path(exists=True, path_type=Path),
)
@click.option("--out", metavar="DIR", type=click.Path(path_type=Path), help="Where to write.")
@click.option("--dry-run", is_flag=True, help="Show what is understood, and make nothing.")
@click.option(
    "--layout",
    metavar="LAYOUT",
    help="trial/condition, condition/trial, trial_condition, condition_trial, trial, sheet or "
    "set.  [default: the likeliest]",
)
@click.option("--target", metavar="NAME|none", help="The condition that is the target.")
@click.option(
    "--column",
    "columns",
    metavar="HEADING=ROLE",
    multiple=True,
    callback=parse_pairs,
    help="What a sheet's column holds: trial, target, file, stimulus, condition, credit, licence, "
    "ignore, or a metric that is closer when smaller or larger. May be repeated.",
)
@click.option(
    "--leave-out",
    metavar="NAME",
    multiple=True,
    help="A file or folder; * is any text. Repeatable.",
)
@click.option(
    "--levels",
    type=click.Choice(["relative", "equal", "as-is"], case_sensitive=False),
    help="One gain a trial, equal loudness, or no change.  [default: relative]",
)
@click.option("--rate", type=int, help="Sample rate.  [default: the highest, from 44100 to 96000]")
@click.option("--yes", is_flag=True, help="Do not ask about guesses, as a terminal otherwise does.")
@workers_option
def import_(
    sources: tuple[Path, ...],
    out: Path | None,
    dry_run: bool,
    yes: bool,
    workers: int | None,
    **options: Any,
) -> None:
    """Make a stimulus set from sounds made elsewhere.

    Each SOURCE is a folder, a zip file, a sound, or a spreadsheet that lists the sounds. Without a
    spreadsheet, folders and file names say which trial and condition each sound belongs to.
    """
    from matcher.sets.importing.making import planned, write_set
    from matcher.sets.importing.plan import ImportOptions

    if out is None and not dry_run:
        raise click.UsageError("Missing option '--out'.")
    chosen = ImportOptions(**options)
    with ExitStack() as stack:
        folder = None if dry_run or out is None else stack.enter_context(whole_folder(out))
        with progress_bar("Reading") as report:
            plan = stack.enter_context(planned(sources, chosen, workers=workers, progress=report))
        click.echo(plan)
        if folder is None or out is None:
            return
        if plan.guesses and not yes and sys.stdin.isatty():
            click.confirm("Make the set?", default=True, abort=True)
        with progress_bar("Importing") as report:
            manifest = write_set(plan, folder, chosen, workers, report)
    summarise(manifest, out)
