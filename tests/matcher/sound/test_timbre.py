import json
import pickle

import numpy as np
import pytest
import soxr
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

import matcher
from benchmarks import timbre as benchmark
from matcher import METRICS, SettingError, measure
from matcher.search.departures import Departures
from matcher.search.ladders import graded_ladder
from matcher.sound.descriptors import describe
from matcher.sound.metrics import find_metric
from matcher.sound.timbre import FACETS, WEIGHTS
from matcher.synth.patch import Element, Patch
from matcher.synth.rendering import render

RATE = 44_100
TIME = np.arange(RATE) / RATE
NOISE = np.random.default_rng(0).normal(size=2 * RATE)
distance = METRICS["timbre_distance"]


def tone(*, tilt=1.0, attack=0.01, decay=1.0, tremolo=0.0):
    wave = sum(np.sin(2 * np.pi * 220 * k * TIME) / k**tilt for k in range(1, 30))
    level = np.minimum(TIME / attack, 1) * np.exp(-decay * TIME) * np.minimum(50 * TIME[::-1], 1)
    return 0.1 * wave * level * (1 + 0.3 * np.sin(2 * np.pi * tremolo * TIME))


TONE = tone()
CHANGES = {
    "noise": lambda x: [x + NOISE[: len(x)] * x.std() / 10 ** (db / 20) for db in (50, 35, 20, 5)],
    "low-pass": lambda x: [
        signal.sosfilt(signal.butter(4, hertz, fs=RATE, output="sos"), x)
        for hertz in (8000, 4000, 2000, 1000)
    ],
    "detuning": lambda x: [
        soxr.resample(x, RATE * 2 ** (cents / 1200), RATE) for cents in (5, 20, 100, 400, 1200)
    ],
}


def rises(target, sounds):
    return (np.diff([0, *map(distance.against(target), sounds)]) > 0).all()


@given(st.floats(1e-6, 100), st.integers(0, 30_000), st.integers(0, 30_000))
def test_level_and_silence_around_the_note_make_no_difference(gain, before, after):
    assert distance(TONE, np.pad(gain * TONE, (before, after))) < 1e-4


def test_it_is_the_same_both_ways_for_unequal_lengths():
    short = tone(tilt=2)[:9000]
    assert distance(TONE, short) == pytest.approx(distance(short, TONE))


@pytest.mark.parametrize("change", CHANGES)
def test_it_rises_as_a_tone_is_spoilt(change):
    assert rises(TONE, CHANGES[change](TONE))


@pytest.mark.parametrize("name", ["bassoon-G2.wav", "piano-Fs3.wav", "violin-A5.wav", "snare.flac"])
def test_it_rises_as_a_recording_is_spoilt(shared, name):
    sound = matcher.as_mono(*matcher.read_sound(shared / "recordings" / name))[:RATE]
    assert [name for name, change in CHANGES.items() if not rises(sound, change(sound))] == []


def test_it_rises_in_every_direction_of_a_ladder_and_along_a_ladder_that_it_grades():
    element = Element(carrier=1, modulator=1, amplitude=0.5, index=1)
    patch = Patch(model="static-1", fundamental=220, samples=RATE // 4, elements=[element])
    rng = np.random.default_rng(0)
    space = Departures(render(patch), patch, rng)
    for place in range(len(space.directions)):
        assert rises(space.target, [space.sound({place: x}) for x in (0.03, 0.12, 0.27, 0.45)])
    metric = find_metric("timbre_distance")
    ladder = graded_ladder(None, patch, metric, 5, rng=rng, report=float)
    assert rises(space.target, [render(rung.patch) for rung in ladder])


@pytest.mark.parametrize(
    ("sound", "leading"),
    [
        (tone(tilt=2.5), "facet_envelope"),
        (tone(attack=0.15), "facet_attack"),
        (tone(tremolo=12), "facet_fluctuation"),
        (tone(tremolo=40), "facet_modulation"),
        (TONE + 0.003 * NOISE[:RATE] * np.exp(-TIME), "facet_noisiness"),
        (soxr.resample(TONE, RATE * 1.03, RATE), "facet_partials"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_change_shows_in_the_facet_that_is_named_for_it(sound, leading):
    facets = measure(TONE, sound, [], facets=True)
    assert leading in sorted(facets, key=facets.get)[-2:]


@pytest.mark.parametrize(
    ("name", "more"),
    [
        ("spectral_centroid", tone(tilt=0.5)),
        ("attack_time", tone(attack=0.1)),
        ("temporal_centroid", tone(decay=0)),
        ("fluctuation", tone(tremolo=12)),
        ("noisiness", TONE + 0.01 * NOISE[:RATE]),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_descriptor_grows_with_what_it_describes(name, more):
    assert describe(more)[name] > describe(TONE)[name]


def test_it_is_the_weighted_sum_of_the_recorded_facets():
    values = measure(TONE, tone(tilt=2, decay=4), facets=True)
    total = sum(weight * values[name] for name, weight in WEIGHTS.items())
    assert values["timbre_distance"] == pytest.approx(total, abs=1e-5)


def test_the_benchmark_gives_the_shipped_weights_and_the_manual_s_figure(shared):
    studies = benchmark.read_studies(shared / "timbre")
    scales, weights = benchmark.fit(studies)
    assert scales == pytest.approx([facet.scale for facet in FACETS.values()], rel=0.006)
    assert weights == pytest.approx(list(WEIGHTS.values()), abs=0.001)
    assert benchmark.overall(benchmark.held_out(studies)) >= 0.76


def test_a_file_of_weights_is_a_metric_that_needs_the_file_no_more(tmp_path):
    path = tmp_path / "Our panel.JSON"
    path.write_text(json.dumps({"weights": {"Attack": 0.75, "facet_envelope": 0.25}}))
    metric = pickle.loads(pickle.dumps(find_metric(path.name, folder=tmp_path)))
    assert {metric} == {find_metric(path)}
    path.write_text(json.dumps({"weights": {"attack": 1}}))
    assert find_metric(path).version != metric.version
    path.unlink()
    values = measure(TONE, tone(tilt=2, attack=0.1), [metric], facets=True)
    expected = 0.75 * values["facet_attack"] + 0.25 * values["facet_envelope"]
    assert values["our_panel"] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"weights": {"atack": 1}}', "there is no facet 'atack'; did you mean 'attack'"),
        ('{"weights": {"attack": -1}}', "weights.attack: should be at least 0"),
        ('{"weights": {"attack": 0}}', "at least one weight must be above 0"),
        ('{"weights": {"attack": NaN}}', "weights.attack"),
        ('{"model": "static-1"}', "not a fitted metric"),
        ("weights = 1", "not valid JSON"),
    ],
)
def test_a_faulty_file_is_explained(tmp_path, text, message):
    (tmp_path / "ours.json").write_text(text)
    with pytest.raises(SettingError, match=f"ours.json.*{message}"):
        find_metric("ours.json", folder=tmp_path)
