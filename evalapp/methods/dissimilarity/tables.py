"""Tables of pairs: reading a square matrix as one, and measuring each of its pairs."""

import math
from dataclasses import replace
from itertools import permutations
from pathlib import Path

from evalapp.methods.columns import Rows
from matcher.common.tables import Table, TableError, column_key

MOST_SOUNDS = 100  # of one trial, which then has 4,950 pairs
NOTHING = "0.,e+-–—"  # what a zero or a dash is written with
MATRIX = {"participant": "matrix", "trial": "all"}


def from_matrix(table: Table) -> Table | None:
    """One listener's answers from a square matrix that names its sounds, or None if it is not one.

    Either triangle may be empty, or all zeros.
    """
    names = _row_names(table)
    if names is None:
        return None
    if len(names) > MOST_SOUNDS:
        raise TableError(f"{table.source}: a matrix may have at most {MOST_SOUNDS} sounds")
    columns = [_numbers(table, column_key(name), row) for row, name in enumerate(names)]
    cells = {(i, j): columns[j][i] for i, j in permutations(range(len(names)), 2)}
    for above in (True, False):
        triangle = [pair for pair in cells if (pair[0] < pair[1]) == above]
        if not any(abs(cells[pair]) > 0 for pair in triangle):
            cells |= dict.fromkeys(triangle, math.nan)
    rated = {(i, j): cells[j, i] if math.isnan(x) else x for (i, j), x in cells.items()}
    rated = {pair: x for pair, x in rated.items() if not math.isnan(x)}
    if rated and all(columns[i][i] > sum(rated.values()) / len(rated) for i in range(len(names))):
        raise table.error(
            0,
            "each sound's value against itself is high, so these seem to be similarities; "
            "subtract them from the top of their scale",
        )
    answers = {name: [word] * len(rated) for name, word in MATRIX.items()} | {
        "stimulus": [names[j] for _, j in rated],
        "opponent": [names[i] for i, _ in rated],
        "dissimilarity": list(map(repr, rated.values())),
    }
    return Table(table.source, answers, [table.rows[i] for i, _ in rated])


def _numbers(table: Table, key: str, diagonal: int) -> list[float]:
    """A column, whose cell on the diagonal may hold a mark such as a dash."""
    cells = list(table.columns[key])
    cells[diagonal] *= any(map(str.isdigit, cells[diagonal]))
    return replace(table, columns={key: cells}).numbers(key)


def _row_names(table: Table) -> list[str] | None:
    """From a column that names the others, or else the headings of a square with no diagonal."""
    keys = list(table.columns)
    if len(keys) < 3 or not 3 <= len(table) <= 2 * len(keys):
        return None
    # With no names, its first row would pass for headings, and its first column for their rows.
    starts_at_zero = table.header[0] and not table.header[0].strip(NOTHING)
    if starts_at_zero and len(keys) == len(table) + 1 and _has_no_diagonal(table, keys[1:]):
        raise TableError(
            f"{table.source}: this matrix does not name its sounds; add a first row of names, "
            "or if that row holds names, empty its first cell"
        )
    unnamed = [("", cells) for cells in table.unnamed.values()]
    for own, cells in [*unnamed, *table.columns.items()]:
        rest = [key for key in keys if key != own]
        named = set(map(column_key, cells)).intersection(rest)
        # Ratings of 1 to 4 under the headings 1 to 4 name nothing, unless they come first.
        is_names = not own or own == keys[0] or not table.is_numeric(own)
        if is_names and 2 * len(named) > len(rest):
            return _checked(table, cells, rest)
    if len(keys) == len(table) and _has_no_diagonal(table, keys):
        return [table.headings[key] for key in keys]
    return None


def _has_no_diagonal(table: Table, keys: list[str]) -> bool:
    return not any(table.columns[key][row].strip(NOTHING) for row, key in enumerate(keys))


def _checked(table: Table, first: list[str], rest: list[str]) -> list[str]:
    """The rows' names, if they are those of the columns."""
    names = list(map(column_key, first))
    for row, name in enumerate(names):
        if name not in rest or name in names[:row]:
            cause = "is in an earlier row too" if name in rest else "heads no column"
            raise table.error(row, f"a matrix must be square, and {first[row]!r} {cause}")
    for key in filter(table.is_numeric, sorted(set(rest) - set(names))):
        cause = f"{table.headings[key]!r} has no row"
        raise TableError(f"{table.source}: a matrix must be square, and {cause}")
    return first


def with_metrics(rows: Rows, sounds: dict[tuple[str, str], Path]) -> Rows:
    """The rows with each stimulus measured against its opponent, wherever they lack a value."""
    import pandas as pd

    from matcher.sound.audio import read_mono
    from matcher.sound.metrics import measure_pairs

    keys = [
        ((trial, opponent), (trial, stimulus))
        for trial, opponent, stimulus in rows[["trial", "opponent", "stimulus"]].to_numpy()
    ]
    pairs = {pair for pair in keys if sounds.keys() >= set(pair)}
    needed = {sound for pair in pairs for sound in pair}
    values = measure_pairs({key: read_mono(sounds[key]) for key in needed}, pairs)
    measured = pd.DataFrame([values.get(pair, {}) for pair in keys], rows.index)
    return rows.assign(**{n: rows[n].fillna(x) if n in rows else x for n, x in measured.items()})
