"""The search for a voice. Its targets are voices written here, and the judge is Dexed's engine."""

import sys
from functools import cache

import numpy as np
import pytest

import matcher
from evalapp.simulator import simulate
from evalapp.studies.export import study_results
from matcher.search.dx7.drafts import ALGORITHMS, MUTED, OCTAVE, Draft, arrangements
from matcher.search.dx7.expression import Tuning, cents_of, with_glide, with_vibrato
from matcher.search.dx7.fitting import Fitter
from matcher.search.dx7.rounding import Rounding, _roundings
from matcher.search.objective import Objective
from matcher.sound import RATE
from matcher.sound.clicks import TOLERANCE, click_measure
from matcher.sound.pitch import estimate_pitch
from matcher.sound.pitch_curve import find_curve
from matcher.synth.compiled.operators import GAIN, SIZE, measure
from matcher.synth.dx7.engine import play_voice, wiring
from matcher.synth.dx7.voice import Operator, Voice
from tests.support import new_study

pytestmark = pytest.mark.usefixtures("dexed")

ERROR = "relative_spectral_error"
SAMPLES = RATE * 3 // 4
TIMES = np.linspace(0.05, 0.7, 8)
STILL = Voice(operators=[Operator(output_level=90), Operator(output_level=80), *[Operator()] * 4])
MOVING = STILL.model_copy(
    update={
        "vibrato": 40,
        "lfo_delay": 20,
        "pitch_levels": (50, 50, 50, 44),
        "pitch_rates": (80, 0, 0, 0),
    }
)


def keys(**settings):
    """A struck voice of two detuned pairs."""
    carrier = {"rates": (90, 40, 30, 60), "levels": (99, 91, 70, 0)}
    modulator = {"rates": (90, 45, 35, 40), "levels": (99, 85, 60, 0)}
    operators = [
        Operator(output_level=90, **carrier),
        Operator(output_level=76, **modulator),
        Operator(output_level=80, coarse=2, detune=11, **carrier),
        Operator(output_level=66, coarse=5, **modulator),
    ]
    voice = Voice(operators=[*operators, Operator(), Operator()], algorithm=4, **settings)
    return 0.5 * play_voice(voice.retuned(0.25), 64, 0.6, SAMPLES).astype(float)


def any_draft(algorithm):
    rng = np.random.default_rng(algorithm)
    draft = Draft(algorithm, rng.integers(1, 4, 6) * 1.0, rng.integers(5, 10, 6), np.zeros(SIZE))
    draft.envelopes[:] = rng.uniform(-0.5, 0.5, (6, 7)) + np.r_[11.5, 11, 10, -7, -2, -1.5, 2]
    draft.envelopes[wiring(algorithm).carriers, :3] += 2
    draft.point[-3:] = 6, -2, 0
    return draft


@cache
def fitter_of(compress=False):
    """For drafts on A4 that move as `MOVING` does."""
    tuning = Tuning(69, 0, MOVING, cents_of(MOVING, np.linspace(0, SAMPLES / RATE, 180)))
    return Fitter.of(Objective(keys(), "dynamic-1", frames=24), tuning, compress=compress)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_the_stand_in_predicts_what_the_engine_plays(algorithm):
    """A rounded draft is a real voice, so the two must then agree without any more fitting."""
    draft = any_draft(algorithm)
    draft.ratios[algorithm % 6] = -1.0
    rounding = Rounding(draft, fitter_of(), TIMES)
    draft, voice = rounding.draft, rounding.voice()
    played = play_voice(voice, 69, draft.hold, SAMPLES) * 2 ** (draft.point[GAIN] + 1)
    on_engine = matcher.relative_spectral_error(keys(), played, frames=24)
    assert draft.error == pytest.approx(on_engine, abs=0.03)


@pytest.mark.parametrize("shift", [-OCTAVE, -1, 1, OCTAVE + 1])
def test_a_draft_in_another_key_is_played_at_the_frequencies_that_were_fitted(shift):
    tuning = Tuning(69, 0, STILL, np.zeros(180))
    operator = Operator(output_level=90, coarse=2, detune=14)
    voice = tuning.voice(shift).model_copy(update={"operators": [operator, *[Operator()] * 5]})
    spectrum = np.abs(np.fft.rfft(play_voice(voice, 69, 2, 2 * RATE), 20 * RATE))
    assert spectrum.argmax() / 20 == pytest.approx(tuning.hertz(shift, 2, 14), rel=3e-4)


