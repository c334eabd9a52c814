"""All that a report is made from, whether it came from a study or from a file."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import pandas as pd

from evalapp import methods
from evalapp.reports.columns import LEADING, NUMBERS, TRAILING, reserved_columns, text_columns
from evalapp.reports.designs import Design
from matcher import METRICS
from matcher.common.directions import Direction, known_direction
from matcher.common.tables import column_key
from matcher.sound.timbre import is_facet


@dataclass(frozen=True)
class Results:
    """The answers table, and what a study knows beyond it.

    `table` has every shared column (see `completed`). Any column that is not reserved is a metric.
    """

    title: str
    table: pd.DataFrame
    designs: dict[str, Design]  # by part, in order
    larger_is_closer: frozenset[str] = frozenset()
    without_answers: dict[str, str] = field(default_factory=dict)  # participants, and why
    questionnaire: pd.DataFrame | None = None
    identifiers: pd.DataFrame | None = None  # only if asked for
    recordings: dict[str, bytes] = field(default_factory=dict)  # likewise, by file name
    simulated_left_out: int = 0
    notes: list[str] = field(default_factory=list)  # on how the answers were read
    rules: list[str] = field(default_factory=list)  # for exclusion, fixed beforehand
    seed: int | None = None
    unknown_direction: frozenset[str] = frozenset()  # metrics that are never tested unasked
    understood: str = ""  # how a table was read, in a line or two
    # By participant: their group, replies, or a table's columns that describe them. Private.
    traits: pd.DataFrame = field(default_factory=pd.DataFrame)

    @property
    def metrics(self) -> dict[str, int]:
        """Each metric's sign: 1, or -1 if larger means closer."""
        reserved = reserved_columns(design.method for design in self.designs.values())
        names = (name for name in self.table if name not in reserved)
        return {name: -1 if name in self.larger_is_closer else 1 for name in names}

    @property
    def hint(self) -> str:
        """The end of a message that there are too few answers."""
        return "; simulated listeners count only if asked for" if self.simulated_left_out else ""

    def about_columns(self) -> dict[str, str]:
        """The directions, as the constant columns from which a table's reader learns them."""
        stated = self.metrics.keys() - self.larger_is_closer - self.unknown_direction
        listed = {
            "larger_is_closer": self.larger_is_closer & self.metrics.keys(),
            "smaller_is_closer": {name for name in stated if usual_direction(name) != "smaller"},
        }
        return {
            key: " ".join(sorted(map(column_key, each))) for key, each in listed.items() if each
        }

    def with_directions(self, stated: Mapping[str, Direction]) -> Self:
        """With each metric running as `stated`, or else as its name says."""
        keyed = {column_key(name): direction for name, direction in stated.items()}
        found = {name: keyed.get(column_key(name), usual_direction(name)) for name in self.metrics}
        return replace(
            self,
            larger_is_closer=frozenset(name for name in found if found[name] == "larger"),
            unknown_direction=frozenset(name for name in found if found[name] is None),
        )


def is_measured(name: str) -> bool:
    """Whether a metric is one that `matcher` measures, all of which are distances."""
    return name in METRICS or is_facet(name)


def usual_direction(name: str) -> Direction | None:
    return "smaller" if is_measured(name) else known_direction(name)


def completed(rows: pd.DataFrame, metrics: list[str]) -> pd.DataFrame:
    """The rows with every shared column and their methods', in the usual order and types."""
    used = sorted(rows["method"].unique()) if "method" in rows else []
    own = [name for method in used for name in methods.columns_of(method).meanings]
    leading = [name for name in LEADING if name != "group" or name in rows]
    texts, columns = text_columns(used), {}
    for name in dict.fromkeys([*leading, *own, *metrics, *NUMBERS, *TRAILING]):
        column = rows.get(name)
        if name not in texts:
            columns[name] = pd.Series(column, rows.index, float)
        elif column is None:
            columns[name] = pd.Series("", rows.index, str)
        else:
            columns[name] = (column if column.dtype == "str" else column.astype("str")).fillna("")
    columns["role"] = columns["role"].replace("", "main")
    columns["simulated"] = (columns["simulated"] == 1).astype(int)
    return pd.DataFrame(columns, copy=False)
