"""The columns of an answers table: those that all methods share, and each method's own."""

from collections.abc import Iterable

from evalapp import methods

NAMES = ("participant", "trial", "stimulus")
ROLES = ("main", "repeat", "catch", "practice")
COUNTED = ROLES[:2]

LEADING = {
    "participant": "The listener's pseudonym.",
    "group": "The group that the listener was assigned to.",
    "part": "The part of the study.",
    "method": "The kind of listening test.",
    "trial": "The trial, named after its target.",
    "stimulus": "The sound judged. A hidden target is called reference.",
    "condition": "What the stimulus is an example of, across trials.",
    "role": "main, repeat, catch or practice. Only the first two count in results.",
}
NUMBERS = {
    "page": "The page's place in the sitting, from 1.",
    "position": "The sound's place on the screen, from 1.",
    "plays": "How often the sound was played.",
    "listening_seconds": "How long the sound was played for.",
    "response_seconds": "From the page appearing to its answer.",
    "sample_rate": "Of the listener's audio output, in hertz.",
    "volume_db": "The volume that the listener had set, in decibels below the fullest.",
}
TRAILING = {
    "comment": "What the listener wrote on the page.",
    "simulated": "1 for a simulated listener.",
    "excluded": "Why the row is left out of the results. Empty if it is not.",
}
# What an export adds, so that it reads back the same.
ABOUT = {
    "larger_is_closer": "The metrics for which a larger value means closer to the target.",
    "smaller_is_closer": "Those for which a smaller value does, where their names do not say so.",
    "design": "In each part's first row: how the study was run, as JSON.",
}


def text_columns(used: Iterable[str]) -> set[str]:
    own = (name for method in used for name in methods.columns_of(method).texts)
    return {*LEADING, "comment", "excluded", *own}


def reserved_columns(used: Iterable[str] = methods.NAMES) -> frozenset[str]:
    """Every name that is not a metric's, in a table of these methods."""
    own = (name for method in used for name in methods.columns_of(method).meanings)
    return frozenset({*LEADING, *NUMBERS, *TRAILING, *ABOUT, *own})
