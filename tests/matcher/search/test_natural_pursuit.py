import threading

import numpy as np
import pytest
from scipy import signal

from matcher.common.errors import SoundError
from matcher.search.algorithms import ALGORITHMS
from matcher.search.losses import Loss
from matcher.search.matching import find_matches, prepare_target
from matcher.search.pursuit.clicks import click_penalty
from matcher.sound.clicks import TOLERANCE, click_measure
from matcher.sound.metrics import METRICS, measure
from matcher.synth.patch import Patch
from matcher.synth.rendering import random_patch, render

TIME = np.arange(22050) / 44100
RNG = np.random.default_rng(0)
FADE = np.minimum(np.minimum(TIME / 0.02, (0.5 - TIME) / 0.05), 1)


def tone(hertz, harmonics=10):
    phase = 2 * np.pi * np.cumsum(hertz + 0 * TIME) / 44100
    return 0.3 * FADE * sum(np.sin(h * phase + h * h) / h for h in range(1, harmonics + 1))


VIBRATO = 440 * 2 ** (40 * np.sin(2 * np.pi * 6 * TIME) / 1200)
BREATHY = tone(VIBRATO) + FADE * RNG.normal(0, 0.004, len(TIME))


def match(target, **options):
    return find_matches(target, **{"evaluations": 200} | options).matches[0]


def frequency_between(low, high, sound):
    """The instantaneous frequency of the one partial in a band, away from the ends."""
    band = signal.sosfiltfilt(signal.butter(4, [low, high], "band", fs=44100, output="sos"), sound)
    hertz = np.diff(np.unwrap(np.angle(signal.hilbert(band)))) * 44100 / (2 * np.pi)
    return np.convolve(hertz, np.ones(400) / 400, "same")[2000:-4000]


def test_by_default_a_match_keeps_vibrato_and_breath():
    found = find_matches(BREATHY, evaluations=300)
    patch, error = found.matches[0]
    sound = render(patch)
    assert (patch.model, found.objective) == ("natural-6", "blended_distance")
    assert error == pytest.approx(METRICS["blended_distance"](BREATHY, sound), rel=2e-3)
    assert patch.fundamental == pytest.approx(440, rel=0.01) == patch.pitch
    np.testing.assert_allclose(frequency_between(300, 600, sound), VIBRATO[2000:-4001], atol=2)
    wanted, got = (signal.welch(each, nperseg=64)[1][12:28] for each in (BREATHY, sound))
    np.testing.assert_allclose(10 * np.log10(got / wanted), 0, atol=2)
    assert Patch.model_validate_json(patch.model_dump_json()) == patch


def test_each_note_of_a_chord_stays_in_tune():
    target = tone(220, 5) + tone(311.1, 5)
    sound = render(patch := match(target).patch)
    assert METRICS["log_mel_distance"](target, sound) < 3
    assert not any(patch.pitch_curve.cents)
    for hertz in (220, 311.1):
        heard = np.median(frequency_between(0.9 * hertz, 1.1 * hertz, sound))
        assert abs(1200 * np.log2(heard / hertz)) < 4


def test_a_bass_note_is_not_taken_for_noise():
    patch = match(tone(41, 20) * np.exp(-4 * TIME)).patch
    sound, elements = render(patch), render(patch.model_copy(update={"noise": None}))
    assert patch.pitch == pytest.approx(41, rel=0.005)
    assert (sound - elements).std() < 0.2 * sound.std()


def test_a_drum_keeps_its_falling_pitch():
    hertz = 50 + 110 * np.exp(-TIME / 0.08)
    sound = render(match(tone(hertz, 1) * np.exp(-6 * TIME)).patch)
    np.testing.assert_allclose(frequency_between(25, 250, sound), hertz[2000:-4001], rtol=0.08)


@pytest.mark.parametrize(
    ("target", "distance"),
    [
        (FADE * RNG.normal(0, 0.1, len(TIME)), 2.3),
        (tone(200 * 2 ** (3 * TIME)), 2.5),
        (tone(30), 1),
        (tone(9000, 1), 1),
        (1e-6 * BREATHY, 2.5),
        (1e3 * BREATHY, 2.5),
        (RNG.normal(0, 0.1, 1024), 4),
        (np.r_[np.zeros(500), 1, np.zeros(30_000)], 4),
        (np.full(3000, 0.5), 8),
        (np.cos(np.pi * np.arange(3000)), 30),
    ],
    ids="noise glide low whistle faint loud frame click constant nyquist".split(),  # noqa: SIM905
)
def test_awkward_targets_get_a_fair_match(target, distance):
    assert (
        METRICS["log_mel_distance"](target, render(match(target, evaluations=120).patch)) < distance
    )


@pytest.mark.parametrize(
    ("target", "cause"),
    [(np.zeros(5000), "silent"), (np.ones(100), "too short"), (np.full(5000, np.nan), "finite")],
)
def test_impossible_targets_are_refused(target, cause):
    with pytest.raises(SoundError, match=cause):
        match(target)


