"""The commands for single sounds, and the list of algorithms."""

import json
from pathlib import Path

import click

import matcher
from matcher.cli.options import print_table
from matcher.common.commands import FileOf
from matcher.common.progress import progress_bar


@click.command()
@click.argument("patch", metavar="PATCH.json", type=FileOf(".json"))
@click.argument("out", metavar="OUT.wav", type=FileOf(".wav"))
@click.option("--note", help="Play it at this pitch: G3, F#3, a MIDI number, or 196Hz.")
@click.option("--seconds", type=float, help="Play it for this long, release included.")
def render(patch: Path, out: Path, note: str | None, seconds: float | None) -> None:
    """Render a patch to a 16-bit WAV file."""
    matcher.render_file(patch, out, note=note, seconds=seconds)


@click.command()
@click.argument("patch", metavar="PATCH.json", type=FileOf(".json"))
@click.option(
    "--to",
    type=click.Choice(["csound", "syx"], case_sensitive=False),
    required=True,
    help="A Csound instrument with a score, or the voice of a dx7 patch.",
)
@click.option("--out", type=FileOf(".csd", ".syx"), required=True, help="The new file.")
def export(patch: Path, to: str, out: Path) -> None:
    """Write a patch for another synthesiser."""
    from matcher.sets.trials import read_patch
    from matcher.synth.exports import export_patch

    export_patch(read_patch(patch), out, to=to)


@click.command()
@click.argument("target")
@click.argument("sounds", metavar="SOUND...", nargs=-1, required=True)
@click.option(
    "--metric",
    "names",
    metavar="METRIC",
    multiple=True,
    help="Only this: a name, a fitted .json file or module:function. May be repeated.",
)
@click.option("--json", "as_json", is_flag=True, help="Print each sound's metrics as JSON.")
def compare(target: str, sounds: tuple[str, ...], names: tuple[str, ...], as_json: bool) -> None:
    """Measure how far sounds are from a target. Smaller is closer."""
    from matcher.sound.metrics import find_metrics

    metrics = find_metrics(names or None)
    with progress_bar("Measuring") as report:
        results = matcher.compare(target, sounds, metrics, progress=report)
    if as_json:
        click.echo(json.dumps(dict(zip(sounds, results, strict=True)), indent=1))
    else:
        rows = [(m.name, *(each.get(m.name) for each in results)) for m in metrics]
        print_table(["Metric", *map(click.format_filename, sounds)], rows)


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def examples(folder: Path) -> None:
    """Write four synthetic sounds to try matching."""
    for path in matcher.example_sounds(folder):
        click.echo(path)


@click.command()
@click.argument("name", required=False)
@click.option("--model", default="dynamic-3", show_default=True, help="Defaults depend on it.")
def algorithms(name: str | None, model: str) -> None:
    """List the search algorithms, or the settings of one."""
    from matcher.search.algorithms import ALGORITHMS, algorithm_settings, check_algorithm

    if name is None:
        print_table(["Algorithm", "What it is"], [(k, v.summary) for k, v in ALGORITHMS.items()])
        return
    name = check_algorithm(name)
    chosen = algorithm_settings(name, model, {})
    rows = []
    for key, field in ALGORITHMS[name].settings.model_fields.items():
        default = chosen.get(key, field.default)
        rows.append((key, "" if default is None else json.dumps(default), field.description))
    print_table(["Setting", "Default", "Meaning"], rows)
