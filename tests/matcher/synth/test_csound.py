import shutil
import subprocess

import numpy as np
import pytest
import soundfile

from matcher.common.errors import SettingError
from matcher.search.matching import find_matches
from matcher.sound.metrics import METRICS
from matcher.sound.pitch import estimate_pitch
from matcher.synth.csound import to_csound
from matcher.synth.dx7.voice import Operator, Voice
from matcher.synth.patch import Patch
from matcher.synth.rendering import random_patch, render
from tests.servers import missing

# A MIDI file: A3 at velocity 100 for two seconds.
MIDI = bytes.fromhex(
    "4d546864 00000006 0000 0001 0060 4d54726b 0000000d 00903964 8300803900 60ff2f00"
)


def played(text, folder, *options):
    if not shutil.which("csound"):
        missing("REQUIRE_CSOUND", "csound is not installed")
    (folder / "patch.csd").write_text(text)
    command = ["csound", "patch.csd", "-W", "-f", "-o", "out.wav", *options]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return soundfile.read(folder / "out.wav")[0]


def by_midi(patch, folder):
    (folder / "a.mid").write_bytes(MIDI)
    orchestra, _ = to_csound(patch).split("<CsScore>")
    return played(
        f"{orchestra}<CsScore>\nf 0 3\n</CsScore></CsoundSynthesizer>", folder, "-F", "a.mid"
    )


def dx7_patch(second=(), **settings):
    """Every operator is heard, each with its own ratio and envelope. The third pauses."""
    operators = [
        {
            "rates": (85 - 6 * n, 50 + 2 * n, 40, 55 + n),
            "levels": (99, 99 if n == 2 else 80, 92 - 6 * n, 0),
            "output_level": 92 - 3 * n,
            "coarse": coarse,
            "detune": 2 + 2 * n,
            "tremolo_sensitivity": n % 4,
            "velocity_sensitivity": n % 2,
        }
        for n, coarse in enumerate([1, 2, 1, 3, 0, 1])
    ]
    operators[1].update(second)
    voice = Voice(operators=[Operator(**each) for each in operators], feedback=6, **settings)
    return Patch(model="dx7", samples=22_050, gain=0.3, voice=voice, note=64, hold=0.35)


@pytest.mark.parametrize("model", ["static-2", "dynamic-3", "shaped-2"])
def test_csound_plays_what_we_render(model, tmp_path):
    patch = random_patch(model, np.random.default_rng(0), samples=30_000)
    patch = patch.model_copy(update={"gain": 0.2, "name": "a\n</CsInstruments> $x"})
    sound = played(to_csound(patch), tmp_path)
    assert len(sound) == pytest.approx(30_000, abs=40)
    assert METRICS["log_mel_distance"](render(patch), sound) < 0.3


def test_csound_makes_the_same_noise_and_pitch_curve(tmp_path):
    t = np.arange(22050) / 44100
    target = np.sin(2 * np.pi * 440 * t + 2 * np.sin(2 * np.pi * 6 * t))
    target = 0.3 * np.hanning(len(t)) * (target + np.random.default_rng(0).normal(0, 0.2, len(t)))
    patch = find_matches(target, evaluations=60).matches[0].patch
    assert METRICS["log_mel_distance"](render(patch), played(to_csound(patch), tmp_path)) < 0.3


def test_a_midi_key_sounds_at_its_pitch_for_as_long_as_it_is_held(tmp_path):
    adsr = {"attack": 0.1, "decay": 0.1, "sustain": 0.8, "release": 0.2}
    element = {"carrier": 0.42, "modulator": 0.42, "amplitude": 0.5, "index": 1}
    envelopes = {"amplitude_envelope": adsr, "index_envelope": adsr}
    sound = by_midi(
        Patch(model="dynamic-1", samples=22050, elements=[element | envelopes]), tmp_path
    )
    assert estimate_pitch(sound[44100:88200]) == pytest.approx(220, rel=0.003)
    assert np.abs(sound[80_000:88_000]).max() == pytest.approx(0.4, abs=0.01)
    assert np.abs(sound[98_000:]).max() == 0


@pytest.mark.parametrize(
    "settings",
    [
        {"algorithm": 0, "transpose": 17},
        {"algorithm": 3, "vibrato": 60, "lfo_wave": 0, "lfo_delay": 20},
        {"algorithm": 5, "tremolo": 70, "lfo_wave": 1, "lfo_sync": 0},
        {"algorithm": 8, "vibrato": 40, "vibrato_sensitivity": 6, "lfo_wave": 2},
        {"algorithm": 17, "tremolo": 40, "vibrato": 50, "lfo_wave": 3, "lfo_speed": 70},
        {"algorithm": 21, "pitch_levels": (60, 44, 50, 10), "pitch_rates": (95, 60, 40, 70)},
        {"algorithm": 27, "vibrato": 99, "second": {"fixed": 1, "coarse": 2, "fine": 37}},
        {"algorithm": 31, "vibrato": 99, "lfo_wave": 5, "lfo_speed": 65},
    ],
    ids=lambda settings: f"algorithm {settings['algorithm'] + 1}",
)
def test_csound_plays_a_dx7_voice_as_dexed_does(dexed, settings, tmp_path):
    patch = dx7_patch(**settings)
    sound, wanted = played(to_csound(patch), tmp_path), render(patch)
    assert len(sound) == pytest.approx(len(wanted), abs=600)
    assert np.std(sound[: len(wanted)]) == pytest.approx(np.std(wanted), rel=0.02)
    assert METRICS["log_mel_distance"](wanted, sound) < 1.5


def test_a_midi_key_plays_a_dx7_voice_as_dexed_plays_that_key(dexed, tmp_path):
    patch = dx7_patch(algorithm=4).model_copy(update={"pitch": 329.628})
    wanted = render(patch.model_copy(update={"note": 57, "hold": 2, "samples": 3 * 44_100}))
    assert METRICS["log_mel_distance"](wanted, by_midi(patch, tmp_path)) < 1


def test_keyboard_scaling_is_refused_and_not_dropped(dexed):
    with pytest.raises(SettingError, match="keyboard scaling"):
        to_csound(dx7_patch({"rate_scaling": 3}))
