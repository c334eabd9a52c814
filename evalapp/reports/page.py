"""The report as one HTML file, with no script and nothing to fetch."""

import base64
import io
import math
from collections.abc import Mapping
from datetime import date
from functools import cache, partial
from pathlib import Path

from jinja2 import Environment
from markupsafe import Markup

import matcher
from evalapp.assets import ASSETS
from evalapp.reports.building import Report
from evalapp.reports.drawing import Drawing
from evalapp.reports.layout import Column, slices
from evalapp.reports.paragraph import versions
from evalapp.reports.sections import wording as say
from evalapp.reports.sections.blocks import Figure, Gauge, ReportTable
from matcher.common import html

ACROSS = 106  # digits that fit across A4 or US Letter
PHONE_ACROSS = 34
OPEN_ROWS = 24  # a longer table is folded
SHOWN_ROWS = 1000  # and the rest of a longer one still is left to the other exports
PLAYED_SECONDS = 10


def report_html(report: Report, drawings: Mapping[str, Drawing], paragraph: str) -> str:
    # Tables and figures hold DataFrames, so they are known by identity, not by value.
    kinds = report.named(ReportTable), report.named(Figure)
    numbers = {id(item): n for items in kinds for n, item in enumerate(items.values(), 1)}
    pictures = {id(drawing.figure): drawing for drawing in drawings.values()}
    page = templates().get_template("report.html")
    return page.render(
        report=report,
        paragraph=paragraph,
        today=date.today(),
        number_of=lambda item: numbers[id(item)],
        drawing_of=lambda figure: pictures[id(figure)],
    )


@cache
def templates() -> Environment:
    environment = html.environment(ASSETS / "templates" / "reports")
    environment.globals |= {
        "say": say,
        "version": versions()["evalapp"],
        "picture": partial(_address, "image/svg+xml"),
        "zip": zip,
        "kind": lambda block: type(block).__name__,
        "slices": partial(slices, across=ACROSS),
        "PHONE_ACROSS": PHONE_ACROSS,
        "along": _along,
        "playable": _playable,
        "OPEN_ROWS": OPEN_ROWS,
        "SHOWN_ROWS": SHOWN_ROWS,
    }
    environment.filters["column_class"] = _column_class
    return environment


def _column_class(column: Column) -> Markup:
    names = say.joined("n" * column.is_numeric, "long" * column.has_long_words)
    return Markup(f' class="{names}"' if names else "")


def _along(gauge: Gauge, value: float) -> float | None:
    """A value's place on a gauge, as a percentage."""
    share = (value - gauge.least) / (gauge.most - gauge.least)
    return None if math.isnan(share) else round(100 * min(max(share, 0), 1), 1)


def _playable(path: Path) -> str:
    samples, rate = matcher.read_sound(path)
    wav = io.BytesIO()
    matcher.write_sound(wav, samples[: PLAYED_SECONDS * rate].clip(-1, 1), rate)
    return _address("audio/wav", wav.getvalue())


def _address(mimetype: str, content: bytes) -> str:
    return f"data:{mimetype};base64,{base64.b64encode(content).decode()}"
