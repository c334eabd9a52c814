"""A bank of single elements chosen for one target, which proposes the next element of a patch."""

import numpy as np

from matcher.search.objective import Objective
from matcher.sound.spectra import FRAME, HOP
from matcher.synth.compiled.fft import HALF, ROW
from matcher.synth.compiled.jacobian import fill_frame_levels
from matcher.synth.compiled.kernel import fill_spectra
from matcher.synth.models import CARRIER, DEPTH, ENVELOPE, FREQUENCY, MODULATOR, Model
from matcher.synth.space import Space

INDICES = 20  # 0.4 apart, well within the width of a Bessel function's lobe
POOL = 4  # smoothed spectra lose little when this many bins are summed
CONTOURS = 512  # random envelopes, enough for one to lie near any ADSR
DARING = 0.3  # how far chance may promote a less promising proposal
HEADROOM = 2  # a shaped amplitude starts with room to grow


class Bank:
    """The spectra of each pair of carrier and modulator frequencies, at evenly spaced indices.

    One matrix product against a residual gives `fits`: for every entry and frame, how much of the
    residual the entry explains. Envelopes are read from those, by trying a stock of contours.
    """

    def __init__(self, objective: Objective, pairs: np.ndarray, rng: np.random.Generator) -> None:
        self.objective = objective
        self.pairs = pairs / objective.space.highest
        batches = np.array_split(self.pairs, 1 + len(pairs) // 64)
        spectra = np.concatenate([_spectra(objective, batch) for batch in batches])
        self.norms = np.linalg.norm(spectra, axis=-1) + np.float32(1e-3)
        self.entries = (spectra / self.norms[..., None]).reshape(-1, spectra.shape[-1])
        self.oscillators = _varied_oscillators(objective.space, rng)
        self.contours = _contours(objective, self.oscillators)
        # Which of a pair's entries each oscillator, as a modulator, passes through in each frame.
        indices = self.contours * self.oscillators[:, DEPTH, None]
        self.paths = np.rint(indices * (INDICES - 1)).astype(np.intp)

    def propose(
        self, residual: np.ndarray, count: int, among: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Up to `count` elements, from the first `among` pairs, that explain much of a residual."""
        daring, frames = DARING * rng.random(), np.arange(len(residual))
        relative = _pooled(residual) / self.objective.scales[:, None].astype(np.float32)
        fits = np.maximum(self.entries[: among * INDICES] @ relative.T, 0)
        fits = fits.reshape(-1, INDICES, len(frames))
        promise = np.square(fits.max(axis=1)).sum(axis=1)
        chosen = np.argsort(-promise * np.exp(daring * rng.gumbel(size=len(promise))))[:count]

        squares = np.square(np.moveaxis(fits[chosen], 0, 2), order="C")
        explained = squares[self.paths.T, frames[:, None]].sum(axis=0)
        modulators = np.argmax(explained * (1 + daring / 5 * rng.random(explained.shape)), axis=0)
        entries = chosen[:, None], self.paths[modulators]
        norms = self.norms[entries] / self.objective.scales
        carriers = self._carriers(fits[*entries, frames], norms)

        elements = np.stack([carriers, self.oscillators[modulators]], axis=1)
        elements[..., FREQUENCY] = self.pairs[chosen]
        return elements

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
            overlaps = (fits * norms) @ self.contours.T
            sizes = norms**2 @ self.contours.T**2 + 1e-30
            rows, best = np.arange(len(fits)), np.argmax(overlaps**2 / sizes, axis=1)
            carriers[:, DEPTH] = overlaps[rows, best] / sizes[rows, best]
            carriers[:, ENVELOPE] = self.oscillators[best, ENVELOPE]
        return np.minimum(carriers, 1)


def _spectra(objective: Objective, pairs: np.ndarray) -> np.ndarray:
    """Pooled spectra of steady elements, by pair and index."""
    points = np.ones((len(pairs), INDICES, 2, 2))
    points[..., FREQUENCY] = pairs[:, None]
    points[..., MODULATOR, DEPTH] = np.linspace(0, 1, INDICES)
    space = Space(Model("static", 1), FRAME, objective.space.fundamental)
    voices = space.voices(points.reshape(-1, 1, 2, 2))
    spectra = np.empty((len(pairs) * INDICES, 1, ROW), np.float32)
    fill_spectra(voices, np.zeros(1, np.int64), objective.weights, spectra)
    return _pooled(spectra).reshape(len(pairs), INDICES, -1)


def _pooled(spectra: np.ndarray) -> np.ndarray:
    return np.sum([spectra[..., i:HALF:POOL] for i in range(POOL)], axis=0) / np.float32(POOL**0.5)


def _varied_oscillators(space: Space, rng: np.random.Generator) -> np.ndarray:
    """Depths and envelopes for a proposal to choose among."""
    if space.model.kind == "static":
        return np.linspace(0, 1, INDICES)[:, None] * [0, 1]
    oscillators = rng.random((CONTOURS, space.model.width))
    if space.model.kind == "shaped":
        # Gentle arcs about a level, since neighbouring breakpoints should start in one valley.
        along = np.linspace(-1, 1, len(space.times))
        tilt, bow = rng.normal(0, 0.15, (2, CONTOURS, 1))
        arcs = rng.random((CONTOURS, 1)) * (1 + tilt * along + bow * along**2)
        oscillators[:, DEPTH], oscillators[:, ENVELOPE] = 1, arcs.clip(0.01, 1)
    return oscillators


def _contours(objective: Objective, oscillators: np.ndarray) -> np.ndarray:
    """The level of each oscillator's envelope in each frame, whatever its depth."""
    points = np.repeat(oscillators[:, None, None], 2, axis=2)
    points[..., DEPTH] = 1
    _, times, levels = objective.space.voices(points)
    contours = np.empty((len(oscillators), len(objective.starts)))
    for i, contour in enumerate(contours):
        fill_frame_levels(times[i, 0, CARRIER], levels[i, 0, CARRIER], objective.starts, contour)
    return contours
