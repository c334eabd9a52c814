"""An answers table from a file: one of ours, webMUSHRA's, or anyone's spreadsheet."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from evalapp import methods
from evalapp.errors import EvalappError
from evalapp.reports import checking, webmushra
from evalapp.reports.columns import (
    DIRECTIONS,
    NAMES,
    reserved_columns,
    text_columns,
)
from evalapp.reports.results import Results, completed
from evalapp.reports.sections.base import Design
from evalapp.reports.sections.wording import counted
from evalapp.reports.sets import design_of, with_set
from matcher import METRICS, read_manifest
from matcher.common.errors import suggest
from matcher.common.tables import Table, TableError, column_key, read_table

TRUTH = {"true": "1", "yes": "1", "false": "0", "no": "0"}
MOST_METRICS = 100


def read_results(
    path: str | Path,
    *,
    method: str | None = None,
    participant: str | None = None,
    larger_is_closer: Collection[str] = (),
    good: str | None = None,
    labels: Sequence[str] = (),
    stimuli: str | Path | None = None,
    simulated: bool = False,
) -> Results:
    """Read and check CSV, TSV or Excel. A fault raises an error that names its row and cause.

    `method` says what the table is where its columns do not, and `participant` which column names
    the listeners. `good` is the good end of rating scales, and `labels` their points, lowest first,
    if ratings are words. `stimuli` is a stimulus set's folder, which adds its metrics and sounds.
    """
    notes: list[str] = []
    table = _as_answers(path, participant and column_key(participant), notes)
    names = _methods(table, method)
    rows = _typed(_with_points(table, labels), set(names))
    checking.refuse(table, rows, checking.unnamed(rows, NAMES))
    rows = _with_methods(table, rows.assign(method=names))
    if good:
        rows["good_end"] = good
    if "method" not in table.columns:
        checking.unify_spellings(rows, notes)
    metrics = _metrics(table, rows, notes)
    rows = _checked(table, completed(rows, metrics), notes)
    parts = dict(zip(rows["part"], rows["method"], strict=True))
    designs = {part: Design(name) for part, name in parts.items()}
    if stimuli:
        manifest = read_manifest(stimuli)
        rows = with_set(rows, manifest, str(stimuli))
        designs = {part: design_of(name, manifest, Path(stimuli)) for part, name in parts.items()}
    left_out = rows["simulated"].astype(bool) & (not simulated)
    return Results(
        title=Path(path).name,
        table=rows[~left_out].reset_index(drop=True),
        designs=designs,
        larger_is_closer=_directions(table, rows, larger_is_closer),
        simulated_left_out=rows["participant"][left_out].nunique(),
        notes=notes,
    )


def _as_answers(path: str | Path, participant: str | None, notes: list[str]) -> Table:
    table = read_table(path, expect={*reserved_columns(), webmushra.MARK, "trial_id"})
    if webmushra.MARK in table.columns:
        return webmushra.from_webmushra(table, participant, notes)
    if participant:
        table.require(participant)
        others = {name: cells for name, cells in table.columns.items() if name != participant}
        table = replace(table, columns=others | {"participant": table.columns[participant]})
    table.require(*NAMES)
    return table


def _with_points(table: Table, labels: Sequence[str]) -> Table:
    """Ratings that are words, as the numbers of their points."""
    if "rating" not in table.columns:
        return table
    points = {label.strip().casefold(): str(n) for n, label in enumerate(labels, 1)}
    ratings = [points.get(cell.casefold(), cell) for cell in table.columns["rating"]]
    table = replace(table, columns=table.columns | {"rating": ratings})
    try:
        table.numbers("rating")
    except TableError as error:
        hint = "; if ratings are words, list them in order with --labels"
        raise TableError(f"{error}{hint if not table.is_numeric('rating') else ''}") from None
    return table


def _typed(table: Table, used: set[str]) -> pd.DataFrame:
    """The reserved columns. A row's index is its place in the table."""
    texts, reserved = text_columns(used), reserved_columns(used) - {DIRECTIONS}
    columns = {}
    for name, cells in table.columns.items():
        if name in texts:
            column = pd.Series(cells, dtype=str)
            columns[name] = (
                column.str.casefold() if name in ("role", "method", "good_end") else column
            )
        elif name in reserved:
            plain = {cell: TRUTH.get(cell.casefold(), cell) for cell in set(cells)}
            worded = replace(table, columns={name: [plain[cell] for cell in cells]})
            columns[name] = pd.Series(worded.numbers(name), dtype=float)
    rows = pd.DataFrame(columns)
    if "excluded" in rows:  # a flag, in some people's tables
        flags = rows["excluded"].str.casefold().replace(TRUTH)
        rows["excluded"] = rows["excluded"].mask(flags == "0", "").mask(flags == "1", "marked so")
    return rows


