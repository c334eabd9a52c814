"""Applying a method's post-screening, and saying what it did."""

from dataclasses import replace
from typing import Literal, get_args

import pandas as pd

from evalapp.errors import EvalappError
from evalapp.reports.columns import COUNTED
from evalapp.reports.designs import Design
from evalapp.reports.parts import report_of, where
from evalapp.reports.sections.base import Screening

ScreeningRule = Literal["auto", "standard", "none"]

SCREENED = "post-screening: "
MOST_SCREENED = 0.5  # of a panel; beyond that, the rule does not suit the test


def screened(
    answers: pd.DataFrame, designs: dict[str, Design], rule: ScreeningRule | None
) -> tuple[pd.DataFrame, dict[str, Screening]]:
    """The answers with screening's reasons, and what it found in each part that it applies to.

    It starts afresh, so that an export that holds its reasons gives the same result.
    """
    if rule not in (None, *get_args(ScreeningRule)):
        raise EvalappError(f"screening is auto, standard or none, not {rule!r}")
    earlier = [reason for reason in answers["excluded"].unique() if reason.startswith(SCREENED)]
    reasons, screenings = answers["excluded"].mask(answers["excluded"].isin(earlier), ""), {}
    for name, design in designs.items():
        open_rows = (answers["part"] == name) & (reasons == "")
        rows = where(answers, open_rows & answers["role"].isin(COUNTED))
        if len(rows) and (found := report_of(design.method).screen(rows)):
            chosen = rule or next((x for x in design.stated("screening") if x != "auto"), "auto")
            suits = len(found.failed) <= MOST_SCREENED * found.listeners
            applied = chosen == "standard" or (chosen == "auto" and suits)
            overruled = chosen == "auto" and not suits
            screenings[name] = replace(found, applied=applied, overruled=overruled)
            if applied and found.failed:
                out = open_rows & answers["participant"].isin(found.failed)
                reasons = reasons.mask(out, SCREENED + answers["participant"].map(found.failed))
    return answers.assign(excluded=reasons), screenings
