"""`evalapp worker`."""

import signal
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import click

from evalapp.cli.options import data_option


@click.command()
@data_option
def worker(data: Path) -> None:
    """Do the console's jobs until interrupted.

    `evalapp serve` has a worker of its own. Run this one beside any other WSGI server.
    """
    from evalapp.app import create_app
    from evalapp.jobs.worker import running
    from evalapp.serving.server import housekeeping

    app = create_app(data)  # first, so that a fault is one message and not one for each restart
    click.echo(f"Doing the jobs of {data}. Press Ctrl-C to stop.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), running(partial(create_app, data)), housekeeping(app):
        while True:
            time.sleep(3600)  # unlike waiting for an event, Windows can interrupt this
