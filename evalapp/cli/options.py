"""What the commands that touch stored data share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

data_option = click.option(
    "--data",
    type=click.Path(file_okay=False, path_type=Path),
    default="evalapp-data",
    envvar="EVALAPP_DATA",
    show_default=True,
    show_envvar=True,
    help="The data folder.",
)


@contextmanager
def site(data: Path) -> Iterator[None]:
    """An app context on the data folder."""
    from evalapp.app import create_app

    with create_app(data).app_context():
        yield
