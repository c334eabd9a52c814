import subprocess
import sys
from itertools import combinations

import numpy as np
import pytest

from matcher.common.errors import SettingError
from matcher.evolution import OPTIMISERS
from matcher.search.algorithms import ALGORITHMS
from matcher.search.matching import find_matches, prepare_target
from matcher.search.settings import Search, SearchOptions
from matcher.sound.spectra import relative_spectral_error
from matcher.synth.rendering import random_patch, render

TIME = np.arange(22050) / 44100


def note(pitch):
    """A decaying tone that is not FM, whose upper harmonics die first."""
    partials = (
        np.sin(2 * np.pi * h * pitch * TIME + h * h) * np.exp(-TIME * (2 + h / 2)) / h
        for h in range(1, 16)
    )
    return 0.2 * sum(partials) * np.minimum(TIME / 0.02, 1)


def cents_from(pitch, sound):
    """By the lag, within a fifth either way, at which the sound best repeats."""
    products = np.fft.irfft(np.abs(np.fft.rfft(sound, 2**16)) ** 2, 2**20)
    lags = np.arange(int(16 * 44100 / pitch / 1.5), int(16 * 44100 / pitch * 1.5))
    lag = lags[products[lags].argmax()]
    assert products[lag] > 0.85 * products[0] > products[lag // 2]
    return 1200 * np.log2(16 * 44100 / lag / pitch)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_every_algorithm_gives_true_errors_whatever_the_threads(algorithm):
    options = {"model": "dynamic-2", "algorithm": algorithm, "frames": 4, "evaluations": 6000}
    target, reports = note(330), []
    found = find_matches(
        target, matches=3, threads=1, progress=lambda *r: reports.append(r), **options
    )
    assert found.matches == find_matches(target, matches=3, threads=3, **options).matches
    assert found.matches[0] != find_matches(target, seed=1, **options).matches[0]
    errors = [
        relative_spectral_error(target, render(each.patch), frames=4) for each in found.matches
    ]
    assert [each.error for each in found.matches] == pytest.approx(sorted(errors), abs=1e-5)
    assert 3000 < found.evaluations <= 6000
    assert found.history[-1].tolist() == pytest.approx([found.evaluations, errors[0]], abs=1e-5)
    assert (np.diff(found.history[:, 1]) <= 0).all()
    assert reports[-1][:2] == (6000, 6000)


@pytest.mark.parametrize(
    ("model", "frames"),
    [(f"static-{n}", 1) for n in (1, 2, 3)] + [(f"dynamic-{n}", 10) for n in (1, 2, 3)],
)
def test_pursuit_recovers_contrived_targets(model, frames):
    rng = np.random.default_rng(99)
    targets = [render(random_patch(model, rng, samples=66150)) for _ in range(4)]
    errors = [find_matches(each, model=model, frames=frames).matches[0].error for each in targets]
    assert sorted(errors)[2] < 0.01
    assert max(errors) < 0.1


@pytest.mark.parametrize("model", ["static-1", "dynamic-2"])
def test_pursuit_gives_as_many_matches_as_asked_and_they_sound_different(model):
    target = render(random_patch(model, np.random.default_rng(3), samples=22050))
    found = find_matches(target, model=model, frames=10, matches=6, evaluations=20_000)
    sounds = [render(each.patch) for each in found.matches]
    assert len(sounds) == 6
    assert (
        min(relative_spectral_error(*pair, frames=10) for pair in combinations(sounds, 2)) > 0.015
    )


@pytest.mark.parametrize("pitch", [41.2, 65.4, 146.8, 1046.5])
@pytest.mark.parametrize("model", ["static-1", "static-3", "dynamic-1", "dynamic-3", "shaped-2"])
def test_matches_are_in_tune_even_where_a_frame_cannot_tell(model, pitch):
    found = find_matches(note(pitch), model=model, matches=2, evaluations=2000)
    assert all(abs(cents_from(pitch, render(each.patch))) < 15 for each in found.matches)


def test_on_a_recording_pursuit_beats_the_thesis_and_shaping_beats_both(shared):
    target = prepare_target(shared / "recordings" / "clarinet-D4.wav", seconds=1).samples
    thesis = find_matches(target, algorithm="ccces", frames=10).matches[0].patch
    error = relative_spectral_error(target, render(thesis))
    assert find_matches(target, model="dynamic-3", evaluations=4000).matches[0].error < 0.85 * error
    assert find_matches(target, model="shaped-6", evaluations=4000).matches[0].error < 0.5 * error


@pytest.mark.parametrize("model", ["static-2", "dynamic-2", "shaped-2"])
@pytest.mark.parametrize(
    "target",
    [
        np.random.default_rng(0).normal(0, 0.1, 1024),
        np.r_[np.zeros(500), 1, np.zeros(30_000)],
        np.full(3000, 0.5),
        np.cos(np.pi * np.arange(3000)),
        np.sin(2 * np.pi * 9000 * TIME),
        1e-4 * note(220),
        1e3 * note(220),
    ],
    ids=["one frame of noise", "click", "constant", "nyquist", "whistle", "faint", "too loud"],
)
def test_awkward_targets_match_no_worse_than_silence(model, target):
    found = find_matches(target, model=model, evaluations=1500)
    assert (
        found.matches[0].error
        <= relative_spectral_error(target, 0 * target, frames=found.frames) + 0.01
    )


def test_an_optimiser_added_later_is_an_algorithm(monkeypatch):
    monkeypatch.setitem(OPTIMISERS, "mine", OPTIMISERS["random"])
    options = {"model": "static-1", "evaluations": 200}
    assert list(ALGORITHMS)[:: len(ALGORITHMS) - 1] == ["pursuit", "mine"]
    assert (
        find_matches(note(220), algorithm="Mine", **options).matches
        == find_matches(note(220), algorithm="random", **options).matches
    )


def test_an_exception_from_progress_cancels_the_search():
    def cancel(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        find_matches(note(220), progress=cancel)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"algorithm": "persuit"}, "did you mean 'pursuit'"),
        ({"settings": {"populaton": 3}}, "did you mean 'population'"),
        ({"algorithm": "ces", "settings": {"parents": 0}}, "parents"),
        ({"matches": 0}, "matches: should be"),
        ({"matches": 10**6}, "matches: should be"),
        ({"evaluations": 0.5}, "evaluations: should be"),
        ({"seed": -1}, "seed: should be"),
        ({"threads": 0}, "threads must be"),
        ({"objective": "log_mel_distance", "frames": 10}, "frames: has no effect unless"),
        ({"objective": max, "window": 3}, "window: has no effect unless"),
        ({"objective": "one_frame_error", "frames": 4}, "frames: has no effect unless"),
        ({"model": "dx7", "settings": {"population": 3}}, "population: has no effect"),
    ],
)
def test_bad_settings_are_refused(options, cause):
    with pytest.raises(SettingError, match=cause):
        find_matches(note(220), **options)


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({}, None),
        ({"frames": "all", "window": 5}, None),
        ({"frames": 10}, (10, 5)),
        ({"window": 1}, ("all", 1)),
        ({"objective": "ten_frame_error", "window": 2}, (10, 2)),
    ],
)
def test_frames_or_a_window_ask_for_relative_spectral_error(options, error):
    assert Search(**options).error == error


def test_shared_options_reach_only_the_objectives_that_take_them():
    shared, mel = SearchOptions(frames=10, window=2, evaluations=7), "log_mel_distance"
    assert Search(objective=mel, **shared.options_for(mel)).evaluations == 7
    assert Search(**shared.options_for(None)).error == (10, 2)
    assert not shared.unused_options([mel, "relative_spectral_error"])
    assert not shared.unused_options([])
    assert list(shared.unused_options([mel, "unsmoothed_error"])) == [("window",)]


def test_settings_can_be_checked_without_loading_the_compiler():
    modules = "matcher.search.settings, matcher.synth.patch"
    code = f"import sys, {modules}; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