def test_an_objective_that_no_match_suits_is_named():
    def fussy(target, sound):
        return 0 if sound is target else np.nan

    with pytest.raises(SoundError, match="fussy is not defined"):
        match(BREATHY[:3000], objective=fussy, evaluations=10)


@pytest.mark.parametrize("objective", ["log_mel_distance", "relative_spectral_error"])
def test_oscillators_may_range_past_half_the_sample_rate(objective):
    target = tone(330, 1)[:5000]
    patch = match(target, model="dynamic-1", objective=objective, fundamental=5000).patch
    assert patch.pitch == pytest.approx(330, rel=0.01)


@pytest.mark.parametrize("model", ["natural-2", "dynamic-2"])
def test_matches_depend_on_the_seed_and_not_the_threads(model):
    options = {"model": model, "objective": "log_mel_distance", "evaluations": 100, "matches": 2}
    reports = []
    found = find_matches(BREATHY, threads=1, progress=lambda *r: reports.append(r), **options)
    assert found.matches == find_matches(BREATHY, threads=3, **options).matches
    assert found.matches != find_matches(BREATHY, seed=1, **options).matches
    assert found.history[-1].tolist() == [found.evaluations, found.matches[0].error]
    assert found.evaluations <= 100 == reports[-1][0] == reports[-1][1]


def test_each_objective_wins_on_its_own_metric(shared):
    target = prepare_target(shared / "recordings" / "oboe-Bb3.wav", seconds=0.7).samples
    mel, error = names = "log_mel_distance", "relative_spectral_error"
    by_mel, by_error = (
        measure(target, render(match(target, **options).patch), names)
        for options in (
            {"model": "dynamic-3", "objective": mel, "evaluations": 600},
            {"model": "dynamic-3", "objective": error, "evaluations": 6000},
        )
    )
    assert by_mel[mel] < 0.75 * by_error[mel]
    assert by_error[error] < by_mel[error]


def test_a_contrived_target_is_recovered_under_another_metric():
    target = render(random_patch("dynamic-1", np.random.default_rng(4), samples=22050))
    assert match(target, model="dynamic-1", objective="log_mel_distance").error < 0.3


def twice_as_loud(target, sound):
    assert threading.current_thread() is threading.main_thread()
    return float(np.abs(np.log(sound.std() / (2 * target.std()))))


@pytest.mark.parametrize("model", ["natural-2", "static-1", "dynamic-2", "shaped-1"])
def test_pursuit_goes_on_by_a_function_that_has_no_derivatives(model):
    target = 0.3 * BREATHY
    patch, error = match(target, model=model, objective=twice_as_loud, evaluations=300)
    assert error == pytest.approx(twice_as_loud(target, render(patch)), abs=1e-3)
    assert error < 0.1
    assert click_measure(render(patch)) <= click_measure(target) + TOLERANCE


@pytest.mark.parametrize("algorithm", [k for k, v in ALGORITHMS.items() if v.evolutionary])
@pytest.mark.parametrize(
    ("model", "objective"), [("natural-1", "log_mel_distance"), ("dynamic-1", twice_as_loud)]
)
def test_every_algorithm_takes_any_model_and_objective(algorithm, model, objective):
    target = BREATHY[:4000]
    patch, error = match(
        target, algorithm=algorithm, model=model, objective=objective, evaluations=30
    )
    assert error == pytest.approx(
        METRICS.get(objective, objective)(target, render(patch)), rel=0.01
    )


@pytest.mark.parametrize("model", ["dynamic-3", "shaped-3", "natural-3"])
def test_matches_do_not_click(shared, model):
    target = prepare_target(shared / "recordings" / "violin-A5.wav", seconds=1).samples
    patch = match(target, model=model, evaluations=200 if "natural" in model else 5000).patch
    assert click_measure(render(patch)) <= click_measure(target) + TOLERANCE


def test_the_penalty_on_clicks_spares_an_attack_that_follows_silence():
    struck = np.r_[np.zeros(8000), 3, tone(220)]
    penalty = Loss(struck, [click_penalty(struck, weight=1)])
    assert penalty(struck) == 0
    assert penalty(struck + np.eye(1, len(struck), 20_000)[0]) > 10


def test_a_target_that_jumps_is_still_recovered():
    jump = {"attack": 0.3, "decay": 0, "sustain": 0.3, "release": 0}
    element = {"carrier": 2.1, "modulator": 0.7, "amplitude": 0.8, "index": 2}
    envelopes = {"amplitude_envelope": jump, "index_envelope": jump | {"decay": 0.2}}
    target = render(Patch(model="dynamic-1", samples=44100, elements=[element | envelopes]))
    assert match(target, model="dynamic-1", evaluations=None).error < 0.01
