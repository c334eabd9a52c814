"""Planted faults are found, and clean sounds pass."""

import json

import numpy as np
import pyloudnorm
import pytest
from scipy import signal

import matcher
from matcher.sets.checks import check_set, check_trial, examine
from matcher.sets.manifest import summarise_findings
from matcher.sound.audio import quantise
from tests.matcher.sets.plain import note, save

RATE = 44100
T = np.arange(RATE) / RATE
TARGET = note(220, 1)


def tone(pitch=220, tilt=1.0, seconds=1):
    """Another timbre, as loud as the target."""
    t = np.arange(round(seconds * RATE)) / RATE
    sound = sum(np.sin(2 * np.pi * n * pitch * t) / n**tilt for n in range(1, 9))
    sound *= np.exp(-2 * t / seconds) * np.minimum(1, 200 * np.minimum(t, t[::-1]))
    meter = pyloudnorm.Meter(RATE)
    return pyloudnorm.normalize.loudness(sound, *map(meter.integrated_loudness, (sound, TARGET)))


def found(stimuli, target=TARGET):
    facts = {name: examine(quantise(sound)) for name, sound in stimuli.items()}
    findings = check_trial(None if target is None else examine(quantise(target)), facts)
    return {(each.stimulus, each.kind): each.message for each in findings}


def test_each_planted_fault_is_found_and_nothing_else():
    stimuli = {
        "clean": tone(),
        "sharp": tone(220 * 2 ** (40 / 1200), 1.2),
        "octave": tone(110, 1.4),
        "click": tone(tilt=1.6) + 0.5 * (np.arange(RATE) == RATE // 2),
        "quiet": 0.5 * tone(tilt=0.6),
        "long": tone(tilt=0.8, seconds=1.25),
        "twin": 0.95 * tone() + 1e-4 * np.random.default_rng(0).standard_normal(RATE),
    }
    findings = found(stimuli)
    assert findings.pop(("click", "click")).startswith("clicks at 0.50 s")
    assert findings == {
        ("sharp", "pitch"): "is 40 cents above the target",
        ("octave", "pitch"): "is 1,200 cents below the target",
        ("quiet", "loudness"): "is 6.0 LU quieter than the target",
        ("long", "length"): "is 0.25 s longer than the target",
        ("twin", "copy"): "is nearly the same as clean",
    }


def test_clipping_is_found_at_any_level_and_a_slow_quiet_wave_has_none():
    clipped = 0.3 * np.clip(1.5 * np.sin(2 * np.pi * 100 * T), -1, 1)
    assert examine(quantise(clipped)).clipped == 200
    assert examine(quantise(np.c_[TARGET, clipped])).clipped == 200
    for level in (0.001, 0.03, 0.3, 1):
        for hertz in (20, 55, 130, 440):
            assert examine(quantise(level * np.sin(2 * np.pi * hertz * T))).clipped == 0


def test_one_flat_peak_is_chance():
    sound = tone()
    sound[abs(sound).argmax() + np.arange(-2, 3)] = sound[abs(sound).argmax()]
    assert examine(quantise(sound)).clipped == 1 and ("a", "clipping") not in found({"a": sound})


def test_a_match_may_be_nearly_its_target_and_have_flat_peaks():
    flat = examine(quantise(0.3 * np.clip(1.5 * np.sin(2 * np.pi * 100 * T), -1, 1)))
    kinds = [[f.kind for f in check_trial(flat, {"a": flat}, matches=m)] for m in (False, True)]
    assert kinds == [["clipping", "clipping", "copy"], ["clipping"]]


def test_a_low_pass_anchor_is_no_copy_and_silence_breaks_nothing():
    bright = TARGET + 0.003 * np.random.default_rng(0).standard_normal(RATE)
    anchor = signal.sosfiltfilt(signal.butter(8, 3500, fs=RATE, output="sos"), bright)
    assert ("anchor", "copy") not in found({"anchor": anchor}, bright)
    assert ("silent", "loudness") in found({"silent": np.zeros(RATE), "tiny": np.zeros(3)})


def test_without_a_target_only_the_odd_one_out_is_named():
    alike = {"a": tone(), "b": tone(tilt=2), "c": tone(tilt=0.5)}
    assert list(found(alike | {"odd": tone(233)}, None)) == [("odd", "pitch")]
    assert found({str(pitch): tone(pitch) for pitch in (220, 262, 330)}, None) == {}


def test_a_set_that_was_never_checked_is_checked_from_its_files(tmp_path):
    save(tmp_path / "t.wav", TARGET)
    save(tmp_path / "a.wav", signal.resample_poly(np.c_[tone(330), tone(330)], 160, 147), 48000)
    trial = {"name": "one", "target": "t.wav", "stimuli": [{"name": "a", "file": "a.wav"}]}
    (tmp_path / "manifest.json").write_text(json.dumps({"trials": [trial]}))
    manifest = check_set(matcher.read_manifest(tmp_path), tmp_path)
    assert summarise_findings(manifest.trials) == [
        "Wrong pitch in 1 of 2 sounds: in one, a is 702 cents above the target."
    ]


@pytest.mark.parametrize("seconds", [0.06, 0.3, 0.45, 0.8])
def test_a_short_sound_s_loudness_ignores_the_silence_around_it(seconds):
    pluck = note(seconds=seconds)
    alone = matcher.loudness(pluck)
    for before, after in [(0, 0.34), (0, 3), (0.23, 1)]:
        padded = np.pad(pluck, (round(before * RATE), round(after * RATE)))
        assert matcher.loudness(padded) == pytest.approx(alone, abs=0.01)
    block = np.pad(pluck, (0, max(0, round(0.4 * RATE) - len(pluck))))
    assert alone == pytest.approx(pyloudnorm.Meter(RATE).integrated_loudness(block), abs=0.05)


def test_an_import_finds_clipping_in_the_files_as_they_were_given(tmp_path):
    save(tmp_path / "in/a/cut.wav", np.clip(note(level=3, rate=16_000), -0.9, 0.9), 16_000)
    save(tmp_path / "in/b/faint.wav", 0.002 * np.sin(2 * np.pi * 110 * T))
    trials = matcher.import_sounds(tmp_path / "in", tmp_path / "set").trials
    assert [[each.kind for each in trial.findings] for trial in trials] == [["clipping"], []]
