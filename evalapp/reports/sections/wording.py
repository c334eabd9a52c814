"""Numbers and names as a report prints them. What is undefined is a dash, never 0 or NaN."""

import math
from collections.abc import Iterable, Sequence

import pandas as pd

from evalapp.analysis.estimate import Estimate
from evalapp.reports.sections.blocks import Cells
from matcher import METRICS
from matcher.common.wording import counted as counted

DASH = "—"
LISTED = 6  # names in one sentence


def number(value: float, digits: int = 2) -> str:
    return f"{value:z.{digits}f}".replace("-", "−") if math.isfinite(value) else DASH


def numbers(values: Iterable[float], digits: int = 2) -> list[str]:
    return [number(value, digits) for value in values]


def span(low: float, high: float, digits: int = 2) -> str:
    return DASH if math.isnan(low) else f"{number(low, digits)} to {number(high, digits)}"


def bounds(low: float, high: float, digits: int = 2) -> str:
    """A range that is not an interval, and so may be a single number."""
    return " to ".join(dict.fromkeys(numbers([low, high], digits)))


def spans(frame: pd.DataFrame, name: str, digits: int = 2) -> list[str]:
    """The intervals in a table's columns NAME_low and NAME_high."""
    ends = zip(frame[f"{name}_low"], frame[f"{name}_high"], strict=True)
    return [span(low, high, digits) for low, high in ends]


def estimates(frame: pd.DataFrame, name: str, heading: str, digits: int = 2) -> Cells:
    """A table's column NAME under a heading, and its intervals beside it."""
    return {heading: numbers(frame[name], digits), "95% interval": spans(frame, name, digits)}


def p_value(p: float) -> str:
    return "< 0.001" if p < 0.001 else number(p, 3)


def p_values(values: Iterable[float]) -> list[str]:
    return [p_value(p) for p in values]


def p_clause(p: float) -> str:
    return ("p < 0.001" if p < 0.001 else f"p = {number(p, 3)}").replace(" ", "\N{NO-BREAK SPACE}")


def stated(estimate: Estimate, digits: int = 2) -> str:
    """An estimate in a sentence, with its interval or the reason for having none."""
    if not estimate.defined:
        return f"undefined, because {estimate.why}"
    if estimate.interval is None:
        return f"{number(estimate.value, digits)} (no interval, because {estimate.why})"
    return f"{number(estimate.value, digits)} (95% interval {span(*estimate.interval, digits)})"


def listed(names: Sequence[str], most: int = LISTED) -> str:
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def joined(*sentences: str) -> str:
    return " ".join(filter(None, sentences))


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def uncapital(text: str) -> str:
    return text[:1].lower() + text[1:]


def metric_name(metric: str) -> str:
    """A metric's name in the middle of a sentence."""
    label = metric_label(metric)
    return uncapital(label) if metric in METRICS and not label[:2].isupper() else label


def metric_label(metric: str) -> str:
    return METRICS[metric].label if metric in METRICS else metric


def sound_labels(sounds: pd.DataFrame) -> list[str]:
    """Trial and stimulus, or whichever of the two tells the sounds apart."""
    if (sounds["trial"] == sounds["stimulus"]).all():
        return list(sounds["trial"])
    for name, other in (("trial", "stimulus"), ("stimulus", "trial")):
        if sounds[other].nunique() == 1:
            return list(sounds[name])
    return list(sounds["trial"] + " · " + sounds["stimulus"])
