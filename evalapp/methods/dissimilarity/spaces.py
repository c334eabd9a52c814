"""One trial's timbre space as a report shows it: the map, its axes, its stress and the matrix."""

from contextlib import suppress
from functools import cached_property, partial
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.patches import Ellipse
from matplotlib.text import Text
from matplotlib.transforms import Bbox
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import squareform

from evalapp.analysis import scaling
from evalapp.analysis.correlation import p_value, spearman
from evalapp.analysis.estimate import NAN, TINY, Array, holm, mean
from evalapp.analysis.panel import in_order
from evalapp.reports.sections import plots
from evalapp.reports.sections import wording as say
from evalapp.reports.sections.blocks import Block, Figure, Players, ReportTable, Topic
from matcher.common.errors import MatcherError
from matcher.sound.audio import read_mono
from matcher.sound.descriptors import DESCRIPTORS, describe

MOST_DIMENSIONS = 5
FAIR_STRESS = 0.1  # Kruskal's; above it, a large enough set is mapped in three dimensions
SOUNDS_A_DIMENSION = 4  # with fewer, a low stress is no achievement
CHI_95 = 2.448  # the radius that holds 95% of a standard normal in two dimensions
MOST_PRINTED = 30  # sounds of a matrix, and players
SIDES: list[dict[str, Any]] = [  # of a dot, for its name
    {"position": (0, 4), "ha": "center", "va": "bottom"},
    {"position": (0, -4), "ha": "center", "va": "top"},
    {"position": (5, 0), "ha": "left", "va": "center"},
    {"position": (-5, 0), "ha": "right", "va": "center"},
]


