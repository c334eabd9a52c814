"""Tables for spreadsheets, in which text is never a formula, and their data dictionary."""

import io
import re

import pandas as pd
from xlsxwriter import Workbook
from xlsxwriter.worksheet import Worksheet

from evalapp.errors import EvalappError
from evalapp.reports.building import Report
from evalapp.reports.columns import DIRECTIONS, LEADING, NUMBERS, TRAILING, method_columns
from evalapp.reports.sections.wording import metric_label
from matcher import METRICS
from matcher.common.files import distinct
from matcher.common.tables import column_key

MOST_ROWS = 1_048_575
NAME_LENGTH = 27  # Excel allows 31, and `distinct` may add a number


def exported_answers(report: Report) -> pd.DataFrame:
    """The answers without unused columns, and with all that reading them back needs."""
    answers = report.answers
    unused = [name for name in NUMBERS if answers[name].isna().all()]
    if larger := sorted(report.results.larger_is_closer):
        answers = answers.assign(**{DIRECTIONS: " ".join(map(column_key, larger))})
    return answers.drop(columns=unused)


def dictionary(report: Report, answers: pd.DataFrame) -> pd.DataFrame:
    meanings = LEADING | NUMBERS | TRAILING
    meanings[DIRECTIONS] = "The metrics for which a larger value means closer to the target."
    for method, title in {part.design.method: part.method.title for part in report.parts}.items():
        for name, meaning in method_columns(method).items():
            meanings[name] = f"{meanings.get(name, '')} {title}: {meaning}".strip()
    for name, sign in report.results.metrics.items():
        unit = f", in {METRICS[name].unit}" if name in METRICS and METRICS[name].unit else ""
        closer = "smaller" if sign > 0 else "larger"
        meanings[name] = f"Metric: {metric_label(name)}{unit}; {closer} is closer to the target."
    return pd.DataFrame(
        {
            "column": name,
            "type": "number" if pd.api.types.is_numeric_dtype(column) else "text",
            "meaning": meanings.get(name, ""),
        }
        for name, column in answers.items()
    )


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
