"""A method's own columns of the answers table."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

Fault = tuple["pd.Series", str]  # which rows are wrong, and a cause that may name a {column}


@dataclass(frozen=True)
class Columns:
    """Each column comes with its meaning, for the data dictionary."""

    numbers: dict[str, str]  # the numeric columns that it needs; the first holds the judgement
    faults: Callable[[pd.DataFrame], Iterable[Fault]]  # what is wrong with rows from elsewhere
    texts: dict[str, str] = field(default_factory=dict)
    extras: dict[str, str] = field(default_factory=dict)  # numeric, and it can do without them
    defaults: dict[str, str] = field(default_factory=dict)  # for texts that a table may lack
    judged: tuple[str, ...] = ("trial", "stimulus")  # what one row is a judgement of
    asked_again: bool = False  # whether equal rows are separate presentations
    blank_is_answer: bool = False  # as being undecided is

    @property
    def score(self) -> str:
        return next(iter(self.numbers))

    @property
    def meanings(self) -> dict[str, str]:
        return self.texts | self.numbers | self.extras

    @property
    def required(self) -> list[str]:
        return [*self.numbers, *(name for name in self.texts if name not in self.defaults)]
