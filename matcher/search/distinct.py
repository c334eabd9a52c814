"""Telling patches apart by their sound, so that swapped or silent elements make no difference."""

import numpy as np

from matcher.search.objective import Objective

APART = 0.05
"""Patches are distinct if their spectra differ by this much, in the units of the error."""


def distinct(
    objective: Objective, unfolded: np.ndarray, count: int, apart: float = APART
) -> list[int]:
    """The places of up to `count` patches, passing over any that sounds like an earlier one."""
    places: list[int] = []
    heard = objective.sketch(32)
    spectra = np.empty((min(count, len(unfolded)), *heard.wanted.shape), dtype=np.float32)
    for place in range(len(unfolded)):
        (spectrum,) = heard.spectra(unfolded[place : place + 1])
        gaps = spectra[: len(places)] - spectrum
        distances = np.sqrt(np.einsum("pfk,pfk->pf", gaps, gaps)) / heard.scales
        if (distances.mean(axis=1) >= apart).all():
            spectra[len(places)] = spectrum
            places.append(place)
            if len(places) == count:
                break
    return places
