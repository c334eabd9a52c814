"""A bank of single elements chosen for one target, which proposes the next element of a patch."""

import numpy as np

from matcher.search.objective import Objective
from matcher.sound.fourier import ROW
from matcher.sound.kernel import CARRIER, MODULATOR, fill_spectra
from matcher.sound.models import Model
from matcher.sound.slopes import fill_frame_levels
from matcher.sound.space import DEPTH, ENVELOPE, FREQUENCY, Space
from matcher.sound.spectra import FRAME, HOP

INDICES = 20
POOL = 4  # smoothed spectra lose little when this many bins are summed
CONTOURS = 512
DARING = 0.3
HEADROOM = 2


class Bank:
    """The spectra of each pair of carrier and modulator frequencies, at evenly spaced indices.

    One matrix product against a residual says, for every entry and frame, how much of the
    residual the entry explains and at what amplitude. Envelopes are read from those figures.
    """

    def __init__(self, objective: Objective, pairs: np.ndarray, rng: np.random.Generator) -> None:
        self.objective = objective
        self.pairs = pairs / objective.space.highest
        spectra = np.concatenate(
            [self._spectra(some) for some in np.array_split(self.pairs, 1 + len(pairs) // 64)]
        )
        self.norms = np.linalg.norm(spectra, axis=-1) + np.float32(1e-3)
        self.entries = (spectra / self.norms[..., None]).reshape(-1, spectra.shape[-1])
        self.oscillators = _varied_oscillators(objective.space, rng)
        self.contours = _contours(objective, self.oscillators)
        paths = np.rint(self.contours * self.oscillators[:, DEPTH, None] * (INDICES - 1))
        self.paths = paths.astype(np.intp) * len(objective.starts) + np.arange(
            len(objective.starts)
        )

    def propose(
        self, residual: np.ndarray, count: int, rng: np.random.Generator, *, among: int
    ) -> np.ndarray:
        """Up to `count` elements that would explain much of a residual, from the first `among` pairs."""
        daring = DARING * rng.random()
        relative = _pooled(residual) / self.objective.scales[:, None].astype(np.float32)
        fits = np.maximum(self.entries[: among * INDICES] @ relative.T, 0)
        fits = fits.reshape(-1, INDICES, len(relative))
        promise = np.square(fits.max(axis=1)).sum(axis=1)
        ranked = np.argsort(-promise * np.exp(daring * rng.gumbel(size=len(promise))))
        chosen = ranked[:count]
        fits = fits[chosen].reshape(len(chosen), -1)
        explained = self._along_paths(np.square(fits))
        modulators = np.argmax(explained * (1 + 0.2 * daring * rng.random(explained.shape)), axis=1)
        paths = self.paths[modulators]
        norms = self.norms[chosen[:, None], paths // len(relative)] / self.objective.scales
        carriers = self._carriers(np.take_along_axis(fits, paths, axis=1), norms)
        elements = np.stack([carriers, self.oscillators[modulators]], axis=1)
        elements[..., FREQUENCY] = self.pairs[chosen]
        return elements

    def _along_paths(self, values: np.ndarray) -> np.ndarray:
        """Rows of values by index and frame, summed along each modulator's path through them."""
        return np.ascontiguousarray(values.T)[self.paths.T].sum(axis=0).T

    def _spectra(self, pairs: np.ndarray) -> np.ndarray:
        points = np.ones((len(pairs), INDICES, 2, 2))
        points[..., FREQUENCY] = pairs[:, None]
        points[..., MODULATOR, DEPTH] = np.linspace(0, 1, INDICES)
        space = Space(Model("static", 1), FRAME, self.objective.space.fundamental)
        voices = space.voices(points.reshape(-1, 1, 2, 2))
        spectra = np.empty((len(pairs) * INDICES, 1, ROW), np.float32)
        fill_spectra(voices, np.zeros(1, np.int64), self.objective.weights, spectra)
        return _pooled(spectra).reshape(len(pairs), INDICES, -1)

    def _carriers(self, fits: np.ndarray, norms: np.ndarray) -> np.ndarray:
        """For each row, the carrier whose amplitude times `norms` is nearest to `fits`."""
        space = self.objective.space
        carriers = np.zeros((len(fits), space.model.width))
        if space.model.kind == "shaped":
            centres = self.objective.starts + HOP
            levels = np.array([np.interp(space.knots, centres, row) for row in fits / norms])
            carriers[:, DEPTH] = np.minimum(HEADROOM * levels.max(axis=1) + 1e-9, 1)
            carriers[:, ENVELOPE] = levels / carriers[:, DEPTH, None]
        else:
            overlaps, sizes = (
                (fits * norms) @ self.contours.T,
                norms**2 @ self.contours.T**2 + 1e-30,
            )
            rows, best = np.arange(len(fits)), np.argmax(overlaps**2 / sizes, axis=1)
            carriers[:, DEPTH] = overlaps[rows, best] / sizes[rows, best]
            carriers[:, ENVELOPE] = self.oscillators[best, ENVELOPE]
        return np.minimum(carriers, 1)


def _pooled(spectra: np.ndarray) -> np.ndarray:
    return sum(spectra[..., i : ROW - 16 : POOL] for i in range(POOL)) / np.float32(POOL**0.5)


def _varied_oscillators(space: Space, rng: np.random.Generator) -> np.ndarray:
    """Depths and envelopes for a proposal to choose among."""
    if space.model.kind == "static":
        return np.linspace(0, 1, INDICES)[:, None] * [0, 1]
    oscillators = rng.random((CONTOURS, space.model.width))
    if space.model.kind == "shaped":
        # Gentle arcs about a level, since neighbouring breakpoints should start in one valley.
        along = np.linspace(-1, 1, len(space.times))
        level, tilt, bow = rng.random(CONTOURS), *rng.normal(0, 0.15, (2, CONTOURS, 1))
        oscillators[:, DEPTH] = 1
        oscillators[:, ENVELOPE] = (level[:, None] * (1 + tilt * along + bow * along**2)).clip(
            0.01, 1
        )
    return oscillators


def _contours(objective: Objective, oscillators: np.ndarray) -> np.ndarray:
    """The level of each oscillator's envelope in each frame, whatever its depth."""
    points = np.repeat(oscillators[:, None, None], 2, axis=2)
    points[..., DEPTH] = 1
    _, times, levels = objective.space.voices(points)
    contours = np.empty((len(oscillators), len(objective.starts)))
    for rows in zip(times[:, 0, CARRIER], levels[:, 0, CARRIER], contours, strict=True):
        fill_frame_levels(*rows[:2], objective.starts, rows[2])
    return contours
