from collections import Counter

import pytest

from evalapp.sittings.plans import make_plan
from evalapp.studies.catalogue import contents
from tests.support import new_study, part


@pytest.fixture
def plans(app, tmp_path):
    def make(count, *pages, **settings):
        study = new_study(app, tmp_path, *pages, **settings)
        with app.app_context():
            return [make_plan(contents(study), slot) for slot in range(count)]

    return make


def names(page):
    return tuple(sound.name for sound in page.sounds)


def test_shuffling_is_on_unless_turned_off(plans):
    made = plans(20, {"kind": "ranking", "stimuli": "set"}, sounds={"trials": 4})
    trials = [[page for page in plan if page.role] for plan in made]

    assert set(Counter(plan[0].trial for plan in trials).values()) == {5}
    places = Counter(
        (page.trial, *seat) for plan in trials for page in plan for seat in enumerate(names(page))
    )
    assert len(places) == 4 * 5 * 5
    assert set(places.values()) == {4}


def test_shuffling_can_be_turned_off(plans):
    for plan in plans(3, part(shuffle_trials=False, shuffle_sounds=False)):
        assert [page.trial for page in plan] == ["tone1", "tone2"]
        assert names(plan[0]) == ("match1", "match2", "match3", "match4", "match5")


def test_each_listener_can_hear_10_of_100_trials_evenly_covered(plans):
    sounds = {"trials": 100, "stimuli": 2, "seconds": 0.03}
    made = plans(20, part(trials_per_sitting=10), sounds=sounds)

    assert {len({page.trial for page in plan}) for plan in made} == {10}
    heard = Counter((page.trial, names(page)) for plan in made for page in plan)
    assert len(heard) == 200  # every trial twice, once in each arrangement


def test_blocks_nest_shuffle_and_stay_together(plans):
    first = {"kind": "block", "pages": [{"kind": "text", "name": "a"}, part(trials=["tone1"])]}
    second = part("semantic", trials=["tone2"])
    block = {"kind": "block", "shuffle": True, "pages": [first, second]}
    made = plans(2, {"kind": "consent"}, block, {"kind": "text"}, sounds={"stimuli": 2})

    assert {" ".join(page.step for page in plan) for plan in made} == {
        "consent a ranking semantic semantic text",
        "consent semantic semantic a ranking text",
    }


def test_practice_repeats_and_catch_trials(plans):
    settings = {"practice_trials": ["tone5"], "practice": 1, "repeats": 2, "catch_trials": 1}
    for plan in plans(12, part(**settings), sounds={"trials": 5}):
        assert [page.role for page in plan[:3]] == ["practice", "practice", "main"]
        assert Counter(page.role for page in plan[2:]) == {"main": 4, "repeat": 2, "catch": 1}
        assert [page.number for page in plan[2:]] == [(n, 7) for n in range(1, 8)]
        assert "tone5" not in {page.trial for page in plan[1:]}
        for place, page in enumerate(plan):
            if page.role == "repeat":
                (first,) = [
                    p for p in plan[: place - 1] if (p.role, p.trial) == ("main", page.trial)
                ]
                assert names(first) != names(page)
            if page.role == "catch":  # the closest match could pass for the target, so it goes
                assert sorted(names(page)) == ["match2", "match3", "match4", "match5", "reference"]
                assert page.target in page.sounds


def test_poles_flip_between_sittings_and_never_within_one(plans):
    made = plans(6, part("semantic", flip_poles=True, trials_per_sitting=2), sounds={"trials": 3})
    flips = [{page.extra["flipped"][0] for page in plan} for plan in made]
    assert flips == [{False}, {True}] * 3


@pytest.mark.parametrize(
    ("before", "expected"),
    [
        (["consent"], ["consent", ""]),
        (["volume", "consent"], ["volume", "consent"]),
        (["headphones"], ["", "headphones", "headphones"]),
    ],
)
def test_the_volume_is_set_once_before_any_sound(plans, before, expected):
    (plan,) = plans(1, *({"kind": kind} for kind in before), part(), set_volume=True)
    assert [page.step for page in plan] == [*expected, "ranking", "ranking"]
