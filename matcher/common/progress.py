"""How long work reports its progress, and the bar that every command shows it on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

PULSE = 0.2  # seconds between a long job's reports of progress

Progress = Callable[[float, float, Any], object]
"""Called as `progress(done, total, note)`. An exception from it stops the work.

The note is a few words, or the best error so far if the work is a search.
"""
Tell = Callable[[str], None]
"""Hears of whatever the work leaves out or changes on its way."""


@contextmanager
def progress_bar(description: str) -> Iterator[Progress]:
    """Yield a `Progress` that is drawn on standard error, if that is a terminal."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("{task.fields[note]}", markup=False),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )
    task = bar.add_task(description, total=None, note="")

    def report(done: float, total: float, note: object = "", /) -> None:
        text = f"best error {note:.3f}" if isinstance(note, float) else str(note)
        bar.update(task, completed=done, total=total, note=text)

    with bar:
        yield report
