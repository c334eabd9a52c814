"""The field's standard methods, in a real browser."""

import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect

from evalapp.storage.tables import Answer
from tests.browser.driving import (
    activate,
    assert_accessible,
    begin,
    button,
    control_names,
    drag,
    go_on,
    hear,
    hear_all,
    kind,
    press,
    slots,
    touch,
    track,
)
from tests.browser.hearing import EAR, listen
from tests.browser.methods import MUSHRA
from tests.support import RATE, make_set, new_study, part, stored

TWO = {"trials": 1, "stimuli": 2, "seconds": 0.6137}
EVERY_METHOD = [
    MUSHRA,
    part("bs1116", practice=0),
    part("abx", undecided="I cannot tell"),
    part("preference"),
    part("category", together=True),
]
ANSWERS = [
    {"ratings": {"A": 0, "B": 100, "C": 40}},
    *[{"ratings": {"A": 5, "B": 2.6}}] * 2,
    {"choice": "B"},
    {"choice": None},
    {"choice": "B"},
    {"ratings": {"A": [2], "B": [2]}},
]


def judgements(app):
    said = (answer.content for answer in stored(app, Answer) if answer.content)
    return [{key: each[key] for key in ("ratings", "choice") if key in each} for each in said]


def test_one_study_mixes_every_method_and_is_accessible(app, site, new_tab, device, tmp_path):
    pages = [EVERY_METHOD[0] | {"introduction": True}, *EVERY_METHOD[1:]]
    tab, checked = new_tab(device), set()
    begin(tab, site.url + new_study(app, tmp_path, *pages, sounds=TWO).path)
    go_on(tab)
    for answer in ANSWERS:
        hear_all(tab)
        if kind(tab) in ("mushra", "bs1116"):
            low, high = (0, 100) if kind(tab) == "mushra" else (1, 5)
            for slot, rating in answer["ratings"].items():
                activate(tab, slot)
                touch(track(tab, slot), (rating - low) / (high - low))
        else:
            for choices in tab.locator("fieldset").all():
                press(choices.locator("input").nth(2 if answer == {"choice": None} else 1))
        if kind(tab) not in checked:
            checked.add(kind(tab))
            assert_accessible(tab)
            names = control_names(tab)
            assert all(names) and len(set(names)) == len(names), names
        go_on(tab)
    assert kind(tab) == "closing"
    assert judgements(app) == ANSWERS


def test_every_method_by_keyboard_alone(app, site, tab, tmp_path):
    begin(tab, site.url + new_study(app, tmp_path, *EVERY_METHOD, sounds=TWO).path)

    def play(key, *then):
        expect(tab.locator("[data-play]").first).to_be_enabled()
        heard = tab.locator(".heard").count()
        tab.keyboard.press(key)
        expect(tab.locator(".heard")).to_have_count(heard + 1)
        for each in then:
            tab.keyboard.press(each)

    def use(selector, *keys):
        for _ in range(20):
            if tab.evaluate("selector => document.activeElement.matches(selector)", selector):
                break
            tab.keyboard.press("Tab")
        for key in keys:
            tab.keyboard.press(key)

    def submit():
        go_on(tab, lambda: use("[data-submit]", "Enter"))

    play("0")
    play("1", "Home")
    play("b", "End", "ArrowRight")
    play("3", "PageDown", "ArrowLeft", "ArrowUp")
    submit()
    for _ in range(2):
        play("0")
        play("1", "End")
        play("2", *["ArrowLeft"] * 4)
        submit()
    for keys, arrows in ("xab", 1), ("012", 2), ("012", 1):
        for key in keys:
            play(key)
        use("[name=choice]", *["ArrowRight"] * arrows)
        submit()
    for slot in "AB":
        play(slot)
        use(f"[name={slot}0]", "ArrowRight")
    submit()
    assert judgements(app) == ANSWERS


def test_a_slider_moves_only_for_the_sound_played_last(app, site, new_tab, device, tmp_path):
    tab = new_tab(device)
    begin(tab, site.url + new_study(app, tmp_path, MUSHRA, sounds=TWO).path)
    scores, hint = tab.locator(".score"), tab.locator("#hint")
    hear_all(tab)
    tab.wait_for_selector(".shield", state="detached")
    tab.locator("[data-submit]").click(force=True)
    expect(hint).to_have_text("Rate every sound.")  # untouched sliders are no scores

    drag(track(tab, "A"), 0.1, 0.9)  # C was played last, so this only plays A
    tab.wait_for_selector('.active[data-slot="A"]')
    expect(scores).to_have_text(["–", "–", "–"])
    drag(track(tab, "A"), 0.1, 0.8)
    expect(scores).to_have_text(["80", "–", "–"])
    expect(tab.get_by_label("Rating of sound A")).to_have_attribute(
        "aria-valuetext", "80, Excellent"
    )

    hear(tab, "target")
    expect(tab.locator(".active")).to_have_count(0)
    tab.get_by_label("Rating of sound B").press("End")
    tab.wait_for_selector('.active[data-slot="B"]')
    expect(scores).to_have_text(["80", "–", "–"])
    assert not stored(app, Answer)