def _methods(table: Table, method: str | None) -> list[str]:
    """Each row's method."""
    if method and method not in methods.NAMES:
        raise EvalappError(f"there is no method {method!r}; {suggest(method, methods.NAMES)}")
    names = [cell.casefold() for cell in table.columns.get("method", ())]
    if not names or (method and len(set(names)) == 1):
        return [method or checking.recognise(table)] * len(table) if table else []
    for name in set(names).difference(methods.NAMES):
        cause = f"method is {name!r}, not one of {', '.join(methods.NAMES)}"
        raise table.error(names.index(name), cause)
    return names


def _with_methods(table: Table, rows: pd.DataFrame) -> pd.DataFrame:
    if "part" not in rows:
        rows["part"] = rows["method"]
    rows["part"] = rows["part"].mask(rows["part"] == "", rows["method"])
    for name in rows["method"].unique():
        table.require(*methods.columns_of(name).required)
        for column, default in methods.columns_of(name).defaults.items():
            given = rows[column] if column in rows else pd.Series("", rows.index)
            own = rows["method"] == name
            rows[column] = given.mask(own, default) if (given[own] == "").all() else given
    return rows


def _metrics(table: Table, rows: pd.DataFrame, notes: list[str]) -> list[str]:
    """Add to the rows each other numeric column that has one value for a sound."""
    metrics, reserved = [], reserved_columns(rows["method"].unique())
    for name in table.columns:
        if name in reserved or not (name in METRICS or table.is_numeric(name)):
            continue
        values = pd.Series(table.numbers(name), dtype=float)
        varying = checking.varies(rows, values)
        # A few differing rows are a slip in a metric; many are something else, such as an age.
        if varying.any() and (name in METRICS or varying.mean() < 0.1):
            index = varying.idxmax()
            sound = f"{rows['trial'][index]!r}, {rows['stimulus'][index]!r}"
            raise table.error(index, f"{name} differs from that in an earlier row of {sound}")
        if varying.any():
            notes.append(
                f"The column {name} is not a metric: it differs for one and the same sound."
            )
        elif values.notna().any():
            rows[name] = values
            metrics.append(name)
        if len(metrics) > MOST_METRICS:
            raise TableError(f"{table.source}: a table may have at most {MOST_METRICS} metrics")
    return metrics


def _checked(table: Table, rows: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    checking.refuse(table, rows, checking.shared_faults(rows))
    blank = []
    for (_, method), part in rows.groupby(["part", "method"], sort=False):
        own = methods.columns_of(method)
        unanswered = part[list(own.numbers)].isna().any(axis=1) & (not own.blank_is_answer)
        for faults in (checking.unnamed(part, own.judged), own.faults(part)):
            checking.refuse(table, part[~unanswered], faults)
        checking.refuse_duplicates(table, part[~unanswered], own)
        blank += list(part.index[unanswered])
    if blank:
        first = table.rows[min(blank)]
        notes.append(
            f"Left out for holding no answer: {counted(len(blank), 'row')}, from row {first}."
        )
    return rows.drop(blank)


def _directions(table: Table, rows: pd.DataFrame, given: Collection[str]) -> frozenset[str]:
    reserved = reserved_columns(rows["method"].unique())
    metrics = {column_key(name): name for name in rows if name not in reserved}
    for name in given:
        if column_key(name) not in metrics:
            raise EvalappError(f"there is no metric {name!r}; {suggest(name, metrics)}")
    listed = [name for cell in set(table.columns.get(DIRECTIONS, ())) for name in cell.split()]
    return frozenset(metrics[key] for key in map(column_key, [*given, *listed]) if key in metrics)
