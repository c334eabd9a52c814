"""The interface of a method's report: how its answers are screened, analysed and told."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

import pandas as pd

from evalapp import methods
from evalapp.analysis.correlation import PValues
from evalapp.analysis.estimate import Estimate
from evalapp.analysis.panel import Panel
from evalapp.reports.designs import Design
from evalapp.reports.sections import wording as say
from evalapp.reports.sections.blocks import Section

if TYPE_CHECKING:
    from evalapp.reports.sections.metrics import Relation

Pair = tuple[str, str]


@dataclass(frozen=True)
class Planned:
    """Comparisons of metrics or of conditions that are tested apart from all the others."""

    pairs: tuple[Pair, ...] = ()
    by: str = ""  # completes "They were named ..."

    def among(self, names: Collection[str]) -> list[Pair]:
        """Those of these names. A pair that was named twice, in either order, is one test."""
        once: dict[frozenset[str], Pair] = {}
        for pair in self.pairs:
            once.setdefault(frozenset(pair), pair)
        return [(a, b) for a, b in once.values() if a in names and b in names]

    def sentence(self, pairs: list[Pair]) -> str:
        """For the methods paragraph."""
        if not pairs:
            return ""
        listed = say.listed([f"{a} with {b}" for a, b in pairs])
        if len(pairs) == 1:
            return f"The comparison of {listed} was named {self.by}, and so was not adjusted."
        return f"The comparisons of {listed} were named {self.by}, and adjusted as a family apart."


@dataclass(frozen=True)
class Part:
    """The rows that count in one part: included listeners' main and repeated trials.

    `metrics` maps each metric's column to 1, or to -1 if larger means closer. `metric` is the one
    under test, if any is. The signs of those in `unknown_direction` are whichever fit the answers.
    """

    name: str
    rows: pd.DataFrame
    design: Design
    metrics: dict[str, int]
    metric: str | None
    p_values: PValues = "exact"
    planned: Planned = Planned()
    unknown_direction: frozenset[str] = frozenset()
    catches: pd.DataFrame = field(default_factory=pd.DataFrame)  # included listeners' catch trials

    def panel(self, scores: pd.Series, sign: int) -> Panel:
        """Arrange a score for each of some of the rows. `sign` is 1 if larger means further."""
        rows = self.rows[["participant", "trial", "stimulus", "condition", *self.metrics]]
        if not scores.index.equals(rows.index):
            rows = rows.loc[scores.index]
        return Panel.of(rows.assign(_score=scores), "_score", sign, self.metrics)


@dataclass(frozen=True)
class Screening:
    """A standard's rule for leaving listeners out, and whom it would leave out of how many."""

    standard: str
    rule: str  # completes "It excludes whoever ..."
    failed: dict[str, str]  # with the reasons
    listeners: int
    applied: bool = True
    overruled: bool = False  # not applied, because too many failed

    def outcome(self) -> str:
        """What it did, and why."""
        count = f"{len(self.failed)} of {say.counted(self.listeners, 'listener')}"
        count = count if self.failed else "nobody"
        rule = f"The post-screening of {self.standard} excludes whoever {self.rule}."
        if self.applied:
            return f"{rule} It left out {count}."
        why = ", which is over half" if self.overruled else ""
        return f"{rule} It would leave out {count}{why}; it was not applied."


class MethodReport(ABC):
    """One part's analysis."""

    title: ClassVar[str]
    procedure: ClassVar[str]  # completes "Listeners ..." in the methods paragraph
    about_metrics: ClassVar[bool] = False  # whether a metric is its usual question
    libraries: ClassVar[tuple[str, ...]] = ()  # that only it uses, to cite

    def __init__(self, part: Part) -> None:
        self.part = part

    @property
    def judged(self) -> tuple[str, ...]:
        """What one row is a judgement of."""
        return methods.columns_of(self.part.design.method).judged

    @property
    def digits(self) -> int:
        """The decimals that its key figures need."""
        return 2

    @property
    def relations(self) -> list["Relation"]:
        """Its judgements of closeness, each set against the metrics."""
        relation = getattr(self, "relation", None)
        return [] if relation is None else [relation]

    @classmethod
    def screen(cls, rows: pd.DataFrame) -> Screening | None:
        """Apply the method's standard to a part's rows, if it has one that fits them."""
        return None

    def task_sentences(self) -> list[str]:
        """What the methods paragraph should say of the task, beyond `procedure`."""
        return []

    def definitions(self) -> dict[str, str]:
        """Its metrics, with a sentence that defines each one that matters."""
        relation = getattr(self, "relation", None)
        return {} if relation is None else relation.definitions()

    @abstractmethod
    def key_figures(self) -> dict[str, Estimate]:
        """Figures, named as in a sentence, that show what exclusions and groups change."""

    def key_tables(self) -> dict[str, pd.DataFrame]:
        """For each key figure that is a mean over listeners and trials, its `Panel.named` cells."""
        return {}

    @abstractmethod
    def section(self) -> Section:
        """The part's headline, topics and values."""
