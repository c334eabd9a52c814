"""Shared computers, several links in one browser, and the ways out."""

from datetime import timedelta

import pytest
from playwright.sync_api import expect

from evalapp.sittings import answers
from evalapp.storage.tables import Answer, Sitting, now
from evalapp.studies import catalogue
from evalapp.studies.export import study_results
from evalapp.studies.links import invitation_path
from evalapp.studies.withdrawal import spaced
from tests.browser.driving import (
    assert_accessible,
    begin,
    button,
    complete_page,
    complete_sitting,
    go_on,
    hear_all,
    kind,
    rank,
    sign_in,
)
from tests.support import new_study, part, stored

SMALL = {"trials": 2, "stimuli": 2}
CONSENT = {"kind": "consent"}


@pytest.fixture
def lab(app, site, tmp_path):
    pages = CONSENT, part(trials=["tone1"])
    return site.url + new_study(app, tmp_path, *pages, entry="lab", sounds=SMALL).path


def type_code(tab, code):
    tab.get_by_label("Participant code").fill(code)
    button(tab, "Start").click()


def test_the_next_person_in_a_lab_is_asked_before_anything_is_resumed(app, lab, tab):
    begin(tab, lab, "P01")
    complete_page(tab)
    left_at, later = tab.url, tab.context.new_page()
    tab.close()

    later.goto(left_at)  # as the address bar may suggest
    expect(later.locator("h1")).to_have_text("Is your participant code P01?")
    expect(later.locator(".withdrawal-code")).to_be_hidden()
    assert_accessible(later)
    later.goto(lab)
    type_code(later, "p01")
    expect(later.locator("h1")).to_have_text("Is your participant code P01?")
    later.get_by_role("link", name="No, I am someone else").click()
    type_code(later, "P02")
    expect(later.locator("h1")).to_have_text("Your consent")

    later.goto(lab)
    type_code(later, "P01")
    button(later, "Yes, carry on").click()
    expect(later.locator("h1")).to_have_text("Rank the sounds")
    assert [(s.identifier, s.position) for s in stored(app, Sitting)] == [("P01", 1), ("P02", 0)]


def test_a_labs_last_page_keeps_its_codes_until_the_next_participant(app, lab, tab):
    begin(tab, lab, "P01")
    complete_sitting(tab)
    tab.reload()
    expect(tab.locator("main")).to_contain_text(spaced(stored(app, Sitting)[0].withdrawal_code))


def test_changing_participant_warns_of_an_answer_that_is_not_saved(app, lab, tab):
    begin(tab, lab, "P01")
    complete_page(tab)
    tab.route("**/pages/1", lambda route: route.abort())
    hear_all(tab)
    rank(tab, "BA")
    button(tab, "Next").click()
    button(tab, "Change participant").click()
    said = tab.locator("dialog[open] p:visible").first
    expect(said).to_contain_text("has not reached the server yet, and would be lost")
    tab.unroute("**/pages/1")
    expect(said).to_contain_text("stay stored")
    assert stored(app, Answer)[1].content["order"] == ["B", "A"]


@pytest.mark.parametrize("entry", ["invitation", "prolific"])
def test_two_links_in_one_browser_stay_two_people(app, site, tab, tmp_path, entry):
    study = new_study(app, tmp_path, entry=entry, closing={"finished_code": "C"}, sounds=SMALL)
    paths = [f"{study.path}?PROLIFIC_PID={name}" for name in ("one", "two")]
    if entry == "invitation":
        with app.app_context():
            found = catalogue.find_study("study")
            paths = [invitation_path(found, i) for i in catalogue.invite(found, ["one", "two"])]
    tabs = [tab, tab.context.new_page()]
    for each, path in zip(tabs, paths, strict=True):
        begin(each, site.url + path)
    complete_page(tab)

    for each, sitting, trial in zip(tabs, stored(app, Sitting), (2, 1), strict=True):
        each.reload()
        expect(each.locator(".kicker")).to_have_text(f"Trial {trial} of 2")
        expect(each.locator(".withdrawal-code")).to_have_text(spaced(sitting.withdrawal_code))


def test_an_open_link_offers_to_hand_over_and_the_old_tab_stays_out(app, site, tab, tmp_path):
    link = site.url + new_study(app, tmp_path, sounds=SMALL).path
    begin(tab, link)
    complete_page(tab)
    later = tab.context.new_page()
    later.goto(link)
    button(later, "Not you?").click()
    button(later, "Hand over").click()
    button(later, "Start").click()
    expect(later.locator(".kicker")).to_have_text("Trial 1 of 2")
    tab.reload()
    expect(tab.locator("main")).to_contain_text("not open in this browser")


def test_declining_takes_two_steps_and_is_not_the_first_stop(app, site, tab, tmp_path):
    begin(tab, site.url + new_study(app, tmp_path, CONSENT, part()).path)
    tab.keyboard.press("Tab")
    expect(button(tab, "I agree")).to_be_focused()
    button(tab, "I do not agree").dblclick()
    assert_accessible(tab)
    button(tab, "Cancel").click()
    assert stored(app, Answer) == []
    button(tab, "I do not agree").click()
    go_on(tab, button(tab, "Decline").click)
    assert (kind(tab), stored(app, Sitting)[0].state) == ("closing", "no_consent")


@pytest.mark.parametrize(
    ("rules", "reason"), [({}, "did not consent to 'sharing'"), ({"declined_consent": False}, None)]
)
def test_declining_an_optional_consent_reaches_the_results(app, site, tab, tmp_path, rules, reason):
    pages = CONSENT | {"required": False, "name": "sharing"}, part(trials=["tone1"])
    study = new_study(app, tmp_path, *pages, exclude=rules, sounds=SMALL)
    begin(tab, site.url + study.path)
    button(tab, "I do not agree").click()
    go_on(tab, button(tab, "Decline").click)
    complete_sitting(tab)
    with app.app_context():
        results = study_results("study")
    assert (stored(app, Sitting)[0].excluded, set(results.table["excluded"])) == (
        reason,
        {reason or ""},
    )
    assert list(results.questionnaire["questionnaire"]) == ["sharing"]
    sign_in(tab, site, f"/studies/{study.id}/sittings")
    expect(tab.locator("tbody")).to_contain_text("not consent to 'sharing'")


def test_a_server_clock_set_back_excludes_nobody(app, site, tab, tmp_path, monkeypatch):
    rules = {"faster_than_minutes": 3}
    begin(tab, site.url + new_study(app, tmp_path, exclude=rules, sounds=SMALL).path)
    for minutes in 10, -50:
        monkeypatch.setattr(answers, "now", lambda m=minutes: now() + timedelta(minutes=m))
        complete_page(tab)
    assert [(s.state, s.excluded) for s in stored(app, Sitting)] == [("finished", None)]


def test_deleting_twice_or_reloading_says_that_it_is_done(app, site, tab, tmp_path):
    link = site.url + new_study(app, tmp_path, sounds=SMALL).path
    begin(tab, link)
    sitting, code = tab.url, tab.locator(".withdrawal-code").inner_text()
    button(tab, "Stop and delete my answers").click()
    button(tab, "Delete my answers").dblclick()

    def type_again():
        tab.goto(f"{link}/withdraw")
        tab.get_by_label("Withdrawal code").fill(code)
        button(tab, "Delete my answers").click()

    for again in lambda: None, tab.reload, lambda: tab.goto(sitting), type_again:
        again()
        expect(tab.locator("h1")).to_have_text("Your answers have been deleted")
    assert stored(app, Sitting) == []
