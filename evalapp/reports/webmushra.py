"""webMUSHRA's five result files, as answers tables."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import pandas as pd

from evalapp import methods
from evalapp.reports.sections.wording import counted
from matcher.common.tables import Table, TableError

MARK = "session_test_id"
UUID = "session_uuid"
LIKERT = "stimuli_rating"
CHOICES = {"correct": "1", "incorrect": "0", "undecided": "", "unknown": ""}


def from_webmushra(table: Table, participant: str | None, notes: list[str]) -> Table:
    """The file as an answers table. The questionnaire's columns, often personal, stay behind."""
    method, convert = _layout(table)
    own, converted = methods.columns_of(method), convert(table)
    original = pd.DataFrame(table.columns, table.rows, dtype=str).loc[converted.rows]
    rows = pd.DataFrame(converted.columns, converted.rows, dtype=str).assign(
        participant=original[_identifier(table, participant)].to_numpy(),
        part=original[MARK].to_numpy(),
        method=method,
    )
    for name in original:
        if name in ("rating_comment", "choice_comment"):
            rows["comment"] = original[name].to_numpy()
        elif name in ("rating_time", "choice_time"):
            seconds = pd.Series(table.numbers(name), table.rows)[converted.rows] / 1000
            rows["response_seconds"] = list(map(str, seconds))
    if (resent := rows.duplicated()).any():
        notes.append(f"{counted(resent.sum(), 'row')} that webMUSHRA stored twice counted once.")
        rows = rows[~resent]
    again = rows.duplicated(["participant", "part", *own.judged])
    if again.any() and not own.asked_again:
        notes.append(
            f"{counted(again.sum(), 'row')} with a trial_id used before counted as repeats."
        )
        rows["role"] = again.map({True: "repeat", False: "main"}).to_numpy()
    return replace(table, columns=rows.to_dict("list"), rows=list(rows.index))


def _layout(table: Table) -> tuple[str, Callable[[Table], Table]]:
    for mark, layout in LAYOUTS.items():
        if mark in table.columns:
            return layout
    raise TableError(
        f"{table.source}: of webMUSHRA's files, only mushra.csv, paired_comparison.csv, "
        "bs1116.csv, lms.csv and lss.csv can be read"
    )


def _identifier(table: Table, participant: str | None) -> str:
    table.require("trial_id", *filter(None, [participant]))
    if participant or UUID in table.columns:
        return participant or UUID
    names = list(table.columns)
    asked = ", ".join(name for name in names[: names.index("trial_id")] if name != MARK)
    remedy = f"name one of {asked} with --participant" if asked else "add a session_uuid column"
    raise TableError(f"{table.source}: no column tells the participants apart; {remedy}")


def _renamed(table: Table, /, **sources: str) -> Table:
    """A table of only the trial and these columns, each taken from the column that it names."""
    sources = {"trial": "trial_id"} | sources
    table.require(*sources.values())
    return replace(table, columns={name: table.columns[key] for name, key in sources.items()})


def _paired(table: Table) -> Table:
    """webMUSHRA needs a page for each presentation, so pages numbered alike are one condition."""
    found = _renamed(table, stimulus="choice_non_reference", correct="choice_answer")
    trials, stimuli, choices = found.columns.values()
    for index, choice in enumerate(choices):
        if choice.casefold() not in CHOICES:
            raise table.error(index, f"choice_answer is {choice!r}, not {', '.join(CHOICES)}")
    stems = [re.sub(r"(?<=.)([ _-]\d+)+$", "", trial) for trial in trials]
    conditions = stimuli
    if 1 < len(set(stems)) < len(set(trials)):
        pairs = zip(stems, stimuli, strict=True)
        conditions = stems if len(set(stimuli)) == 1 else [" ".join(pair) for pair in pairs]
    correct = [CHOICES[choice.casefold()] for choice in choices]
    return replace(found, columns=found.columns | {"correct": correct, "condition": conditions})


def _likert(table: Table) -> Table:
    """lms.csv or lss.csv, which has a numbered column for each of several scales."""
    shared = _renamed(table, stimulus="stimuli").columns
    scales = [name for name in table.columns if name.startswith(LIKERT)]
    columns = {name: cells * len(scales) for name, cells in shared.items()}
    columns["scale"] = [name.removeprefix("stimuli_") for name in scales for _ in table.rows]
    columns["rating"] = [cell for name in scales for cell in table.columns[name]]
    return replace(table, columns=columns, rows=table.rows * len(scales))


_graded = partial(
    _renamed,
    stimulus="rating_non_reference",
    rating="rating_non_reference_score",
    reference_rating="rating_reference_score",
)

# By a column that only that file has: its method, and what gives that method's columns.
LAYOUTS: dict[str, tuple[str, Callable[[Table], Table]]] = {
    "rating_score": (
        "mushra",
        partial(_renamed, stimulus="rating_stimulus", rating="rating_score"),
    ),
    "rating_reference_score": ("bs1116", _graded),
    "choice_answer": ("abx", _paired),
    LIKERT: ("category", _likert),
    f"{LIKERT}1": ("category", _likert),
}
