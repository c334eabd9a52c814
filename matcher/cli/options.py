"""Options and output that several commands share."""

import tomllib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import click


def parse_pairs(_context: click.Context, _option: click.Parameter, pairs: Iterable[str]) -> dict:
    """KEY=VALUE pairs. A value is read as in TOML, and a bare word as text."""
    settings: dict[str, Any] = {}
    for pair in pairs:
        key, equals, value = (part.strip() for part in pair.partition("="))
        if not (key and equals):
            raise click.BadParameter(f"{pair!r} is not KEY=VALUE")
        try:
            settings[key] = tomllib.loads(f"value = {value}")["value"]
        except tomllib.TOMLDecodeError:
            settings[key] = value
    return settings


out_option = click.option(
    "--out", metavar="DIR", required=True, type=click.Path(path_type=Path), help="Where to write."
)
workers_option = click.option(
    "--workers", type=click.IntRange(min=1), metavar="N", help="Cores to use.  [default: all]"
)
set_option = click.option(
    "--set",
    "settings",
    metavar="KEY=VALUE",
    multiple=True,
    callback=parse_pairs,
    help="A setting of the algorithm, such as parents=100. May be repeated.",
)


def print_table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for place, heading in enumerate(headings):
        numbers = any(isinstance(row[place], float) for row in rows)
        table.add_column(heading, justify="right" if numbers else "left", overflow="fold")
    for row in rows:
        table.add_row(*(f"{x:.4f}" if isinstance(x, float) else str(x or "") for x in row))
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 10_000  # a file or a pipe has no edge to wrap at
    console.print(table)
