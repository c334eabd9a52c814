"""A report's files: one download at a time, or all of them in a folder."""

import io
import json
import logging
import math
import zipfile
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evalapp.errors import EvalappError
from evalapp.reports.building import Report
from evalapp.reports.drawing import Drawing
from evalapp.reports.formats import EXPORTS
from evalapp.reports.latex import latex_paragraph, latex_table
from evalapp.reports.page import report_html
from evalapp.reports.paragraph import methods_paragraph, versions
from evalapp.reports.sections.blocks import Figure, ReportTable
from evalapp.reports.spreadsheets import (
    csv_bytes,
    dictionary,
    exported_answers,
    fits_a_sheet,
    workbook,
)
from matcher.common.errors import no_such
from matcher.common.files import scratch_folder, whole_file

log = logging.getLogger(__name__)

Files = dict[str, bytes]

LISTING = ".report-files"  # what the last report wrote in a folder, a path on each line
CAPTIONS = {
    "answers": "A row for each judged stimulus.",
    "dictionary": "What each column of the answers means.",
    "questionnaire": "A row for each reply to a question.",
}


def export_bytes(report: Report, name: str) -> bytes:
    """The content of one of the EXPORTS."""
    exports = _Exports(report)
    if isinstance(members := exports.make(*_known([name])), bytes):
        return members
    if name == "tables.zip":
        members |= exports.in_folder("answers.csv")
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for member, content in members.items():
            archive.writestr(member, content)
    return file.getvalue()


def write_report(
    report: Report,
    folder: str | Path,
    *,
    only: Iterable[str] = (),
    warn: Callable[[str], object] = log.warning,
) -> Path:
    """Write every export into a folder, or `only` some, and return the path of report.html.

    An earlier report there is replaced as a whole, and no other file is touched. An export that
    cannot be made stops no other: the rest are written, and then an error names it.
    """
    folder, exports = Path(folder), _Exports(report)
    wanted, failures = _known(only) or list(EXPORTS), {}
    written: list[str] = []
    with scratch_folder(folder, standing_for=folder) as new:
        for export in wanted:
            try:
                files = exports.in_folder(export)
            except Exception as error:  # whatever went wrong, the answers must still get out
                failures[export] = error
                continue
            for name, content in files.items():
                (new / name).parent.mkdir(exist_ok=True)
                (new / name).write_bytes(content)
            written += files
        if written:
            _replace_report(folder, new, written)
    if failures:
        first = next(iter(failures.values()))
        rest = f"; the other exports are in {folder}" if written else ""
        cause = str(first) or type(first).__name__
        raise EvalappError(f"{', '.join(failures)} could not be made: {cause}{rest}") from first
    for name, table in exports.tables.items() if "report.xlsx" in wanted else ():
        if not fits_a_sheet(table):
            warn(f"The table {name} is too large for the workbook, and is only in CSV.")
    return folder / "report.html"


def _known(names: Iterable[str]) -> list[str]:
    for name in (names := list(dict.fromkeys(names))):
        if name not in EXPORTS:
            raise EvalappError(no_such("export", name, EXPORTS))
    return names


def _replace_report(folder: Path, new: Path, names: list[str]) -> None:
    """Move the last report's files out and these in. If one will not move, all move back."""
    listing = folder / LISTING
    listed = set(listing.read_text(encoding="utf-8").split("\n")) if listing.exists() else set()
    inside = (name for name in listed if folder.resolve() in (folder / name).resolve().parents)
    earlier = {name for name in inside if (folder / name).is_file()}
    if foreign := [name for name in names if name not in earlier and (folder / name).exists()]:
        raise EvalappError(
            f"{folder / foreign[0]} is not a report's, and would be lost; name another folder"
        )
    _list(listing, {*earlier, *names})
    moves = [(folder / name, new / f".earlier-{n}") for n, name in enumerate(earlier)]
    with ExitStack() as undo:
        undo.callback(_list, listing, earlier)
        for source, place in [*moves, *((new / name, folder / name) for name in names)]:
            place.parent.mkdir(exist_ok=True)
            source.rename(place)
            undo.callback(place.rename, source)
        undo.pop_all()
    _list(listing, names)


def _list(listing: Path, names: Iterable[str]) -> None:
    with whole_file(listing) as partial:
        partial.write_text("\n".join(sorted(names)), encoding="utf-8")


class _Exports:
    """Makes each file when asked, sharing the work that several of them need."""

    def __init__(self, report: Report) -> None:
        self.report = report

    def make(self, export: str) -> bytes | Files:
        """A file's content, or the members of a zip."""
        makers: dict[str, Callable[[], bytes | Files]] = {
            "report.html": lambda: report_html(self.report, self.drawings, self.methods).encode(),
            "report.json": self._json,
            "report.xlsx": self._workbook,
            "answers.csv": lambda: csv_bytes(self.answers),
            "tables.zip": self._csv_tables,
            "figures.zip": self._figures,
            "latex.zip": self._latex,
        }
        return makers[export]()

    def in_folder(self, export: str) -> Files:
        """An export's files, by their paths in a report's folder."""
        if not isinstance(made := self.make(export), bytes):
            return {f"{export.removesuffix('.zip')}/{name}": each for name, each in made.items()}
        spoken = self.report.results.recordings if export == "answers.csv" else {}
        return {export: made} | {f"recordings/{name}": each for name, each in spoken.items()}

    @cached_property
    def drawings(self) -> dict[str, Drawing]:
        figures = self.report.named(Figure)
        return {name: Drawing(figure, self.report.mark) for name, figure in figures.items()}

    @cached_property
    def methods(self) -> str:
        return methods_paragraph(self.report)

    @cached_property
    def answers(self) -> pd.DataFrame:
        return exported_answers(self.report)

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        meanings = self.report.marked(dictionary(self.report, self.answers))
        return self.report.tables | {"answers": self.answers, "dictionary": meanings}

    def _json(self) -> bytes:
        about = {"methods": self.methods, "versions": versions()}
        values = _plain(self.report.values | about)
        return json.dumps(values, indent=1, ensure_ascii=False, allow_nan=False).encode()

    def _workbook(self) -> bytes:
        captions = {name: table.caption for name, table in self.report.named(ReportTable).items()}
        return workbook(self.tables, captions | CAPTIONS, self.report.mark)

    def _csv_tables(self) -> Files:
        return {f"{n}.csv": csv_bytes(table) for n, table in self.tables.items() if n != "answers"}

    def _figures(self) -> Files:
        files = {f"{name}.svg": drawing.svg for name, drawing in self.drawings.items()}
        return files | {f"{name}.png": drawing.png for name, drawing in self.drawings.items()}

    def _latex(self) -> Files:
        tables = self.report.named(ReportTable)
        texts = {name: latex_table(name, table, self.report.mark) for name, table in tables.items()}
        texts["methods"] = latex_paragraph(self.methods)
        return {f"{name}.tex": text.encode() for name, text in texts.items()}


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
