"""The `evalapp` command. Each subcommand imports what it needs only when it runs."""

import click

from evalapp.cli import (
    account,
    archive,
    backup,
    demo,
    fit,
    plan,
    publish,
    report,
    serve,
    sets,
    simulate,
    study,
    webmushra,
    worker,
)
from evalapp.errors import EvalappError
from matcher import MatcherError
from matcher.common.commands import Commands


class SiteCommands(Commands):
    failures = (EvalappError, MatcherError)


@click.group(
    cls=SiteCommands,
    commands=[
        demo.demo,
        serve.serve,
        worker.worker,
        study.study,
        sets.stimulus_set,
        account.account,
        archive.archive,
        simulate.simulate,
        report.report,
        plan.plan,
        fit.fit,
        publish.publish,
        webmushra.import_webmushra,
        backup.backup,
        backup.restore,
    ],
)
@click.version_option(package_name="evalapp")
def main() -> None:
    """Run listening tests in browsers, and report how well objective metrics predict them."""
