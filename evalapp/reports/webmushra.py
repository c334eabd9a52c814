"""webMUSHRA's result files. Each method knows its own file; this is what they all share."""

from dataclasses import replace

import pandas as pd

from evalapp.reports.columns import method_reports
from evalapp.reports.sections.base import Layout
from evalapp.reports.sections.wording import counted
from matcher.common.tables import Table, TableError

MARK = "session_test_id"
UUID = "session_uuid"


def from_webmushra(table: Table, participant: str | None, notes: list[str]) -> Table:
    """The file as an answers table. The questionnaire's columns, often personal, stay behind."""
    method, layout = _layout(table)
    report, converted = method_reports()[method], layout.convert(table)
    original = pd.DataFrame(table.columns, table.rows, dtype=str).loc[converted.rows]
    rows = pd.DataFrame(converted.columns, converted.rows, dtype=str).assign(
        participant=original[_identifier(table, participant)].to_numpy(),
        part=original[MARK].to_numpy(),
        method=method,
    )
    for name in original:
        if name in ("rating_comment", "choice_comment"):
            rows["comment"] = original[name].to_numpy()
        elif name in ("rating_time", "choice_time"):
            seconds = pd.Series(table.numbers(name), table.rows)[converted.rows] / 1000
            rows["response_seconds"] = list(map(str, seconds))
    if (resent := rows.duplicated()).any():
        notes.append(f"{counted(resent.sum(), 'row')} that webMUSHRA stored twice counted once.")
        rows = rows[~resent]
    again = rows.duplicated(["participant", "part", *report.judged])
    if again.any() and not report.asked_again:
        notes.append(
            f"{counted(again.sum(), 'row')} with a trial_id used before counted as repeats."
        )
        rows["role"] = again.map({True: "repeat", False: "main"}).to_numpy()
    return replace(table, columns=rows.to_dict("list"), rows=list(rows.index))


def _layout(table: Table) -> tuple[str, Layout]:
    for method, report in method_reports().items():
        for layout in report.webmushra:
            if layout.mark in table.columns:
                return method, layout
    raise TableError(
        f"{table.source}: of webMUSHRA's files, only mushra.csv, paired_comparison.csv, "
        "bs1116.csv, lms.csv and lss.csv can be read"
    )


def _identifier(table: Table, participant: str | None) -> str:
    table.require("trial_id", *filter(None, [participant]))
    if participant or UUID in table.columns:
        return participant or UUID
    names = list(table.columns)
    asked = ", ".join(name for name in names[: names.index("trial_id")] if name != MARK)
    remedy = f"name one of {asked} with --participant" if asked else "add a session_uuid column"
    raise TableError(f"{table.source}: no column tells the participants apart; {remedy}")
