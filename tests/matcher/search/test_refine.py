import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from matcher.search.objective import Objective
from matcher.search.pursuit.partials import find_partials, sideband_pairs
from matcher.search.pursuit.refine import Refiner
from matcher.synth.models import FREQUENCY, Model
from matcher.synth.rendering import render
from matcher.synth.space import Space


def contrived(model, frames, rng):
    """An objective, and the unfolded point at which it is zero."""
    model = Model.parse(model)
    space, point = Space(model, 44100), rng.uniform(0.2, 0.8, model.dimensions)
    objective = Objective(render(space.patch(point)), model, frames=frames)
    objective.space = space
    return objective, space.unfold(point[None])


def test_exact_derivatives_converge_quadratically():
    rng = np.random.default_rng(0)
    objective, truth = contrived("static-3", 1, rng)
    refiner = Refiner(objective)
    start = refiner.measure(truth + rng.normal(size=truth.shape) * [1e-4, 0.02])
    end = refiner.refine(start, 6, leeway=np.inf)
    assert start.errors[0] > 0.05
    np.testing.assert_allclose(end.points, truth, atol=1e-5)


@pytest.mark.parametrize(("model", "frames"), [("dynamic-3", 20), ("shaped-2", "all")])
def test_envelopes_are_recovered_from_nearby(model, frames):
    rng = np.random.default_rng(1)
    objective, truth = contrived(model, frames, rng)
    nearby = truth + rng.normal(0, 0.02, truth.shape)
    nearby[..., FREQUENCY] = truth[..., FREQUENCY]
    refiner = Refiner(objective)
    start = refiner.measure(nearby)
    assert refiner.refine(start, 20).errors[0] < 0.05 * start.errors[0]


@given(
    st.sampled_from(["static-1", "static-8", "dynamic-2", "shaped-1"]),
    st.sampled_from([0, 0.001, np.inf]),
    st.integers(0, 2**32),
)
def test_refining_keeps_to_its_bounds_and_allowance_and_never_loses(model, leeway, seed):
    rng = np.random.default_rng(seed)
    objective, truth = contrived(model, 2, rng)
    refiner = Refiner(objective, allowance=300)
    start = refiner.measure(rng.uniform(-0.2, 1.2, (3, *truth.shape[1:])).clip(0, 1))
    end = refiner.refine(start, 10, leeway=leeway)
    assert (end.errors <= start.errors).all()
    np.testing.assert_allclose(end.errors, objective.errors(end.points))
    assert ((end.points >= 0) & (end.points <= 1)).all()
    assert refiner.spent <= 300
    if leeway < np.inf:
        np.testing.assert_allclose(end.points[..., 0], start.points[..., 0], rtol=leeway * 1.001)


@pytest.mark.parametrize("model", ["static-2", "dynamic-2"])
def test_partials_give_each_elements_frequencies_to_a_twentieth_of_a_hertz(model):
    objective, truth = contrived(model, 1, np.random.default_rng(2))
    pairs, _ = sideband_pairs(find_partials(objective.target), 3520)
    for pair in 3520 * truth[0, ..., FREQUENCY]:
        assert np.abs(pairs[:8] - pair).max(axis=1).min() < 0.05
