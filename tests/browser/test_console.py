"""The console in a real browser: the whole journey on a real server, then every page."""

import os
import re
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from evalapp.console import sets
from tests.browser.driving import assert_accessible, begin, button, complete_sitting
from tests.evalapp.console.acting import PASSWORD, Experimenter, wav, work
from tests.support import Participant, make_set, new_study, part

PATIENCE = 300_000  # the worker compiles its kernels, and yields to every other process


def link(tab, name):
    return tab.get_by_role("link", name=name, exact=True)


def upload(name, content):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}


@pytest.fixture
def first_link(tmp_path):
    """`evalapp serve` on an empty folder, and the link that it prints."""
    command = [sys.executable, "-m", "evalapp", "serve", "--port", "0", "--data", tmp_path / "data"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield next(m[0] for line in server.stdout if (m := re.search(r"http\S+/join\S+", line)))
        finally:
            server.terminate()


def test_from_first_start_to_a_report(first_link, tab, new_tab):
    tab.goto(first_link)
    tab.get_by_label("Name").fill("admin")
    tab.get_by_label("Password").fill(PASSWORD)
    button(tab, "Create account").click()

    # From signed in to a link: six clicks and no field, besides choosing files.
    link(tab, "Match recordings").click()
    tab.get_by_label("Recordings").set_input_files([upload("oboe.wav", wav(seconds=0.4))])
    button(tab, "Start matching").click()
    expect(tab.get_by_text("You can leave this page")).to_be_visible()
    expect(tab.get_by_role("progressbar")).to_be_hidden(timeout=PATIENCE)
    expect(tab.get_by_role("main")).to_contain_text("Ready 1 trial, 5 stimuli")
    link(tab, "Make a study").click()
    button(tab, "Continue").click()
    button(tab, "Save study").click()
    button(tab, "Open the study").click()

    participant = new_tab()
    begin(participant, tab.get_by_role("textbox", name="Participant link").input_value())
    complete_sitting(participant)
    expect(link(tab, "1 Finished")).to_be_visible()  # with no reload

    link(tab, "Report").click()
    expect(tab.frame_locator("iframe").locator("body")).to_contain_text("oboe", timeout=PATIENCE)
    with tab.expect_download(timeout=PATIENCE) as download:
        button(tab, "Answers").click()
    assert len(download.value.path().read_text().splitlines()) == 1 + 5 + 5


def test_every_page_is_accessible_and_fits(app, site, new_tab, device, tmp_path):
    admin, tab = Experimenter(app, "admin"), new_tab(device)

    def check(name, path=None):
        if path is not None:
            tab.goto(f"{site.url}/console{path}")
        if folder := os.environ.get("SCREENSHOTS"):
            tab.screenshot(path=f"{folder}/{tab.viewport_size['width']}-{name}.png", full_page=True)
        assert_accessible(tab)

    check("sign-in", "")
    tab.get_by_label("Name").fill("admin")
    tab.get_by_label("Password").fill(PASSWORD)
    button(tab, "Sign in").click()
    check("empty", "")
    check("import", "/sets/import")
    link(tab, "Studies").click(), link(tab, "Match recordings").click()
    tab.get_by_label("Recordings").set_input_files([upload("a.wav", wav()), upload("b.wav", b"?")])
    button(tab, "Start matching").click()
    check("match")
    button(tab, "Start matching").click()
    check("waiting")
    button(tab, "Cancel").click()

    with app.app_context():
        sets.add_set(make_set(tmp_path / "tones"))
        check("set", f"/sets/{sets.find_set('tones').id}")
    check("sets", "/sets")
    check("new", "/studies/new")
    tab.get_by_label("Prolific study").check()
    button(tab, "Continue").click()
    tab.get_by_label("Quota").fill("many")
    button(tab, "Save study").click()
    tab.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    check("builder")
    tab.get_by_label("Quota").fill("")
    button(tab, "Edit as study.toml").click()
    check("toml")
    button(tab, "Save study").click()
    check("draft")

    study = new_study(
        app, tmp_path, {"kind": "consent"}, part(comments="typed"), title="Tones", quota=12
    )
    for _ in range(3):
        participant = Participant(app, study.path)
        participant.submit()
        participant.submit(participant.right_answer(participant.page) | {"comment": "B is buzzy."})
        participant.finish()
    admin.visit(study, "/report"), work(app)
    check("studies", "")
    for page in (
        "",
        "/design",
        "/comments",
        "/report",
        "/metrics",
        "/manage",
        "/delete",
        "/sittings",
    ):
        check(page[1:] or "overview", f"/studies/{study.id}{page}")
    tab.locator("tbody a").first.click()
    check("sitting")
    link(tab, "Metrics").click()
    sheet = upload("sheet.csv", b"trial,stimulus,mine\ntone1,match1,2\n")
    tab.get_by_label("The sheet with new columns").set_input_files(sheet)
    button(tab, "Upload").click()
    check("direction")
    link(tab, "Manage").click(), button(tab, "Download an archive").click()
    check("export")
    invited = new_study(app, tmp_path, name="invited", entry="invitation")
    admin.visit(invited, "/invitations").press("Make links", {"labels": "one\ntwo"})
    check("invitations", f"/studies/{invited.id}/invitations")
    for page in ("/account", "/archives", "/nowhere"):
        check(page[1:], page)
