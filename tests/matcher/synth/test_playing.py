import numpy as np
import pytest

from matcher.common.errors import SettingError
from matcher.search.matching import find_matches, prepare_target
from matcher.synth.patch import Patch
from matcher.synth.playing import as_natural, note_frequency, play
from matcher.synth.rendering import random_patch, render


@pytest.mark.parametrize(
    ("note", "hertz"),
    [
        ("A4", 440),
        (" g3", 196),
        ("F#3", 185),
        ("Fs3", 185),
        ("bb2", 116.54),
        ("B2", 123.47),
        (60, 261.63),
        ("69", 440),
        ("C-1", 8.176),
        ("196.5 Hz", 196.5),
    ],
)
def test_notes_are_names_numbers_or_frequencies(note, hertz):
    assert note_frequency(note) == pytest.approx(hertz, rel=1e-4)


@pytest.mark.parametrize("options", [{"note": n} for n in ("H3", "G", "440", "0hz", "")])
def test_what_is_no_note_is_refused(options):
    with pytest.raises(SettingError, match="such as G3"):
        play(random_patch("static-1", np.random.default_rng(0)), **options)


@pytest.mark.parametrize("model", ["static-2", "dynamic-3", "shaped-2"])
def test_any_patch_has_a_natural_form_and_any_length(model):
    patch = random_patch(model, np.random.default_rng(0), samples=20_000, fundamental=100)
    np.testing.assert_allclose(render(as_natural(patch)), render(patch), atol=1e-4)
    for seconds in (0.01, 0.3, 2):
        played = Patch.model_validate(play(patch, note="C4", seconds=seconds).model_dump())
        assert len(render(played)) == round(44100 * seconds)
    with pytest.raises(SettingError, match="seconds must be"):
        play(patch, seconds=0)


def test_a_note_past_the_top_of_the_format_is_refused():
    element = {"carrier": 0.1, "modulator": 0.1, "amplitude": 1, "index": 1}
    with pytest.raises(SettingError, match="too high"):
        play(Patch(model="static-1", samples=9000, elements=[element]), note=127)


def levels(sound):
    """For each millisecond, over the 20 that follow."""
    sums = np.cumsum(sound**2)
    return np.sqrt(sums[882:] - sums[:-882])[::44]


def attack(sound):
    opening = levels(sound[:17_000])
    return np.argmax(opening > 0.7 * opening.max())


def pitch_near(hertz, sound):
    """By the lag, within a fifth either way, at which the sound best repeats."""
    size = 1 << 20
    products = np.fft.irfft(np.abs(np.fft.rfft(sound[:100_000], size // 8)) ** 2, size * 2)
    lags = np.arange(int(16 * 44100 / hertz / 1.5), int(16 * 44100 / hertz * 1.5))
    return 16 * 44100 / lags[products[lags].argmax()]


@pytest.mark.parametrize(("model", "evaluations"), [("natural-6", 150), ("dynamic-3", 2500)])
@pytest.mark.parametrize(
    ("name", "notes", "struck"),
    [("piano-Fs3", ("F#2", "F#4"), True), ("flute-A4", ("A3", "A5"), False)],
)
def test_a_match_plays_in_tune_with_its_own_attack(shared, model, evaluations, name, notes, struck):
    target = prepare_target(shared / "recordings" / f"{name}.wav", seconds=2).samples
    patch = find_matches(target, model=model, evaluations=evaluations).matches[0].patch
    for note in notes:
        hertz = note_frequency(note)
        for seconds in (0.5, 8):
            sound = render(play(patch, note=note, seconds=seconds))
            assert abs(1200 * np.log2(pitch_near(hertz, sound) / hertz)) < 15
            assert abs(attack(sound) - attack(render(patch))) < 10
            assert np.abs(sound[-20:]).max() < 0.03 * np.abs(sound).max()
        early, middle, late = (sound[44100 * s : 44100 * (s + 1)].std() for s in (1, 4, 6))
        assert late < 0.7 * middle < 0.4 * early if struck else 0.7 < late / early < 1.4
