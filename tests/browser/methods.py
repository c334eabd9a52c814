"""A short part of every method that there is, and a way to compare their answers."""

from evalapp import methods
from tests.support import part

BRIEF = {
    "mushra": {"anchor35": False, "anchor70": False},
    "category": {"together": True},
    "dissimilarity": {"hear_range": False, "catch_trials": 0, "pairs_per_sitting": 1},
    "threshold": {"answers": 2},
}
MUSHRA = part("mushra", practice=0, **BRIEF["mushra"])


def every_method(**settings):
    return [part(kind, practice=0, **BRIEF.get(kind, {}), **settings) for kind in methods.NAMES]


def said(answer):
    """The judgements in an answer, in the order of the screen and whatever their types."""
    match answer:
        case dict():
            return said([answer[key] for key in sorted(answer.keys() - {"comment", "spoken"})])
        case list():
            return [judgement for each in answer for judgement in said(each)]
        case int() | float():
            return [f"{answer:g}"]
    return [answer]
