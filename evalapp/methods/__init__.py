"""Kinds of listening test. Every package here with a `task` module is a method, named after it.

That module has a `TASK` class (see `base.Task`). Beside it is a `report` module, which imports
heavy libraries and so is loaded only when wanted.
"""

from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from evalapp.methods.base import Task
    from evalapp.methods.columns import Columns

NAMES = tuple(sorted(task.parent.name for task in Path(__file__).parent.glob("*/task.py")))


def load(method: str, module: Literal["task", "report"]) -> ModuleType:
    """Import one of a method's modules."""
    return import_module(f"{__name__}.{method}.{module}")


def task_of(method: str) -> "type[Task]":
    task = load(method, "task").TASK
    if task.model_fields["kind"].default != method:  # as in a fresh copy of another method
        raise TypeError(f"the `kind` in evalapp/methods/{method}/task.py must be {method!r}")
    return task


def columns_of(method: str) -> "Columns":
    return task_of(method).columns
