"""Topics about the listeners themselves: their consistency, their habits and their comments."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from evalapp.analysis.comparisons import screen_effect
from evalapp.analysis.prediction import Prediction
from evalapp.analysis.retest import Retest, retest
from evalapp.reports.sections import wording as say
from evalapp.reports.sections.base import Part
from evalapp.reports.sections.blocks import Block, ReportTable, Topic

HEADINGS = {
    "rho": "ρ with the metric",
    "agreement": "ρ with the others",
    "retest_rho": "Retest ρ",
    "retest_change": "Mean change on retest",
    "median_seconds": "Median seconds",
}


def listeners_topic(
    part: Part, prediction: Prediction, score: str, judged: Sequence[str], unit: str
) -> Topic:
    """`score` is a column of the part's rows, and `unit` names its steps, such as "ranks"."""
    effects = [
        _effect(part, score, judged, unit, "position", "Each place further along the screen"),
        _effect(part, score, judged, unit, "flipped", "Mirroring the scale"),
    ]
    return Topic("Listeners", [_table(part, prediction, score, judged), *filter(None, effects)])


def _table(part: Part, prediction: Prediction, score: str, judged: Sequence[str]) -> ReportTable:
    panel, rows = prediction.panel, part.rows
    data = pd.DataFrame(index=pd.Index(panel.listeners, name="participant"))
    data["trials"] = np.bincount(panel.answers.rows, minlength=len(panel.listeners))
    if part.metric:
        data["rho"] = prediction.by_listener(part.metric)
    data["agreement"] = prediction.agreement()
    repeats = _retests(rows, score, judged)
    data[list(repeats)] = repeats
    if rows["response_seconds"].notna().any():
        pages = rows.drop_duplicates(["participant", "trial", "page", "response_seconds"])
        data["median_seconds"] = pages.groupby("participant")["response_seconds"].median()
    cells = {"Listener": panel.listeners, "Trials": say.numbers(data["trials"], 0)}
    for name, heading in HEADINGS.items():
        if name in data:
            cells[heading] = say.numbers(data[name], 1 if name == "median_seconds" else 2)
    note = "A dash means too few answers or listeners, or no variation."
    note += " No trial was repeated, so there is no retest." if repeats.empty else ""
    return ReportTable("listeners", "Each listener’s consistency.", data.reset_index(), cells, note)


def _retests(rows: pd.DataFrame, score: str, judged: Sequence[str]) -> pd.DataFrame:
    repeated = (rows["role"] == "repeat").groupby([rows["participant"], rows["trial"]])
    found = {}
    for name, own in rows[repeated.transform("any")].groupby("participant"):
        things = own[list(judged)].itertuples(index=False, name=None)
        found[name] = retest(zip(own["role"], things, own[score], strict=True))
    table = pd.DataFrame(found.values(), list(found), Retest._fields).add_prefix("retest_")
    return table if found else pd.DataFrame()


def _effect(
    part: Part, score: str, judged: Sequence[str], unit: str, column: str, cause: str
) -> str:
    if column not in part.rows or part.rows[column].nunique() < 2:
        return ""
    effect = screen_effect(part.rows, score, column, list(judged))
    if not effect.defined:
        return f"{cause} may have had an effect, which cannot be measured: {effect.why}."
    text = f"{cause} changed a sound’s result, in {unit}, by {say.stated(effect)}."
    if effect.interval:
        text += " That is a real effect." if effect.p < 0.05 else " That is compatible with none."
    return text


def comments_topic(part: Part) -> Topic:
    rows = part.rows[part.rows["comment"] != ""]
    # A page's comment is on each of its rows.
    pages = rows.groupby(["trial", "participant", "page", "comment"], dropna=False)["stimulus"]
    data = pages.agg(["first", "nunique"]).reset_index()
    data["stimulus"] = data["first"].where(data["nunique"] == 1, "")
    data = data[["trial", "stimulus", "participant", "comment"]]
    about = [" · ".join(filter(None, p)) for p in zip(data["trial"], data["stimulus"], strict=True)]
    cells = {
        "About": about,
        "Listener": list(data["participant"]),
        "Comment": list(data["comment"]),
    }
    blocks: list[Block] = [ReportTable("comments", "What listeners wrote.", data, cells)]
    return Topic("Comments", blocks if len(data) else [])
