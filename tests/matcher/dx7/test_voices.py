"""Voices and their dumps, against the documented format and dexed-py's own reading of it."""

import json
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import matcher
from matcher.sound.pitch import estimate_pitch
from matcher.synth.dx7.space import AXES, VoiceSpace, steps_at, with_steps
from matcher.synth.dx7.voice import Operator, Voice, bank_dumps, single_dump

pytestmark = pytest.mark.usefixtures("dexed")

# The greatest value of each byte of a single-voice dump, from Yamaha's MIDI data format.
OPERATOR_RANGES = [99] * 11 + [3, 3, 7, 3, 7, 99, 1, 31, 99, 14]
RANGES = OPERATOR_RANGES * 6 + [99] * 8 + [31, 7, 1, 99, 99, 99, 99, 1, 5, 7, 48] + [127] * 10
SINE = Voice(operators=[Operator(output_level=90), *[Operator()] * 5])
SEEDS = st.integers(0, 2**32)


def any_voice(rng):
    """Every field is drawn from its whole range, even those that searches leave alone."""

    def fields(model):
        most = {n: f.metadata[-1].le for n, f in model.model_fields.items() if f.annotation is int}
        fours = [n for n, f in model.model_fields.items() if isinstance(f.default, tuple)]
        drawn = {name: int(rng.integers(limit + 1)) for name, limit in most.items()}
        return drawn | {name: rng.integers(100, size=4).tolist() for name in fours}

    return Voice(operators=[Operator(**fields(Operator)) for _ in range(6)], **fields(Voice))


def on_key(voice, note=69):
    return matcher.Patch(model="dx7", samples=22_050, voice=voice, note=note, hold=0.45)


@given(seed=SEEDS)
def test_a_single_dump_is_framed_and_reads_back(dexed, seed):
    voice = any_voice(np.random.default_rng(seed)).named("Flûte ♯ à bec")
    dump = single_dump(voice)
    assert (len(dump), dump[:6].hex(), dump[-1]) == (163, "f0430000011b", 0xF7)
    assert sum(dump[6:-1]) % 128 == 0
    assert all(value <= most for value, most in zip(dump[6:-2], RANGES, strict=True))
    read = dexed.Patch.from_sysex(dump[6:-2])
    assert read.name == "Flute  a b"
    assert (read.algorithm, read.lfo.pitch_mod_depth) == (voice.algorithm, voice.vibrato)
    for theirs, ours in zip(map(read.op.__getitem__, range(6)), voice.operators, strict=True):
        assert (theirs.output_level, theirs.detune) == (ours.output_level, ours.detune)
        assert tuple(theirs.envelope.rates) == ours.rates


@pytest.mark.filterwarnings("error")  # dexed-py only warns of a wrong checksum
def test_banks_hold_32_voices_each_and_read_back(dexed, tmp_path):
    rng = np.random.default_rng(0)
    voices = [any_voice(rng) for _ in range(33)]
    read = []
    for dump in bank_dumps(voices):
        assert (len(dump), dump[:6].hex(), dump[-1]) == (4104, "f04300092000", 0xF7)
        (tmp_path / "bank.syx").write_bytes(dump)
        read += dexed.Patch.load_bank(str(tmp_path / "bank.syx"))
    assert len(read) == 64
    assert [each.to_sysex()[:155] for each in read[:33]] == [each.unpacked() for each in voices]


def test_a_patch_sounds_as_dexed_plays_its_dump(dexed):
    patch = matcher.random_patch("dx7", np.random.default_rng(3), samples=30_000)
    synthesiser = dexed.DexedSynth(44_100)
    synthesiser.load_patch(dexed.Patch.from_sysex(single_dump(patch.voice)[6:-2]))
    played = synthesiser.render(patch.note, 100, patch.hold, 1)[:30_000]
    stored = matcher.Patch(**json.loads(patch.model_dump_json()))
    assert played.any()
    np.testing.assert_allclose(matcher.render(stored), patch.gain * played.astype(float))


@pytest.mark.parametrize("eighths", range(-9, 10))
def test_a_voice_can_be_tuned_by_eighths_of_a_semitone(eighths):
    voice = SINE.retuned(3 / 8).retuned((eighths - 3) / 8)
    cents = 1200 * np.log2(estimate_pitch(matcher.render(on_key(voice))) / 440)
    assert cents == pytest.approx(12.5 * eighths, abs=1)


def test_a_match_of_a_sharp_note_plays_other_notes_in_tune():
    patch = on_key(SINE.retuned(0.375)).model_copy(update={"pitch": 440 * 2 ** (0.375 / 12)})
    sound = matcher.render(matcher.play(patch, note="A2", seconds=3))
    assert len(sound) == 3 * 44_100
    assert estimate_pitch(sound) == pytest.approx(110, rel=0.004)
    assert np.std(sound[-10_000:-5000]) == pytest.approx(np.std(sound[5000:10_000]), rel=0.05)


@pytest.mark.parametrize("pitch", [None, 3520])
def test_a_voice_that_sounds_far_from_its_key_plays_the_note_asked_for(pitch):
    voice = Voice(operators=[Operator(output_level=90, coarse=8), *[Operator()] * 5])
    patch = on_key(voice).model_copy(update={"pitch": pitch})
    sound = matcher.render(matcher.play(patch, note="A4"))
    assert estimate_pitch(sound) == pytest.approx(440, rel=0.004)


def test_a_short_note_hurries_its_release_and_is_not_cut_off():
    ringing = Operator(output_level=90, rates=(99, 99, 99, 55))
    voice = Voice(operators=[ringing, *[Operator()] * 5])
    patch = on_key(voice).model_copy(update={"hold": 0.1})
    whole, short = (matcher.render(matcher.play(patch, seconds=each)) for each in (0.5, 0.2))
    assert np.abs(short[-200:]).max() < 2 * np.abs(whole[-200:]).max() < 0.05 * short.max()


@given(seed=SEEDS)
def test_every_value_of_every_setting_has_a_place_in_the_cube(seed):
    model, space = matcher.Model.parse("DX7"), VoiceSpace(44_100, 60, 0.1)
    steps = np.random.default_rng(seed).integers([axis.most + 1 for axis in AXES])
    point = with_steps(np.full(model.dimensions, 0.5), steps)
    assert np.array_equal(steps_at(point), steps)
    assert np.array_equal(space.point(space.voice(point), hold=0.5), point)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"hold": None}, "needs a voice, a note and a hold"),
        ({"model": "static-1"}, "no other has them"),
        ({"voice": SINE.model_dump() | {"algorithm": 32}}, "algorithm"),
    ],
)
def test_a_malformed_patch_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        matcher.Patch(**on_key(SINE).model_dump() | change)


def test_without_the_extra_the_message_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "dexed", None)
    with pytest.raises(matcher.MatcherError, match=r"pip install .*\[dx7\]"):
        matcher.find_matches(np.sin(np.arange(9000) / 10), model="dx7")
