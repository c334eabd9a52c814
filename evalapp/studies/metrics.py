"""Metrics added to a study afterwards, through a sheet of its stimuli. Needs an app context."""

import io
import math
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import IO, NamedTuple
from zipfile import ZipFile

import matcher
from evalapp.errors import EvalappError
from evalapp.storage.folder import data_folder
from evalapp.storage.tables import Study
from evalapp.studies.catalogue import changing, contents, is_frozen, untold
from evalapp.studies.contents import Spot, Values, flat, nested
from matcher.common.directions import Direction, known_direction
from matcher.common.errors import no_such, suggest
from matcher.common.files import distinct, safe_name
from matcher.common.progress import Tell
from matcher.common.tables import Table, column_key, read_table, write_csv
from matcher.sets.manifest import Stimulus

SHEET = "stimuli.csv"
COLUMNS = ["part", "trial", "stimulus", "condition", "target_file", "file"]
MOST_ADDED = 100


class Heard(NamedTuple):
    """A row of the sheet. Its files are paths beside the sheet; `stored` leads from those."""

    part: str
    trial: str
    stimulus: Stimulus
    target_file: str | None
    file: str
    stored: dict[str, str]

    @property
    def spot(self) -> Spot:
        return self.part, self.trial, self.stimulus.name


def write_sheet(study: Study, file: Path | IO[bytes]) -> None:
    """Write a zip of `stimuli.csv` and the exact files that participants hear."""
    rows = list(_heard(study))
    added = {name: flat(metric["values"]) for name, metric in study.added_metrics.items()}
    own = [name for name in own_metrics(study) if name not in added]  # or reversed, and so in both
    text = io.StringIO(newline="")
    cells = (
        [*row.spot, row.stimulus.condition, row.target_file, row.file]
        + [row.stimulus.metrics.get(name) for name in own]
        + [values.get(row.spot) for values in added.values()]
        for row in rows
    )
    write_csv(text, [*COLUMNS, *own, *added], cells)
    with ZipFile(file, "w") as zipped:
        zipped.writestr(SHEET, text.getvalue())
        for path, stored in {k: v for row in rows for k, v in row.stored.items()}.items():
            zipped.write(data_folder().sounds / stored, path)


def read_sheet(
    study: Study, path: Path, *, name: str | None = None, tell: Tell = untold
) -> dict[str, Values]:
    """The sheet's new columns of numbers, and any added earlier whose numbers have changed.

    `tell` hears of whatever is left out.
    """
    table = read_table(path, name=name, expect=COLUMNS).without_totals(tell)
    table.require("trial", "stimulus")
    rows = _matched(table, list(_heard(study)))
    known = {*COLUMNS, *map(column_key, own_metrics(study))}
    found = {}
    for column, cells in table.columns.items():
        if column in known or not any(cells):
            continue
        if not table.is_numeric(column):
            tell(f"The column {column!r:.100} is left out, since it does not hold plain numbers.")
            continue
        _check_name(study, column, table)
        numbers = zip(rows, table.metric(column, tell), strict=True)
        values = nested({row.spot: x for some, x in numbers for row in some if not math.isnan(x)})
        if values != study.added_metrics.get(column, {}).get("values"):
            found[column] = values
    if not found:
        raise EvalappError(f"{table.source}: it has no new column of numbers")
    return found


def add_metrics(
    study: Study, metrics: dict[str, Values], *, higher_is_closer: Collection[str] = ()
) -> None:
    """Store what `read_sheet` found, in place of any added metric of the same name."""
    for name in set(higher_is_closer) - metrics.keys():
        raise EvalappError(f"{name!r} is not a new column; {suggest(name, metrics)}")
    with changing(study):
        when = {"afterwards": is_frozen(study)}
        study.added_metrics = study.added_metrics | {
            name: when | {"higher_is_closer": name in higher_is_closer, "values": values}
            for name, values in metrics.items()
        }
        if len(study.added_metrics) > MOST_ADDED:
            raise EvalappError(f"a study can have at most {MOST_ADDED} added metrics")


def set_direction(study: Study, name: str, *, higher_is_closer: bool) -> None:
    """Correct which way a metric runs. Once real answers exist, reports mark it as added later.

    One that came with a set is overlaid with an added copy, so the set's stays as it was.
    """
    known = directions(study)
    if name not in known:
        raise EvalappError(no_such("metric of your own", name, known))
    if known[name] != _direction(higher_is_closer):
        added = study.added_metrics.get(name)
        values = added["values"] if added else nested(contents(study).values_of(name))
        add_metrics(study, {name: values}, higher_is_closer=[name] * higher_is_closer)


