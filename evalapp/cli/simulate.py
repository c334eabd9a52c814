"""`evalapp simulate`."""

from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import click

from evalapp.cli.options import data_option, site


@click.command(context_settings={"show_default": True})
@click.argument("link")
@click.option("--listeners", type=int, default=12, help="How many take part.")
@click.option(
    "--metric",
    metavar="METRIC",
    default="relative_spectral_error",
    help="What they judge sounds by: a name, a fitted .json file, module:function, or a metric "
    "that the study in --data holds.",
)
@click.option(
    "--noise",
    default=0.05,
    help="The deviation of their errors, where very different sounds are 1 apart. In a "
    "threshold part, their threshold in the metric's units.",
)
@click.option("--seed", default=0, help="Settles their errors and replies.")
@click.option(
    "--at-once", type=click.IntRange(1, 1000), default=300, help="The most under way together."
)
@click.option(
    "--patience",
    type=click.FloatRange(0),
    default=300,
    help="Seconds for which they keep trying while the server is down.",
)
@data_option
def simulate(link: str, metric: str, data: Path, **options: Any) -> None:
    """Have simulated listeners take the study at LINK, as browsers would.

    Their sittings are marked as simulated. They use no quota, and reports leave them out unless
    given --simulated.
    """
    from evalapp import simulator
    from matcher.common.progress import progress_bar

    hearing = simulator.hearing_by(metric, link, partial(site, data) if data.is_dir() else None)
    with progress_bar("Simulated listeners") as progress:
        sittings = simulator.simulate(link, metric=hearing, progress=progress, **options)
    endings = Counter(sitting.ending.replace("_", " ") for sitting in sittings)
    answers = sum(len(sitting.acknowledged) for sitting in sittings)
    retries = sum(sitting.retries for sitting in sittings)
    click.echo(f"Simulated sittings: {', '.join(f'{n} {how}' for how, n in endings.items())}.")
    click.echo(f"Answers stored: {answers}. Requests tried again: {retries}.")
