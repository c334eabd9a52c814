"""The console in a real browser: the whole journey on a real server, then every page."""

import os
import re
import subprocess
import sys

import pytest
from PIL import Image
from playwright.sync_api import expect

from evalapp.console import sets
from evalapp.studies.archive import write_archive
from evalapp.studies.catalogue import contents, find_study, set_state
from evalapp.studies.metrics import add_metrics, remove_metric
from tests.browser.driving import PHONE, assert_accessible, begin, button, complete_sitting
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
    button(tab, "Open the study").click(timeout=PATIENCE)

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
    expect(tab.get_by_role("progressbar")).to_be_visible()
    check("saving")
    work(app), tab.reload()
    check("draft")

    study = new_study(
        app, tmp_path, {"kind": "consent"}, part(comments="typed"), title="Tones", quota=12
    )
    for _ in range(3):
        participant = Participant(app, study.path)
        participant.submit()
        participant.submit(participant.right_answer(participant.page) | {"comment": "B is buzzy."})
        participant.finish()
    with app.app_context():
        add_metrics(find_study("study"), {"theirs": {"ranking": {"tone1": {"match1": 1.0}}}})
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
    with app.app_context():
        write_archive(find_study("study"), tmp_path / "archive.zip")
        remove_metric(find_study("study"), "theirs")
    tab.goto(f"{site.url}/console/archives")
    tab.get_by_label("Archive").set_input_files(tmp_path / "archive.zip")
    button(tab, "Load").click()
    expect(tab.get_by_role("progressbar")).to_be_visible()
    work(app), tab.reload()
    check("merge")
    invited = new_study(app, tmp_path, name="invited", entry="invitation")
    admin.visit(invited, "/invitations").press("Make links", {"labels": "one\ntwo"})
    check("invitations", f"/studies/{invited.id}/invitations")
    for page in ("/account", "/archives", "/nowhere"):
        check(page[1:], page)


@pytest.fixture
def opened(app, site, new_tab, tmp_path):
    """Opens a page of a new study, signed in."""
    Experimenter(app, "admin")

    def opened(page, *pages, **device):
        tab, study = new_tab(**device), new_study(app, tmp_path, *pages)
        tab.on("dialog", lambda dialog: dialog.accept())
        tab.goto(f"{site.url}/console/studies/{study.id}/{page}")
        sign_in(tab)
        tab.wait_for_url(f"**/{page}")
        return tab, study

    return opened


def sign_in(tab):
    tab.get_by_label("Name").fill("admin")
    tab.get_by_label("Password").fill(PASSWORD)
    button(tab, "Sign in").click()


@pytest.mark.parametrize("mishap", ["signed out", "expired", "server down"])
def test_unsaved_work_outlasts_a_save_that_fails(app, site, opened, mishap):
    tab, _ = opened("design")
    address = tab.url
    tab.get_by_label("Welcome").fill("An hour's work")
    expect(link(tab, "Preview the saved version")).to_be_visible()
    if mishap == "signed out":
        tab.context.clear_cookies()
    elif mishap == "expired":
        tab.locator(".builder [name=csrf_token]").evaluate("token => token.value = 'old'")
    else:
        tab.route(address, lambda route: route.fulfill(status=502, body="Bad gateway"), times=1)
    button(tab, "Save study").click()
    if mishap == "signed out":
        sign_in(tab)
    elif mishap == "expired":
        link(tab, "Back to the form").click()
    else:
        expect(tab.get_by_text("Bad gateway")).to_be_visible()
        tab.goto(address)
    button(tab, "Restore them").click()
    expect(tab.get_by_label("Welcome")).to_have_value("An hour's work")
    button(tab, "Save study").click()
    link(tab, "Design").click()
    expect(link(tab, "Preview")).to_be_visible()
    expect(button(tab, "Restore them")).to_be_hidden()
    with app.app_context():
        assert contents(find_study("study")).definition.welcome == "An hour's work"


