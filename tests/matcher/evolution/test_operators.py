"""Each operator against the thesis's definition, worked out the obvious way."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.vq import kmeans2
from scipy.spatial.distance import cdist

from matcher.evolution import optimise
from matcher.evolution.baselines import cross_over, flip_bits, roulette
from matcher.evolution.ccces import exclusive_links
from matcher.evolution.clustering import furthest_points, fuzzy_c_means, k_means
from matcher.evolution.cooperation import every_choice
from matcher.evolution.operators import confine, marry, mutate, recombine, select
from matcher.evolution.population import Families, Population
from matcher.evolution.settings import ESSettings, GASettings

seeds = st.integers(0, 2**32).map(np.random.default_rng)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def numbered(species, errors=None):
    """Individual i has every parameter i and every step size i / 100."""
    x = np.arange(len(species), dtype=float)[:, None].repeat(3, axis=1)
    errors = np.zeros(len(x)) if errors is None else np.array(errors, dtype=float)
    return Population(x, x / 100, errors, np.array(species))


def test_hard_discrete_recombination_stays_in_the_cluster_and_keeps_step_sizes(rng):
    parents = numbered([1, 0, 1, 0, 0])
    offspring = recombine(parents, Families.of_species(parents.species), ESSettings(), rng)
    assert set(offspring.x[offspring.species == 0].ravel()) == {1, 3, 4}
    assert set(offspring.x[offspring.species == 1].ravel()) == {0, 2}
    assert np.ptp(offspring.x, axis=1).max() > 0
    assert np.array_equal(offspring.sigma, offspring.x / 100)


def test_centroid_recombination_puts_offspring_at_their_clusters_mean(rng):
    parents, settings = numbered([1, 0, 1, 0, 0]), ESSettings(recombination="centroid")
    offspring = recombine(parents, Families.of_species(parents.species), settings, rng)
    assert offspring.x[:, 0] == pytest.approx(np.where(offspring.species, 1, 8 / 3))
    assert offspring.sigma == pytest.approx(offspring.x / 100)


def test_fuzzy_recombination_weighs_parents_by_membership(rng):
    shares = np.array([[0.7, 0.2, 0.1], [0.0, 0.4, 0.6]])
    families = Families.of_rows(np.tile(np.arange(3), (2, 1)), shares)
    drawn = families.draw(np.array([0, 1]), 20_000, rng)
    counts = np.array([np.bincount(row, minlength=3) for row in drawn])
    assert counts / 20_000 == pytest.approx(shares, abs=0.015)
    assert families.means(numbered([0, 0, 0]).x)[:, 0] == pytest.approx([0.4, 1.6])


@given(st.integers(1, 12), st.integers(0, 12), seeds)
def test_a_family_is_rho_different_parents(rho, others, rng):
    families = marry(ESSettings(parents=rho + others, mixing=rho), rng)
    assert {len(set(family)) for family in families.members.reshape(len(families), -1)} == {rho}


def at_centre(count, n):
    x = np.full((count, n), 0.5)
    return Population.unevaluated(x, np.full_like(x, 0.01), np.zeros(count, int))


@pytest.mark.parametrize(("damping", "n"), [(None, 4), (25, 25)])
def test_derandomised_mutation_ties_each_step_size_to_the_step_taken(rng, damping, n):
    child = mutate(at_centre(1000, 4), ESSettings(damping=damping), rng)

    def follows_equation_2_15(xi):
        z = (child.x - 0.5) / (xi * 0.01)
        sigma = 0.01 * xi ** (n**-0.5) * np.exp((abs(z) - (2 / np.pi) ** 0.5) / n)
        return np.isclose(child.sigma, sigma).all(axis=1)

    longer, shorter = follows_equation_2_15(1.4), follows_equation_2_15(1 / 1.4)
    assert (longer | shorter).all()
    assert longer.mean() == pytest.approx(0.5, abs=0.05)


def test_log_normal_mutation_has_schwefels_rates_and_moves_by_the_new_step(rng):
    child = mutate(at_centre(20_000, 9), ESSettings(mutation="log-normal"), rng)
    covariance = np.cov(np.log(child.sigma).T)
    assert covariance[0, 1] == pytest.approx(1 / 18, abs=0.005)
    assert covariance[0, 0] == pytest.approx(1 / 18 + 1 / 6, abs=0.01)
    assert ((child.x - 0.5) / child.sigma).std() == pytest.approx(1, abs=0.01)


@given(st.floats(-20, 20))
def test_reflection_bounces_between_the_bounds(x):
    expected = x
    while not 0 <= expected <= 1:
        expected = -expected if expected < 0 else 2 - expected
    assert confine(np.array([x]), "reflect")[0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("selection", "scope", "survivors"),
    [
        ("comma", "global", [1, 2, 3, 4]),
        ("comma", "restricted", [1, 2, 7, 8]),
        ("plus", "global", [0, 1, 2, 3]),
        ("plus", "restricted", [0, 1, 2, 7]),
    ],
)
def test_selection(selection, scope, survivors):
    parents = numbered([0, 0, 1, 1], [10, 11, 0, 12])
    offspring = numbered([0, 1, 0, 1, 0, 1, 0], [4, 9, 1, 7, 3, 8, 2])
    chosen = select(parents, offspring, ESSettings(parents=4, selection=selection), scope)
    assert sorted(chosen.errors) == survivors


def test_one_fifth_rule_shortens_steps_that_always_fail():
    batches = []

    def never_better(x):
        batches.append(x)
        return np.zeros(len(x))

    optimise("mses", never_better, [(0, 1)] * 2, population=5000, step=0.001, generations=7)
    steps = [(batch - batches[0]).std() / 0.001 for batch in batches[1:]]
    assert steps == pytest.approx([1, 1, 0.85, 0.85, 0.85**2, 0.85**2], rel=0.03)


@given(seeds)
def test_each_furthest_point_is_furthest_from_those_before_it(rng):
    x = rng.random((30, 3))
    chosen = furthest_points(x, 6, rng)
    assert [cdist(x[chosen[:i]], x).min(axis=0).argmax() for i in range(1, 6)] == list(chosen[1:])


@given(seeds)
def test_k_means_agrees_with_scipy(rng):
    x = rng.random((60, 4))
    start = furthest_points(x, 5, rng)
    assert np.array_equal(k_means(x, start), kmeans2(x, x[start], iter=50, minit="matrix")[1])


def test_fuzzy_c_means_ends_at_a_fixed_point_of_its_equations(rng):
    x = np.vstack([rng.normal(centre, 0.05, (20, 2)) for centre in (0.2, 0.8)])
    u = fuzzy_c_means(x, 2, 2.0, rng)
    distances = cdist([np.average(x, axis=0, weights=row**2) for row in u], x)
    assert u == pytest.approx(1 / ((distances[:, None] / distances) ** 2).sum(axis=1), abs=0.01)
    assert abs(u[0, :20].mean() - u[0, 20:].mean()) > 0.9


def test_linkage_is_exclusive_and_keeps_the_best_link():
    table = np.array([[1, 2, 9], [0, 8, 9], [3, 4, 7]], dtype=float)  # everyone prefers column 0
    combinations = every_choice(3, 2)
    chosen = exclusive_links(combinations, table[tuple(combinations.T)])
    assert combinations[chosen].tolist() == [[1, 0], [0, 1], [2, 2]]


def test_crossover_cuts_the_whole_bit_string_once(rng):
    pool = np.tile([[15, 15, 15], [0, 0, 0]], (200, 1))
    children = cross_over(pool, GASettings(bits=4, crossover_rate=1), rng)
    strings = {"".join(f"{gene:04b}" for gene in child) for child in children[::2]}
    assert strings == {"1" * cut + "0" * (12 - cut) for cut in range(1, 12)}
    assert np.array_equal(cross_over(pool, GASettings(bits=4, crossover_rate=0), rng), pool)


def test_every_bit_flips_at_the_mutation_rate(rng):
    genes = flip_bits(np.zeros((5000, 2), np.int64), GASettings(bits=3, mutation_rate=0.2), rng)
    assert [(genes >> bit & 1).mean() for bit in range(4)] == pytest.approx(
        [0.2] * 3 + [0], abs=0.015
    )


def test_roulette_draws_in_proportion_to_fitness(rng):
    errors = np.tile([1.0, 3.0, 4.0, np.inf], 5000)
    assert np.bincount(roulette(errors, rng) % 4) / 20_000 == pytest.approx([0.75, 0.25], abs=0.01)
