"""Failures that a user can mend. Commands print their message and no traceback."""

import difflib
from collections.abc import Iterable


class MatcherError(Exception):
    """A failure whose message names the file or setting, the place and the cause."""


class SettingError(MatcherError, ValueError):
    """A setting is misspelt, impossible or past its limit."""


class SoundError(MatcherError):
    """A sound cannot be read or used."""


def suggest(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown word: its likely spelling, or else the choices."""
    choices = list(known)
    close = difflib.get_close_matches(word[:100].lower(), choices, n=1)
    return f"did you mean '{close[0]}'?" if close else f"choose from {', '.join(choices)}"
