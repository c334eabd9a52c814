"""Telling patches apart by their sound, so that swapped or silent elements make no difference."""

from collections.abc import Iterable

import numpy as np

APART = 0.05
"""Patches are distinct if their spectra differ by this much, in the units of the error."""


def distinct(
    spectra: Iterable[np.ndarray], scales: np.ndarray, count: int, apart: float = APART
) -> list[int]:
    """The places of up to `count` spectra, passing over any that sounds like an earlier one."""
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
