import copy
import json

import numpy as np
import pytest
from pydantic import ValidationError

from matcher.common.errors import SettingError
from matcher.synth.models import Model
from matcher.synth.patch import Patch
from matcher.synth.rendering import random_patch

ADSR = {"attack": 0.1, "decay": 0.2, "sustain": 0.6, "release": 0.2}
ELEMENT = {"carrier": 1.5, "modulator": 3.0, "amplitude": 0.8, "index": 2.2}
DYNAMIC = {
    "model": "dynamic-1",
    "fundamental": 440.0,
    "samples": 88200,
    "gain": 0.21,
    "elements": [ELEMENT | {"amplitude_envelope": ADSR, "index_envelope": ADSR}],
}


def test_dimensions_are_those_of_the_thesis():
    names = [f"{kind}-{count}" for kind in ("static", "dynamic") for count in (1, 2, 3)]
    assert [Model.parse(name).dimensions for name in names] == [4, 8, 12, 12, 24, 36]
    assert Model.parse(" Dynamic-2").oscillators() == ([0, 1, 2, 3, 4, 5], [6, 7, 8, 9, 10, 11])


@pytest.mark.parametrize("name", ["static", "static-0", "static-9", "wobbly-2", "dynamic-1.5", 3])
def test_unknown_models_are_refused(name):
    with pytest.raises(SettingError, match="N from 1 to 8"):
        Model.parse(name)


def test_the_documented_json_is_written_as_it_was_read():
    assert json.loads(Patch.model_validate(DYNAMIC).model_dump_json()) == DYNAMIC


def test_a_static_patch_is_written_without_envelopes():
    assert Patch(model="static-1", samples=9, elements=[ELEMENT]).model_dump()["elements"] == [
        ELEMENT
    ]


@pytest.mark.parametrize("model", ["static-2", "dynamic-3", "shaped-8"])
def test_json_loses_nothing(model):
    patch = random_patch(model, np.random.default_rng(1))
    assert Patch.model_validate_json(patch.model_dump_json()) == patch


@pytest.mark.parametrize(
    ("patch", "element", "cause"),
    [
        ({"model": "dynamic-2"}, {}, "needs 2 elements, not 1"),
        ({"model": "static-1"}, {}, "has no envelopes"),
        ({"model": "shaped-1"}, {}, "times and levels"),
        ({"samples": 10**10}, {}, "less than or equal"),
        ({"gain": float("nan")}, {}, "finite"),
        ({}, {"index_envelope": None}, "needs both envelopes"),
        ({}, {"index_envelope": ADSR | {"attack": 0.7}}, "add up to at most 1"),
        ({}, {"index_envelope": {"times": [0, 1], "levels": [1]}}, "2 times but 1 levels"),
        ({}, {"index_envelope": {"times": [0, 0.6, 0.4, 1], "levels": [1] * 4}}, "must rise"),
        ({}, {"carier": 1}, "Extra inputs"),
    ],
)
def test_impossible_patches_are_refused(patch, element, cause):
    data = copy.deepcopy(DYNAMIC) | patch
    data["elements"][0] |= element
    with pytest.raises(ValidationError, match=cause):
        Patch.model_validate(data)
