"""The thesis's listening tests and three public ones, against figures computed in R."""

import json

import pandas as pd
import pytest

from evalapp.reports import build_report, export_bytes, read_results
from matcher.common.tables import TableError
from tests.panels import report_on


def exactly(value):
    return None if value is None else pytest.approx(value, abs=1e-9)


def values(report):
    return json.loads(export_bytes(report, "report.json"))


def part_of(path, **options):
    return values(build_report(read_results(path), **options))["parts"][0]


@pytest.fixture(scope="module")
def thesis(shared):
    return json.loads((shared / "thesis/expected.json").read_text())


@pytest.fixture(scope="module")
def public(shared):
    return json.loads((shared / "public-results/expected.json").read_text())


def test_every_cell_of_the_thesiss_rankings(shared, thesis):
    part = part_of(shared / "thesis/ranking.csv")
    assert (part["method"], part["metric"]) == ("ranking", "relative_spectral_error")
    for name, expected in thesis["ranking"]["trials"].items():
        trial = part["trials"][name]
        for key in ("alpha", "kendall_w", "mean_rho"):
            assert trial[key] == exactly(expected[key])
        assert trial["alpha_ci"] == exactly(expected["alpha_ci95_feldt"])
        ceiling = [expected["noise_ceiling_lower_loo"], expected["noise_ceiling_upper"]]
        assert trial["noise_ceiling"] == exactly(ceiling)
        assert trial["listeners"] == {
            listener: {"rho": exactly(cell["rho"]), "p": exactly(cell["p_exact_two_sided"])}
            for listener, cell in expected["listeners"].items()
        }


def assert_stimuli(part, expected):
    for name, stimulus in expected.items():
        got = part["stimuli"][name]
        for key in ("n", "listeners", "mean", "sd", "median"):
            assert got[key] == exactly(stimulus[key])
        assert [got["panel_low"], got["panel_high"]] == exactly(stimulus["ci95_listener_means"])


def test_the_codec_study_loses_two_listeners_to_screening(shared, public):
    found = values(build_report(read_results(shared / "public-results/codec-mushra-long.csv")))
    assert list(found["participants"]["excluded"]) == ["P06", "P17"]
    assert "hidden reference below 90 in 2 of 8" in found["participants"]["excluded"]["P17"]
    assert found["parts"][0]["method"] == "mushra"
    assert round(found["parts"][0]["stimuli"]["AudioDec"]["mean"], 2) == 66.71
    assert_stimuli(found["parts"][0], public["codec"]["screened"])
    unscreened = public["codec"]["unscreened"]["AudioDec"]["mean"]
    assert found["parts"][0]["exclusion_effect"]["with_everyone"] == exactly(unscreened)


def test_the_phase_study_in_webmushras_abx_file(shared, public):
    path = shared / "public-results/phase-abx-webmushra.csv"
    with pytest.raises(TableError, match="name one of vp_id, age, gender with --participant"):
        read_results(path)
    conditions = values(build_report(read_results(path, participant="vp_id")))["parts"][0][
        "conditions"
    ]
    names = ("square_a", "square_b", "pnoise", "castanets", "hotelcalifornia")
    assert [conditions[name]["significant_01"] for name in names] == [9, 9, 1, 1, 0]
    for name, expected in public["abx"].items():
        got = conditions[name]
        assert (got["correct"], got["n"]) == (expected["correct"], expected["n"])
        assert [got["share_low"], got["share_high"]] == exactly(expected["pooled_ci95"])
        assert [got["panel_low"], got["panel_high"]] == exactly(expected["ci95_listener_means"])
        p = {listener: each["p"] for listener, each in got["listeners"].items()}
        assert p == exactly(expected["p_greater_by_listener"])


def test_the_timbre_study_on_five_points_without_a_hidden_reference(shared, public, tmp_path):
    path, expected = shared / "public-results/difftransfer-webmushra.csv", public["difftransfer"]
    found = values(build_report(read_results(path)))
    assert (len(found["participants"]["included"]), found["participants"]["excluded"]) == (17, {})
    for name, trial in expected["multi_reliability"].items():
        for key in ("alpha", "kendall_w"):
            assert found["parts"][0]["trials"][name][key] == exactly(trial[key])
    rows = pd.read_csv(path)
    for kind in ("single", "multi"):
        half = report_on(rows[rows["trial_id"].str.endswith(kind)], tmp_path)
        assert_stimuli(values(half)["parts"][0], expected[kind])