def test_operators_of_every_faintness_can_be_rounded():
    draft = any_draft(31)
    draft.envelopes[1:, :3] = np.c_[[0.1, 3, 4.2, 4.6, 5.5]]
    draft.envelopes[0, :3] = 14.5
    voice = Rounding(draft, fitter_of(), TIMES).voice()
    assert [each.output_level for each in voice.operators[1:3]] == [0, 0]
    for top in np.arange(0.1, 15, 0.3):
        assert len(_roundings(np.r_[top, top / 2, 0.1, -5, -2, -1, 2]))


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("algorithm", [0, 17, 21])
def test_the_stand_ins_gradient_agrees_with_differences(algorithm, compress):
    draft, fitter = any_draft(algorithm), fitter_of(compress)
    target, circuit = fitter.target, fitter.circuit(draft)
    normal, none = np.empty((SIZE + 1, SIZE + 1)), np.empty((0, 0))
    measure(target, circuit, draft.point, normal)
    differences = [
        measure(target, circuit, draft.point - step, none)
        - measure(target, circuit, draft.point + step, none)
        for step in 0.005 * np.eye(SIZE)
    ]
    gradient = np.array(differences) / 0.01
    assert np.linalg.norm(normal[-1, :-1] - gradient) < 0.05 * np.linalg.norm(gradient)


@pytest.mark.parametrize("algorithm", [0, 9, 21, 31])
def test_moving_one_operator_leaves_the_others_joined_as_they_were(algorithm):
    draft = any_draft(algorithm)
    groups, before = arrangements(algorithm, 5, (), False), wiring(algorithm)
    assert len(groups) > 1
    for group in groups:
        moved = draft.copy()
        places = moved.rearrange(group[-1])
        after = wiring(moved.algorithm)
        assert np.array_equal(moved.ratios[places], draft.ratios)
        assert np.array_equal(after.carriers[places][:5], before.carriers[:5])
        assert np.array_equal(after.modulates[places][:, places][:, :5], before.modulates[:, :5])


def joins(draft):
    """By their ratios, where the heard operators send their output. 0 is the ear."""
    modulates, carriers, _ = wiring(draft.algorithm)
    heard = draft.envelopes[:, :3].max(axis=1) > MUTED
    return {
        draft.ratios[i]: {0}
        if carriers[i]
        else set(draft.ratios[modulates[:, i].astype(bool) & heard])
        for i in np.flatnonzero(heard)
    }


def test_a_grafted_branch_and_the_operators_that_are_kept_stay_joined_as_they_were():
    draft, donor = any_draft(4), any_draft(0)  # three pairs; a pair and a stack of four
    draft.ratios, donor.ratios = np.arange(1.0, 7), np.arange(11.0, 17)
    kept, given = np.isin(draft.ratios, [3, 4]), np.isin(donor.ratios, [13, 14, 15])
    assert draft.graft(kept, donor, given, np.random.default_rng(0))
    assert joins(draft) == {3: {0}, 4: {3}, 13: {0}, 14: {13}, 15: {14}}


def test_a_graft_that_no_algorithm_has_room_for_changes_nothing():
    draft, donor = any_draft(31), any_draft(0)  # no algorithm has a stack of four and two carriers
    before = draft.copy()
    assert not draft.graft(np.arange(6) < 2, donor, np.arange(6) >= 2, np.random.default_rng(0))
    assert np.array_equal(draft.point, before.point)


def test_a_hidden_voice_is_found_with_its_note_tuning_and_release():
    target = keys()
    found = matcher.find_matches(target, model="dx7", objective=ERROR, evaluations=800)
    patch, error = found.matches[0]
    sound = matcher.render(patch)
    assert error == pytest.approx(matcher.relative_spectral_error(target, sound), abs=1e-3)
    assert error < 0.06
    assert (patch.note, patch.hold) == (64, pytest.approx(0.6, abs=0.02))
    assert estimate_pitch(sound) == pytest.approx(estimate_pitch(target), rel=0.005)
    assert click_measure(sound) <= click_measure(target) + TOLERANCE


def test_two_carriers_that_beat_are_found():
    pair = [
        Operator(output_level=90, rates=(90, 30, 30, 60), levels=(99, 70, 0, 0), detune=each)
        for each in (0, 14)
    ]
    voice = Voice(operators=[*pair, *[Operator()] * 4], algorithm=31)
    target = play_voice(voice, 60, 1, RATE).astype(float)
    found = matcher.find_matches(target, model="dx7", objective=ERROR, evaluations=600)
    assert found.matches[0].error < 0.05


def test_a_voice_on_ratios_of_a_half_is_found_with_its_own_beats():
    """Detune moves in steps that depend on the key, so the octave below cannot make these beats."""
    pair = [Operator(output_level=90, coarse=0, detune=each) for each in (3, 8)]
    voice = Voice(operators=[*pair, *[Operator()] * 4], algorithm=31)
    target = play_voice(voice, 96, 2, 2 * RATE).astype(float)
    found = matcher.find_matches(target, model="dx7", objective=ERROR, evaluations=800)
    assert found.matches[0].error < 0.015


@pytest.mark.parametrize("insist", [False, True])
@pytest.mark.parametrize(
    "lfo",
    [
        {"lfo_speed": 31, "vibrato": 25, "lfo_delay": 0, "lfo_wave": 4, "lfo_sync": 0},
        {"lfo_speed": 42, "vibrato": 50, "lfo_delay": 50, "lfo_wave": 0, "lfo_sync": 1},
    ],
)
def test_the_lfo_is_set_from_the_pitch_curve(lfo, insist):
    cents = find_curve(play_voice(STILL.model_copy(update=lfo), 69, 2, 2 * RATE).astype(float), 180)
    voice = with_vibrato(STILL, np.linspace(0, 2, 180), cents, np.ones(180), insist=insist)
    rough = {
        "vibrato": pytest.approx(lfo["vibrato"], rel=0.15),
        "lfo_delay": pytest.approx(lfo["lfo_delay"], abs=5),
    }
    assert voice.model_dump(include=set(lfo)) == lfo | rough


