"""The data dictionary of an exported answers table."""

import pandas as pd

from evalapp.reports.building import Report
from evalapp.reports.columns import DIRECTIONS, LEADING, NUMBERS, TRAILING, method_columns
from evalapp.reports.sections.wording import metric_label
from matcher import METRICS
from matcher.common.tables import column_key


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
    for method in dict.fromkeys(part.method for part in report.parts):
        for name, meaning in method_columns(method).items():
            meanings[name] = f"{meanings.get(name, '')} {method.title}: {meaning}".strip()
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