def directions(study: Study) -> dict[str, Direction | None]:
    """Which values are closer, if that is known, for each metric that is not built in."""
    parts = contents(study).materials.parts.values()
    given = {name: way for part in parts for name, way in part.directions.items()}
    own = [name for name in own_metrics(study) if name not in matcher.METRICS]
    added = {
        name: _direction(metric["higher_is_closer"]) for name, metric in study.added_metrics.items()
    }
    return {name: given.get(name) or known_direction(name) for name in own} | added


def _direction(higher_is_closer: bool) -> Direction:
    return "larger" if higher_is_closer else "smaller"


def remove_metric(study: Study, name: str) -> None:
    with changing(study):
        if name not in study.added_metrics:
            raise EvalappError(f"study {study.name!r} has no added metric {name!r}")
        study.added_metrics = {k: kept for k, kept in study.added_metrics.items() if k != name}


def count_values(values: Values) -> int:
    return len(flat(values))


def count_stimuli(study: Study) -> int:
    return sum(len(t.stimuli) for m in contents(study).materials.parts.values() for t in m.trials)


def own_metrics(study: Study) -> list[str]:
    """Those that came with its sets. The facets of timbre distance are only for fitting."""
    from matcher.sound.timbre import is_facet  # imports NumPy

    trials = (t for manifest in contents(study).materials.parts.values() for t in manifest.trials)
    names = dict.fromkeys(name for t in trials for s in t.stimuli for name in s.metrics)
    return [name for name in names if not is_facet(name)]


def _heard(study: Study) -> Iterator[Heard]:
    parts = contents(study).materials.parts
    folders = distinct(map(safe_name, parts), taken=[SHEET])
    for part, part_folder in zip(parts, folders, strict=True):
        trials = parts[part].trials
        for trial, name in zip(trials, distinct(safe_name(t.name) for t in trials), strict=True):
            folder = f"{part_folder}/{name}"
            target = {f"{folder}/target.wav": trial.target} if trial.target else {}
            stems = distinct((safe_name(each.name) for each in trial.stimuli), taken=["target"])
            for stimulus, stem in zip(trial.stimuli, stems, strict=True):
                file = f"{folder}/{stem}.wav"
                stored = target | {file: stimulus.file}
                yield Heard(part, trial.name, stimulus, next(iter(target), None), file, stored)


def _matched(table: Table, heard: list[Heard]) -> list[list[Heard]]:
    """The stimuli of each of the table's rows. A row that names no part is for every part."""
    by_file = {row.file: row for row in heard}
    by_names: dict[tuple[str, ...], list[Heard]] = {}
    loosely: dict[tuple[str, ...], list[Heard]] = {}  # in any letter case
    for row in heard:
        for part in ("", row.part):
            names = part, row.trial, row.stimulus.name
            by_names.setdefault(names, []).append(row)
            loosely.setdefault(tuple(map(column_key, names)), []).append(row)
    blank = [""] * len(table)
    columns = [table.columns.get(key, blank) for key in ("file", "part", "trial", "stimulus")]
    matched, seen = [], dict[str, int]()
    for index, (file, part, trial, stimulus) in enumerate(zip(*columns, strict=True)):
        # A spreadsheet may have turned the trial 007 into 7, but it leaves a path alone.
        rows = by_names.get((part, trial, stimulus)) or ([by_file[file]] if file in by_file else [])
        rows = rows or loosely.get(tuple(map(column_key, (part, trial, stimulus))), [])
        if not rows or len({row.part for row in rows}) < len(rows):
            where = f"trial {trial!r}" + (f" of part {part!r}" if part else "")
            raise table.error(index, f"the study has no stimulus {stimulus!r} in {where}")
        for row in rows:
            if (first := seen.setdefault(row.file, index)) != index:
                raise table.error(index, f"repeats the stimulus of row {table.rows[first]}")
        matched.append(rows)
    return matched


def _check_name(study: Study, column: str, table: Table) -> None:
    from evalapp.reports.columns import reserved_columns  # imports pandas

    kinds = {task.kind for task in contents(study).definition.parts.values()}
    if column in reserved_columns(kinds):
        raise EvalappError(f"{table.source}: reports have a column {column!r}; rename yours")
    if not (0 < len(column) <= 100 and column.isprintable()):
        raise EvalappError(
            f"{table.source}: a column of numbers needs a name of 1 to 100 characters"
        )
