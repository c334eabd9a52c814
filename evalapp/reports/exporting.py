"""A report's files: one download at a time, or all of them in a folder."""

import io
import json
import math
import zipfile
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evalapp.errors import EvalappError
from evalapp.reports.building import Report
from evalapp.reports.drawing import Drawing
from evalapp.reports.formats import EXPORTS
from evalapp.reports.latex import escaped, latex_table
from evalapp.reports.page import report_html
from evalapp.reports.paragraph import methods_paragraph, versions
from evalapp.reports.sections.blocks import Figure, ReportTable
from evalapp.reports.spreadsheets import dictionary, exported_answers, workbook
from matcher.common.errors import suggest
from matcher.common.files import whole_file
from matcher.common.tables import write_csv

Files = dict[str, bytes]

LISTING = ".report-files"  # what the last report wrote in a folder, a path on each line
CAPTIONS = {
    "answers": "A row for each judged stimulus.",
    "dictionary": "What each column of the answers means.",
    "questionnaire": "A row for each reply to a question.",
}


def export_bytes(report: Report, name: str) -> bytes:
    """The content of one of the EXPORTS."""
    if name not in EXPORTS:
        raise EvalappError(f"there is no export {name!r}; {suggest(name, EXPORTS)}")
    exports = _Exports(report)
    if name in exports.files:
        return exports.files[name]()
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for member, content in exports.folders[name.removesuffix(".zip")]().items():
            archive.writestr(member, content)
    return file.getvalue()


def write_report(report: Report, folder: str | Path) -> Path:
    """Write every export into a folder, and return the path of report.html.

    An earlier report there is replaced. No other file is touched.
    """
    folder, exports = Path(folder), _Exports(report)
    files = {name: content() for name, content in exports.files.items()}
    for name, members in exports.folders.items():
        files |= {f"{name}/{member}": content for member, content in members().items()}
    del files["tables/answers.csv"]
    files |= {f"recordings/{name}": audio for name, audio in report.results.recordings.items()}
    listing = folder / LISTING
    earlier = set(listing.read_text(encoding="utf-8").split("\n")) if listing.exists() else set()
    if foreign := [name for name in files if name not in earlier and (folder / name).exists()]:
        raise EvalappError(
            f"{folder / foreign[0]} is not a report's, and would be lost; name another folder"
        )
    _write(listing, "\n".join(sorted(earlier | files.keys())).encode())
    for name, content in files.items():
        _write(folder / name, content)
    for name in earlier - files.keys():
        if (path := folder / name).is_file() and folder.resolve() in path.resolve().parents:
            path.unlink()
    _write(listing, "\n".join(sorted(files)).encode())
    return folder / "report.html"


def _write(path: Path, content: bytes) -> None:
    with whole_file(path) as partial:
        partial.write_bytes(content)


class _Exports:
    """Makes each file when asked, sharing the work that several of them need."""

    def __init__(self, report: Report) -> None:
        self.report = report
        self.drawings = {name: Drawing(figure) for name, figure in report.named(Figure).items()}
        self.files: dict[str, Callable[[], bytes]] = {
            "report.html": lambda: report_html(report, self.drawings).encode(),
            "report.json": self._json,
            "report.xlsx": self._workbook,
            "answers.csv": lambda: self._answers,
        }
        self.folders: dict[str, Callable[[], Files]] = {
            "tables": self._csv_tables,
            "figures": self._figures,
            "latex": self._latex,
        }

    @cached_property
    def _tables(self) -> dict[str, pd.DataFrame]:
        answers = exported_answers(self.report)
        return self.report.tables | {
            "answers": answers,
            "dictionary": dictionary(self.report, answers),
        }

    @cached_property
    def _answers(self) -> bytes:
        return _csv(self._tables["answers"])

    def _json(self) -> bytes:
        about = {"methods": methods_paragraph(self.report), "versions": versions()}
        values = _plain(self.report.values | about)
        return json.dumps(values, indent=1, ensure_ascii=False, allow_nan=False).encode()

    def _workbook(self) -> bytes:
        captions = {name: table.caption for name, table in self.report.named(ReportTable).items()}
        return workbook(self._tables, captions | CAPTIONS)

    def _csv_tables(self) -> Files:
        tables = self._tables.items()
        return {f"{n}.csv": self._answers if n == "answers" else _csv(table) for n, table in tables}

    def _figures(self) -> Files:
        files = {f"{name}.svg": drawing.svg for name, drawing in self.drawings.items()}
        return files | {f"{name}.png": drawing.png for name, drawing in self.drawings.items()}

    def _latex(self) -> Files:
        texts = {name: latex_table(table) for name, table in self.report.named(ReportTable).items()}
        texts["methods"] = escaped(methods_paragraph(self.report)) + "\n"
        return {f"{name}.tex": text.encode() for name, text in texts.items()}


def _csv(table: pd.DataFrame) -> bytes:
    text = io.StringIO()
    columns = (column.tolist() for _, column in table.items())
    write_csv(text, list(table), zip(*columns, strict=True))
    return text.getvalue().encode()


def _plain(value: Any) -> Any:
    """In JSON's own types, with None for what is undefined."""
    match value:
        case float():
            return float(value) if math.isfinite(value) else None
        case dict():
            return {key: _plain(each) for key, each in value.items()}
        case list() | tuple():
            return [_plain(each) for each in value]
        case np.generic() | np.ndarray():
            return _plain(value.tolist())
    return value
