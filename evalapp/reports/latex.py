"""Tables and text that any LaTeX compiles. The tables need the booktabs and longtable packages.

A table that fits a page is a float, which a paper in two columns can take. A longtable it cannot.
"""

import math
import re
import unicodedata
from functools import cache

from evalapp.reports.layout import Column, slices, text_width
from evalapp.reports.sections.blocks import ReportTable

ACROSS = 80  # digits of the footnote size in the 345 pt of a plain article
DIGIT = 0.5  # em
PAGE_LINES = 40  # of that size, with room left for a caption and a note
LONGEST_WORD = 24  # in running text, beyond which a word may break
LONGEST_CELL = 1200  # characters; a cell cannot break across pages

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
_MATHS = {
    "≈": "approx", "≤": "leq", "≥": "geq", "≠": "neq", "±": "pm", "×": "times", "÷": "div",
    "·": "cdot", "∞": "infty", "→": "rightarrow", "←": "leftarrow", "↔": "leftrightarrow",
    "♯": "sharp", "♭": "flat", "♮": "natural", "†": "dagger", "‡": "ddagger", "µ": "mu",
}  # fmt: skip
_MATHS |= dict(zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ", _GREEK.split(), strict=True))
ESCAPES = (
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # or \\ would take them as its own
    | {character: f"$\\{name}$" for character, name in _MATHS.items()}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': "''",
        "−": "$-$",
        "°": r"$^\circ$",
        "§": r"$\mathsection$",
    }
)
NATIVE = "‘’“”–—…¡¿ßæÆœŒøØłŁı"  # which pdflatex reads from UTF-8 in any font encoding
ACCENTS = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327"


@cache
def _stand_in(character: str) -> str | None:
    """What pdflatex prints for a character that it does not know, or None if it knows it."""
    letter, *accents = list(unicodedata.normalize("NFD", character))
    is_accented = character < "\u0180" and letter.isascii() and set(accents) <= set(ACCENTS)
    if is_accented or character.isspace() or character in ESCAPES or character in NATIVE:
        return None
    spelt = unicodedata.normalize("NFKD", character).replace("\N{FRACTION SLASH}", "/")
    plain = "".join(each for each in spelt if not unicodedata.combining(each))
    if plain.isascii() and plain.strip():
        return plain
    name = unicodedata.name(character, "") if unicodedata.category(character) == "So" else ""
    return f"({name.lower() or f'U+{ord(character):04X}'})"


@cache
def _character(character: str) -> str:
    if character.isspace() or unicodedata.category(character) == "Cc":
        return " "
    if (stand_in := _stand_in(character)) is None:
        return ESCAPES.get(character, character)
    # XeLaTeX and LuaLaTeX, which define \Umathchar, get the character itself.
    return rf"\ifdefined\Umathchar {character}\else {escaped(stand_in)}\fi{{}}"


def _width(text: str) -> float:
    return text_width(text if text.isascii() else "".join(_stand_in(c) or c for c in text))


def escaped(text: str, widest: float = LONGEST_WORD) -> str:
    """Text as it reads, in which a word of over `widest` digits' width may break."""
    words = re.split(r"(\s)", unicodedata.normalize("NFC", text))
    return "".join(
        r"\allowbreak{}".join("".join(map(_character, piece)) for piece in _pieces(word, widest))
        for word in words
    )


def _pieces(word: str, widest: float) -> list[str]:
    """A long word breaks after its punctuation, and failing that, wherever it must."""
    if _width(word) <= widest:
        return [word]
    pieces = []
    for run in re.split(r"(?<=[-_/.])", word):
        pieces.append("")
        for character in run:
            if _width(pieces[-1] + character) > widest - 1:
                pieces.append("")
            pieces[-1] += character
    return list(filter(None, pieces))


def latex_paragraph(text: str) -> str:
    return "".join(rf"{{\sloppy {escaped(each)}\par}}" + "\n" for each in text.split("\n\n"))


def latex_table(name: str, table: ReportTable, mark: str = "") -> str:
    """Its label is `tab:` and its name."""
    groups = slices(table, ACROSS, _width)
    label = re.sub(r"[^\w.-]", "-", name, flags=re.ASCII)
    caption = rf"\caption{{{escaped(f'{table.caption} {mark}'.strip())}}}\label{{tab:{label}}}"
    style = r"\footnotesize\setlength{\tabcolsep}{3pt}"
    note = [rf"\raggedright\noindent {escaped(table.note)}\par"] if table.note else []
    if table.length <= PAGE_LINES and sum(map(_lines, groups)) <= PAGE_LINES:
        body = [_tabular(columns) + r"\par\medskip" for columns in groups]
        start = [r"\begin{table*}[tp]\centering", caption + r"\smallskip", style]
        return "\n".join([*start, *body, *note, "\\end{table*}\n"])
    body = [_longtable(groups[0], caption + r"\\")]
    body += [_longtable(columns, "") + r"\addtocounter{table}{-1}" for columns in groups[1:]]
    return "\n".join(["{" + style, *body, *note, "}\n"])


def _lines(columns: list[Column]) -> int:
    """About how many lines of the page they take, since cells may wrap."""
    each = ([_width(text) / c.width for text in (c.heading, *c.cells)] for c in columns)
    return 2 + sum(math.ceil(max(row) - 1e-6) for row in zip(*each, strict=True))


def _tabular(columns: list[Column]) -> str:
    sides, head, rows = _parts(columns)
    return "\n".join([rf"\begin{{tabular}}{{{sides}}}", head, *rows, r"\end{tabular}"])


def _longtable(columns: list[Column], caption: str) -> str:
    sides, head, rows = _parts(columns)
    start = [rf"\begin{{longtable}}{{{sides}}}{caption}", head, r"\endfirsthead", head, r"\endhead"]
    return "\n".join([*start, *rows, r"\end{longtable}"])


def _parts(columns: list[Column]) -> tuple[str, str, list[str]]:
    """The columns' alignments, the heading between its rules, and the rows with the last rule."""
    heading = " & ".join(_cell(column.heading, column, "b") for column in columns) + r" \\"
    cells = ([_cell(cell, column, "t") for cell in column.cells] for column in columns)
    rows = (" & ".join(row) + r" \\" for row in zip(*cells, strict=True))
    sides = "".join("r" if column.is_numeric else "l" for column in columns)
    return sides, "\n".join([r"\toprule", heading, r"\midrule"]), [*rows, r"\bottomrule"]


def _cell(text: str, column: Column, anchor: str) -> str:
    """A cell that is wider than its column wraps in a box."""
    text = text if len(text) <= LONGEST_CELL else f"{text[:LONGEST_CELL]}…"
    if _width(text) <= column.width + 1e-6:
        return escaped(text, column.width + 1)
    side = "left" if column.is_numeric else "right"
    box = rf"\parbox[{anchor}]{{{column.width * DIGIT:.1f}em}}"
    return rf"{box}{{\ragged{side}\strut {escaped(text, column.width)}\strut}}"
