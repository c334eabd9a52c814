"""Nothing but the sound itself tells one stimulus from another, and levels are as designed."""

import re
from itertools import product

import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect

from tests.browser.driving import begin, complete_page, hear, hear_all, sign_in
from tests.browser.hearing import EAR, listen, pitch
from tests.support import RATE, make_set, new_study, part, pitch_of

NOTE_SOUNDS = """
window.files = [];
const decode = AudioContext.prototype.decodeAudioData;
AudioContext.prototype.decodeAudioData = function (bytes) {
  files.push(new Uint8Array(bytes).join());
  return decode.call(this, bytes);
};
window.played = [];
const start = AudioBufferSourceNode.prototype.start;
AudioBufferSourceNode.prototype.start = function (...when) {
  played.push(Array.from(this.buffer.getChannelData(0)));
  return start.apply(this, when);
};
"""


def test_a_longer_noisier_stimulus_is_told_by_no_size_length_or_checksum(app, site, tab, tmp_path):
    folder = make_set(tmp_path / "set", 1, 1)
    soundfile.write(folder / "tone1/0.wav", np.full(round(0.6 * RATE), 0.02), RATE)
    coded = np.random.default_rng(0).uniform(-0.02, 0.02, round(0.631 * RATE))
    soundfile.write(folder / "tone1/1.wav", coded, RATE)
    replies = []
    tab.on("response", lambda reply: "/0/sounds/" in reply.url and replies.append(reply))
    tab.add_init_script(NOTE_SOUNDS)
    begin(tab, site.url + new_study(app, tmp_path, part("abx")).path)
    expect(tab.locator("#hint")).to_contain_text("Listen to every sound")
    hear_all(tab)

    sizes = [reply.headers["content-length"] for reply in replies]
    assert len(set(tab.evaluate("files"))) == 3  # though two of them hold one sound
    played = [np.array(samples) for samples in tab.evaluate("played")]
    assert (len(sizes), len(set(sizes)), len({len(samples) for samples in played})) == (3, 1, 1)
    reference = max(played, key=np.mean)
    assert not reference[-1000:].any()
    assert np.abs(np.diff(reference)).max() < 0.001  # it fades at its own end, with no click


@pytest.mark.parametrize(("x", "drawn"), [("either", 0), ("reference", 1)])
def test_abx_draws_no_waveform_that_would_show_what_x_is(app, site, tab, tmp_path, x, drawn):
    sounds = {"trials": 1, "stimuli": 1, "seconds": 0.7}
    begin(tab, site.url + new_study(app, tmp_path, part("abx", x=x), sounds=sounds).path)
    hear_all(tab)
    expect(tab.locator(".wave path")).to_have_count(drawn)


def test_two_loud_trials_are_heard_as_far_apart_as_they_were_made(app, site, tab, tmp_path):
    folder = make_set(tmp_path / "set", 2, 2, seconds=4, level=0.9)
    for path in (folder / "tone2").iterdir():
        soundfile.write(path, soundfile.read(path)[0] * 10 ** (-12 / 20), RATE)
    tab.add_init_script(EAR)
    study = new_study(app, tmp_path, part(shuffle_trials=False))
    begin(tab, site.url + study.path)
    peaks = []
    for _ in range(2):
        hear(tab, "target")
        peaks.append(20 * np.log10(np.abs(listen(tab)[0]).max()))
        complete_page(tab)
    assert peaks[0] < -10 and peaks[0] - peaks[1] == pytest.approx(12, abs=0.1)

    sign_in(tab, site, f"/studies/{study.id}")
    said = tab.locator("main").inner_text()
    gain = float(re.search(r"Every sound is lowered by ([\d.]+) dB", said)[1])
    assert peaks[0] + gain == pytest.approx(20 * np.log10(0.9), abs=0.1)
    assert re.search(r"The heaviest page weighs \d+ kB", said)


def test_x_is_each_sound_under_each_letter_when_trials_are_dealt(app, site, tab, tmp_path):
    sounds = {"trials": 2, "stimuli": 1, "seconds": 8}
    dealt = part("abx", trials_per_sitting=1)
    link = site.url + new_study(app, tmp_path, dealt, sounds=sounds).path
    tab.add_init_script(EAR)
    shown = []
    for _ in range(8):
        tab.context.clear_cookies()
        tab.request.get(link)
        tab.goto(tab.request.post(link).url)  # which spares the browser a page
        heard = {slot: (hear(tab, slot), pitch(tab))[1] for slot in ("target", "A")}
        shown.append((heard["target"], heard["A"] == heard["target"]))
    sounds = [pitch_of(trial, rung) for trial in (0, 1) for rung in (0, 1)]
    assert sorted(shown) == list(product(sounds, [False, True]))
