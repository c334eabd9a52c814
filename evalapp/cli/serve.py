"""`evalapp serve`."""

from pathlib import Path
from typing import Any

import click

from evalapp.cli.options import data_option, host_option, port_option


@click.command()
@host_option
@port_option
@click.option(
    "--processes",
    type=click.IntRange(1, 64),
    default=1,
    show_default=True,
    help="Processes that answer requests. Windows has only one.",
)
@click.option(
    "--proxies",
    type=click.IntRange(0, 9),
    default=0,
    envvar="EVALAPP_PROXIES",
    show_default=True,
    show_envvar=True,
    help="How many reverse proxies stand in front. Only then are X-Forwarded headers believed.",
)
@click.option("--log-requests", is_flag=True, help="Log each request's route, status and time.")
@data_option
def serve(data: Path, **options: Any) -> None:
    """Serve the studies and the console until interrupted.

    Answers are kept in the data folder, or in the PostgreSQL database of EVALAPP_DATABASE_URL.
    """
    from evalapp.serving import server

    server.serve(data, **options)
