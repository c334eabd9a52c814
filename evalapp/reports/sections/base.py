"""The interface of a method's report: how its tables are recognised, checked, screened and told."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from evalapp.analysis.correlation import PValues
from evalapp.analysis.estimate import Estimate
from evalapp.analysis.panel import Panel
from evalapp.reports.sections.blocks import Section
from matcher.common.tables import Table
from matcher.sets.manifest import Selection

Fault = tuple[pd.Series, str]  # which rows are wrong, and a cause that may name a {column}


@dataclass(frozen=True)
class Design:
    """What a study knows of a part beyond its answers. A table from elsewhere knows none of it."""

    method: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    selection: Selection | None = None
    targets: dict[str, Path] = field(default_factory=dict)  # by trial
    sounds: dict[tuple[str, str], Path] = field(default_factory=dict)  # by trial and stimulus
    added_metrics: frozenset[str] = frozenset()  # after the study had begun
    seeds: tuple[int, ...] = ()  # of its stimulus sets


@dataclass(frozen=True)
class Part:
    """The rows that count in one part: included listeners' main and repeated trials.

    `metrics` maps each metric's column to 1, or to -1 if larger means closer. `metric` is the one
    under test, and None only if there are none.
    """

    name: str
    rows: pd.DataFrame
    design: Design
    metrics: dict[str, int]
    metric: str | None
    p_values: PValues = "exact"

    def panel(self, scores: pd.Series, sign: int) -> Panel:
        """Arrange a score for each of some of the rows. `sign` is 1 if larger means further."""
        rows = self.rows.loc[scores.index].assign(_score=scores)
        return Panel.of(rows, "_score", sign, self.metrics)


@dataclass(frozen=True)
class Layout:
    """Another program's result file, known by a column that only it has."""

    mark: str
    convert: Callable[[Table], Table]  # to this method's columns, apart from `participant`


class MethodReport(ABC):
    """One part's analysis. The class methods see its rows before anyone is left out."""

    title: ClassVar[str]
    procedure: ClassVar[str]  # completes "Listeners ..." in the methods paragraph
    numbers: ClassVar[dict[str, str]]  # the numeric columns that it needs, with their meanings
    texts: ClassVar[dict[str, str]] = {}  # and the others
    extras: ClassVar[dict[str, str]] = {}  # numeric columns that it can do without
    defaults: ClassVar[dict[str, str]] = {}  # for text columns that a table may lack
    judged: ClassVar[tuple[str, ...]] = ("trial", "stimulus")  # what one row is a judgement of
    asked_again: ClassVar[bool] = False  # whether equal rows are separate presentations
    webmushra: ClassVar[tuple[Layout, ...]] = ()

    def __init__(self, part: Part) -> None:
        self.part = part

    @classmethod
    def claim(cls, rows: pd.DataFrame) -> int:
        """How surely a table with this method's columns is of this method. The highest wins."""
        return len(cls.numbers)

    @classmethod
    def faults(cls, rows: pd.DataFrame) -> Iterator[Fault]:
        """What is wrong with a table from elsewhere."""
        yield from ()

    @classmethod
    def unanswered(cls, rows: pd.DataFrame) -> pd.Series:
        """The rows that hold no answer. They are left out, and cannot be at fault."""
        return rows[list(cls.numbers)].isna().any(axis=1)

    @classmethod
    def annotate(cls, rows: pd.DataFrame, settings: dict[str, Any]) -> pd.DataFrame:
        """A study's rows, with any settings that their meaning depends on added as columns."""
        return rows

    @classmethod
    def screen(cls, rows: pd.DataFrame) -> dict[str, str]:
        """The listeners whom the method's standard leaves out, with the reasons."""
        return {}

    @abstractmethod
    def key_figures(self) -> dict[str, Estimate]:
        """Figures, named as in a sentence. The first shows how far exclusions move the result."""

    @abstractmethod
    def section(self) -> Section:
        """The part's headline, topics and values."""


def renamed(table: Table, /, **sources: str) -> Table:
    """A table of only these columns, each taken from the column that it names."""
    table.require(*sources.values())
    columns = {name: table.columns[source] for name, source in sources.items()}
    return Table(table.source, columns, table.rows, table.separator)
