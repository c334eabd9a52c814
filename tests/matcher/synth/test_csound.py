import shutil
import subprocess

import numpy as np
import pytest
import soundfile

from matcher.search.matching import find_matches
from matcher.sound.metrics import METRICS
from matcher.sound.pitch import estimate_pitch
from matcher.synth.csound import to_csound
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
    text = to_csound(Patch(model="dynamic-1", samples=22050, elements=[element | envelopes]))
    (tmp_path / "a.mid").write_bytes(MIDI)
    text = text[: text.index("<CsScore>")] + "<CsScore>\nf 0 3\n</CsScore></CsoundSynthesizer>\n"
    sound = played(text, tmp_path, "-F", "a.mid")
    assert estimate_pitch(sound[44100:88200]) == pytest.approx(220, rel=0.003)
    assert np.abs(sound[80_000:88_000]).max() == pytest.approx(0.4, abs=0.01)
    assert np.abs(sound[98_000:]).max() == 0
