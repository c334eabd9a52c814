"""`evalapp import-webmushra`."""

from pathlib import Path

import click

from evalapp.cli.options import command_line


@click.command("import-webmushra")
@click.argument("config", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="A new folder, for study.toml and its stimulus sets.",
)
@click.option(
    "--root",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Where the config's paths start.  [default: the folder above configs/]",
)
def import_webmushra(config: Path, out: Path, root: Path | None) -> None:
    """Turn a webMUSHRA config and its sounds into a study."""
    from evalapp import webmushra
    from matcher.common.progress import progress_bar

    with progress_bar("Importing") as report:
        imported = webmushra.import_webmushra(config, out, root=root, progress=report)
    if imported.notes:
        click.echo("Not carried over, or changed:")
        click.echo("".join(f"  - {note}\n" for note in imported.notes))
    click.echo(f"Wrote {imported.path}. To open the study, run:")
    click.echo(f"  {command_line('evalapp', 'study', 'create', imported.path)}")
