"""Ratings that are written as words, as the numbers of their points."""

import re
from collections.abc import Sequence

from matcher.common.tables import MISSING

# Scales whose order is beyond doubt, lowest first.
STANDARD = (
    ("bad", "poor", "fair", "good", "excellent"),
    ("strongly disagree", "disagree", "neutral", "agree", "strongly agree"),
    ("strongly disagree", "disagree", "neither agree nor disagree", "agree", "strongly agree"),
)
# "4 - Good", "4 (Good)" or "Good (4)"
_NUMBERED = re.compile(
    r"([+-]?\d+(?:\.\d+)?)(?:\s*[-–:=(]\s*|\.? +)[^\W\d]{2}\D*|\D+\(([+-]?\d+)\)"
)


def as_points(cells: list[str], labels: Sequence[str] = ()) -> list[str]:
    """The cells with each of `labels`, or else of a standard scale's words, as its number."""
    words = {cell: cell.casefold() for cell in set(cells) if cell.casefold() not in MISSING}
    if labels:
        scale: Sequence[str] = [label.strip().casefold() for label in labels]
    else:
        words = {cell: re.split(r"\s[-–—]\s", word)[0] for cell, word in words.items()}
        scale = next((each for each in STANDARD if set(words.values()) <= set(each)), ())
    points = {}
    for cell, word in words.items():
        if word in scale:
            points[cell] = str(scale.index(word) + 1)
        elif numbered := _NUMBERED.fullmatch(cell):
            points[cell] = numbered[1] or numbered[2]
    return [points.get(cell, cell) for cell in cells] if points else cells
