"""Reloads, crashes, outages and second tabs."""

import pytest
from playwright.sync_api import expect

from evalapp.storage.tables import Answer, Recording, Sitting
from tests.browser.driving import begin, button, complete_page, go_on, hear_all, kind, rank
from tests.support import new_study, part, stored

SMALL = {"trials": 3, "stimuli": 2}


@pytest.fixture
def link(app, site, tmp_path):
    return site.url + new_study(app, tmp_path, sounds=SMALL).path


def answer_without_waiting(tab, order="BA"):
    hear_all(tab)
    rank(tab, order)
    button(tab, "Next").click()


def orders(app):
    return [(answer.position, "".join(answer.content["order"])) for answer in stored(app, Answer)]


def test_a_killed_browser_comes_back_to_the_same_trial_and_order(app, link, new_tab):
    tab = new_tab()
    begin(tab, link)
    complete_page(tab)
    (before,) = stored(app, Sitting)
    state = tab.context.storage_state()
    assert all(cookie["expires"] > 0 for cookie in state["cookies"])  # they outlast the browser
    tab.close()

    tab = new_tab(storage_state=state)
    tab.goto(link)
    expect(tab.locator(".kicker")).to_have_text("Trial 2 of 3")
    (after,) = stored(app, Sitting)
    assert (after.id, after.plan, orders(app)) == (before.id, before.plan, [(0, "AB")])


def test_with_the_server_down_the_page_says_so_and_keeps_trying(app, site, tab, tmp_path):
    closing = {"finished_code": "DONE42"}
    study = new_study(
        app, tmp_path, part(trials=["tone1"]), entry="prolific", closing=closing, sounds=SMALL
    )
    begin(tab, f"{site.url}{study.path}?PROLIFIC_PID=abc")
    hear_all(tab)
    site.stop()
    answer_without_waiting(tab)
    expect(tab.get_by_role("alert")).to_contain_text("not saved yet")
    assert "DONE42" not in tab.content()

    site.start()
    expect(tab.get_by_role("link", name="Return to Prolific")).to_be_visible()
    expect(tab.get_by_role("alert")).to_be_empty()
    assert orders(app) == [(0, "BA")]


def test_an_unsaved_answer_and_its_recording_survive_closing_the_tab(app, site, tab, tmp_path):
    link = site.url + new_study(app, tmp_path, part(comments="spoken"), sounds=SMALL).path
    begin(tab, link)
    tab.route("**/pages/0/recording", lambda route: route.abort())
    button(tab, "Record a spoken comment").click()
    expect(button(tab, "Stop recording")).to_be_visible()
    tab.wait_for_timeout(600)
    answer_without_waiting(tab)
    expect(tab.get_by_role("alert")).to_contain_text("not saved yet")
    reopened = tab.context.new_page()
    tab.close()

    reopened.goto(link)
    expect(reopened.locator(".kicker")).to_have_text("Trial 2 of 3")
    assert [recording.position for recording in stored(app, Recording)] == [0]
    assert orders(app) == [(0, "BA")]


def test_a_lost_receipt_stores_the_answer_once(app, link, tab):
    begin(tab, link)
    tab.route("**/pages/0", lambda route: (route.fetch(), route.abort()), times=2)
    complete_page(tab)
    expect(tab.locator(".kicker")).to_have_text("Trial 2 of 3")
    expect(tab.get_by_role("alert")).to_be_empty()
    assert orders(app) == [(0, "AB")]


def test_two_tabs_a_double_click_and_the_back_button_make_no_duplicates(app, link, tab):
    begin(tab, link)
    other = tab.context.new_page()
    other.goto(link)
    hear_all(tab)
    rank(tab, "AB")
    go_on(tab, button(tab, "Next").dblclick)

    answer_without_waiting(other, "BA")
    expect(other.get_by_role("alert")).to_contain_text("already answered")
    expect(other.locator(".kicker")).to_have_text("Trial 2 of 3")
    tab.go_back()
    tab.go_forward()
    expect(tab.locator(".kicker")).to_have_text("Trial 2 of 3")
    assert orders(app) == [(0, "AB")]
    assert len(stored(app, Sitting)) == 1


def test_a_large_study_loads_only_this_trial_and_the_next(app, site, tab, tmp_path):
    sounds = {"trials": 60, "stimuli": 2, "seconds": 0.05}
    loaded = []
    tab.on("requestfinished", lambda request: loaded.append(request.url.partition("/pages/")[2]))
    with tab.expect_request_finished(lambda _: sum("sounds" in url for url in loaded) == 6):
        begin(tab, site.url + new_study(app, tmp_path, sounds=sounds).path)
    hear_all(tab)
    assert {url[0] for url in loaded if url} == {"0", "1"}

    tab.route("**/pages/1/**", lambda route: route.abort())
    complete_page(tab), complete_page(tab)
    assert (kind(tab), len(orders(app))) == ("ranking", 2)


def test_sounds_that_fail_to_load_are_fetched_again(app, link, tab):
    tab.route("**/pages/0/sounds/A", lambda route: route.abort())
    begin(tab, link)
    expect(tab.get_by_role("alert")).to_contain_text("Cannot reach the server")
    expect(tab.locator("#hint")).to_have_text("Loading sounds…")
    tab.unroute("**/pages/0/sounds/A")
    complete_page(tab)
    assert orders(app) == [(0, "AB")]