class TimbreSpace:
    """`label` tells it from any other spaces of its part. `files` are by trial and name."""

    def __init__(self, label: str, rows: pd.DataFrame, files: dict[tuple[str, str], Path]) -> None:
        self.label, self.trial = label, rows["trial"].iloc[0]
        self.names = in_order(rows["stimulus"])
        self.files = {n: files[self.trial, n] for n in self.names if (self.trial, n) in files}
        table = rows.pivot_table("dissimilarity", "participant", ["stimulus", "opponent"])
        self.by_listener = table.reindex(columns=[*combinations(self.names, 2)]).to_numpy(float)
        self.ratings = mean(self.by_listener, 0)
        enough = len(self.by_listener) >= scaling.FEWEST_RESAMPLED
        self.resampled = "the listeners" if enough else "the map’s residuals"

    @cached_property
    def fits(self) -> list[scaling.Space]:
        """In 1, 2, ... dimensions, while the rated pairs outnumber what is fitted to them."""
        count, rated = len(self.names), self.ratings[np.isfinite(self.ratings)]
        islands, _ = connected_components(squareform(np.isfinite(self.ratings)))
        if np.ptp(rated) < TINY or islands > 1:
            return []
        free = {d: count * d - d * (d + 1) // 2 for d in range(1, min(MOST_DIMENSIONS + 1, count))}
        return [scaling.scale(self.ratings, d) for d in free if free[d] < len(rated)]

    @cached_property
    def space(self) -> scaling.Space | None:
        needs_three = len(self.fits) > 2 and self.fits[1].stress > FAIR_STRESS
        dimensions = 3 if needs_three and len(self.names) >= 3 * SOUNDS_A_DIMENSION else 2
        return self.fits[:dimensions][-1] if self.fits else None

    @cached_property
    def axes(self) -> pd.DataFrame:
        """Each descriptor's rho with each axis, over the sounds."""
        described = pd.DataFrame()
        with suppress(MatcherError):  # a set that has lost its sounds still has a map
            described = pd.DataFrame({n: describe(read_mono(p)) for n, p in self.files.items()}).T
        described = described.reindex(self.names).astype(float)
        rows = [
            (number, name, float(spearman(axis, x.to_numpy())), p_value(axis, x.to_numpy()))
            for number, axis in enumerate(self.space.points.T if self.space else (), 1)
            for name, x in described.items()
        ]
        table = pd.DataFrame(rows, columns=["dimension", "descriptor", "rho", "p"])
        return table.assign(p_holm=holm(list(table["p"]))).drop(columns="p")

    @cached_property
    def meanings(self) -> dict[int, str]:
        """For each axis that a descriptor follows beyond chance, the one that does so best."""
        clear = self.axes[self.axes["p_holm"] < 0.05].sort_values("rho", key=abs)
        return {
            row.dimension: f"{DESCRIPTORS[row.descriptor].lower()}, ρ = {say.number(row.rho)}"
            for row in clear.itertuples()
        }

    def finding(self) -> str:
        if self.space is None:
            return "There is no map yet: too few pairs link the sounds, or all were rated alike."
        dimensions = say.counted(self.space.points.shape[1], "dimension")
        stress = say.number(self.space.stress)
        sentences = [
            f"The {len(self.names)} sounds are mapped in {dimensions}, with stress {stress}."
        ]
        sentences += [f"Dimension {n} follows {m}." for n, m in sorted(self.meanings.items())]
        if unrated := int(np.isnan(self.ratings).sum()):
            sentences.append(f"Not yet rated: {unrated:,} of {len(self.ratings):,} pairs.")
        return " ".join(sentences)

    def coordinates(self) -> dict[str, list[float]]:
        names = [f"{self.label} · {name}" if self.label else name for name in self.names]
        return dict(zip(names, self.space.points.tolist(), strict=True)) if self.space else {}

    def values(self) -> dict[str, Any]:
        return {
            "dimensions": self.space and self.space.points.shape[1],
            "stress": {str(number): fit.stress for number, fit in enumerate(self.fits, 1)},
            "axes": self.axes.to_dict("records"),
        }

    def topics(self) -> list[Topic]:
        titled = f": {self.label}" if self.label else ""
        mapped = self._map(self.space) if self.space else []
        players = [Players(self.files)] if 0 < len(self.files) <= MOST_PRINTED else []
        return [
            Topic(f"The timbre space{titled}", [self.finding(), *mapped, *players]),
            Topic(f"Mean ratings{titled}", self._matrix()),
        ]

    def _name(self, name: str) -> str:
        return f"{self.label}_{name}" if self.label else name

    def _map(self, space: scaling.Space) -> list[Block]:
        covariances = scaling.covariances(space, self.by_listener)
        numbers = range(1, space.points.shape[1] + 1)
        titles = [
            ": ".join(filter(None, [f"Dimension {n}", self.meanings.get(n)])) for n in numbers
        ]
        regions = f"Ellipses are 95% regions, by resampling {self.resampled}."
        caption = f"The sounds, placed by their ratings. {regions}"
        blocks: list[Block] = []
        for other in [n - 1 for n in numbers[1:]] or [0]:
            plane, kept = [0, other], np.array([1, other > 0])  # one dimension is drawn flat
            draw = partial(
                draw_map,
                names=self.names,
                points=space.points[:, plane] * kept,
                covariances=covariances[:, plane][:, :, plane] * np.outer(kept, kept),
                titles=[titles[0], titles[other] if other else ""],
            )
            blocks.append(Figure(self._name("map" if other < 2 else "map_3"), caption, draw, 4.4))
        return [*blocks, *self._axes(), self._stress(), self._places(space, covariances)]

    def _axes(self) -> list[Block]:
        if self.axes.empty:
            return []
        cells = {"Descriptor": list(DESCRIPTORS.values())}
        for number, rows in self.axes.groupby("dimension"):
            marks = ["*" if p < 0.05 else "" for p in rows["p_holm"]]
            cells[f"Dimension {number}"] = list(map(str.__add__, say.numbers(rows["rho"]), marks))
        note = "* p < 0.05 after Holm’s adjustment. A dash marks a descriptor that does not vary."
        caption = "What each axis correlates with (Spearman’s ρ over the sounds)."
        return [ReportTable(self._name("axes"), caption, self.axes, cells, note)]

    def _stress(self) -> ReportTable:
        stress = [fit.stress for fit in self.fits]
        data = pd.DataFrame({"dimensions": range(1, len(stress) + 1), "stress": stress})
        cells = {"Dimensions": list(map(str, data["dimensions"])), "Stress": say.numbers(stress, 3)}
        note = (
            f"Kruskal’s stress-1: 0 is a perfect fit, and {FAIR_STRESS} a fair one. It is low by "
            f"chance with fewer than about {SOUNDS_A_DIMENSION} sounds for each dimension."
        )
        return ReportTable(self._name("stress"), "Stress by dimension.", data, cells, note)

    def _places(self, space: scaling.Space, covariances: Array) -> ReportTable:
        data, cells = pd.DataFrame({"stimulus": self.names}), {"Sound": self.names}
        errors = np.sqrt(np.einsum("sii->is", covariances))
        for number, (axis, error) in enumerate(zip(space.points.T, errors, strict=True), 1):
            data[f"dimension_{number}"], data[f"dimension_{number}_se"] = axis, error
            cells[f"Dimension {number}"] = [
                f"{x} ± {se}" for x, se in zip(say.numbers(axis), say.numbers(error), strict=True)
            ]
        caption = "Each sound’s coordinates, with their standard errors."
        return ReportTable(self._name("space"), caption, data, cells)

    def _matrix(self) -> list[Block]:
        matrix = squareform(self.ratings, checks=False)
        data = pd.DataFrame(matrix, self.names, self.names).rename_axis("").reset_index()
        cells = {"Sound": [f"{number}. {name}" for number, name in enumerate(self.names, 1)]}
        for column in range(min(len(matrix) - 1, MOST_PRINTED)):
            cells[str(column + 1)] = [""] * (column + 1) + say.numbers(matrix[column + 1 :, column])
        note = "The exported table has every column." if len(matrix) > MOST_PRINTED + 1 else ""
        order = np.argsort(self.space.points[:, 0]) if self.space else np.arange(len(matrix))
        np.fill_diagonal(matrix := matrix[np.ix_(order, order)], NAN)
        draw = partial(draw_matrix, names=[self.names[i] for i in order], matrix=matrix)
        caption = "The mean dissimilarity of each pair"
        return [
            Figure(self._name("matrix"), f"{caption}, with like sounds together.", draw, 4.6),
            ReportTable(self._name("matrix"), f"{caption}.", data, cells, note),
        ]


def _square_on_a_phone(canvas: Canvas) -> Axes:
    canvas.set_figheight(min(canvas.get_size_inches()))
    return canvas.subplots()


def draw_map(
    canvas: Canvas, names: list[str], points: Array, covariances: Array, titles: list[str]
) -> None:
    axes = _square_on_a_phone(canvas)
    for point, covariance in zip(points, covariances, strict=True):
        variances, directions = np.linalg.eigh(covariance)
        width, height = 2 * CHI_95 * np.sqrt(np.maximum(variances, 0))
        angle = np.degrees(np.arctan2(*directions[::-1, 0]))
        style: dict[str, Any] = {"color": plots.BLUE, "alpha": 0.12, "linewidth": 0}
        axes.add_patch(Ellipse(point, width, height, angle=angle, **style))
    axes.plot(*points.T, "o", color=plots.BLUE, markersize=4)
    across, up = (
        title.replace(": ", ":\n") if plots.is_narrow(canvas) else title for title in titles
    )
    axes.set(xlabel=across, ylabel=up)
    axes.margins(0.1)
    axes.set_aspect("equal", "datalim")  # distances are the message
    canvas.draw_without_rendering()  # which settles where things are
    _name_points(axes, names, points)


def _name_points(axes: Axes, names: list[str], points: Array) -> None:
    """Above each dot, or else wherever near it covers the fewest dots and earlier names."""
    dots, taken = axes.transData.transform(points), list[Bbox]()

    def covered(text: Text, side: dict[str, Any]) -> int:
        text.set(**side)
        box = text.get_window_extent()
        return 2 * box.count_overlaps(taken) + box.count_contains(dots)

    for name, point in zip(names, points, strict=True):
        text = axes.annotate(plots.short(name, 20), point, (0, 0), textcoords="offset points")
        text.set(fontsize="small", in_layout=False)
        text.set(**min(SIDES, key=partial(covered, text)))
        taken.append(text.get_window_extent())


def draw_matrix(canvas: Canvas, names: list[str], matrix: Array) -> None:
    axes = _square_on_a_phone(canvas)
    axes.set_facecolor("#c9ced8")  # shows where there is no rating
    image = axes.imshow(matrix, "Blues", interpolation="none")
    places = range(0, len(names), -(-len(names) // MOST_PRINTED))
    labels = [plots.short(names[place], 18) for place in places]
    axes.set_xticks(places, labels, rotation=90, fontsize="small")
    axes.set_yticks(places, labels, fontsize="small")
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    canvas.colorbar(image, label="Mean dissimilarity", shrink=0.8).outline.set_visible(False)
