"""The threshold task, sliders with no reference, ties, grades, and pictures in instructions."""

import re

from PIL import Image
from playwright.sync_api import expect

from evalapp.storage.tables import Answer, Sitting
from evalapp.studies.catalogue import load_study
from evalapp.studies.definition import Definition
from evalapp.studies.links import study_path
from tests.browser.driving import (
    PHONE,
    activate,
    assert_accessible,
    begin,
    button,
    complete_page,
    go_on,
    hear_all,
    kind,
    press,
    touch,
    track,
)
from tests.support import make_set, new_study, part, stored

PAIR = {"trials": 1, "stimuli": 2}


def rungs(app):
    return [page["extra"].get("rung") for page in stored(app, Sitting)[0].plan]


def test_a_track_follows_its_answers_through_a_reload_and_stays_blind(app, site, new_tab, tmp_path):
    settings = part("threshold", answers=4, practice=0)
    tab, asked, pages, odd_ones = new_tab(PHONE), [], set(), set()
    tab.on("request", lambda request: asked.extend(re.findall(r"\d+/sounds/.*", request.url)))
    begin(tab, site.url + new_study(app, tmp_path, settings, sounds={"trials": 1}).path)
    assert_accessible(tab)
    for position, is_right in enumerate([True, True, False, True]):
        if position == 2:
            expect(tab.locator("[data-play]:disabled")).to_have_count(0)
            tab.reload()
        press(button(tab, "Play all three"))
        expect(tab.locator(".heard")).to_have_count(3)
        press(button(tab, "Stop"))
        pages.add(tab.inner_html("main").replace(f"Trial {position + 1} ", ""))
        odd = stored(app, Sitting)[0].plan[position]["extra"]["odd"]
        odd_ones.add(odd)
        press(tab.locator(f'[value="{odd if is_right else "AB"[odd == "A"]}"]'))
        kept = tab.evaluate("JSON.stringify([localStorage, sessionStorage])")
        assert "draft" in kept and not re.search(r"\b(odd|rung|level|match\d|reference)\b", kept)
        go_on(tab)
    assert (kind(tab), rungs(app)) == ("closing", [5, 4, 3, 4])
    assert len(odd_ones) > 1 and len(pages) == 1
    assert asked == [f"{position}/sounds/{slot}" for position in "01223" for slot in "ABC"]


def test_the_odd_one_is_picked_by_keyboard_alone(app, site, tab, tmp_path):
    settings = part("threshold", answers=1, practice=0)
    begin(tab, site.url + new_study(app, tmp_path, settings, sounds=PAIR).path)
    expect(tab.locator("[data-play]:disabled")).to_have_count(0)
    assert_accessible(tab)
    for key, slot in zip("12c", "ABC", strict=True):
        tab.keyboard.press(key)
        tab.wait_for_selector(f'.heard[data-play="{slot}"]')
    for key in [*["Tab"] * 6, "ArrowRight", "Tab"]:
        tab.keyboard.press(key)
    go_on(tab, lambda: tab.keyboard.press("Enter"))
    assert stored(app, Answer)[0].content["choice"] == "B"


def test_sliders_carry_the_experimenters_own_labels(app, site, new_tab, tmp_path):
    poles = ["Ausgesprochen dumpf und bedeckt", "Hell"]
    bands = ["Unbrauchbar", "Verbesserungsbedürftig", "Ausgezeichnet"]
    own = part("mushra", labels=bands, anchor35=False, anchor70=False, practice=0)
    study = new_study(app, tmp_path, part("continuous", labels=poles), own, sounds=PAIR)
    tab = new_tab(PHONE)
    begin(tab, site.url + study.path)
    expect(tab.locator(".legend span")).to_have_text(poles)
    expect(tab.locator('[data-play="target"]')).to_have_count(0)
    activate(tab, "A")
    touch(track(tab, "A"), 0.25)
    activate(tab, "B")
    tab.keyboard.press("End")
    expect(tab.get_by_role("slider").last).to_have_attribute("aria-valuetext", "100, Hell")
    assert_accessible(tab)
    go_on(tab)
    assert stored(app, Answer)[0].content["ratings"] == {"A": 25, "B": 100}
    expect(tab.locator(".legend span")).to_have_text(bands)
    assert_accessible(tab)


def test_a_pair_can_tie_or_be_graded(app, site, new_tab, tmp_path):
    parts = part("preference", tie=True), part("preference", graded=True)
    tab = new_tab(PHONE)
    begin(tab, site.url + new_study(app, tmp_path, *parts, sounds=PAIR).path)
    hear_all(tab)
    press(tab.get_by_label("About the same"))
    assert_accessible(tab)
    go_on(tab)
    hear_all(tab)
    for key in ("Tab", "ArrowDown", "ArrowDown"):
        tab.keyboard.press(key)
    expect(tab.get_by_label("A is slightly better")).to_be_checked()
    assert_accessible(tab)
    go_on(tab)
    tied, graded = (answer.content for answer in stored(app, Answer))
    assert (tied["choice"], graded["grade"]) == (None, -1)


def test_instructions_show_a_picture_and_play_an_example(app, site, new_tab, tmp_path):
    Image.new("RGB", (1200, 300), "teal").save(tmp_path / "fm.png")
    make_set(tmp_path / "set", **PAIR)
    text = "![Three FM pairs](fm.png)\n\nCompare with ![A bell](set/tone1/1.wav)"
    definition = Definition(name="study", pages=[{"kind": "text", "text": text}, part()])
    (tmp_path / "study.toml").write_text(definition.to_toml())
    with app.app_context():
        path = study_path(load_study(tmp_path / "study.toml"))
    tab = new_tab(PHONE)
    begin(tab, site.url + path)
    assert kind(tab) == "volume"
    complete_page(tab)
    expect(tab.get_by_alt_text("Three FM pairs")).to_have_js_property("naturalWidth", 1200)
    expect(tab.locator("[data-submit]")).to_have_attribute("aria-disabled", "false")
    button(tab, "Play A bell").press("Enter")
    tab.wait_for_selector('.heard[data-play="example1"]')
    assert_accessible(tab)
    go_on(tab)
    assert kind(tab) == "ranking"
