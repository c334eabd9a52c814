"""What every algorithm promises, through the one interface."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

from matcher.common.errors import MatcherError, SettingError
from matcher.evolution import OPTIMISERS, optimise, optimiser_settings
from matcher.evolution.run import Run

BOX = np.array([(-5.0, 5.0), (0.1, 0.7), (100.0, 300.0)])
CENTRE = np.array([1.0, 0.25, 260.0])
every_algorithm = pytest.mark.parametrize("name", OPTIMISERS)


def bowl(x):
    return np.square((x - CENTRE) / np.ptp(BOX, axis=1)).sum(axis=1)


def small(name):
    return (
        {"parents": 10}
        if "parents" in OPTIMISERS[name].settings.model_fields
        else {"population": 40}
    )


class Recorder:
    def __init__(self, objective=bowl):
        self.objective, self.batches = objective, []

    def __call__(self, x):
        self.batches.append(x.copy())
        return self.objective(x)


@every_algorithm
def test_finds_the_bottom_of_a_bowl(name):
    result = optimise(name, bowl, BOX, generations=100, **small(name))
    assert result.errors[0] < {"random": 5e-3, "ga": 1e-3, "mses": 1e-3}.get(name, 1e-8)


@given(st.sampled_from(list(OPTIMISERS)), st.integers(1, 1500), st.integers(0, 2**32))
def test_the_result_tells_the_truth_at_any_budget(name, budget, seed):
    objective, reports = Recorder(), []
    result = optimise(
        name,
        objective,
        BOX,
        seed=seed,
        budget=budget,
        progress=lambda *report: reports.append(report),
        **small(name),
    )
    seen = np.vstack(objective.batches)
    counts = np.cumsum([len(batch) for batch in objective.batches])
    best = np.minimum.accumulate(bowl(seen))[counts - 1]

    assert result.evaluations == len(seen) == budget
    assert ((BOX[:, 0] <= seen) & (seen <= BOX[:, 1])).all()
    assert result.history.tolist() == np.column_stack([counts, best]).tolist()
    assert reports == [(done, budget, error) for done, error in zip(counts, best, strict=True)]
    assert result.errors.tolist() == sorted(bowl(result.solutions))
    assert result.errors[0] == best[-1]
    assert (pdist(result.solutions / np.ptp(BOX, axis=1), "chebyshev") > 0.00999).all()


@every_algorithm
def test_the_seed_alone_decides_the_result(name):
    first, again, other = (
        optimise(name, bowl, BOX, seed=seed, budget=600, **small(name)) for seed in (3, 3, 4)
    )
    assert np.array_equal(first.solutions, again.solutions)
    assert first.errors[0] != other.errors[0]


# Tables 5.5 and 7.12 to 7.16 of the thesis: settings, parameters, generations, evaluations.
@pytest.mark.parametrize(
    ("name", "settings", "dimensions", "generations", "evaluations"),
    [
        ("es", {"parents": 200}, 4, 50, 70_200),
        ("fces", {"parents": 200}, 4, 50, 70_200),
        ("ces", {"parents": 200}, 4, 50, 70_200),
        ("mses", {"population": 1400}, 4, 49, 70_000),  # the first points count as the 50th
        ("cces1", {"parents": 50}, 4, 50, 70_200),
        ("cces2", {"parents": 50}, 4, 25, 70_200),
        ("cces1", {"parents": 17}, 12, 50, 71_604),
        ("cces1", {"parents": 12}, 2, 50, 8_424),
        ("cces2", {"parents": 12, "generations": 50}, 2, 50, 16_824),
        ("cces-mu", {"parents": 12}, 2, 50, 100_824),
        ("ccces", {"parents": 12, "clusters": 2}, 2, 100, 8_828),  # two generations a round
        ("ccces", {"parents": 12, "clusters": 6}, 2, 100, 12_060),
        ("ccces", {"parents": 50, "groups": 2}, 8, 100, 45_200),
        ("ccces", {"parents": 30, "groups": 3}, 12, 150, 64_206),
    ],
)
def test_generations_cost_what_they_do_in_the_thesis(
    name, settings, dimensions, generations, evaluations
):
    """Step the algorithm itself with no budget in its way, then see that `optimise` agrees."""
    objective = Recorder(lambda x: x.sum(axis=1))
    checked = optimiser_settings(name, settings, dimensions)
    run = Run(objective, np.tile([0.0, 1.0], (dimensions, 1)), 0, 10**9, None)
    search = OPTIMISERS[name].search(run, checked)
    for _ in range(generations + (not name.startswith("cces"))):
        next(search)
    assert sum(map(len, objective.batches)) == evaluations == checked.evaluations(dimensions)


def test_the_search_stops_at_the_generations_or_the_budget_whichever_is_first():
    def spent(**limits):
        return optimise("es", bowl, BOX, parents=2, offspring=10, **limits).evaluations

    assert spent() == 502
    assert spent(budget=900) == 900
    assert spent(generations=3) == spent(generations=3, budget=900) == 32
    assert spent(generations=3, budget=20) == 20


@pytest.mark.parametrize("name", ["es", "ces", "fces", "cces2", "ccces"])
@pytest.mark.parametrize(
    "variant",
    [
        {"selection": "plus"},
        {"recombination": "intermediate"},
        {"mutation": "log-normal"},
        {"step_recombination": "averaged"},
        {"boundary": "clip", "step": 0.9},
    ],
    ids=str,
)
def test_each_operator_changes_the_search_and_still_converges(name, variant):
    usual = optimise(name, bowl, BOX, parents=15)
    varied = optimise(name, bowl, BOX, parents=15, **variant)
    assert usual.errors[0] != varied.errors[0] < 1e-4


@pytest.mark.parametrize("mixing", [1, 2, 7])
def test_es_converges_with_any_number_of_parents_to_a_child(mixing):
    assert optimise("es", bowl, BOX, parents=10, mixing=mixing).errors[0] < 1e-6


@every_algorithm
@pytest.mark.parametrize("value", [0.0, np.nan, np.inf])
@pytest.mark.filterwarnings("error")
def test_a_flat_or_undefined_landscape_does_no_harm(name, value):
    result = optimise(name, lambda x: np.full(len(x), value), [(0, 1)], budget=900, **small(name))
    assert result.evaluations == 900
    assert np.isfinite(result.solutions).all()


@every_algorithm
def test_undefined_points_count_as_the_worst(name):
    def holed(x):
        return np.where(x[:, 0] < 0, np.nan, bowl(x))

    assert optimise(name, holed, BOX, **small(name)).errors[0] < 0.01


@pytest.mark.parametrize("name", ["ces", "fces", "ccces"])
@pytest.mark.filterwarnings("error")
def test_clustering_survives_a_population_of_equal_points(name):
    """Clipping piles everyone into one corner."""
    result = optimise(name, lambda x: x.sum(axis=1), [(0, 1)] * 2, parents=20, boundary="clip")
    assert result.solutions[0].tolist() == [0, 0]


def test_an_objective_may_overwrite_its_argument():
    def vandal(x):
        errors = bowl(x)
        x[:] = 0
        return errors

    spoilt, clean = (optimise("ces", f, BOX, parents=10) for f in (vandal, bowl))
    assert np.array_equal(spoilt.solutions, clean.solutions)


def test_cooperation_changes_only_one_group_at_a_time():
    objective = Recorder()
    optimise("cces1", objective, BOX, parents=3, groups=[[2, 0], [1]], generations=1)
    varying = [np.ptp(batch, axis=0) > 0 for batch in objective.batches[2:]]
    assert np.array_equal(varying, [[True, False, True], [False, True, False]])


def test_complete_collaboration_meets_every_pair_of_other_parents():
    objective = Recorder()
    optimise("cces-mu", objective, BOX, parents=3, offspring=5, groups=3, generations=1)
    batch = objective.batches[3]
    assert [len(np.unique(column)) for column in batch.T] == [5, 3, 3]
    assert len(np.unique(batch, axis=0)) == 45


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("cez", {}, "no algorithm 'cez'; did you mean 'ces'"),
        ("ces", {"cluster": 3}, "cluster: unknown setting; did you mean 'clusters'"),
        ("random", {"step": 0.1}, "choose from generations, population"),
        ("es", {"parents": 0}, "parents: should be at least 1, not 0"),
        ("es", {"parents": 2.5}, "parents: should be a whole number, not 2.5"),
        ("es", {"step": float("nan")}, "step: should be a finite number"),
        ("es", {"selection": "best"}, "'comma' or 'plus'"),
        ("es", {"parents": 20, "offspring": 10}, "cannot choose 20 parents from 10 offspring"),
        ("es", {"parents": 5, "mixing": 6}, r"mixing: cannot exceed parents \(5\)"),
        ("ccces", {"parents": 5, "clusters": 6}, r"clusters: cannot exceed parents \(5\)"),
        ("ccces", {"groups": [[0, 1], [1, 2]]}, "0 to 2 exactly once"),
        ("cces1", {"groups": [[0, 1, 2], []]}, "no group empty"),
        ("cces1", {"groups": 4}, "3 parameters cannot make 4 groups"),
        ("ccces", {"parents": 5000}, "one generation would hold more than"),
        ("cces-mu", {"parents": 500, "groups": 3}, "one generation would hold more than"),
        ("es", {"budget": 0}, "budget must be"),
        ("es", {"seed": -1}, "seed must be"),
    ],
)
def test_a_misspelt_or_impossible_setting_is_refused(name, settings, message):
    with pytest.raises(SettingError, match=message):
        optimise(name, bowl, BOX, **settings)


def test_a_choice_is_taken_in_any_letter_case():
    plain = optimise("es", bowl, BOX, selection="plus", generations=2)
    typed = optimise("ES", bowl, BOX, selection="Plus", generations=2)
    assert np.array_equal(plain.solutions, typed.solutions)


@pytest.mark.parametrize("bounds", [[], [0, 1], [(1, 1)], [(2, 1)], [(0, np.inf)], [(0, 1), (0,)]])
def test_bad_bounds_are_refused(bounds):
    with pytest.raises(SettingError, match="bounds"):
        optimise("es", bowl, bounds)


def test_an_objective_that_is_not_batched_is_refused():
    with pytest.raises(MatcherError, match="one error for each row"):
        optimise("es", np.sum, BOX)


def test_the_package_stands_alone():
    code = "import sys, matcher.evolution; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    ours = {name.split(".")[1] for name in loaded if name.startswith("matcher.")}
    assert ours == {"common", "evolution"}
    assert not {"scipy", "numba", "pandas"} & set(loaded)


@every_algorithm
def test_the_manual_names_every_setting(name):
    manual = (Path(__file__).parents[3] / "docs" / "algorithms.md").read_text(encoding="utf-8")
    words = [name, *OPTIMISERS[name].settings.model_fields]
    assert [word for word in words if f"`{word}`" not in manual] == []
