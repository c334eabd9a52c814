"""The `evalapp` command. Each subcommand imports what it needs only when it runs."""

from importlib import import_module
from typing import Any

import click

from evalapp.errors import EvalappError
from matcher import MatcherError

MODULES = {
    "demo": "demo",
    "serve": "serve",
    "study": "study",
    "set": "sets",
    "account": "account",
    "archive": "archive",
    "simulate": "simulate",
    "report": "report",
    "plan": "report",
    "import-webmushra": "webmushra",
    "backup": "backup",
    "restore": "backup",
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in MODULES:
            return None
        members = vars(import_module(f"{__name__}.{MODULES[cmd_name]}")).values()
        return next(m for m in members if isinstance(m, click.Command) and m.name == cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (EvalappError, MatcherError) as error:
            raise click.ClickException(str(error)) from None
        except BrokenPipeError:
            raise
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{place}{error.strerror or error}") from None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="evalapp")
def main() -> None:
    """Run listening tests in browsers, and report how well objective metrics predict them."""
