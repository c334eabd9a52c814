"""Tables as the sheets of an Excel workbook, in which text is never a formula."""

import io
import re

import pandas as pd
from xlsxwriter import Workbook
from xlsxwriter.worksheet import Worksheet

from evalapp.errors import EvalappError
from matcher.common.files import distinct

MOST_ROWS = 1_048_575
NAME_LENGTH = 27  # Excel allows 31, and `distinct` may add a number


def workbook(tables: dict[str, pd.DataFrame], captions: dict[str, str]) -> bytes:
    """A sheet for each table, after one that lists them."""
    names = distinct((_sheet_name(name) for name in tables), taken=["contents"])
    contents = pd.DataFrame({"sheet": names, "holds": [captions.get(name, "") for name in tables]})
    file = io.BytesIO()
    with Workbook(file, {"in_memory": True}) as book:
        bold = book.add_format({"bold": True, "bottom": 1})
        for name, table in zip(["contents", *names], [contents, *tables.values()], strict=True):
            if len(table) > MOST_ROWS:
                raise EvalappError(f"{name} has more rows than an Excel sheet can hold")
            sheet = book.add_worksheet(name)
            sheet.set_row(0, None, bold)
            sheet.freeze_panes(1, 0)
            for place, (heading, column) in enumerate(table.items()):
                _write_column(sheet, place, str(heading), column)
    return file.getvalue()


def _sheet_name(name: str) -> str:
    plain = re.sub(r"[\[\]:*?/\\']", "_", name)
    half = NAME_LENGTH // 2
    return plain if len(plain) <= NAME_LENGTH else f"{plain[:half]}…{plain[-half:]}"


def _write_column(sheet: Worksheet, place: int, heading: str, column: pd.Series) -> None:
    widest = len(heading)
    for row, value in enumerate([heading, *column.tolist()]):
        if isinstance(value, str):
            widest = max(widest, len(value))
            if value.startswith("<r>"):  # which XlsxWriter would take for its own markup
                sheet.write_rich_string(row, place, value[0], value[1], value[2:])
            elif value:
                sheet.write_string(row, place, value)
        elif value is not None and value == value:  # not NaN
            sheet.write_number(row, place, float(value))
    sheet.set_column(place, place, min(max(widest, 9) + 2, 70))
