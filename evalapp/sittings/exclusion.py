"""The rules of a study's `[exclude]` table. Each gives a reason to leave a sitting out, if any."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import timedelta
from math import isnan
from statistics import fmean

from evalapp.analysis.retest import retest
from evalapp.methods.page import Answer, Page
from evalapp.studies.definition import Definition, Exclusion


def failed_catches(rules: Exclusion, failed: int) -> str | None:
    if 0 < rules.failed_catches <= failed:
        return f"failed {failed} catch trial{'s' * (failed > 1)}"
    return None


def too_fast(rules: Exclusion, taken: timedelta) -> str | None:
    minutes = taken.total_seconds() / 60
    if rules.faster_than_minutes and minutes < rules.faster_than_minutes:
        return f"finished in {minutes:.1f} minutes, under {rules.faster_than_minutes:g}"
    return None


def inconsistent(definition: Definition, answered: Iterable[tuple[Page, Answer]]) -> str | None:
    """Judged by the report's retest rho, as a mean over its parts and their scales."""
    least = definition.exclude.retest_below
    if least is None:
        return None
    judgements = defaultdict(list)
    for page, answer in answered:
        if page.role in ("main", "repeat"):
            task = definition.parts[page.step]
            for row in task.rows(page, answer):
                if row[task.score] is not None:
                    judged = page.trial, row["stimulus"], row.get("opponent")
                    group = task.report_as or page.step, row.get("scale")
                    judgements[group].append((page.role, judged, row[task.score]))
    rhos = [rho for each in judgements.values() if not isnan(rho := retest(each).rho)]
    if rhos and fmean(rhos) < least - 1e-9:
        return f"repeats correlate at {fmean(rhos):.2f}, under {least:g}"
    return None
