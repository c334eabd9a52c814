"""The kind of command group that both programs are, and the files that their commands take."""

import io
import sys
from pathlib import Path
from typing import Any

import click

from matcher.common.errors import MatcherError
from matcher.common.files import SOUND_SUFFIXES

_FORMATS = (
    SOUND_SUFFIXES
    | {".json", ".toml", ".yaml", ".csv", ".tsv", ".xlsx"}
    | {".zip", ".syx", ".csd", ".sqlite3"}
)


class FileOf(click.Path):
    """Refuses a name that belongs to another format, lest a slip overwrite someone's data."""

    def __init__(self, *suffixes: str) -> None:
        super().__init__(dir_okay=False, path_type=Path)
        self.suffixes = suffixes

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        suffix = Path(value).suffix.lower()
        if suffix not in self.suffixes and suffix in _FORMATS:
            self.fail(f"{value} should be a {' or '.join(self.suffixes)} file", param, ctx)
        return super().convert(value, param, ctx)


class Commands(click.Group):
    """Lists its commands in the order given, and ends a failure with one clear message."""

    failures: tuple[type[Exception], ...] = (MatcherError,)

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, context_settings={"help_option_names": ["-h", "--help"]}, **options)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            # Redirected on Windows, it would have a code page that lacks most names' letters.
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except self.failures as error:
            raise click.ClickException(str(error)) from None
        except BrokenPipeError:
            raise
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{place}{error.strerror or error}") from None
