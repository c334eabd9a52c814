from playwright.sync_api import expect

from evalapp.storage.tables import Answer
from tests.browser.driving import assert_accessible, begin, button, go_on, kind, press
from tests.support import new_study, part, stored

THREE = {"trials": 1, "stimuli": 2}  # with the target


def test_a_listener_hears_the_range_and_rates_a_pair(app, site, new_tab, device, tmp_path):
    one_pair = part("dissimilarity", pairs_per_sitting=1, catch_trials=0)
    tab = new_tab(device)
    begin(tab, site.url + new_study(app, tmp_path, one_pair, sounds=THREE).path)
    press(button(tab, "Play all"))
    expect(tab.locator(".heard")).to_have_count(3, timeout=30_000)
    assert_accessible(tab)
    go_on(tab)
    expect(tab.locator('[data-play="B"]')).to_be_enabled()
    for heard, key in enumerate("ab", 1):
        tab.keyboard.press(key)
        expect(tab.locator(".heard")).to_have_count(heard)
    tab.get_by_role("radio", name="1").focus()
    for _ in range(6):
        tab.keyboard.press("ArrowRight")
    assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")
    go_on(tab)
    assert kind(tab) == "closing"
    assert [answer.content["rating"] for answer in stored(app, Answer)] == [None, 7]
