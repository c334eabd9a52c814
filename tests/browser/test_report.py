"""The report as its reader meets it: a file opened in a browser."""

import pandas as pd
import pytest

from evalapp.reports import export_bytes
from tests.browser.driving import assert_accessible
from tests.panels import ERROR, answers, report_on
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
