"""A method's own columns of the answers table."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    import pandas as pd

    from matcher.common.tables import Table

Rows: TypeAlias = "pd.DataFrame"  # named here, since a task must not import pandas
Fault = tuple["pd.Series", str]  # which rows are wrong, and a cause that may name a {column}
Faults = Iterable[Fault]


@dataclass(frozen=True)
class Columns:
    """Each column comes with its meaning, for the data dictionary."""

    numbers: dict[str, str]  # the numeric columns that it needs; the first holds the judgement
    faults: Callable[[Rows], Faults]  # what is wrong with rows from elsewhere
    texts: dict[str, str] = field(default_factory=dict)
    extras: dict[str, str] = field(default_factory=dict)  # numeric, and it can do without them
    defaults: dict[str, str] = field(default_factory=dict)  # for texts that a table may lack
    judged: tuple[str, ...] = ("trial", "stimulus")  # what one row is a judgement of
    asked_again: bool = False  # whether equal rows are separate presentations
    blank_is_answer: bool = False  # as being undecided is
    # For a method whose metrics are of a stimulus against another, and not against a target:
    against: str | None = None  # the column that names the other
    # ... and a part's rows with those metrics added, given its sounds by trial and stimulus.
    measured: Callable[[Rows, dict[tuple[str, str], Path]], Rows] | None = None
    # An answers table from one in a layout of the method's own, or None if it is not in it.
    layout: Callable[[Table], Table | None] | None = None

    @property
    def score(self) -> str:
        return next(iter(self.numbers))

    @property
    def meanings(self) -> dict[str, str]:
        return self.texts | self.numbers | self.extras

    @property
    def required(self) -> list[str]:
        return [*self.numbers, *(name for name in self.texts if name not in self.defaults)]


def outside(least: int, most: int, *columns: str) -> Callable[[Rows], Faults]:
    """The faults of columns whose only rule is their range."""
    cause = f"is out of range: from {least} to {most}"
    return lambda rows: (
        ((rows[name] < least) | (rows[name] > most), f"{name} {{{name}:g}} {cause}")
        for name in columns
    )


def not_right_or_wrong(advice: str) -> Callable[[Rows], Faults]:
    """The faults of a column `correct`."""
    cause = f"correct is {{correct:g}}; write {advice}"
    return lambda rows: [(rows["correct"].notna() & ~rows["correct"].isin([0, 1]), cause)]
