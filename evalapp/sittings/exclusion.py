"""The rules of a study's `[exclude]` table. Each gives a reason to leave a sitting out, if any."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import timedelta
from math import isnan
from statistics import fmean

from sqlalchemy import Text, cast, select

from evalapp.analysis.retest import retest
from evalapp.methods.base import Task
from evalapp.methods.page import Answer, Page
from evalapp.storage import tables
from evalapp.storage.tables import Sitting, Study, db
from evalapp.studies.catalogue import contents
from evalapp.studies.definition import Exclusion
from evalapp.studies.steps import Consent
from matcher.common.wording import counted


def declined(rules: Exclusion, consent: str) -> str | None:
    """For a consent that is not required. Declining any other ends the sitting."""
    return f"did not consent to {consent!r}" if rules.declined_consent else None


def declined_consents(study: Study) -> dict[str, list[str]]:
    """By sitting, the names of the consents that were not required and that it declined."""
    steps = contents(study).definition.steps
    optional = {name for name, s in steps.items() if isinstance(s, Consent) and not s.required}
    if not optional:
        return {}
    answer = tables.Answer
    query = select(Sitting.id, Sitting.plan, answer.position).join(answer)
    refusal = cast(answer.content["agreed"].as_string(), Text).in_(["0", "false"])  # by database
    query = query.where(Sitting.study_id == study.id, refusal)
    found = defaultdict(list)
    for sitting_id, plan, position in db.session.execute(query.order_by(answer.position)):
        if plan[position]["step"] in optional:
            found[sitting_id].append(plan[position]["step"])
    return dict(found)


def failed_catches(rules: Exclusion, failed: int) -> str | None:
    if 0 < rules.failed_catches <= failed:
        return f"failed {counted(failed, 'catch trial')}"
    return None


def too_fast(rules: Exclusion, taken: timedelta) -> str | None:
    minutes = taken.total_seconds() / 60
    if rules.faster_than_minutes and minutes < rules.faster_than_minutes:
        return f"finished in {minutes:.1f} minutes, under {rules.faster_than_minutes:g}"
    return None


def inconsistent(
    parts: dict[str, Task], answered: Iterable[tuple[Page, Answer]], least: float
) -> str | None:
    """Judged by the report's retest rho, as a mean over its parts and their scales."""
    judgements = defaultdict(list)
    for page, answer in answered:
        if page.role in ("main", "repeat"):
            task = parts[page.step]
            for row in task.table_rows(page, answer):
                if (score := task.score_of(row)) is not None:
                    judged = tuple((row | {"trial": page.trial})[c] for c in task.columns.judged)
                    group = task.report_as or page.step, row.get("scale")
                    judgements[group].append((page.role, judged, score))
    rhos = [rho for each in judgements.values() if not isnan(rho := retest(each).rho)]
    if rhos and fmean(rhos) < least - 1e-9:
        return f"repeats correlate at {fmean(rhos):.2f}, under {least:g}"
    return None
