from dataclasses import replace
from typing import ClassVar

import pandas as pd

from evalapp.reports.sections.base import Layout, renamed
from evalapp.reports.sections.ratings import RatingsReport
from matcher.common.tables import Table

RATING = "stimuli_rating"


def _from_likert(table: Table) -> Table:
    """lms.csv or lss.csv, which has a numbered column for each of several scales."""
    shared = renamed(table, trial="trial_id", stimulus="stimuli").columns
    scales = [name for name in table.columns if name.startswith(RATING)]
    columns = {name: cells * len(scales) for name, cells in shared.items()}
    columns["scale"] = [name.removeprefix("stimuli_") for name in scales for _ in table.rows]
    columns["rating"] = [cell for name in scales for cell in table.columns[name]]
    return replace(table, columns=columns, rows=table.rows * len(scales))


class CategoryReport(RatingsReport):
    title: ClassVar = "Category rating"
    procedure: ClassVar = "rated the sounds on scales of labelled steps"
    usual_good_end: ClassVar = "high"  # as in a mean opinion score
    webmushra: ClassVar = (Layout(RATING, _from_likert), Layout(f"{RATING}1", _from_likert))

    @classmethod
    def claim(cls, rows: pd.DataFrame) -> int:
        return 0  # nothing tells its tables from the semantic differential's


REPORT = CategoryReport
