"""Kinds of listening test. Every package here with a `task` module is a method, named after it.

That module has a `TASK` class (see `base.Task`). Beside it are a `listener` module that
simulates a participant, and a `report` module. The last two import heavy libraries, so they are
loaded only when wanted.
"""

from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Literal

NAMES = tuple(sorted(task.parent.name for task in Path(__file__).parent.glob("*/task.py")))


def load(method: str, module: Literal["task", "listener", "report"]) -> ModuleType:
    """Import one of a method's three modules."""
    return import_module(f"{__name__}.{method}.{module}")
