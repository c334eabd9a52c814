"""Tables and text for LaTeX. The tables need the booktabs and longtable packages."""

from evalapp.reports.sections.blocks import Cells, ReportTable, numeric_columns

LONG_CELL = 40  # characters, beyond which a column wraps
ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # or \\ would take them as its own
    | dict.fromkeys([*map(chr, range(32)), "\x7f", "\N{NO-BREAK SPACE}"], " ")
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "ρ": r"$\rho$",
        "α": r"$\alpha$",
        "−": "$-$",
        "≥": r"$\geq$",
    }
)


def escaped(text: str) -> str:
    return text.translate(ESCAPES)


def latex_table(table: ReportTable) -> str:
    first, *rest = table.slices()
    pieces = [_longtable(first, rf"\caption{{{escaped(table.caption)}}}\\")]
    pieces += [_longtable(cells, "") + "\\addtocounter{table}{-1}" for cells in rest]
    note = rf"\noindent {escaped(table.note)}\par" if table.note else ""
    return "\n".join([r"{\footnotesize\setlength{\tabcolsep}{4pt}", *pieces, note, "}\n"])


def _longtable(cells: Cells, caption: str) -> str:
    columns = "".join(
        "r" if numeric else r"p{0.4\linewidth}" if max(map(len, column)) > LONG_CELL else "l"
        for numeric, column in zip(numeric_columns(cells), cells.values(), strict=True)
    )
    heading, *rows = (
        " & ".join(map(escaped, row)) + r" \\"
        for row in [cells, *zip(*cells.values(), strict=True)]
    )
    head = [r"\toprule", heading, r"\midrule"]
    start = [rf"\begin{{longtable}}{{{columns}}}", caption, *head, r"\endfirsthead"]
    end = [r"\bottomrule", r"\end{longtable}"]
    return "\n".join(filter(None, [*start, *head, r"\endhead", *rows, *end]))
