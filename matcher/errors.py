"""Failures that a user can mend. Commands print their message and no traceback."""


class MatcherError(Exception):
    """A failure whose message names the file or setting, the place and the cause."""


class SettingError(MatcherError, ValueError):
    """A setting is misspelt, impossible or past its limit."""


class SoundError(MatcherError):
    """A sound cannot be read or used."""
