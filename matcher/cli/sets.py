"""The commands that make stimulus sets by matching."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import matcher
from matcher.cli.options import out_option, print_table, set_option, workers_option
from matcher.common.commands import FileOf
from matcher.common.progress import progress_bar
from matcher.common.settings import InvalidSettings

if TYPE_CHECKING:
    from matcher.common.settings import Problem
    from matcher.sets.manifest import Manifest

MAX_ROWS = 40
RENAMED = {name: name[:-1] for name in ("models", "algorithms", "objectives", "metrics", "seeds")}

overwrite_option = click.option(
    "--overwrite", is_flag=True, help="Replace trials in DIR from other sounds or settings."
)


def _split(_context: click.Context, _option: click.Parameter, text: str | None) -> list[str] | None:
    return None if text is None else text.replace(",", " ").split()


@click.command()
@click.argument("sounds", metavar="SOUND...", nargs=-1, required=True)
@out_option
@click.option(
    "--model",
    help="natural-N, shaped-N, dynamic-N, static-N or dx7.  "
    "[default: natural-6 for pursuit, else dynamic-3]",
)
@click.option("--algorithm", help="See `matcher algorithms`.  [default: pursuit]")
@click.option(
    "--objective", metavar="METRIC", help="What the search minimises.  [default: the model's own]"
)
@click.option(
    "--matches", type=int, help="How many to keep.  [default: 1, or 5 if --choose is not best]"
)
@click.option(
    "--frames",
    metavar="N|all",
    help="Fit relative spectral error on so many frames.  [default: 1 if static, else all]",
)
@click.option("--window", type=int, help="That error's smoothing width; 1 is none.  [default: 5]")
@click.option("--evaluations", type=int, help="The search's budget.  [default: the algorithm's]")
@click.option("--seed", default=0, show_default=True, help="The same seed gives the same set.")
@set_option
@click.option(
    "--fundamental",
    type=float,
    help="Oscillators are multiples of this.  [default: the note's pitch if natural, else 440 Hz]",
)
@click.option(
    "--seconds", type=float, help="The most of a sound to keep.  [default: 3, or 1 if static]"
)
@click.option("--as-is", is_flag=True, help="No trimming, excerpt or level change before matching.")
@click.option(
    "--choose",
    type=click.Choice(["best", "ladder", "disagreement"], case_sensitive=False),
    help="Which matches to keep.  [default: best]",
)
@click.option(
    "--metric",
    "metrics",
    metavar="METRIC",
    multiple=True,
    help="The one that grades a ladder, or twice for the two that should disagree.",
)
@click.option(
    "--distances",
    metavar="D,D,...",
    callback=_split,
    help="Of a ladder's rungs from the target.  [default: from the best match to a poor one]",
)
@click.option(
    "--around-match", is_flag=True, help="Make the best match the target of its own ladder."
)
@click.option(
    "--levels",
    type=click.Choice(["as-matched", "equal"], case_sensitive=False),
    help="Whether to make matches as loud as the target.  [default: as-matched for the best]",
)
@click.option("--credit", metavar="TEXT", help="Who made the recordings.")
@click.option("--licence", "--license", metavar="TEXT", help="The terms of their use.")
@workers_option
@overwrite_option
def match(sounds: tuple[str, ...], out: Path, **options: Any) -> None:
    """Find FM matches for recordings, or for folders of them."""
    given = {name: value for name, value in options.items() if value not in (None, ())}
    try:
        with progress_bar("Matching") as report:
            manifest = matcher.match(list(sounds), out, progress=report, **given)
    except InvalidSettings as error:
        raise click.ClickException("\n".join(map(_as_option, error.problems))) from None
    summarise(manifest, out)


def _as_option(problem: "Problem") -> str:
    """A mistake in the recipe that the options make, told by the option's name."""
    setting, *within = problem.path or ["matches"]
    if setting == "settings":
        return ": ".join(map(str, ["--set", *within[1:], problem.cause]))
    return f"--{RENAMED.get(str(setting), str(setting)).replace('_', '-')}: {problem.cause}"


@click.command()
@click.argument("recipe", metavar="RECIPE.toml", type=FileOf(".toml"))
@out_option
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster: tcp://host:8786.")
@workers_option
@overwrite_option
def batch(recipe: Path, out: Path, **options: Any) -> None:
    """Make the stimulus set of a recipe. Run it again to resume."""
    with progress_bar("Matching") as report:
        manifest = matcher.run_batch(recipe, out, progress=report, **options)
    summarise(manifest, out)


def summarise(manifest: "Manifest", out: Path) -> None:
    """Print what was made. If anything was left out, say why and fail."""
    from matcher.sets.manifest import summarise_findings

    shown = (manifest.selection and manifest.selection.metrics) or ["relative_spectral_error"]
    rows = [
        (trial.name, each.name, each.condition, *map(each.metrics.get, shown))
        for trial in manifest.trials
        for each in trial.stimuli
    ]
    if len(rows) <= MAX_ROWS:
        labels = [name.replace("_", " ").capitalize() for name in shown]
        print_table(["Trial", "Stimulus", "Condition", *labels], rows)
    for finding in summarise_findings(manifest.trials):
        click.echo(f"Warning: {finding}", err=True)
    click.echo(
        f"Trials: {len(manifest.trials)}. Stimuli: {len(rows)}. Listen at {out / 'index.html'}"
    )
    if manifest.failures:
        causes = "".join(f"\n  {failure.cause}" for failure in manifest.failures)
        raise click.ClickException(f"the set was made without these:{causes}")
