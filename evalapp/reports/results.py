"""All that a report is made from, whether it came from a study or from a file."""

from dataclasses import dataclass, field

import pandas as pd

from evalapp.reports.columns import (
    LEADING,
    NUMBERS,
    TRAILING,
    method_columns,
    reserved_columns,
    text_columns,
)
from evalapp.reports.sections.base import Design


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

    @property
    def metrics(self) -> dict[str, int]:
        """Each metric's sign: 1, or -1 if larger means closer."""
        reserved = reserved_columns(design.method for design in self.designs.values())
        names = (name for name in self.table if name not in reserved)
        return {name: -1 if name in self.larger_is_closer else 1 for name in names}


def completed(rows: pd.DataFrame, metrics: list[str]) -> pd.DataFrame:
    """The rows with every shared column and their methods', in the usual order and types."""
    used = sorted(rows["method"].unique()) if "method" in rows else []
    own = [name for method in used for name in method_columns(method)]
    table = rows.reindex(columns=[*LEADING, *dict.fromkeys(own), *metrics, *NUMBERS, *TRAILING])
    texts = text_columns(used)
    for name, column in table.items():
        is_text = name in texts
        table[name] = (
            column.astype(object).fillna("").astype(str) if is_text else column.astype(float)
        )
    table["role"] = table["role"].replace("", "main")
    table["simulated"] = (table["simulated"] == 1).astype(int)
    return table