def test_folded_scales_can_be_told_apart_on_a_phone_and_new_words_clear_the_good_end(opened):
    good = {"name": "a", "low": "Good", "high": "Bad", "good": "low"}
    scales = [good, {"name": "b", "low": "Thin", "high": "Full"}]
    tab, _ = opened("design", part("semantic", scales=scales), device=PHONE)
    tab.get_by_text("Semantic differential").first.click()
    expect(tab.get_by_text("Thin to Full")).to_be_visible()
    tab.get_by_text("Good to Bad", exact=True).click()
    tab.get_by_label("Low").first.fill("Dull")
    expect(tab.get_by_label("Good", exact=True).first).to_have_value("")
    if folder := os.environ.get("SCREENSHOTS"):
        tab.screenshot(path=f"{folder}/scales.png", full_page=True)


def test_sittings_go_on_updating_after_a_click_and_keep_the_focus(app, opened):
    tab, study = opened("sittings")
    Participant(app, study.path)
    tab.clock.install()
    tab.reload()
    tab.get_by_role("cell", name="Under way").click()
    Participant(app, study.path)
    tab.clock.fast_forward(5000)
    expect(tab.locator("tbody tr")).to_have_count(2)
    expect(tab.get_by_role("region", name="List of sittings")).to_be_focused()


def test_a_double_click_does_one_thing_and_overview_follows_the_study(app, opened):
    tab, _ = opened("manage")
    twice = """button => {
      let sent = 0;
      addEventListener("submit", (event) => (sent += !event.defaultPrevented));
      addEventListener("submit", (event) => event.preventDefault());
      button.click(), button.click();
      return sent;
    }"""
    tab.wait_for_load_state()
    assert button(tab, "Duplicate").evaluate(twice) == 1
    tab.clock.install()
    link(tab, "Overview").click()
    button(tab, "Close").click()
    expect(button(tab, "Open the study")).to_be_visible()  # where Close was
    tab.wait_for_load_state()
    tab.mouse.down(click_count=2), tab.mouse.up(click_count=2)
    with app.app_context():
        assert set_state(find_study("study"), "paused", was="closed")
    tab.clock.fast_forward(5000)
    expect(tab.locator(".heading .badge")).to_have_text("Paused")


def test_back_in_the_builder_offers_the_work_and_a_save_left_to_the_worker_does_not(app, opened):
    tab, _ = opened("design", {"kind": "consent"}, {"kind": "text"}, part())
    address = tab.url
    for name in ("Text 2", "Consent 1"):
        button(tab, f"Remove {name}").click()
        expect(tab.get_by_text(f"Removed {name}")).to_be_visible()
        tab.wait_for_load_state()
    tab.go_back()
    button(tab, "Restore them").click()
    expect(tab.get_by_text("Removed Consent 1")).to_be_visible()
    tab.get_by_role("textbox", name="Groups").fill("young\nold")
    button(tab, "Save study").click()
    expect(tab.get_by_role("progressbar")).to_be_visible()
    tab.wait_for_load_state()
    tab.goto(address)
    expect(button(tab, "Restore them")).to_be_hidden()
    work(app)
    with app.app_context():
        saved = contents(find_study("study")).definition
    assert (list(saved.steps), saved.groups) == (["ranking"], ["young", "old"])


def test_a_picture_is_added_in_the_builder(app, opened, tmp_path):
    tab, _ = opened("design")
    Image.new("RGB", (8, 8)).save(tmp_path / "FM pairs.png")
    tab.get_by_label("Title").first.fill("Typed first")
    files = [upload("FM pairs.png", (tmp_path / "FM pairs.png").read_bytes()), upload("a.pdf", b"")]
    tab.get_by_label("Add files").set_input_files(files)
    line = tab.get_by_role("textbox", name="FM pairs.png").input_value()
    expect(tab.get_by_text("a.pdf: is neither a picture")).to_be_visible()
    tab.get_by_label("Welcome").fill(line.replace("[]", "[Three pairs]"))
    button(tab, "Save study").click()
    expect(tab.get_by_role("progressbar")).to_be_visible()
    work(app)
    expect(tab.get_by_role("heading", name="Typed first")).to_be_visible()
    with app.app_context():
        assert list(contents(find_study("study")).materials.media) == ["FM pairs.png"]
