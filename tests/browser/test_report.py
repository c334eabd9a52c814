"""The report as its reader meets it: a file opened in a browser."""

import base64
import re
import shutil
import subprocess
from collections import Counter

import pandas as pd
import pytest

from evalapp.reports import export_bytes, write_report
from tests.browser.driving import assert_accessible
from tests.panels import ERROR, answers, awkward_report, report_on
from tests.servers import missing
from tests.support import make_set


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    """Listeners all swap two sounds of the first trial, and then rate them."""
    folder, rows = tmp_path_factory.mktemp("report"), answers("ranking", 5, 6, noise=0)
    first = rows["trial"] == "tone1"
    rows.loc[first, "rank"] = rows["rank"].replace({2: 3, 3: 2})
    rows = pd.concat([rows.assign(method="ranking"), answers("category", 5, 2).drop(columns=ERROR)])
    report = report_on(rows, folder, stimuli=make_set(folder / "set", 6))
    (folder / "report.html").write_bytes(export_bytes(report, "report.html"))
    return (folder / "report.html").as_uri()


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_first_screen_answers_the_question(address, new_tab, device, scheme):
    tab = new_tab(device, color_scheme=scheme, bypass_csp=True)  # axe is a script
    tab.goto(address)
    assert "Yes: relative spectral error predicts the rankings" in tab.inner_text(".verdict")
    gauge = tab.locator(".gauge").first.bounding_box()
    assert gauge["y"] + gauge["height"] < tab.viewport_size["height"]
    assert tab.evaluate("document.documentElement.scrollWidth") == tab.viewport_size["width"]
    assert_accessible(tab)


def test_it_stands_alone_plays_the_disputed_pair_and_prints_its_folded_tables(address, tab):
    fetched = []
    tab.on("request", lambda request: fetched.append(request.url))
    tab.goto(address)
    assert all(tab.eval_on_selector_all("img", "all => all.map(image => image.naturalWidth)"))
    player = tab.get_by_label("Listeners’ choice: match3")
    load = """audio => new Promise(done => {
        audio.onloadedmetadata = () => done(audio.duration); audio.preload = "auto"; audio.load();
    })"""
    assert player.evaluate(load) == pytest.approx(0.25)
    assert [url for url in fetched if not url.startswith("data:")] == [address]
    folded = tab.locator("details table").first
    assert not folded.evaluate("table => table.checkVisibility()")
    tab.emulate_media(media="print")
    assert folded.evaluate("table => table.checkVisibility()")


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    folder = tmp_path_factory.mktemp("awkward")
    return write_report(awkward_report(folder), folder, only=["report.html"]).as_uri()


def test_printed_on_a4_nothing_is_wider_than_the_paper(awkward, tab, tmp_path):
    if not shutil.which("pdftotext"):
        missing("REQUIRE_LATEX", "no pdftotext: install Poppler")
    tab.goto(awkward)
    tab.emulate_media(media="print")
    tab.set_viewport_size({"width": 680, "height": 900})  # 180 mm, inside the margins
    too_wide = "all => all.filter(e => e.getBoundingClientRect().right > 681).map(e => e.tagName)"
    assert tab.eval_on_selector_all("main *", too_wide) == []
    tab.pdf(path=tmp_path / "report.pdf", format="A4")
    text = subprocess.check_output(["pdftotext", "report.pdf", "-"], cwd=tmp_path, encoding="utf-8")
    rhos = tab.locator(".sheet:has-text('by listener and trial')").first.locator("td")
    shown = Counter(" ".join(cell.split()) for cell in rhos.all_text_contents())
    assert shown.total() == 40 * 9
    assert all(text.count(cell) >= count for cell, count in shown.items())


def test_on_a_phone_figures_can_be_read_and_wide_tables_say_that_they_scroll(awkward, tab):
    tab.set_viewport_size({"width": 360, "height": 740})
    tab.goto(awkward)
    tab.eval_on_selector_all("details", "all => all.forEach(each => each.open = true)")
    assert tab.evaluate("document.documentElement.scrollWidth") == 360
    for source, shown in tab.eval_on_selector_all(
        "img", "all => all.map(i => [i.currentSrc, i.width])"
    ):
        svg = base64.b64decode(source.partition(",")[2]).decode()
        drawn = float(re.search(r'width="([\d.]+)pt"', svg)[1])
        assert (
            min(map(float, re.findall(r"font(?:-size)?:[^;\"]*?([\d.]+)px", svg))) * shown / drawn
            > 10
        )
        assert "Includes simulated listeners." in svg
    unsigned = """all => all.filter(e => e.scrollWidth > e.clientWidth + 1).map(e =>
        e.previousElementSibling.matches(".more") && e.previousElementSibling.checkVisibility())"""
    assert set(tab.eval_on_selector_all(".scroll", unsigned)) == {True}
    broken = """all => all.filter(cell => {
        const range = document.createRange(); range.selectNodeContents(cell);
        return /^\\w{1,12}$/.test(cell.textContent) && range.getClientRects().length > 1;
    }).map(cell => cell.textContent)"""
    assert tab.eval_on_selector_all("th", broken) == []
