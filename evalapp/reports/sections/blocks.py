"""The content of a report, apart from any format. All text is plain; each export escapes it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from evalapp.analysis.estimate import Estimate

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

Cells = dict[str, list[str]]
Tone = Literal["yes", "partly", "no", "neutral"]


@dataclass(frozen=True)
class ReportTable:
    """`data` at full precision for the exports, and `cells`, by heading, as people read them."""

    name: str
    caption: str
    data: pd.DataFrame
    cells: Cells
    note: str = ""
    keys: int = 1  # how many columns name a row
    result: str = ""  # if it has a row for each sound, what their `mean` is

    @property
    def length(self) -> int:
        return len(next(iter(self.cells.values())))


@dataclass(frozen=True)
class Figure:
    """A plot, drawn only when an export wants it. `height` is in inches."""

    name: str
    caption: str
    draw: Callable[["Canvas"], None]
    height: float = 3.2


@dataclass(frozen=True)
class Players:
    """Sounds to listen to, by label."""

    sounds: dict[str, Path]


Block = str | ReportTable | Figure | Players


@dataclass(frozen=True)
class Topic:
    """A heading and what stands under it. One without blocks is not shown."""

    title: str
    blocks: list[Block]


@dataclass(frozen=True)
class Gauge:
    """A few estimates on one axis, for the first screen."""

    axis: str
    least: float
    most: float
    marks: dict[str, Estimate]
    digits: int = 2


@dataclass(frozen=True)
class Headline:
    """A part's question and its answer."""

    question: str
    verdict: str
    detail: str = ""
    tone: Tone = "neutral"
    gauge: Gauge | None = None
    cautions: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Section:
    """One part's share of a report. `analysis` goes into the methods paragraph."""

    headline: Headline
    topics: list[Topic]
    values: dict[str, Any]  # for report.json
    analysis: str = ""

    def blocks(self) -> Iterable[Block]:
        return (block for topic in self.topics for block in topic.blocks)
