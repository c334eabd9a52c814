"""The progress bar of every command."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol

PULSE = 0.2  # seconds between a long job's reports of progress

Progress = Callable[[float, int, str], None]  # trials done, trials in all, a note


class Report(Protocol):
    def __call__(self, done: float, total: float, note: object = "", /) -> None: ...


@contextmanager
def progress_bar(description: str) -> Iterator[Report]:
    """Yield `report(done, total, note="")`, drawn on standard error if that is a terminal.

    A note that is a number is shown as the best error so far.
    """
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
