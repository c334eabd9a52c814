"""Awkward sounds, slow connections, old browsers and devices that misbehave."""

import re
import time

import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect
from werkzeug.exceptions import ServiceUnavailable

from evalapp.reports import build_report
from evalapp.storage.tables import Answer, Sitting
from evalapp.studies.catalogue import load_study
from evalapp.studies.definition import Definition
from evalapp.studies.export import study_results
from evalapp.studies.links import study_path
from tests.browser.driving import (
    PHONE,
    activate,
    assert_accessible,
    begin,
    button,
    complete_page,
    complete_sitting,
    go_on,
    hear,
    hear_all,
    kind,
    rank,
)
from tests.browser.hearing import AT_RATE, EAR, pitch
from tests.browser.methods import MUSHRA
from tests.support import RATE, make_set, new_study, part, stored

ONE = {"trials": 1, "stimuli": 2, "seconds": 3.0713}

# The browser's own timers run 30 times as fast, so that a minute's patience takes two seconds.
IMPATIENT = "const wait = setTimeout; setTimeout = (then, time) => wait(then, time / 30);"
# As iOS leaves a context after a call: it says that it is running, and its clock stands still.
STOP_THE_CLOCK = """() => {
  window.stalled = ear.context;
  stalled.onstatechange = null;
  Object.defineProperty(stalled, "state", { value: "running" });
  return stalled.suspend();
}"""


@pytest.mark.parametrize(("frames", "rate"), [(480_000, 44_100), (123_457, 48_000)])
def test_a_sound_of_any_length_can_be_submitted(app, site, tab, tmp_path, frames, rate):
    make_set(tmp_path / "set", 1, 1)
    for name in "01":
        tone = 0.05 * np.sin(np.arange(frames) / (20 + int(name)))
        soundfile.write(tmp_path / f"set/tone1/{name}.wav", tone, 48_000)
    tab.add_init_script(AT_RATE % rate)
    begin(tab, site.url + new_study(app, tmp_path, MUSHRA).path)
    complete_page(tab)
    assert stored(app, Answer)[0].content["ratings"] == {"A": 100, "B": 100}


