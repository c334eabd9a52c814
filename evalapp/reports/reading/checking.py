"""Finding the method of a table from elsewhere, and whatever is wrong with its rows."""

from collections.abc import Iterable, Iterator

import pandas as pd

from evalapp import methods
from evalapp.methods.columns import Columns, Fault
from evalapp.methods.page import REFERENCE
from evalapp.reports.columns import ROLES
from evalapp.reports.reading.naming import control_names
from evalapp.reports.sections.wording import counted
from matcher import METRICS
from matcher.common.errors import one_of
from matcher.common.tables import Table, TableError

# Of methods that have the same columns, a table that names none is taken for one of these.
USUAL = ("ranking", "semantic", "bs1116", "abx", "preference")


def methods_of(table: Table, given: str | None, *, is_native: bool) -> list[str]:
    """Each row's method."""
    cells = table.columns.get("method", [])
    names = {cell: cell.casefold() for cell in dict.fromkeys(cells)}
    if not names or (given and len(names) == 1):
        method = one_of("method", given, methods.NAMES) if given else _recognise(table, is_native)
        return [method] * len(table)
    for cell, name in names.items():
        if name not in methods.NAMES:
            cause = f"method is {name!r}, not one of {', '.join(methods.NAMES)}"
            raise table.error(cells.index(cell), cause)
    return [names[cell] for cell in cells]


def _recognise(table: Table, is_native: bool) -> str:
    needs = {name: methods.columns_of(name).numbers for name in methods.NAMES}
    fitting = [name for name in needs if needs[name].keys() <= table.columns.keys()]
    fitting = [name for name in fitting if name in USUAL] or fitting
    most = max((len(needs[name]) for name in fitting), default=0)
    best = [name for name in fitting if len(needs[name]) == most]
    if len(best) != 1:
        which = " or ".join(best or methods.NAMES)
        raise TableError(f"{table.source}: this could be {which}; say which with --method")
    return _kind_of_rating(table, is_native) if best == ["semantic"] else best[0]


def _kind_of_rating(table: Table, is_native: bool) -> str:
    columns = table.columns
    if "scale" in columns:
        return "semantic" if is_native else "category"
    names = {*columns.get("stimulus", ()), *columns.get("condition", ())}
    if REFERENCE in control_names(names).values() and any(x > 10 for x in table.numbers("rating")):
        return "mushra"
    # Ratings beside our own metrics may be the thesis's, on which low is good.
    return "category" if columns.keys().isdisjoint(METRICS) else "semantic"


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
    if blank:
        first = table.rows[min(blank)]
        notes.append(
            f"Left out for holding no answer: {counted(len(blank), 'row')}, from row {first}."
        )
    return rows.drop(blank) if blank else rows


_KEYS = ("participant", "trial", "stimulus", "role", "page")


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