def test_bs1116_asks_for_one_grade_of_five(app, site, tab, tmp_path):
    begin(tab, site.url + new_study(app, tmp_path, EVERY_METHOD[1], sounds=TWO).path)
    hear_all(tab)
    for slot in "AB":
        activate(tab, slot)
        touch(track(tab, slot), 0.75)
    expect(tab.locator(".score")).to_have_text(["4.0", "4.0"])
    expect(tab.locator("#hint")).to_contain_text("at least one of them 5.0")
    touch(track(tab, "B"), 1.05)
    expect(tab.locator("#hint")).to_be_empty()


def test_twelve_sliders_are_in_view_and_a_reload_resumes(app, site, new_tab, device, tmp_path):
    sounds = TWO | {"stimuli": 9}
    tab = new_tab(device)
    begin(tab, site.url + new_study(app, tmp_path, part("mushra"), sounds=sounds).path)
    tab.reload()
    expect(tab.locator(".kicker")).to_have_text("Practice 1 of 1")
    expect(button(tab, "Play Reference")).to_be_enabled()
    assert len(slots(tab)) == 12
    reference = button(tab, "Play Reference").bounding_box()
    for slider in tab.locator(".slider").all():
        expect(slider).to_be_in_viewport(ratio=1)
        box = slider.bounding_box()
        assert box["y"] > reference["y"] and box["height"] >= 24 and box["width"] >= 240


@pytest.fixture
def ramps(app, site, tmp_path):
    """A MUSHRA link whose sounds last 4 s and tell their own position: it is 100 times a sample."""
    make_set(tmp_path / "set", 1, 1)
    for name in "01":
        ramp = np.arange(4 * RATE) / RATE / 100
        soundfile.write(tmp_path / f"set/tone1/{name}.wav", ramp, RATE, "PCM_24")
    return site.url + new_study(app, tmp_path, MUSHRA).path


def positions(tab, seconds):
    samples, _ = listen(tab, seconds)
    return 100 * samples


def test_switching_keeps_the_position(tab, ramps):
    tab.add_init_script(EAR)
    begin(tab, ramps)
    hear(tab, "target")
    before = positions(tab, 0.5)[-1]
    hear(tab, "A")
    assert positions(tab, 0.05)[0] > before > 0.5


def test_a_loop_is_set_by_dragging_tapping_or_keys_and_lasts_500_ms(new_tab, device, ramps):
    tab = new_tab(device)
    tab.add_init_script(EAR)
    begin(tab, ramps)
    wave, times = tab.locator(".wave"), tab.locator("[data-times]")

    def assert_region(start, end):
        edges = [float(edge.input_value()) for edge in tab.locator("[data-edge]").all()]
        assert edges == pytest.approx([start, end], abs=0.025) and edges[1] - edges[0] > 0.4999

    hear(tab, "A")
    assert wave.locator("path").bounding_box()["height"] > 20
    drag(wave, 0.8, 0.25)
    assert_region(1, 3.2)
    expect(button(tab, "Loop")).to_have_attribute("aria-pressed", "true")
    drag(wave, 0.8, 0.1)  # by its handle, which stops short of the other
    assert_region(1, 1.5)
    touch(wave, 0.9)
    touch(wave, 0.5)
    assert_region(2, 3.6)
    tab.get_by_label("End of the loop").press("Home")
    tab.get_by_label("Start of the loop").press("ArrowRight")
    assert_region(2, 2.5)

    tab.get_by_label("Start of the loop").press("ArrowLeft")
    heard = positions(tab, 0.65)
    assert np.percentile(heard, [3, 100]) == pytest.approx([1.95, 2.5], abs=0.05)
    press(button(tab, "Whole sound"))
    assert_region(0, 4)
    expect(times).to_be_empty()


def test_a_sound_under_500_ms_cannot_be_looped(app, site, tab, tmp_path):
    begin(tab, site.url + new_study(app, tmp_path, MUSHRA).path)
    hear(tab, "target")
    expect(tab.locator(".wave path")).to_be_visible()
    expect(tab.locator("[data-loop], [data-edge]")).to_have_count(0)
