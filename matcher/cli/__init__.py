"""The `matcher` command. Each subcommand imports what it needs only when it runs."""

import click

from matcher.cli import experiment, importing, sets, sounds
from matcher.common.commands import Commands


@click.group(
    cls=Commands,
    commands=[
        sets.match,
        sets.batch,
        importing.import_,
        sounds.render,
        sounds.export,
        sounds.compare,
        sounds.examples,
        sounds.algorithms,
        experiment.experiment,
    ],
)
@click.version_option(package_name="evalapp")
def main() -> None:
    """Match sounds with FM synthesis, and make stimulus sets for listening tests."""
