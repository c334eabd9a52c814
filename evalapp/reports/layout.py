"""Fitting a table across a page: how wide each column is, and which columns go together.

Widths are in digits, and are estimated from the characters, since the font is the reader's.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from evalapp.reports.sections.blocks import ReportTable

GAP = 1.7  # between two columns
LONGEST_NUMBER = 20  # characters; a longer row of counts may wrap like text
LEAST_TEXT = 16  # to which a column of long text may be squeezed
LEAST_HEADING = 13  # likewise, a long word in a heading
_NUMERIC = re.compile(r"[−<\d—.][^a-zA-Z]*((to|of)[^a-zA-Z]*)?|")
_WORD = re.compile(r"(?:\S )?\S+(?: \S\b)?")  # a symbol stays with its neighbour
_WIDTHS = (
    dict.fromkeys(" .,:;'’!|iljI", 0.65)
    | dict.fromkeys("()[]tfr-", 0.8)
    | dict.fromkeys("0123456789*", 1.0)
    | dict.fromkeys("mwMW%@—…", 2.0)
)

Measure = Callable[[str], float]


def text_width(text: str) -> float:
    return sum(_WIDTHS.get(c) or (1.05 if c.isascii() and c.islower() else 1.6) for c in text)


@dataclass(frozen=True)
class Column:
    """`width` is what it is given; anything wider wraps."""

    heading: str
    cells: list[str]
    is_numeric: bool
    least: float
    width: float
    wanted: float  # so that nothing wraps
    has_long_words: bool  # which must break to fit `least`


def slices(table: ReportTable, across: float, measure: Measure = text_width) -> list[list[Column]]:
    """The columns in groups that fit `across`, each starting with those that name the rows."""
    columns = [
        _column(heading, cells, place >= table.keys, measure)
        for place, (heading, cells) in enumerate(table.cells.items())
    ]
    keys, rest = columns[: table.keys], columns[table.keys :]
    room = across - _total(keys)
    count = len(_packed(rest, room))
    # The narrowest room that needs no more groups, so that the last is not left nearly empty.
    while count > 1 and len(_packed(rest, room - 1)) == count and room > 1:
        room -= 1
    return [_widened(keys + group, across) for group in _packed(rest, room)]


def _column(heading: str, cells: list[str], may_be_numeric: bool, measure: Measure) -> Column:
    distinct = set(cells)
    is_numeric = may_be_numeric and all(
        len(cell) <= LONGEST_NUMBER and _NUMERIC.fullmatch(cell) for cell in distinct
    )
    widest = max(map(measure, distinct), default=0)
    word = max(map(measure, _WORD.findall(heading)), default=1)
    least = max(widest if is_numeric else min(widest, LEAST_TEXT), min(word, LEAST_HEADING))
    words = (word for cell in distinct for word in cell.split()) if widest > least else ()
    is_long = word > least or any(measure(word) > least for word in words)
    wanted = max(widest, measure(heading), least)
    return Column(heading, cells, is_numeric, least, least, wanted, is_long)


def _total(columns: list[Column]) -> float:
    return sum(column.width + GAP for column in columns)


def _packed(columns: list[Column], room: float) -> list[list[Column]]:
    groups: list[list[Column]] = [[]]
    for column in columns:
        if groups[-1] and _total([*groups[-1], column]) > room:
            groups.append([])
        groups[-1].append(column)
    return groups


def _widened(columns: list[Column], across: float) -> list[Column]:
    """What room is left goes to text, and then to the headings of numbers."""
    for numeric in (False, True):
        lacking = [(c.wanted - c.width) * (c.is_numeric == numeric) for c in columns]
        share = min(max(across - _total(columns), 0) / (sum(lacking) or 1), 1)
        columns = [
            replace(c, width=c.width + share * x) for c, x in zip(columns, lacking, strict=True)
        ]
    return columns
