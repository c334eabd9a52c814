"""Tables as people save them: the one reader of CSV, TSV and Excel, and the one writer of CSV."""

import csv
import io
import logging
import math
import re
import sys
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import chain, count, islice, zip_longest
from pathlib import Path
from typing import BinaryIO, Self, TextIO

from matcher.common.errors import MatcherError
from matcher.common.progress import Tell
from matcher.common.wording import counted, listed
from matcher.common.zips import Limits, ZipError, open_zip

MAX_BYTES = 200_000_000  # of a file, or of a workbook once unpacked
MAX_COLUMNS = 1000
BATCH = 200  # rows turned into columns at once: too few to set off the garbage collector
HEADER_ROWS = 50  # how far down the header may stand
MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null"})

# A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)
_INFINITE = re.compile(r"[+-]?(inf|infinity|∞)", re.IGNORECASE)
_TOTAL = re.compile(r"(totals?|sum|mean|average|avg|median|std|stdev)\W*", re.IGNORECASE)
_MARKUP = re.compile(rb"""\s*(<[?!]?\w[^>,;\t]*>|[\[{]\s*["\[{])""")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")

Row = tuple[int, list[str]]  # the number that an editor shows, and the cells

logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())  # our own message says enough


class TableError(MatcherError, ValueError):
    """A table cannot be read, or a cell in it is wrong."""


@dataclass(frozen=True)
class Table:
    """Columns of text, so that `007` and `NA` stay as typed.

    Columns are named by `column_key`. `rows` holds each record's row number in the file,
    `headings` each column's name as typed, and `header` the keys in order, with "" for a column
    that has no name. Those are in `unnamed`, by their number.
    """

    source: str
    columns: dict[str, list[str]]
    rows: list[int]
    separator: str = ","
    headings: dict[str, str] = field(default_factory=dict)
    header: list[str] = field(default_factory=list)
    unnamed: dict[int, list[str]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.rows)

    def error(self, index: int, cause: str) -> TableError:
        """An error that names the file and the row of the record at `index`."""
        return TableError(f"{self.source}, row {self.rows[index]}: {cause}")

    def require(self, *names: str) -> None:
        """Refuse a table that lacks any of these columns."""
        for name in names:
            if name not in self.columns:
                found = listed(self.columns)
                raise TableError(f"{self.source}: no column is called {name!r}; it has {found}")

    def selected(self, indices: Sequence[int]) -> Self:
        columns = {key: [cells[i] for i in indices] for key, cells in self.columns.items()}
        return replace(self, columns=columns, rows=[self.rows[i] for i in indices])

    def without_totals(self, tell: Tell) -> Self:
        """Less the rows of means or totals that a spreadsheet has at its foot."""
        key, cells = next(iter(self.columns.items()), ("", []))
        end = len(cells)
        while end and (not cells[end - 1] or _TOTAL.fullmatch(cells[end - 1])):
            end -= 1
        above, below = set(cells[:end]), cells[end:]
        # A form stamps every answer, so there a row needs no label to be known for a total.
        is_stamped = key == "timestamp" and "" not in above
        # Among the names of several systems, one may well be `mean`.
        is_labelled = all(below) and len(set(below)) == len(below) and above.isdisjoint(below)
        if not (above and below and (is_stamped or is_labelled)):
            return self
        tell(f"Left out as totals: {counted(len(below), 'row')}, from row {self.rows[end]}.")
        return self.selected(range(end))

    def is_numeric(self, name: str) -> bool:
        """Whether most of what a column holds is numbers."""
        counts = Counter(self.columns[name])
        filled = {cell: n for cell, n in counts.items() if cell.casefold() not in MISSING}
        numeric = sum(n for cell, n in filled.items() if _NUMBER.fullmatch(_plain(cell)))
        return 2 * numeric > sum(n for cell, n in filled.items() if not _INFINITE.fullmatch(cell))

    def metric(self, name: str, tell: Tell) -> list[float]:
        """As `numbers`, with NaN for an infinity too, such as a hidden reference's SDR."""
        cells = self.columns[name]
        if not (endless := set(filter(_INFINITE.fullmatch, set(cells)))):
            return self.numbers(name)
        tell(f"Where {name} is infinite, it was read as blank.")
        finite = ["" if cell in endless else cell for cell in cells]
        return replace(self, columns=self.columns | {name: finite}).numbers(name)

    def numbers(self, name: str) -> list[float]:
        """A column as numbers, with NaN for an empty cell. Decimal commas are understood."""
        cells = self.columns[name]
        values = {}
        for cell in dict.fromkeys(cells):
            text = _plain(cell)
            if text.casefold() in MISSING:
                values[cell] = math.nan
            elif _NUMBER.fullmatch(text) and math.isfinite(value := float(text.replace(",", "."))):
                values[cell] = value
            else:
                raise self.error(cells.index(cell), f"{name} is {cell!r}, which is not a number")
        self._check_marks(name, list(values))
        return [values[cell] for cell in cells]

    def _check_marks(self, name: str, distinct: list[str]) -> None:
        commas, points = ([cell for cell in distinct if mark in cell] for mark in ",.")
        if not (marked := commas or points):
            return
        may_group = all(map(_THOUSANDS.fullmatch, marked)) and (
            self.separator != ";" if commas else self._has_decimal_commas()
        )
        if may_group or (commas and points):
            raise self.error(
                self.columns[name].index(marked[0]),
                f"{name} is {marked[0]!r}, where the mark could be for decimals or thousands; "
                "write the table with one decimal mark and no thousands separator",
            )

    def _has_decimal_commas(self) -> bool:
        cells = chain.from_iterable(map(set, self.columns.values()))
        return self.separator == ";" and any("," in c and _NUMBER.fullmatch(c) for c in cells)


