"""The command that makes a stimulus set from sounds made elsewhere."""

from pathlib import Path
from typing import Any

import click

import matcher
from matcher.cli.options import out_option, workers_option
from matcher.cli.sets import summarise
from matcher.common.progress import progress_bar


@click.command("import")
@click.argument("source", type=click.Path(exists=True, path_type=Path))
@out_option
@click.option(
    "--levels",
    type=click.Choice(["relative", "equal", "as-is"]),
    help="One gain a trial, equal loudness, or no change.  [default: relative]",
)
@click.option("--rate", type=int, help="Sample rate.  [default: the highest, from 44100 to 96000]")
@workers_option
def import_(source: Path, out: Path, **options: Any) -> None:
    """Make a stimulus set from sounds made elsewhere.

    SOURCE is a folder or zip file with a subfolder for each trial, in which target.wav is the
    target; or a spreadsheet with the columns trial, target and file; or a folder or zip with one.
    """
    with progress_bar("Importing") as report:
        manifest = matcher.import_sounds(source, out, progress=report, **options)
    summarise(manifest, out)
