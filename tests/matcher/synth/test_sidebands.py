import numpy as np
import pytest

from matcher.search.matching import make_objective
from matcher.search.pursuit.outline import survey_target
from matcher.search.settings import Search
from matcher.synth.compiled.sidebands import AMPLITUDE, INDEX, ROWS, fit_sidebands
from matcher.synth.compiled.vectors import LANES, aligned

RADIANS = 2 * np.pi * np.arange(44100) / 44100


@pytest.mark.parametrize(
    ("carrier", "modulator", "index"),
    [(2000, 730, 1.5), (500, 500, 3), (9000, 610, 9)],
    ids=["inharmonic", "reflected onto itself", "wide"],
)
def test_an_element_is_found_from_its_bands_without_rendering(carrier, modulator, index):
    target = 0.4 * np.sin(carrier * RADIANS + index * np.sin(modulator * RADIANS))
    objective = make_objective(target, Search(model="shaped-1", objective="blended_distance"))
    rows, costs = aligned(1, 1, ROWS, LANES), np.zeros(1)
    rows[0, 0, AMPLITUDE], rows[0, 0, INDEX] = 0.2, index - 0.1
    frequencies, limits = np.array([[[carrier, modulator]]], float), np.full((1, 1), 12.0)
    fit_sidebands(survey_target(objective).outline, frequencies, limits, rows, 300, 0.2, costs)
    np.testing.assert_allclose(rows[0, 0, AMPLITUDE, 3:-3], 0.4, rtol=0.02)
    np.testing.assert_allclose(rows[0, 0, INDEX, 3:-3], index, atol=0.02)
