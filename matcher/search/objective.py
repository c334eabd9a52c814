"""Relative spectral error as a function on the unit cube."""

import copy
from typing import Self

import numpy as np

from matcher.errors import SettingError, SoundError
from matcher.search.breakpoints import place_breakpoints
from matcher.sound.fourier import ROW
from matcher.sound.kernel import fill_distances, fill_spectra
from matcher.sound.models import FUNDAMENTAL, RATE, Model
from matcher.sound.patch import Patch
from matcher.sound.space import Space
from matcher.sound.spectra import (
    BINS,
    Frames,
    frame_scales,
    frame_starts,
    smoothed_spectra,
    smoothing_weights,
)


class Objective:
    """The error of a model's patches against a target, on some of its frames.

    Call it with an (n, dimensions) array of points in the unit cube for their n errors. Its stages
    (`spectra`, `frame_errors`) take unfolded points, which may have any number of elements.
    """

    def __init__(
        self,
        target: np.ndarray,
        model: Model | str,
        *,
        frames: Frames,
        window: int = 5,
        fundamental: float = FUNDAMENTAL,
    ) -> None:
        if not 0 < fundamental <= RATE / 2:
            raise SettingError(f"fundamental must be above 0 and at most {RATE // 2} Hz")
        self.target = np.asarray(target, dtype=float)
        if self.target.ndim != 1:
            raise SoundError(f"the target must be mono, but its shape is {self.target.shape}")
        self.model = Model.parse(model)
        self.dimensions = self.model.dimensions
        self.starts = frame_starts(len(self.target), frames)
        self.weights = smoothing_weights(window).astype(np.float32)
        spectra = smoothed_spectra(self.target, frames=frames, window=window)
        self.scales = frame_scales(spectra)
        self.wanted = np.pad(spectra, ((0, 0), (0, ROW - BINS))).astype(np.float32)
        shape = {"times": place_breakpoints(self.target)} if self.model.kind == "shaped" else {}
        self.space = Space(self.model, len(self.target), fundamental, **shape)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        unfolded = self.space.unfold(np.atleast_2d(np.asarray(points, dtype=float)))
        return self.frame_errors(unfolded).mean(axis=1)

    def patch(self, point: np.ndarray) -> Patch:
        """The patch at a point."""
        return self.space.patch(point)

    def spectra(self, unfolded: np.ndarray) -> np.ndarray:
        """Smoothed spectra by patch and frame, padded like the target's in `wanted`."""
        spectra = np.empty((len(unfolded), *self.wanted.shape), dtype=np.float32)
        fill_spectra(self.space.voices(unfolded), self.starts, self.weights, spectra)
        return spectra

    def frame_errors(self, unfolded: np.ndarray) -> np.ndarray:
        """Relative errors by patch and frame."""
        distances = np.empty((len(unfolded), len(self.starts)))
        voices = self.space.voices(unfolded)
        fill_distances(voices, self.starts, self.weights, self.wanted, distances)
        return distances / self.scales

    def at_most(self, count: int) -> Self:
        """This objective on no more than `count` of its frames, evenly spread."""
        if count >= len(self.starts):
            return self
        chosen = (2 * np.arange(count) + 1) * len(self.starts) // (2 * count)
        part = copy.copy(self)
        part.starts, part.scales = self.starts[chosen], self.scales[chosen]
        part.wanted = self.wanted[chosen]
        return part