def column_key(heading: str) -> str:
    """The name of a column however it was typed: `Relative error` is `relative_error`."""
    return re.sub(r"[\s_-]+", "_", _plain(heading).strip().casefold())


def read_table(
    source: str | Path | BinaryIO,
    *,
    name: str | None = None,
    expect: Collection[str] = (),
    number_repeats: bool = False,
) -> Table:
    """Read CSV, TSV or an Excel workbook, from a path or a binary file.

    Separators, blank rows and a title above the header make no difference. `expect` lists column
    names that help to find the header, and the sheet; `name` is what messages call the file.
    With `number_repeats`, a heading that repeats becomes `heading (1)`, `heading (2)` and so on.
    """
    name = name or (str(source) if isinstance(source, str | Path) else "the table")
    data = _read_bytes(source, name)
    try:
        if data.startswith(b"PK\x03\x04"):
            readings = [("", rows) for rows in _sheets(data, name)]
        elif _MARKUP.match(data := _as_utf8(data, name), endpos=1000):
            raise TableError(f"{name}: this is XML, HTML or JSON, not a table; save it as CSV")
        else:
            readings = [(mark, _records(data, mark)) for mark in ",;\t"]
        separator, header, body = _best(name, readings, expect)
        headings = _numbered(header[1], expect) if number_repeats else header[1]
        return _table(name, (header[0], headings), body, separator)
    except csv.Error as error:
        raise TableError(f"{name}: cannot be read as a table: {error}") from error


