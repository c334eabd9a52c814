"""Finding the method of a table from elsewhere, and whatever is wrong with its rows."""

from collections.abc import Iterable, Iterator

import pandas as pd

from evalapp import methods
from evalapp.methods.columns import Columns, Fault
from evalapp.methods.guessing import guess_method
from evalapp.reports.columns import ROLES
from matcher.common.tables import Table, TableError
from matcher.common.wording import counted

_KEYS = ("participant", "trial", "stimulus", "role", "page")


def methods_of(table: Table, given: str | None, notes: list[str], *, is_native: bool) -> list[str]:
    """Each row's method."""
    cells = table.columns.get("method", [])
    names = {cell: cell.casefold() for cell in dict.fromkeys(cells)}
    if not names or (given and len(names) == 1):
        return [given or guess_method(table, notes, is_native=is_native)] * len(table)
    for cell, name in names.items():
        if name not in methods.NAMES:
            cause = f"method is {name!r}, not one of {', '.join(methods.NAMES)}"
            raise table.error(cells.index(cell), cause)
    return [names[cell] for cell in cells]


def checked(table: Table, rows: pd.DataFrame, notes: list[str], *, repeats: float) -> pd.DataFrame:
    """The rows that hold an answer. Up to a share `repeats` of them may be given a second time."""
    refuse(table, rows, _shared_faults(rows))
    blank: list[int] = []
    for (_, method), places in rows.groupby(["part", "method"], sort=False).indices.items():
        own = methods.columns_of(method)
        part = rows[[*_KEYS, *own.meanings]].take(places)
        unanswered = part[list(own.numbers)].isna().any(axis=1) & (not own.blank_is_answer)
        blank += list(part.index[unanswered])
        answered = part[~unanswered]
        for faults in (unnamed(part, own.judged), own.faults(part)):
            refuse(table, answered, faults)
        again = _given_again(table, answered, own, repeats)
        if len(again):
            rows.loc[again, "role"] = "repeat"
            notes.append(
                f"Counted as repeats: {counted(len(again), 'answer')} given a second time."
            )
    if not blank:
        return rows
    if len(blank) == len(rows):
        raise TableError(f"{table.source}: its column of answers is empty")
    first = table.rows[min(blank)]
    notes.append(f"Left out for holding no answer: {counted(len(blank), 'row')}, from row {first}.")
    return rows.drop(blank)


def refuse(table: Table, rows: pd.DataFrame, faults: Iterable[Fault]) -> None:
    """Raise the first fault. The rows' index holds their places in the table."""
    for wrong, cause in faults:
        if wrong.any() and (wrong := wrong[rows.index]).any():
            index = wrong.idxmax()
            more = f" (and {wrong.sum() - 1} more like it)" if wrong.sum() > 1 else ""
            raise table.error(index, cause.format(**rows.loc[index]) + more)


def unnamed(rows: pd.DataFrame, columns: Iterable[str]) -> Iterator[Fault]:
    return ((rows[name].isin([""]), f"{name} is empty") for name in columns)


def _shared_faults(rows: pd.DataFrame) -> Iterator[Fault]:
    yield ~rows["role"].isin(ROLES), f"role is {{role!r}}, not one of {', '.join(ROLES)}"
    if rows["method"].nunique() > 1:
        mixed = rows["method"] != rows.groupby("part")["method"].transform("first")
        yield mixed, "part {part!r} has rows of two methods"
    sounds = rows.loc[~rows["condition"].isin([""]), ["part", "trial", "stimulus", "condition"]]
    other = sounds.drop_duplicates().duplicated(["part", "trial", "stimulus"])
    yield (
        other.reindex(rows.index, fill_value=False),
        "{trial!r}, {stimulus!r} has another condition than {condition!r} in an earlier row",
    )


def _given_again(table: Table, rows: pd.DataFrame, own: Columns, allowed: float) -> pd.Index:
    rows = rows[rows["role"].isin(["main"])]
    if own.asked_again:
        rows = rows[rows["page"].notna()]
    keys = ["participant", *own.judged, "page"]
    again = rows.duplicated(keys)
    if again.sum() <= allowed * len(rows):
        return rows.index[again]
    index = again.idxmax()
    first = rows.index.to_series().groupby([rows[k] for k in keys], dropna=False).transform("min")
    what = ", ".join(f"{key} {rows[key][index]!r}" for key in keys[:-1])
    raise table.error(
        index,
        f"this duplicates row {table.rows[first[index]]} ({what}); delete one, or name the column "
        "that tells them apart with --trial or --scale, or if the trial was repeated, write "
        "repeat in a column called role",
    )
