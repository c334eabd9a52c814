"""The interface of a method's report: how its answers are screened, analysed and told."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from evalapp import methods
from evalapp.analysis.correlation import PValues
from evalapp.analysis.estimate import Estimate
from evalapp.analysis.panel import Panel
from evalapp.reports.sections.blocks import Section
from matcher.sets.manifest import Selection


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


class MethodReport(ABC):
    """One part's analysis. The class methods see its rows before anyone is left out."""

    title: ClassVar[str]
    procedure: ClassVar[str]  # completes "Listeners ..." in the methods paragraph

    def __init__(self, part: Part) -> None:
        self.part = part

    @property
    def judged(self) -> tuple[str, ...]:
        """What one row is a judgement of."""
        return methods.columns_of(self.part.design.method).judged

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
