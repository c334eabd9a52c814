"""The way from Prolific and back, against a stand-in on loopback with its documented addresses."""

import pytest
from flask import Flask, redirect, request
from playwright.sync_api import expect

from evalapp.storage.tables import Answer, Sitting, WithdrawalMark
from evalapp.studies import catalogue
from evalapp.studies.links import prolific_path
from tests.browser.conftest import Site
from tests.browser.driving import button, complete_sitting, go_on, hear_all, rank
from tests.support import new_study, part, stored

PROLIFIC = "https://app.prolific.com"
CODES = {"finished_code": "C1DONE", "screened_out_code": "C2OUT", "no_consent_code": "C3NO"}
HEARING = {"name": "ears", "label": "Hearing", "type": "choice", "options": ["Good", "Poor"]}
SCREEN = {"kind": "questionnaire", "questions": [HEARING | {"screen_out": ["Poor"]}]}


class Prolific:
    """Fills in the study's address, and notes how each participant comes back."""

    def __init__(self, new_tab):
        self.new_tab, self.study_url, self.submissions = new_tab, "", {}
        app = Flask("prolific")
        app.get("/studies/start")(self._start)
        app.get("/submissions/complete")(self._complete)
        app.get("/submissions")(self._return)
        self.site = Site(app)

    def _start(self):
        person = request.args["person"]
        url = self.study_url
        for name, value in ("PROLIFIC_PID", person), ("STUDY_ID", "5f0"), ("SESSION_ID", "6a1"):
            url = url.replace("{{%" + name + "%}}", value)
        return redirect(url)

    def _complete(self):
        self.submissions[request.headers["Person"]] = request.args["cc"]
        return "<h1>Submitted</h1>"

    def _return(self):
        self.submissions[request.headers["Person"]] = "returned"
        return "<h1>Submitted</h1>"

    def send(self, person):
        tab = self.new_tab()

        def stand_in(route):
            url = route.request.url.replace(PROLIFIC, self.site.url)
            route.fulfill(response=route.fetch(url=url, headers={"Person": person}))

        tab.route(f"{PROLIFIC}/**", stand_in)
        tab.goto(f"{self.site.url}/studies/start?person={person}")
        return tab

    def start(self, person):
        tab = self.send(person)
        button(tab, "Start").click()
        tab.wait_for_selector("main[data-kind]")
        return tab


@pytest.fixture
def recruit(app, site, new_tab, tmp_path):
    prolific = Prolific(new_tab)

    def open_study(*pages, closing=CODES, **settings):
        sounds = {"trials": 1, "stimuli": 2}
        study = new_study(
            app,
            tmp_path,
            *pages,
            part(),
            entry="prolific",
            closing=closing,
            sounds=sounds,
            **settings,
        )
        prolific.study_url = site.url + prolific_path(study)
        return prolific

    yield open_study
    prolific.site.stop()


def go_back(tab):
    tab.get_by_role("link", name="Return to Prolific").click()
    expect(tab.locator("h1")).to_have_text("Submitted")


def withdraw(tab):
    button(tab, "Stop and delete my answers").click()
    button(tab, "Delete my answers").click()
    expect(tab.locator("h1")).to_have_text("Your answers have been deleted")


@pytest.mark.parametrize("more", [{}, {"full_code": "C4FULL", "withdrawn_code": "C5GONE"}])
def test_every_ending_leads_back_and_a_returned_place_is_refilled(app, recruit, more):
    prolific = recruit({"kind": "consent"}, closing=CODES | more, quota=1)
    tab = prolific.start("declines")
    button(tab, "I do not agree").click()
    go_on(tab, button(tab, "Decline").click)
    go_back(tab)
    tab = prolific.start("withdraws")
    withdraw(tab)
    go_back(tab)
    prolific.start("vanishes").close()
    tab = prolific.start("replaces")
    complete_sitting(tab)
    go_back(tab)
    tab = prolific.send("late")
    expect(tab.locator("main")).to_contain_text(more.get("full_code", "return your submission"))
    go_back(tab)

    assert prolific.submissions == {
        "declines": "C3NO",
        "withdraws": more.get("withdrawn_code", "returned"),
        "replaces": "C1DONE",
        "late": more.get("full_code", "returned"),
    }
    assert stored(app, Sitting)[-1].recruitment == {"STUDY_ID": "5f0", "SESSION_ID": "6a1"}


def test_someone_screened_out_cannot_delete_that_and_start_again(app, recruit):
    prolific = recruit(SCREEN)
    tab = prolific.start("5eed1e55")
    tab.get_by_label("Poor").check()
    go_on(tab)
    expect(tab.locator(".card")).to_have_text("Your code C2OUT")
    withdraw(tab)

    tab = prolific.send("5eed1e55")
    expect(tab.locator("main")).to_contain_text("You cannot take part in this study again.")
    assert tab.request.post(tab.url).status == 403
    go_back(tab)
    assert stored(app, Sitting) == stored(app, Answer) == []
    assert not any("5eed1e55" in mark.digest for mark in stored(app, WithdrawalMark))


def test_a_study_that_closes_under_someone_says_so_and_leads_back(app, recruit):
    prolific = recruit()
    tab = prolific.start("slow")
    hear_all(tab)
    rank(tab, "AB")
    with app.app_context():
        catalogue.set_state(catalogue.find_study("study"), "closed")
    button(tab, "Next").click()
    expect(tab.locator("main")).to_contain_text("This study has closed.")
    assert "Saving" not in tab.content()
    go_back(tab)
    assert prolific.submissions == {"slow": "returned"}
