"""A report's figures as SVG and PNG, in one style."""

import io
import warnings
from functools import cached_property
from typing import Any

import matplotlib as mpl
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure as Canvas
from matplotlib.layout_engine import ConstrainedLayoutEngine

from evalapp.reports.sections.blocks import Figure

WIDTH = 7.0  # inches: both columns of a journal's page
PHONE_WIDTH = 3.3  # so that its text is about 11 pixels high there
MARK_HEIGHT = 0.2
DPI = 300
STYLE: dict[Any, Any] = {
    "font.size": 8.5,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Helvetica", "Arial"],
    "text.parse_math": False,  # a $ in a name is a dollar
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#6b7280",
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e5e8ee",
    "legend.frameon": False,
    "svg.fonttype": "none",  # text stays text, to edit and to search
    "svg.hashsalt": "evalapp",
}


class Drawing:
    """A figure that is laid out once, however many formats are wanted."""

    def __init__(self, figure: Figure, mark: str = "", width: float = WIDTH) -> None:
        self.figure, self.mark, self.width = figure, mark, width

    @property
    def for_phone(self) -> "Drawing":
        return Drawing(self.figure, self.mark, PHONE_WIDTH)

    @cached_property
    def svg(self) -> bytes:
        return self._saved("svg", dpi=DPI / 2, metadata={"Date": None})

    @cached_property
    def png(self) -> bytes:
        return self._saved("png", dpi=DPI, pil_kwargs={"compress_level": 2})

    @cached_property
    def _canvas(self) -> Canvas:
        layout = ConstrainedLayoutEngine()
        canvas = Canvas(
            (self.width, self.figure.height + MARK_HEIGHT * bool(self.mark)), layout=layout
        )
        FigureCanvasAgg(canvas)
        self.figure.draw(canvas)
        if self.mark:
            margin = MARK_HEIGHT / canvas.get_figheight()
            layout.set(rect=(0, 0, 1, 1 - margin))
            canvas.text(
                0.01, 1 - margin / 2, self.mark, color="#8a4b00", va="center", weight="bold"
            )
        layout.execute(canvas)
        canvas.set_layout_engine(None)
        return canvas

    def _saved(self, kind: str, **options: Any) -> bytes:
        file = io.BytesIO()
        with mpl.rc_context(STYLE), warnings.catch_warnings():
            # A browser finds such glyphs for the SVG; the PNG shows boxes.
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            warnings.filterwarnings("ignore", "constrained_layout not applied")
            self._canvas.savefig(file, format=kind, **options)
        return file.getvalue()