def write_csv(file: TextIO, columns: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Write CSV in which text stays text in a spreadsheet. `read_table` gives the text back.

    None and NaN become empty cells. Open a file with `encoding="utf-8", newline=""`.
    """
    if file is not sys.stdout:  # which a script may be reading
        file.write("\N{BYTE ORDER MARK}")  # or Excel takes UTF-8 for the local code page
    writer = csv.writer(file)
    writer.writerow(map(_written, columns))
    writer.writerows(map(_written, row) for row in rows)


def as_text_cell(text: str) -> str:
    """Text as it must be written for a spreadsheet not to run it."""
    return f"'{text}" if _FORMULA.match(text) else text


def _written(value: object) -> object:
    if isinstance(value, str):
        return as_text_cell(value)
    if isinstance(value, float):
        return "" if math.isnan(value) else str(float(value)).removesuffix(".0")
    return value


def _plain(text: str) -> str:
    return text if text.isascii() else unicodedata.normalize("NFKC", text).replace("−", "-")


def _cell(text: str) -> str:
    text = unicodedata.normalize("NFC", text.replace("\0", "").strip())
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def _read_bytes(source: str | Path | BinaryIO, name: str) -> bytes:
    try:
        if isinstance(source, str | Path):
            with Path(source).open("rb") as file:
                return _read_bytes(file, name)
        data = source.read(MAX_BYTES + 1)
    except OSError as error:
        raise TableError(f"{name}: {error.strerror}") from error
    if len(data) > MAX_BYTES:
        raise TableError(f"{name}: a table may hold at most {MAX_BYTES // 10**6} MB")
    return data


def _as_utf8(data: bytes, name: str) -> bytes:
    """Excel saves text as UTF-8, as UTF-16 with a byte-order mark, or as Windows-1252."""
    from bs4 import UnicodeDammit

    found = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
    if found.unicode_markup and found.contains_replacement_characters:
        raise TableError(f"{name}: this is not text; save it as CSV UTF-8 or as .xlsx")
    return (found.unicode_markup or "").encode()


def _records(data: bytes, separator: str) -> Iterator[list[str]]:
    """Line by line, since a list of all the lines would take several times the file's size."""
    lines = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _sheets(data: bytes, name: str) -> list[Iterator[list[str]]]:
    import openpyxl

    try:
        with open_zip(io.BytesIO(data), limits=Limits(bytes=MAX_BYTES), name=name):
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    except ZipError as error:
        raise TableError(f"{error}; it is not an .xlsx workbook that can be read") from error
    except (zipfile.BadZipFile, KeyError, OSError, SyntaxError) as error:
        raise TableError(f"{name}: this is not an .xlsx workbook; save it as one") from error
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # some programs record a sheet's size wrongly
    return [
        (["" if value is None else str(value) for value in row] for row in sheet.values)
        for sheet in book.worksheets
    ]


def _filled(records: Iterator[list[str]]) -> Iterator[Row]:
    cell = lru_cache(100_000)(_cell)  # so that equal cells, which most are, share one string
    for number, record in enumerate(records, 1):
        if any(cells := list(map(cell, record))):
            yield number, cells


def _best(
    name: str, readings: list[tuple[str, Iterator[list[str]]]], expect: Collection[str]
) -> tuple[str, Row, Iterator[Row]]:
    """Of several readings of a file (by separator, or by sheet), keep the best header's."""

    def merit(cells: list[str]) -> tuple[int, int]:
        known = len({column_key(cell) for cell in cells}.intersection(expect))
        filled = {place: cell for place, cell in enumerate(cells) if cell}
        is_words = 2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in filled.values()) <= len(filled)
        return known, max(filled) + is_words  # so a remark beside some numbers makes no header

    candidates = []
    for separator, records in readings:
        rest = _filled(records)
        top = list(islice(rest, HEADER_ROWS))
        candidates += [(merit(row[1]), separator, top[i:], rest) for i, row in enumerate(top)]
    if not candidates:
        raise TableError(f"{name}: the file is empty")
    _, separator, (header, *top), rest = max(candidates, key=lambda candidate: candidate[0])
    return separator, header, chain(top, rest)


def _numbered(headings: list[str], expect: Collection[str]) -> list[str]:
    keys = list(map(column_key, headings))
    # A second `rating` is a slip, but a third shows a question that is asked again and again.
    turns = {key: count(1) for key, n in Counter(keys).items() if key and n > 1 + (key in expect)}
    return [
        f"{h} ({next(turns[k])})" if k in turns else h for h, k in zip(headings, keys, strict=True)
    ]


def _table(name: str, header: Row, body: Iterator[Row], separator: str) -> Table:
    keys = [column_key(cell) for cell in header[1]]
    if any(keys[MAX_COLUMNS:]):
        raise TableError(f"{name}: a table may have at most {MAX_COLUMNS} columns")
    del keys[MAX_COLUMNS:]
    for key in (key for key, n in Counter(keys).items() if key and n > 1):
        raise TableError(
            f"{name}, row {header[0]}: two columns are called {listed([key])!r}; "
            "give each a heading of its own"
        )
    table = Table(name, {}, [], separator, header=keys)
    columns: list[list[str]] = [[] for _ in keys]
    while batch := list(islice(body, BATCH)):
        for number, cells in batch:
            if len(cells) > len(keys) and any(cells[len(keys) :]):
                raise TableError(
                    f"{name}, row {number}: there are more cells than the header's {len(keys)}; "
                    f"give each column a heading, and quote any cell with {separator or ','!r}"
                )
            table.rows.append(number)
        found = zip_longest(*(cells for _, cells in batch), fillvalue="")
        for column in columns:
            column.extend(next(found, [""] * len(batch)))
    for place, (key, heading, column) in enumerate(zip(keys, header[1], columns, strict=False), 1):
        if key:
            table.columns[key], table.headings[key] = column, heading
        elif any(column):
            table.unnamed[place] = column
    return table