def trickle(app, seconds, stall_first=0):
    """Send the first page's sound B over some seconds. Returns the list of its requests."""
    whole, requests = app.wsgi_app, []

    def slowly(environ, start_response):
        body = b"".join(whole(environ, start_response))
        pieces = 1
        if environ["PATH_INFO"].endswith("/0/sounds/B"):
            requests.append(environ["PATH_INFO"])
            pieces = 40
        for piece in range(pieces):
            yield body[piece * len(body) // pieces : (piece + 1) * len(body) // pieces]
            is_stalled = piece == 3 and len(requests) == 1 and stall_first
            time.sleep(is_stalled or seconds * (pieces > 1) / pieces)

    app.wsgi_app = slowly
    return requests


def test_a_slow_download_goes_on_while_it_is_arriving_and_shows_progress(app, site, tab, tmp_path):
    requests = trickle(app, seconds=3)  # 90 s to the page
    tab.add_init_script(IMPATIENT)
    begin(tab, site.url + new_study(app, tmp_path, sounds=ONE).path)
    nearly_there = "bar => bar.value > 0.75 && bar.value < 1"
    tab.wait_for_function(nearly_there, arg=tab.query_selector(".arriving"))
    expect(tab.locator(".arriving")).to_be_visible()
    expect(tab.get_by_role("alert")).to_be_empty()
    complete_page(tab)
    assert (kind(tab), len(requests)) == ("closing", 1)


def test_a_download_that_falls_silent_is_tried_again(app, site, tab, tmp_path):
    requests = trickle(app, seconds=0, stall_first=30)
    tab.add_init_script(IMPATIENT)
    begin(tab, site.url + new_study(app, tmp_path, sounds=ONE).path)
    complete_page(tab)
    assert len(requests) == 2


def test_flac_is_heard_as_wav_is_and_gives_way_to_it(app, site, tab, tmp_path):
    noise = np.random.default_rng(0).uniform(-0.01, 0.01, (RATE // 3, 2))
    soundfile.write(make_set(tmp_path / "set", 1, 2) / "tone1/0.wav", noise, RATE, "PCM_24")
    tab.add_init_script("""
      window.decoded = {};
      const decode = AudioContext.prototype.decodeAudioData;
      AudioContext.prototype.decodeAudioData = async function (bytes) {
        const format = String.fromCharCode(...new Uint8Array(bytes, 0, 4));
        const buffer = await decode.call(this, bytes);
        decoded[format] ??= Array.from(buffer.getChannelData(1));
        if (format === "fLaC") throw new DOMException("as Safari may", "EncodingError");
        return buffer;
      };""")
    tab.add_init_script(AT_RATE % RATE)
    begin(tab, site.url + new_study(app, tmp_path).path)
    complete_page(tab)
    decoded = tab.evaluate("decoded")
    assert decoded["fLaC"] == decoded["RIFF"]
    np.testing.assert_allclose(decoded["fLaC"], noise[:, 1], atol=2**-22)


def test_what_safari_15_4_lacks_is_not_needed(app, site, new_tab, tmp_path):
    tab = new_tab(PHONE)
    tab.add_init_script("""
      for (const [owner, names] of [
        [AbortSignal, ["timeout", "any"]], [HTMLElement.prototype, ["inert"]],
        [HTMLFormElement.prototype, ["requestSubmit"]], [SubmitEvent.prototype, ["submitter"]],
        [Array.prototype, ["toSorted", "toReversed", "with"]], [Object, ["groupBy"]],
        [Promise, ["withResolvers"]], [String.prototype, ["toWellFormed"]], [URL, ["canParse"]],
      ]) for (const name of names) delete owner[name];""")
    study = new_study(app, tmp_path, {"kind": "consent"}, part(), set_volume=True, sounds=ONE)
    begin(tab, site.url + study.path)
    complete_sitting(tab)
    assert stored(app, Answer)[0].content == {"agreed": True}


@pytest.mark.parametrize("lacking", ["HTMLDialogElement", "AudioContext"])
def test_an_unable_browser_is_told_before_start(app, site, tab, tmp_path, lacking):
    tab.add_init_script(f"delete window.{lacking}")
    tab.goto(site.url + new_study(app, tmp_path).path)
    expect(tab.locator("main")).to_contain_text("Safari 15.4 or later", use_inner_text=True)
    expect(button(tab, "Start")).to_be_disabled()
    assert stored(app, Sitting) == []


def test_a_stopped_clock_counts_nothing_and_is_replaced(app, site, tab, tmp_path):
    tab.add_init_script(EAR)
    begin(tab, site.url + new_study(app, tmp_path, part(shuffle_sounds=False), sounds=ONE).path)
    hear(tab, "target")
    tab.evaluate(STOP_THE_CLOCK)
    button(tab, "Play sound B").click()
    button(tab, "Play sound A").click()
    tab.wait_for_selector('.heard[data-play="A"]')  # with no further press
    assert tab.evaluate("ear.context !== stalled") and pitch(tab) == 312
    expect(tab.locator('.heard[data-play="B"]')).to_have_count(0)
    complete_page(tab)
    heard = stored(app, Answer)[0].listening
    assert heard["B"]["plays"] == 1 and all(each["seconds"] > 0 for each in heard.values())


@pytest.mark.parametrize(("mended", "rate"), [(True, 48_000), (False, 16_000)])
def test_a_headset_in_call_mode_is_to_be_mended_first(app, site, new_tab, tmp_path, mended, rate):
    tab = new_tab(PHONE)
    tab.add_init_script(AT_RATE % 16_000)
    begin(tab, site.url + new_study(app, tmp_path, sounds=ONE).path)
    expect(tab.locator("h1")).to_have_text("Your sound is at telephone quality")
    expect(tab.locator("main").get_by_role("button")).to_have_text(["Check again"])
    if mended:
        tab.evaluate("localStorage.rate = 48000")
    button(tab, "Check again").tap()
    if not mended:
        expect(button(tab, "I cannot fix it; carry on")).to_be_visible()
        assert_accessible(tab)
        button(tab, "I cannot fix it; carry on").tap()
    tab.wait_for_selector('main[data-kind="ranking"]')
    complete_page(tab)
    assert stored(app, Answer)[0].sample_rate == rate
    with app.app_context():
        flagged = build_report(study_results("study")).values.get("narrow_band", {})
    assert list(flagged.values()) == [rate] * (not mended)


def test_a_headset_that_goes_into_call_mode_later_is_noticed(app, site, tab, tmp_path):
    tab.add_init_script(AT_RATE % 48_000)
    begin(tab, site.url + new_study(app, tmp_path, sounds={"stimuli": 2}).path)
    tab.evaluate("""localStorage.rate = 16000;
                    navigator.mediaDevices.dispatchEvent(new Event("devicechange"))""")
    complete_page(tab)
    expect(tab.locator("h1")).to_have_text("Your sound is at telephone quality")


def test_a_long_example_can_be_stopped_without_a_keyboard(app, site, tab, tmp_path):
    make_set(tmp_path / "set", 1, 1, seconds=30)
    pages = [{"kind": "text", "text": "Like ![this](set/tone1/0.wav)"}, part("category")]
    definition = Definition(name="study", set_volume=False, pages=pages)
    (tmp_path / "study.toml").write_text(definition.to_toml())
    with app.app_context():
        begin(tab, site.url + study_path(load_study(tmp_path / "study.toml")))
    hear(tab, "example1")
    button(tab, "Stop").click()
    expect(tab.locator("[aria-current]")).to_have_count(0, timeout=10_000)


def test_every_script_that_fails_to_arrive_is_asked_for_again(app, site, tab, tmp_path):
    study = new_study(app, tmp_path, {"kind": "text"}, part("continuous"), sounds=ONE)
    whole, asked = app.wsgi_app, set()

    def fails_once(environ, start_response):
        path = environ["PATH_INFO"]
        if re.search(r"/methods/\w+\.js", path) and path not in asked:
            asked.add(path)
            return ServiceUnavailable()(environ, start_response)
        return whole(environ, start_response)

    app.wsgi_app = fails_once
    begin(tab, site.url + study.path)
    go_on(tab)
    activate(tab, "A")
    assert len(asked) == 3


def test_advice_on_a_silent_browser_stays_until_a_sound_plays(app, site, tab, tmp_path):
    tab.add_init_script(EAR)
    begin(tab, site.url + new_study(app, tmp_path, part(), sounds=ONE).path)
    hear(tab, "A")
    tab.evaluate("ear.context.resume = async () => {}; ear.context.suspend()")
    tab.locator("[data-play=B]").click()
    expect(tab.locator("#hint.error")).to_contain_text("did not allow")
    button(tab, "Stop").click()
    expect(tab.locator("#hint.error")).to_contain_text("did not allow")
    tab.evaluate("delete ear.context.resume")
    hear(tab, "B")
    expect(tab.locator("#hint")).not_to_contain_text("did not allow")


def test_a_recording_that_a_proxy_finds_too_large_gives_the_page_back(app, site, tab, tmp_path):
    begin(tab, site.url + new_study(app, tmp_path, part(comments="spoken"), sounds=ONE).path)
    tab.route("**/recording", lambda route: route.fulfill(status=413, body="<h1>Too large</h1>"))
    button(tab, "Record a spoken comment").click()
    hear_all(tab)
    rank(tab, "BA")
    expect(tab.get_by_role("timer")).to_contain_text(re.compile("0:(?!00)"))
    button(tab, "Next").click()
    expect(tab.locator("#hint.error")).to_contain_text("Please discard it")
    tab.keyboard.press("Escape")  # the sounds stir, as they do when the last one ends late
    expect(tab.locator("#hint.error")).to_contain_text("Please discard it")
    button(tab, "Discard recording").click()
    expect(tab.locator("#hint")).to_be_empty()
    go_on(tab)
    assert stored(app, Answer)[0].content == {"order": ["B", "A"], "comment": "", "spoken": False}