def test_a_vibrato_that_drifts_keeps_its_depth_only_for_ears():
    times = np.linspace(0, 3, 180)
    cents = 30 * np.sin(2 * np.pi * (4.5 * times + 0.4 * times**2))
    by_ear, by_error = (
        np.std(cents_of(with_vibrato(STILL, times, cents, np.ones(180), insist=insist), times))
        for insist in (True, False)
    )
    assert by_ear == pytest.approx(np.std(cents), rel=0.15)
    assert by_error < 0.8 * by_ear


def test_the_pitch_envelope_is_set_from_a_glide():
    gliding = {"pitch_rates": (35, 15, 99, 0), "pitch_levels": (54, 50, 50, 45)}
    wanted = find_curve(play_voice(STILL.model_copy(update=gliding), 69, 1, RATE).astype(float), 90)
    voice = with_glide(STILL, np.linspace(0, 1, 90), wanted, np.ones(90))
    got = find_curve(play_voice(voice, 69, 1, RATE).astype(float), 90)
    assert np.std(got - wanted) < 0.2 * np.std(wanted)


def test_a_vibrato_is_kept():
    target = keys(vibrato=20, lfo_speed=38)
    (match,) = matcher.find_matches(target, model="dx7", evaluations=400).matches
    wanted, got = (find_curve(each, 60)[:45] for each in (target, matcher.render(match.patch)))
    assert np.std(got) == pytest.approx(np.std(wanted), rel=0.3)
    assert np.corrcoef(wanted, got)[0, 1] > 0.8


def test_a_struck_note_goes_on_decaying_while_its_key_is_held():
    time = np.arange(SAMPLES) / RATE
    target = np.sin(2 * np.pi * 220 * time + np.sin(2 * np.pi * 220 * time)) * np.exp(-4 * time)
    (match,) = matcher.find_matches(target, model="dx7", evaluations=400).matches
    held = matcher.render(matcher.play(match.patch, seconds=6))
    first, second, *_, last = held[: 5 * RATE].reshape(5, -1).std(axis=1)
    assert matcher.relative_spectral_error(target, matcher.render(match.patch)) < 0.2
    assert last < second / 2 and last < first / 100


def test_the_result_depends_on_the_seed_and_not_on_the_threads():
    one, two, other = (
        matcher.find_matches(keys(), model="dx7", evaluations=200, seed=seed, threads=threads)
        for seed, threads in [(0, 1), (0, 3), (1, 1)]
    )
    assert one.matches == two.matches != other.matches


@pytest.mark.parametrize("kind", ["noise", "blip", "glide"])
def test_a_sound_that_is_no_note_still_gets_a_voice(kind):
    time = np.arange(1500 if kind == "blip" else 12_000) / RATE
    sweep = np.sin(2 * np.pi * (50 * time - 3 * np.exp(-40 * time)))
    sound = np.random.default_rng(0).normal(0, 0.3, len(time)) if kind == "noise" else sweep
    target = sound * np.exp(-12 * time)
    found = matcher.find_matches(target, model="dx7", objective=ERROR, evaluations=200)
    assert found.matches[0].error < 0.8


def test_a_users_function_is_what_is_minimised():
    def loudness_gap(target, sound):
        return abs(np.std(sound) / np.std(target) - 1.3)

    found = matcher.find_matches(keys(), model="dx7", objective=loudness_gap, evaluations=300)
    assert loudness_gap(keys(), matcher.render(found.matches[0].patch)) < 0.05


@pytest.mark.parametrize("algorithm", matcher.OPTIMISERS)
def test_every_evolutionary_algorithm_runs_on_it(algorithm):
    target = keys()[:5000]
    found = matcher.find_matches(
        target, model="dx7", algorithm=algorithm, objective=ERROR, evaluations=60
    )
    patch, error = found.matches[0]
    assert found.evaluations == 60
    measured = matcher.relative_spectral_error(target, matcher.render(patch))
    assert error == pytest.approx(measured, abs=1e-3)


def test_a_set_of_voices_runs_in_a_study_without_the_extra(app, tmp_path, monkeypatch):
    matcher.write_sound(tmp_path / "keys.wav", keys())
    options = {"model": "dx7", "matches": 2, "evaluations": 200, "workers": 1}
    matcher.match([tmp_path / "keys.wav"], tmp_path / "set", **options)
    monkeypatch.setitem(sys.modules, "dexed", None)
    simulate(new_study(app, tmp_path).path, listeners=2, app=app)
    with app.app_context():
        assert len(study_results("study", simulated=True).table) == 2 * 2
