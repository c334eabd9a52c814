"""Relative spectral error as a function on the unit cube, rendering only the frames it needs."""

import copy
from collections.abc import Iterable
from functools import cached_property
from typing import Self

import numpy as np

from matcher.common.errors import SettingError, SoundError
from matcher.search.breakpoints import place_breakpoints
from matcher.sound import RATE
from matcher.sound.spectra import (
    BINS,
    HOP,
    Frames,
    frame_scales,
    frame_starts,
    smoothed_spectra,
    smoothing_weights,
)
from matcher.synth.compiled.fft import ROW
from matcher.synth.compiled.kernel import fill_errors, fill_spectra
from matcher.synth.models import FUNDAMENTAL, Model
from matcher.synth.patch import Patch
from matcher.synth.space import Space

APART = 0.05  # patches are distinct if their spectra differ by this much, in the error's units


def check_target(target: np.ndarray) -> np.ndarray:
    target = np.asarray(target, dtype=float)
    if target.ndim != 1:
        raise SoundError(f"the target must be mono, but its shape is {target.shape}")
    return target


class Objective:
    """The error of a model's patches against a target, on some of its frames.

    Call it with an (n, dimensions) array of points in the unit cube for their n errors. Its stages
    (`spectra`, `errors`) take unfolded points, which may have any number of elements.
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
        self.target = check_target(target)
        self.model = Model.parse(model)
        self.dimensions = self.model.dimensions
        self.error = frames, window
        self.starts = frame_starts(len(self.target), frames)
        self.frames_each = len(self.starts)
        self.weights = smoothing_weights(window).astype(np.float32)
        spectra = smoothed_spectra(self.target, frames=frames, window=window)
        self.scales = frame_scales(spectra)
        self.wanted = np.pad(spectra, ((0, 0), (0, ROW - BINS))).astype(np.float32)
        shape = {"times": self.changes} if self.model.kind == "shaped" else {}
        self.space = Space(self.model, len(self.target), fundamental, **shape)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return self.errors(self.space.unfold(np.atleast_2d(points)))

    @cached_property
    def changes(self) -> np.ndarray:
        """Times, as fractions of the length, that crowd where the target changes."""
        return place_breakpoints(self.target)

    def patch(self, point: np.ndarray) -> Patch:
        """The patch at a point."""
        return self.space.patch(point)

    def spectra(self, unfolded: np.ndarray) -> np.ndarray:
        """Smoothed spectra by patch and frame, padded like the target's in `wanted`."""
        spectra = np.empty((len(unfolded), *self.wanted.shape), dtype=np.float32)
        fill_spectra(self.space.voices(unfolded), self.starts, self.weights, spectra)
        return spectra

    def errors(self, unfolded: np.ndarray) -> np.ndarray:
        """The error of each patch, from the same spectra but without keeping them."""
        errors = np.empty(len(unfolded))
        voices = self.space.voices(unfolded)
        fill_errors(voices, self.starts, self.weights, self.wanted, self.scales, errors)
        return errors

    def distinct(self, points: np.ndarray, count: int, apart: float = APART) -> list[int]:
        """The places of up to `count` points, unfolded or not, that differ in sound."""
        heard, shape = self.sketch(32), (1, -1, 2, self.model.width)
        spectra = (heard.spectra(point.reshape(shape))[0] for point in points)
        return distinct(spectra, heard.scales, count, apart)

    def sketch(self, count: int) -> Self:
        """This objective on about `count` of its frames, each weighted by those that it stands for.

        Half are spread evenly, and half go where the target changes.
        """
        total = len(self.starts)
        if count >= total:
            return self
        progress = (self.changes + np.linspace(0, 1, len(self.changes))) / 2
        times = np.interp((np.arange(count) + 0.5) / count, progress, self.changes)
        chosen = np.unique(_nearest(self.starts + HOP, times * self.space.samples))
        shares = np.bincount(_nearest(chosen, np.arange(total))) * len(chosen) / total
        part = copy.copy(self)
        part.starts, part.wanted = self.starts[chosen], self.wanted[chosen]
        part.scales = self.scales[chosen] / shares
        return part


def distinct(
    spectra: Iterable[np.ndarray], scales: np.ndarray, count: int, apart: float = APART
) -> list[int]:
    """The places of up to `count` spectra, passing over any that sounds like an earlier one.

    Patches are told apart by sound, so that swapped or silent elements make no difference.
    """
    places: list[int] = []
    for place, spectrum in enumerate(spectra):
        if not places:
            kept = np.empty((count, *spectrum.shape), np.float32)
        gaps = kept[: len(places)] - spectrum
        distances = np.sqrt(np.einsum("pfk,pfk->pf", gaps, gaps)) / scales
        if (distances.mean(axis=1) >= apart).all():
            kept[len(places)] = spectrum
            places.append(place)
            if len(places) == count:
                break
    return places


def _nearest(rising: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.searchsorted((rising[1:] + rising[:-1]) / 2, values)
