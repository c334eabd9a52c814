"""The `matcher` command. Each subcommand imports what it needs only when it runs."""

from typing import Any

import click

from matcher.cli import experiment, sets, sounds
from matcher.errors import MatcherError


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except MatcherError as error:
            raise click.ClickException(str(error)) from None
        except BrokenPipeError:
            raise
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{place}{error.strerror or error}") from None


@click.group(
    cls=Commands,
    commands=[
        sets.match,
        sets.batch,
        sets.import_,
        sounds.render,
        sounds.compare,
        sounds.examples,
        sounds.algorithms,
        experiment.experiment,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="evalapp")
def main() -> None:
    """Match sounds with FM synthesis, and make stimulus sets for listening tests."""
