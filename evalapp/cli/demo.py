"""`evalapp demo`."""

from pathlib import Path

import click

from evalapp.cli.options import command_line, data_option, host_option, port_option, site


@click.command()
@click.argument("sounds", nargs=-1, type=click.Path(exists=True, path_type=Path))
@host_option
@port_option
@data_option
def demo(sounds: tuple[Path, ...], host: str, port: int, data: Path) -> None:
    """Make stimuli, create the study `demo` with the thesis's two tests, and serve it.

    It matches SOUNDS, or else sounds of its own. Running it again keeps the stored answers.
    """
    from evalapp.demo import make_demo
    from evalapp.serving.server import serve
    from evalapp.studies.links import study_path
    from matcher.common.progress import progress_bar

    with site(data), progress_bar("Making stimuli") as progress:
        study, notes = make_demo(sounds, progress)
        path = study_path(study)
    for note in notes:
        click.echo(note, err=True)

    def announce(address: str) -> None:
        click.echo(f"Participant link: {address}{path}")
        report = command_line("evalapp", "report", "demo", "--out", "report", "--data", data)
        click.echo(f"Afterwards: {report}")

    serve(data, host=host, port=port, announce=announce)
