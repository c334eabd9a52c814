"""`evalapp plan`."""

import statistics
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from evalapp.cli.sources import echo, metric_file, metric_option, read_source, source_options
from evalapp.errors import EvalappError

if TYPE_CHECKING:
    import pandas as pd

    from evalapp.analysis.planning import Assumptions, Difference

SDS = ("listener_sd", "trial_sd", "residual_sd")


@click.command()
@click.option(
    "--width",
    type=click.FloatRange(0, 2, min_open=True),
    default=0.2,
    show_default=True,
    help="Of the whole 95% interval of mean rho: 0.2 is about ± 0.1.",
)
@click.option(
    "--difference",
    type=float,
    help="Plan to find this difference between two metrics' rho, or two conditions' scores.",
)
@click.option(
    "--design",
    type=click.IntRange(2, 100_000),
    nargs=2,
    metavar="LISTENERS TRIALS",
    help="Say what this design gives instead.",
)
@click.option("--pilot", metavar="SOURCE", help="A study or table to take the assumptions from.")
@click.option(
    "--compare",
    nargs=2,
    metavar="A B",
    help="The pilot's two metrics or conditions, to plan for their difference.",
)
@click.option("--rho", type=float, help="The true mean rho.  [default: 0.62]")
@click.option(
    "--listener-sd", type=float, help="SD between listeners.  [default: 0.07; of a difference, 0.1]"
)
@click.option(
    "--trial-sd", type=float, help="SD between trials.  [default: 0.19; of a difference, 0.27]"
)
@click.option(
    "--residual-sd", type=float, help="SD of what is left.  [default: 0.28; of a difference, 0.4]"
)
@click.option(
    "--assurance",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.8,
    show_default=True,
    help="The share of studies that must reach the width, or find the difference.",
)
@metric_option
@source_options
def plan(
    width: float,
    difference: float | None,
    design: tuple[int, int] | None,
    pilot: str | None,
    compare: tuple[str, str] | None,
    rho: float | None,
    assurance: float,
    metric: str | None,
    **options: Any,
) -> None:
    """Say how many listeners and trials give a narrow interval, or find a difference."""
    given = {name: sd for name in SDS if (sd := options.pop(name)) is not None}
    if compare and not pilot:
        raise click.UsageError("--compare needs --pilot; without a pilot, give --difference")
    if rho is not None and (compare or difference is not None):
        raise click.UsageError("--rho plans for an interval's width, not for a difference")
    if pilot and difference is not None and not compare:
        raise click.UsageError("name the pilot's two metrics or conditions with --compare")
    if difference is not None and abs(difference) > 2 and not pilot and len(given) < len(SDS):
        raise click.UsageError(
            "the default SDs suit a difference of rho; for one of scores, give --pilot with "
            "--compare, or all of --listener-sd, --trial-sd and --residual-sd"
        )
    results = read_source(pilot, **options) if pilot else None
    from evalapp import reports
    from evalapp.analysis.planning import Assumptions, Difference

    if results and (fitted := metric_file(metric)):
        results, metric = reports.with_metric_file(results, fitted)
    if results and compare:
        gap = reports.pilot_difference(results, *compare)
        given |= {} if difference is None else {"difference": difference}
        echo(_for_difference(replace(gap, **given), design, assurance))
    elif difference is not None:
        echo(_for_difference(Difference(difference, **given), design, assurance))
    else:
        assumed = reports.pilot_assumptions(results, metric=metric) if results else Assumptions()
        given |= {} if rho is None else {"rho": rho}
        echo(_for_width(replace(assumed, **given), design, width, assurance))
    if pilot:
        echo("A small pilot gives rough SDs, so try larger ones too.")


def _for_width(
    assumed: "Assumptions", design: tuple[int, int] | None, width: float, assurance: float
) -> str:
    from evalapp.analysis import planning

    start = f"Assuming a mean rho of {assumed.rho:.2f}, {_spread(assumed)}"
    if design:
        (listeners, trials), width = design, statistics.median(assumed.widths(*design))
        gives = f"give an interval about {width:.2f} wide"
        return f"{start}{listeners} listeners by {trials} trials {gives}."
    designs = planning.plan(width, assumed, assurance=assurance)
    return start + _listed(designs, f"give an interval at most {width:g} wide", assurance)


def _for_difference(assumed: "Difference", design: tuple[int, int] | None, assurance: float) -> str:
    from evalapp.analysis import planning

    start = f"Assuming a difference of {assumed.difference:.2f}, {_spread(assumed)}"
    aim = "find it by a planned comparison (p < 0.05)"
    if design:
        listeners, trials = design
        share = f"{assumed.power(*design):.0%} of studies"
        return f"{start}{listeners} listeners by {trials} trials {aim} in {share}."
    return start + _listed(planning.plan_difference(assumed, assurance=assurance), aim, assurance)


def _spread(assumed: "Assumptions | Difference") -> str:
    return (
        f"with SDs of {assumed.listener_sd:.2f} between listeners, {assumed.trial_sd:.2f} between "
        f"trials\nand {assumed.residual_sd:.2f} left over,\n"
    )


def _listed(designs: "pd.DataFrame", aim: str, assurance: float) -> str:
    from evalapp.analysis.planning import LISTENERS, TRIALS

    if designs.empty:
        raise EvalappError(
            f"no design of up to {LISTENERS[-1]} listeners and {TRIALS[-1]} trials can {aim}"
        )
    best = designs.loc[designs["answers"].idxmin()]
    table = designs.rename(columns=lambda name: name.replace("_", " ")).round(2)
    return (
        f"these designs {aim} in {assurance:.0%} of studies.\n\n{table.to_string(index=False)}\n\n"
        f"Fewest answers: {best['listeners']:.0f} listeners by {best['trials']:.0f} trials."
    )
