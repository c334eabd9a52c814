"""Finding the method of a table from elsewhere, and whatever is wrong with its rows."""

import unicodedata
from collections.abc import Iterable, Iterator

import pandas as pd

from evalapp import methods
from evalapp.methods.columns import Columns, Fault
from evalapp.methods.page import REFERENCE
from evalapp.reports.columns import NAMES, ROLES
from matcher.common.tables import Table, TableError

# Of methods that have the same columns, a table that names none is taken for one of these.
USUAL = ("ranking", "semantic", "bs1116", "abx", "preference")


def recognise(table: Table) -> str:
    """The method whose columns the table has."""
    needs = {name: methods.columns_of(name).numbers for name in methods.NAMES}
    fitting = [name for name in needs if needs[name].keys() <= table.columns.keys()]
    fitting = [name for name in fitting if name in USUAL] or fitting
    if not fitting:
        wanted = ", ".join(sorted({methods.columns_of(name).score for name in USUAL}))
        found = ", ".join(table.columns)
        raise TableError(f"{table.source}: no column holds answers ({wanted}); it has {found}")
    most = max(len(needs[name]) for name in fitting)
    best = [name for name in fitting if len(needs[name]) == most]
    if len(best) > 1:
        raise TableError(
            f"{table.source}: this could be {' or '.join(best)}; say which with --method"
        )
    if best == ["semantic"] and "scale" not in table.columns and table.is_numeric("rating"):
        hidden = REFERENCE in map(str.casefold, set(table.columns["stimulus"]))
        return "mushra" if hidden and any(x > 10 for x in table.numbers("rating")) else "semantic"
    return best[0]


def refuse(table: Table, rows: pd.DataFrame, faults: Iterable[Fault]) -> None:
    """Raise the first fault. The rows' index holds their places in the table."""
    for wrong, cause in faults:
        if (wrong := wrong[rows.index]).any():
            index = wrong.idxmax()
            more = f" (and {wrong.sum() - 1} more like it)" if wrong.sum() > 1 else ""
            raise table.error(index, cause.format(**rows.loc[index]) + more)


def unnamed(rows: pd.DataFrame, columns: Iterable[str]) -> Iterator[Fault]:
    return ((rows[name] == "", f"{name} is empty") for name in columns)


def shared_faults(rows: pd.DataFrame) -> Iterator[Fault]:
    yield ~rows["role"].isin(ROLES), f"role is {{role!r}}, not one of {', '.join(ROLES)}"
    mixed = rows["method"] != rows.groupby("part")["method"].transform("first")
    yield mixed, "part {part!r} has rows of two methods"
    other = varies(rows, rows["condition"].where(rows["condition"] != ""))
    yield (
        other,
        "{trial!r}, {stimulus!r} has another condition than {condition!r} in an earlier row",
    )


def refuse_duplicates(table: Table, rows: pd.DataFrame, columns: Columns) -> None:
    rows = rows[rows["role"] == "main"]
    if columns.asked_again:
        rows = rows[rows["page"].notna()]
    keys = ["participant", *columns.judged, "page"]
    if (again := rows.duplicated(keys)).any():
        index = again.idxmax()
        first = (
            rows.index.to_series().groupby([rows[k] for k in keys], dropna=False).transform("min")
        )
        what = ", ".join(f"{key} {rows[key][index]!r}" for key in keys[:-1])
        raise table.error(
            index,
            f"this duplicates row {table.rows[first[index]]} ({what}); delete one, or if the "
            "trial was repeated, write repeat in a column called role",
        )


def varies(rows: pd.DataFrame, values: pd.Series) -> pd.Series:
    """The rows whose value is not the first one given for their sound."""
    sound = [rows["part"], rows["trial"], rows["stimulus"]]
    first = values.groupby(sound).transform("first")
    if pd.api.types.is_numeric_dtype(values):
        return (values - first).abs() > 1e-9 * first.abs().clip(lower=1)
    return values.notna() & (values != first)


def unify_spellings(rows: pd.DataFrame, notes: list[str]) -> None:
    """Take `Piano` for `piano`, unless some listener's answers show them to be two things."""
    keys = [name for name in (*NAMES, "part", "role", "scale", "opponent") if name in rows]
    for column in (*NAMES, "condition", "scale"):
        usual: dict[str, str] = {}
        spellings = rows[column].value_counts().index if column in rows else []
        for name in spellings:
            folded = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
            if usual.setdefault(folded, name) == name:
                continue
            merged = rows.assign(**{column: rows[column].replace(name, usual[folded])})
            if merged.duplicated(keys).sum() == rows.duplicated(keys).sum():
                notes.append(f"The {column} {name!r} was read as {usual[folded]!r}.")
                rows[column] = merged[column]
