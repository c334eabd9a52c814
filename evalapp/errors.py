"""Failures that a user can mend. Commands and pages show their message and no traceback."""


class EvalappError(Exception):
    """A failure whose message names the file or field, the place and the cause."""
