"""Tables for spreadsheets, in which text is never a formula, and their data dictionary."""

import csv
import io
import re

import numpy as np
import pandas as pd
from xlsxwriter import Workbook
from xlsxwriter.worksheet import Worksheet

from evalapp import methods
from evalapp.reports.building import Report
from evalapp.reports.columns import ABOUT, LEADING, NUMBERS, TRAILING
from evalapp.reports.designs import DESIGN, design_cell
from evalapp.reports.parts import metrics_of, report_of
from evalapp.reports.sections.wording import joined, metric_label
from matcher import METRICS
from matcher.common.files import distinct
from matcher.common.tables import as_text_cell
from matcher.sound.timbre import FACETS

MOST_ROWS = 1_048_575
MOST_CELLS = 2_000_000  # of one sheet, which then takes about ten seconds to write
NAME_LENGTH = 27  # Excel allows 31, and `distinct` may add a number
LEFT_OUT = "It is too large for a sheet, and is only in the CSV files."


def exported_answers(report: Report) -> pd.DataFrame:
    """The answers without unused columns, and with all that reading them back needs."""
    answers, results = report.answers, report.results
    unused = [name for name in NUMBERS if answers[name].isna().all()]
    answers = answers.assign(**results.about_columns())
    cells = {name: design_cell(results, name, design) for name, design in report.designs.items()}
    if any(cells.values()):
        firsts = answers["part"].drop_duplicates().map(cells)
        answers = answers.assign(**{DESIGN: firsts.reindex(answers.index, fill_value="")})
    return answers.drop(columns=unused)


def csv_bytes(table: pd.DataFrame) -> bytes:
    """With the byte-order mark that Excel needs. Each distinct value is formatted only once."""
    columns = []
    for _, column in table.items():
        codes, values = pd.factorize(column, use_na_sentinel=False)
        columns.append(np.array([_cell(value) for value in values.tolist()], object)[codes])
    file = io.TextIOWrapper(io.BytesIO(), encoding="utf-8-sig", newline="")
    writer = csv.writer(file)
    writer.writerow(map(_cell, table))
    writer.writerows(zip(*columns, strict=True))
    file.flush()
    return file.buffer.getvalue()


def _cell(value: object) -> str:
    if isinstance(value, str):
        return as_text_cell(value)
    return "" if pd.isna(value) else str(value).removesuffix(".0")


def dictionary(report: Report, answers: pd.DataFrame) -> pd.DataFrame:
    meanings = LEADING | NUMBERS | TRAILING | ABOUT
    meanings |= {name: f"Facet of timbre distance: {f.meaning}" for name, f in FACETS.items()}
    for method in dict.fromkeys(design.method for design in report.designs.values()):
        for name, meaning in methods.columns_of(method).meanings.items():
            meanings[name] = joined(meanings.get(name, ""), f"{report_of(method).title}: {meaning}")
    for name, sign in metrics_of(report.results).items():
        unit = f", in {METRICS[name].unit}" if name in METRICS and METRICS[name].unit else ""
        closer = "smaller" if sign > 0 else "larger"
        way = f"{closer} is closer to the target"
        if name in report.results.unknown_direction:
            way = "its direction was not given"
        meanings[name] = f"Metric: {metric_label(name)}{unit}; {way}."
    return pd.DataFrame(
        {
            "column": name,
            "type": "number" if pd.api.types.is_numeric_dtype(column) else "text",
            "meaning": meanings.get(name, ""),
        }
        for name, column in answers.items()
    )


def fits_a_sheet(table: pd.DataFrame) -> bool:
    return len(table) <= MOST_ROWS and table.size <= MOST_CELLS


def workbook(tables: dict[str, pd.DataFrame], captions: dict[str, str], mark: str = "") -> bytes:
    """A sheet for each table that fits one, after a sheet that lists them all."""
    names = distinct((_sheet_name(name) for name in tables), taken=["contents"])
    holds = [
        joined(captions.get(name, ""), mark, "" if fits_a_sheet(table) else LEFT_OUT)
        for name, table in tables.items()
    ]
    sheets = {"contents": pd.DataFrame({"sheet": names, "holds": holds})}
    sheets |= {n: t for n, t in zip(names, tables.values(), strict=True) if fits_a_sheet(t)}
    file = io.BytesIO()
    with Workbook(file, {"in_memory": True}) as book:
        bold = book.add_format({"bold": True, "bottom": 1})
        for name, table in sheets.items():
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
