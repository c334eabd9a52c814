"""Importing in a real browser, whose two pickers name files in ways of their own."""

from playwright.sync_api import expect

from tests.browser.driving import PHONE, assert_accessible, button
from tests.evalapp.console.acting import PASSWORD, Experimenter, wav, work

SHEET = 'trial,target,file,pesq\nt,é/ref.wav,"é/""why?"".wav",3\nt,é/ref.wav,é/cut.wav,2\n'


def test_a_folder_and_its_sheet_are_reviewed_repaired_and_made(app, site, new_tab, tmp_path):
    (folder := tmp_path / "sounds/é").mkdir(parents=True)
    for name, content in {"ref": wav(), '"why?"': wav(500), "cut": wav()[:999]}.items():
        (folder / f"{name}.wav").write_bytes(content)
    (tmp_path / "list.csv").write_text(SHEET, encoding="utf-8")
    (tmp_path / "again.wav").write_bytes(wav(600))
    Experimenter(app, "admin")
    tab = new_tab(PHONE)
    tab.goto(f"{site.url}/console/sets/import")
    tab.get_by_label("Name").fill("admin")
    tab.get_by_label("Password").fill(PASSWORD)
    button(tab, "Sign in").click()

    def send(label, shown):
        button(tab, label).click()
        expect(tab.get_by_role("progressbar")).to_be_visible()
        work(app)
        expect(tab.get_by_role("main")).to_contain_text(shown, timeout=30_000)

    tab.get_by_label("A folder").set_input_files(folder.parent)
    tab.get_by_label("Zips, sounds or a spreadsheet").set_input_files(tmp_path / "list.csv")
    send("Continue", "pesq (larger is closer)")
    assert_accessible(tab)
    tab.get_by_label("Replace cut.wav").set_input_files(tmp_path / "again.wav")
    send("Apply corrections", "2, with 2 in each trial")
    send("Make the set", "Ready 1 trial, 2 stimuli")
