"""Reshaping a table's cells: a column for each sound, or a row for each choice, into long form."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from matcher.common.tables import MISSING, Table

Facts = dict[str, dict[str, str]]  # by column: what is true of all its cells, by role

SIDES = ("A", "B")
TIES = ("tie", "equal", "same", "neither", "none", "both", "no preference", "no difference")
# Google Forms: the question, then [the row of its grid]. `read_table` numbers one that repeats.
_HEADING = re.compile(r"(?P<title>.*?)(?:\s*\[(?P<row>.+)\])?(?P<turn> \(\d+\))?", re.DOTALL)
_QUALITY = re.compile(r"(ness|ity|overall|\?)\W*$", re.IGNORECASE)  # naturalness, clarity


def by_row(table: Table) -> Table:
    """With each row as a listener, named after it, since names and addresses are private."""
    return replace(table, columns=table.columns | {"participant": [f"row {n}" for n in table.rows]})


def stacked(table: Table, score: str, facts: Facts) -> Table:
    """A row for each cell of the columns in `facts`."""
    kept = {key: cells for key, cells in table.columns.items() if key not in facts}
    columns = {key: [cell for cell in cells for _ in facts] for key, cells in kept.items()}
    for name in next(iter(facts.values())):
        columns[name] = [fact[name] for fact in facts.values()] * len(table)
    rows = zip(*(table.columns[key] for key in facts), strict=True)
    columns[score] = [cell for row in rows for cell in row]
    return replace(table, columns=columns, rows=[row for row in table.rows for _ in facts])


def unnumbered(heading: str, mark: str = "*") -> str:
    return re.sub(r"\d+", mark, heading)


def in_series(headings: Iterable[str]) -> list[str]:
    """Those that differ from another only by a number."""
    shapes = {heading: unnumbered(heading) for heading in headings}
    counts = Counter(shapes.values())
    return [heading for heading, shape in shapes.items() if counts[shape] > 1]


def facts_of(headings: dict[str, str], *, has_trials: bool) -> Facts:
    """The sound that each column of a wide table is about, and any trial or scale that it names."""
    parts = {k: p.groups("") for k, h in headings.items() if (p := _HEADING.fullmatch(h))}
    titles, rows, turns = map(set, zip(*parts.values(), strict=True))
    if rows == {""} and "" not in turns and len(titles) > 1:  # the same questions on each page
        grids = {
            key: (f"page {turn.strip(' ()')}", title) for key, (title, _, turn) in parts.items()
        }
    else:
        grids = {key: (title + turn, row) for key, (title, row, turn) in parts.items()}
    pages, rows = map(set, zip(*grids.values(), strict=True))
    if "" in rows or (has_trials and len(pages) > 1):
        return {key: {"stimulus": heading} for key, heading in headings.items()}
    if len(pages) == 1:
        return {key: {"stimulus": row} for key, (_, row) in grids.items()}
    if all(map(_QUALITY.search, rows)):
        return {key: {"stimulus": page, "scale": row} for key, (page, row) in grids.items()}
    facts = {key: {"stimulus": row, "trial": page} for key, (page, row) in grids.items()}
    asked = {k: unnumbered(title, "").strip(" .:)") for k, (title, row, _) in parts.items() if row}
    if len(set(asked.values())) > 1 and all(each.endswith("?") for each in asked.values()):
        for key, fact in facts.items():  # a grid for each question, perhaps on numbered pages
            fact["trial"] = " ".join(["page", *re.findall(r"\d+", fact["trial"])])
            fact["scale"] = asked[key]
    return facts


def preference(cell: str, first: Sequence[str], second: Sequence[str]) -> str | None:
    """A choice as the first sound's share of it, given each sound's names. None if it is neither.

    It may be worded as "Sample A", and a comment may follow a comma, as in Go Listen's export.
    """
    meanings = dict.fromkeys(TIES, "0.5") | dict.fromkeys(MISSING, "")
    for names, share in ((first, "1"), (second, "0")):
        meanings |= dict.fromkeys(map(str.casefold, names), share)
    choice = cell.casefold().partition(",")[0].strip()
    spellings = (cell.casefold(), choice, re.sub(r"^\w+[ _](?=\w$)", "", choice))
    return next((meanings[each] for each in spellings if each in meanings), None)


def paired(table: Table, sides: Sequence[str], chosen: str) -> Table:
    """Two rows for each choice, from two columns that name its sounds and one that says which."""
    first, second = (table.columns[side] for side in sides)
    own = [(side, re.findall(r"left|right|\d|(?<![a-z])[ab](?![a-z])", side)[-1]) for side in sides]
    shares = []
    for index, cell in enumerate(table.columns[chosen]):
        pair = first[index], second[index]
        # The sounds' own names come first: a system called B may have been played as A.
        share = preference(cell, pair[:1], pair[1:]) or preference(cell, *own)
        if share is None:
            raise table.error(
                index, f"{chosen} is {cell!r}, which is neither {pair[0]!r} nor {pair[1]!r}"
            )
        shares.append(share)
    columns = {k: cells * 2 for k, cells in table.columns.items() if k not in (*sides, chosen)}
    columns |= {"stimulus": first + second, "opponent": second + first}
    columns["preferred"] = shares + [share and str(1 - float(share)) for share in shares]
    return replace(table, columns=columns, rows=table.rows * 2)
