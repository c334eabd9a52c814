"""The commands that make stimulus sets by matching."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import matcher
from matcher.cli.options import out_option, print_table, set_option, workers_option
from matcher.common.progress import progress_bar
from matcher.common.settings import InvalidSettings

if TYPE_CHECKING:
    from matcher.common.settings import Problem
    from matcher.sets.manifest import Manifest

MAX_ROWS = 40
OPTIONS = {"models": "--model", "algorithms": "--algorithm", "seeds": "--seed", "settings": "--set"}

overwrite_option = click.option(
    "--overwrite", is_flag=True, help="Replace trials in DIR from other sounds or settings."
)


@click.command()
@click.argument("sounds", metavar="SOUND...", nargs=-1, required=True)
@out_option
@click.option(
    "--model", default="dynamic-3", show_default=True, help="static-N, dynamic-N or shaped-N."
)
@click.option(
    "--algorithm",
    help="See `matcher algorithms`.  [default: pursuit, or ces if --choose is not best]",
)
@click.option("--matches", type=int, help="How many distinct matches to keep.  [default: 1]")
@click.option("--frames", metavar="N|all", help="Frames to fit.  [default: 1 if static, else all]")
@click.option("--window", type=int, help="Width of spectral smoothing; 1 is none.  [default: 5]")
@click.option("--evaluations", type=int, help="The search's budget.  [default: the algorithm's]")
@click.option("--seed", default=0, show_default=True, help="The same seed gives the same set.")
@set_option
@click.option(
    "--fundamental", type=float, help="Oscillators reach 8 times this.  [default: 440 Hz]"
)
@click.option(
    "--seconds", type=float, help="The most of a sound to keep.  [default: 3, or 1 if static]"
)
@click.option("--as-is", is_flag=True, help="No trimming, excerpt or level change before matching.")
@click.option(
    "--choose",
    type=click.Choice(["best", "ladder", "disagreement"]),
    help="Which matches to keep.  [default: best]",
)
@click.option(
    "--levels",
    type=click.Choice(["as-matched", "equal"]),
    help="Whether to make matches as loud as the target.  [default: as-matched for the best]",
)
@workers_option
@overwrite_option
def match(sounds: tuple[str, ...], out: Path, **options: Any) -> None:
    """Find FM matches for recordings, or for folders of them."""
    given = {name: value for name, value in options.items() if value is not None}
    try:
        with progress_bar("Matching") as report:
            manifest = matcher.match(list(sounds), out, progress=report, **given)
    except InvalidSettings as error:
        raise click.ClickException("\n".join(map(_as_option, error.problems))) from None
    summarise(manifest, out)


def _as_option(problem: "Problem") -> str:
    """A mistake in the recipe that the options make, told by the option's name."""
    setting = problem.path[0] if problem.path else "matches"
    option = OPTIONS.get(str(setting), f"--{setting}")
    key = (
        f"{problem.path[2]} "
        if len(problem.path) > 2 and problem.cause.startswith("should")
        else ""
    )
    return f"{option}: {key}{problem.cause}"


@click.command()
@click.argument("recipe", metavar="RECIPE.toml", type=click.Path(path_type=Path))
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
    rows = [
        (trial.name, each.name, each.condition, each.metrics.get("relative_spectral_error"))
        for trial in manifest.trials
        for each in trial.stimuli
    ]
    if len(rows) <= MAX_ROWS:
        print_table(["Trial", "Stimulus", "Condition", "Relative spectral error"], rows)
    click.echo(
        f"Trials: {len(manifest.trials)}. Stimuli: {len(rows)}. Listen at {out / 'index.html'}"
    )
    if manifest.failures:
        causes = "".join(f"\n  {failure.cause}" for failure in manifest.failures)
        raise click.ClickException(f"the set was made without these:{causes}")
