"""What the commands that touch stored data share."""

import shlex
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any, TextIO

import click


def _setting(name: str, default: object, help: str, **more: Any) -> Callable[..., Any]:
    """An option that the environment can give too."""
    more |= {"envvar": f"EVALAPP_{name.upper()}", "show_default": True, "show_envvar": True}
    return click.option(f"--{name}", default=default, help=help, **more)


_FOLDER = click.Path(file_okay=False, path_type=Path)
data_option = _setting("data", "evalapp-data", "The data folder.", type=_FOLDER)
address_option = _setting(
    "address",
    "http://127.0.0.1:8000",
    "Where participants reach the site, for the links printed.",
    callback=lambda context, option, address: address.rstrip("/"),
)
host_option = _setting(
    "host", "127.0.0.1", "The address to listen on. 0.0.0.0 lets other machines in."
)
port_option = _setting("port", 8000, "0 picks a free one.", type=click.IntRange(0, 65535))
yes_option = click.option("--yes", is_flag=True, help="Do not ask first.")


@contextmanager
def site(data: Path) -> Iterator[None]:
    """An app context on the data folder."""
    from evalapp.app import create_app
    from evalapp.storage.opening import explaining_faults

    with create_app(data).app_context(), explaining_faults():
        yield


def on_site(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the option `--data`, and run it in an app context on that folder."""

    @wraps(command)
    def run(data: Path, **given: object) -> None:
        with site(data):
            command(**given)

    return data_option(run)


def command_line(*words: object) -> str:
    """A command to print, quoted for this system's shell. Windows knows no single quotes."""
    join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
    return join([str(word) for word in words])


def csv_output() -> TextIO:
    """Standard output, keeping CSV's own line ends, which Windows would double."""
    sys.stdout.reconfigure(newline="")  # type: ignore[union-attr]
    return sys.stdout
