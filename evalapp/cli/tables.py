"""The options that say how to read a table of answers. Each is a keyword of `read_results`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])

ROLES = {
    "participant": "names the listeners",
    "trial": "names the trial, item or excerpt",
    "stimulus": "names the sound judged",
    "condition": "names the system or condition",
    "scale": "names the question or scale",
    "opponent": "names the other sound of a pair",
}


def _listed(name: str, metavar: str, text: str) -> Callable[[Command], Command]:
    def split(_context: click.Context, _option: click.Parameter, given: str | None) -> list[str]:
        return given.split(",") if given else []

    return click.option(name, metavar=metavar, callback=split, help=f"Table: {text}")


def table_options(command: Command) -> Command:
    options = [
        *(
            click.option(f"--{role}", metavar="COLUMN", help=f"Table: the column that {text}.")
            for role, text in ROLES.items()
        ),
        click.option(
            "--answer",
            metavar="COLUMN",
            multiple=True,
            help="Table: the column of answers. Repeat it for several scales.",
        ),
        _listed("--wide", "A,B,...", "its columns that are a sound each; * stands for any text."),
        click.option(
            "--names",
            metavar="PATTERN",
            help='Table: how its sounds are named, such as "{condition}/{trial}".',
        ),
        *(
            click.option(
                f"--{way}-is-closer",
                metavar="METRIC",
                multiple=True,
                help=f"Table: a metric that is {kind}. May be repeated.",
            )
            for way, kind in (("larger", "a similarity"), ("smaller", "a distance"))
        ),
        click.option(
            "--good",
            type=click.Choice(["low", "high", "neither"], case_sensitive=False),
            help="Table: the good end of its rating scales.",
        ),
        _listed("--labels", "A,B,...", "the points of ratings that are words, lowest first."),
        click.option(
            "--stimuli",
            type=click.Path(file_okay=False, path_type=Path),
            help="Table: its stimulus set or folder of sounds, for metrics, spectra and players.",
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command
