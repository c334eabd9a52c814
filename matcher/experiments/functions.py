"""The test functions of Mitchell (2010, chapters 4 and 5), their peaks, and how a search is scored.

All are maximised, and take a batch of points. Misprints in the thesis's equations are mended here.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from matcher.evolution.run import Floats

REACH = 0.02  # a solution has found a peak within this share of every parameter's range


@dataclass(frozen=True, eq=False)
class Function:
    name: str
    height: Callable[[Floats], Floats]
    bounds: Floats
    summit: Floats
    """A highest point."""
    peaks: int
    """How many peaks are counted."""
    nearest_peak: Callable[[Floats], Floats]
    total_height: float
    """Of all the peaks."""

    def error(self, x: Floats) -> Floats:
        """What the optimisers minimise. Taken from the summit, low slopes would round to flat."""
        return -self.height(x)

    def gap(self, errors: Floats) -> Floats:
        """How far below the summit points with these errors are."""
        return np.maximum(errors + self.height(self.summit[None]), 0)

    def score(self, solutions: Floats) -> dict[str, float]:
        """The measures of sections 4.3.3 and 5.4.2. Each peak counts once, at its best solution."""
        solutions = solutions[self.error(solutions).argsort()]
        peaks = self.nearest_peak(solutions)
        near = (np.abs(solutions - peaks) <= REACH * np.ptp(self.bounds, axis=1)).all(axis=1)
        found, first = np.unique(peaks[near], axis=0, return_index=True)
        heights = self.height(solutions[near][first])
        return {
            "global": float((self.gap(self.error(found)) < 1e-6).any()),
            "total": float(len(found) == self.peaks),
            "optima": len(found),
            "basins": len(np.unique(peaks, axis=0)),
            "peak_ratio": heights.sum() / self.total_height,  # eq. 4.13
            "peak_sum": heights.sum(),
        }


def _listed(
    name: str, height: Callable[[Floats], Floats], bounds: ArrayLike, peaks: ArrayLike
) -> Function:
    """A function whose few peaks can be written down."""
    points = np.array(peaks, dtype=float)
    heights = height(points)

    def nearest(x: Floats) -> Floats:
        return points[np.linalg.norm(x[:, None] - points, axis=2).argmin(axis=1)]

    box, summit = np.array(bounds, dtype=float), points[heights.argmax()]
    return Function(name, height, box, summit, len(points), nearest, heights.sum())


def _nearest_on_grid(x: Floats, axis: Floats) -> Floats:
    return axis[np.abs(x[..., None] - axis).argmin(axis=-1)]


def _multimodal(x: Floats) -> Floats:
    # Eq. 4.11 prints the decay as 4. The heights in tables 4.7, 5.3 and 5.4 need 4 log10(2).
    envelope = np.exp(-4 * np.log10(2) * ((x - 0.0667) / 0.8) ** 2)
    return np.prod(np.square(np.sin(5.1 * np.pi * x + 0.5)) ** 3 * envelope, axis=1)


def multimodal(n: int = 2) -> Function:
    """Eq. 4.11: five ever lower peaks an axis. The rise at x = 1 is not counted."""
    axis = np.array([0.066832, 0.262433, 0.458033, 0.653634, 0.849235])
    total = _multimodal(axis[:, None]).sum() ** n
    bounds, nearest = np.tile([0.0, 1.0], (n, 1)), partial(_nearest_on_grid, axis=axis)
    name = "multimodal" if n == 2 else f"multimodal-{n}"
    return Function(name, _multimodal, bounds, np.full(n, axis[0]), 5**n, nearest, total)


def sine(n: int = 2) -> Function:
    """Eq. 4.16: two equal peaks an axis."""

    def height(x: Floats) -> Floats:
        return np.mean(np.sin(5 * np.pi * x) ** 6, axis=1)

    bounds = np.tile([0.0, 0.4], (n, 1))
    nearest = partial(_nearest_on_grid, axis=np.array([0.1, 0.3]))
    return Function(f"sine-{n}", height, bounds, np.full(n, 0.1), 2**n, nearest, 2**n)


def langermann() -> Function:
    """Eq. 4.12, with ten centres. Its local peaks lie on rings, so only the highest is counted."""
    centres = np.array([
        (9.681, 0.667), (9.400, 2.041), (8.025, 9.152), (2.196, 0.415), (8.074, 8.777),
        (7.650, 5.658), (1.256, 3.605), (8.314, 2.261), (0.226, 8.858), (7.305, 2.228),
    ])  # fmt: skip
    weights = np.array([0.806, 0.517, 1.5, 0.908, 0.965, 0.669, 0.524, 0.902, 0.531, 0.876])

    def height(x: Floats) -> Floats:
        d = np.square(x[:, None] - centres).sum(axis=2)
        return (np.exp(-d / np.pi) * np.cos(np.pi * d)) @ weights

    return _listed("langermann", height, [(0, 10)] * 2, [(8.065498, 9.038205)])


def mtq(broad_height: float = 50, name: str = "mtq") -> Function:
    """The maximum of two quadratics (table 4.1): a broad low peak, and a narrow high one."""

    def height(x: Floats) -> Floats:
        broad = broad_height * (1 - 16 * np.square(x - 0.75).sum(axis=1) / 1.6)
        narrow = 150 * (1 - 16 * np.square(x - 0.25).sum(axis=1) * 32)
        return np.maximum(broad, narrow)

    return _listed(name, height, [(0, 1)] * 2, [(0.25, 0.25), (0.75, 0.75)])


def mtq2() -> Function:
    """MTQ with its broad peak nearly as high as its narrow one (section 5.4.3)."""
    return mtq(125, "mtq2")


def himmelblau() -> Function:
    """Eq. 4.14: four equal peaks."""

    def height(points: Floats) -> Floats:
        x, y = points.T
        return 200 - (x**2 + y - 11) ** 2 - (x + y**2 - 7) ** 2

    peaks = [(3, 2), (-2.805118, 3.131313), (-3.779310, -3.283186), (3.584428, -1.848127)]
    return _listed("himmelblau", height, [(-5, 5)] * 2, peaks)


def waves() -> Function:
    """Eq. 4.15: ten uneven peaks, four of them on the boundary."""

    def height(points: Floats) -> Floats:
        x, y = points.T
        swell = 4.7 * np.cos(3 * x - y**2 * (2 + x)) * np.sin(2.5 * np.pi * x)
        return (0.3 * x) ** 3 - (y**2 - 4.5 * y**2) * x * y - swell

    peaks = [
        (-0.605689, -1.177562), (1.2, 1.2), (0.617713, 0.894277), (0.208297, 1.2), (0.878926, 1.2),
        (1.006280, 0), (-0.172694, 0), (0.586504, -0.776704), (-0.609362, 0.807224),
        (0.161838, -1.2),
    ]  # fmt: skip
    return _listed("waves", height, [(-0.9, 1.2), (-1.2, 1.2)], peaks)
