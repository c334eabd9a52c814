"""Failure of storage shows at the answer that meets it, not at the end of the sitting."""

from playwright.sync_api import expect

from evalapp.storage.tables import Answer
from tests.browser.driving import assert_accessible, begin, button, hear_all, rank
from tests.support import new_study, stored


def test_unwritable_storage_is_known_at_once_and_loses_nothing(app, site, new_tab, tmp_path):
    link = site.url + new_study(app, tmp_path, sounds={"stimuli": 2}).path
    tab, latecomer, database = new_tab(), new_tab(), tmp_path / "data/evalapp.sqlite3"
    begin(tab, link)
    hear_all(tab)
    rank(tab, "BA")
    database.rename(tmp_path / "elsewhere")
    button(tab, "Next").click()
    expect(tab.get_by_role("alert")).to_contain_text("not saved yet")
    expect(tab.locator(".kicker")).to_have_text("Trial 1 of 2")
    latecomer.goto(f"{site.url}/console/sign-in")
    expect(latecomer.locator("main")).to_contain_text("the database is missing")
    latecomer.goto(link)
    expect(latecomer.get_by_role("heading")).to_have_text("Please try again in a moment")

    (tmp_path / "elsewhere").rename(database)
    expect(tab.locator(".kicker")).to_have_text("Trial 2 of 2")
    expect(button(latecomer, "Start")).to_be_visible()  # the page has reloaded itself
    assert [answer.content["order"] for answer in stored(app, Answer)] == [["B", "A"]]


def test_an_error_page_is_accessible(site, new_tab, device):
    tab = new_tab(device)
    tab.goto(f"{site.url}/nothing")
    expect(tab.get_by_role("heading")).to_have_text("Page not found")
    assert_accessible(tab)
