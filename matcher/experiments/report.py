"""An experiment's page and figures."""

from collections import defaultdict
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from matcher.common.html import environment
from matcher.evolution.run import Floats
from matcher.experiments.comparison import MEASURES, Comparison, Results
from matcher.experiments.names import EXPERIMENTS
from matcher.experiments.options import Options
from matcher.experiments.plots import mean_curve, plot_comparison
from matcher.experiments.statistics import Tables


def write_report(
    name: str,
    options: Options,
    comparisons: Sequence[Comparison],
    results: Results,
    tables: Tables,
    folder: Path,
) -> None:
    histories: dict[str, dict[str, list[Floats]]] = defaultdict(lambda: defaultdict(list))
    for attempt, outcome in results:
        histories[attempt.comparison][attempt.contender.label].append(outcome.history)
    sections = []
    for number, comparison in enumerate(comparisons, 1):
        own = {key: t[t["comparison"] == comparison.title] for key, t in tables.items()}
        curves = {label: mean_curve(runs) for label, runs in histories[comparison.title].items()}
        figure = f"figure-{number}.png"
        plot_comparison(comparison, curves, own["summary"], folder / figure)
        sections.append({"comparison": comparison, "figure": figure, **own})
    written = [key for key, table in tables.items() if len(table)]
    write_page(name, options, folder, tables=written, sections=sections)


def write_page(name: str, options: Options, folder: Path, **content: Any) -> None:
    pages = environment(Path(__file__).parent)
    pages.filters |= {"number": _number, "p_value": _p_value}
    page = pages.get_template("report.html").render(
        name=name,
        summary=EXPERIMENTS[name].summary,
        options=options,
        chosen=options.model_dump(mode="json", exclude_defaults=True, exclude={"sounds"}),
        version=version("evalapp"),
        MEASURES=MEASURES,
        **content,
    )
    (folder / "report.html").write_text(page, encoding="utf-8")


def _number(value: float, places: int = 3) -> str:
    return "–" if pd.isna(value) else f"{value:z,.{places}f}".replace("-", "−")


def _p_value(p: float) -> str:
    return "< 0.001" if p < 0.001 else _number(p)
