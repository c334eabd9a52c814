"""Failures that a user can mend. Commands print their message and no traceback."""

import difflib
from collections.abc import Collection, Iterable

MOST_LISTED = 20


class MatcherError(Exception):
    """A failure whose message names the file or setting, the place and the cause."""


class SettingError(MatcherError, ValueError):
    """A setting is misspelt, impossible or past its limit."""


class SoundError(MatcherError):
    """A sound cannot be read or used."""


def suggest(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown word: its likely spelling, or else the choices."""
    choices = {each.casefold(): each for each in known}
    if close := difflib.get_close_matches(word[:100].casefold(), choices, n=1):
        return f"did you mean '{choices[close[0]]}'?"
    listed = ", ".join(list(choices.values())[:MOST_LISTED])
    more = f" and {len(choices) - MOST_LISTED:,} more" if len(choices) > MOST_LISTED else ""
    return f"choose from {listed}{more}" if choices else "there are none yet"


def no_such(kind: str, name: object, known: Iterable[str]) -> str:
    """The message for an unknown name: there is no metric 'mfc'; did you mean 'mfcc'?"""
    return f"there is no {kind} {name!r:.100}; {suggest(str(name), known)}"


def one_of(kind: str, name: object, known: Collection[str]) -> str:
    """The known name that `name` stands for, in any letter case, or else a SettingError."""
    if isinstance(name, str) and name in known:
        return name
    for each in known:
        if each.casefold() == str(name).strip().casefold():
            return each
    raise SettingError(no_such(kind, name, known))
