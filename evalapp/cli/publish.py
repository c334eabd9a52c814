"""`evalapp publish`."""

from pathlib import Path
from typing import Any

import click

from evalapp.cli.options import data_option, site
from evalapp.cli.sources import ANALYSIS, analysis_options, metric_file, simulated_option


@click.command()
@click.argument("study")
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder to write: a new or empty one, or an earlier supplement.",
)
@click.option("--title", default="", help="By default, the study's.")
@click.option("--author", "authors", metavar="NAME", multiple=True, help="May be repeated.")
@click.option(
    "--credit",
    "credits",
    metavar="TEXT",
    multiple=True,
    help="A credit, beside those that the stimulus sets hold. May be repeated.",
)
@click.option("--licence", default="", help="Of the answers, such as 'CC BY 4.0'.")
@click.option("--free-text", is_flag=True, help="Include what listeners typed. Read it first.")
@click.option(
    "--questionnaire",
    is_flag=True,
    help="Include questionnaire replies; typed ones need --free-text too.",
)
@analysis_options
@simulated_option
@data_option
def publish(study: str, out: Path, simulated: bool, data: Path, **options: Any) -> None:
    """Write a study's supplement: a page of its sounds and results, its data and its design.

    It holds no identifier, withdrawal code, time of day or voice.
    """
    from evalapp.reports.supplement_settings import Supplement
    from evalapp.studies.catalogue import find_study

    choices = {name: options.pop(name) for name in ANALYSIS}
    about = Supplement(**options)
    with site(data):
        find_study(study)
        from evalapp.studies import publishing

        page = publishing.publish(
            study, out, about, simulated=simulated, fitted=metric_file(choices["metric"]), **choices
        )
    if about.free_text or about.questionnaire:
        click.echo(
            "Check that the listeners' words and replies identify nobody before you share it."
        )
    click.echo(f"Supplement: {page}")
