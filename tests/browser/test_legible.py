"""Every page can be read, on a small screen, with large text and in any of the languages."""

from itertools import combinations

import pytest
from playwright.sync_api import expect

from evalapp.storage.tables import Answer
from evalapp.studies.links import study_path
from tests.browser.driving import (
    PHONE,
    assert_accessible,
    begin,
    button,
    complete_page,
    complete_sitting,
    go_on,
    hear,
    kind,
)
from tests.browser.hearing import EAR, pitch
from tests.browser.methods import MUSHRA
from tests.support import new_study, part, stored

ONE = {"trials": 1, "stimuli": 1}
LIKERT = ["Strongly disagree", "Disagree", "Somewhat disagree", "Neither agree nor disagree"]
LIKERT += ["Somewhat agree", "Agree", "Strongly agree"]
SCALES = [
    {"name": "thirteen", "low": "Dull", "high": "Bright", "points": 13},
    {"name": "fine", "low": "Rough", "high": "Smooth", "points": 31},
    {"name": "long", "low": "Unzusammenhängendklingend" * 2, "high": "Hochfrequenzüberbetont"},
    {"name": "likert", "labels": LIKERT},
    {"name": "again", "labels": ["Außerordentlich unangenehm"] * 9},
]
# The words of the page that are split over two lines, or reach beyond the screen.
BROKEN_WORDS = """(selector) => [...document.querySelectorAll(selector)].flatMap(({ firstChild }) =>
  [...firstChild.data.matchAll(/\\S+/g)].filter(({ 0: word, index }) => {
    const range = new Range();
    range.setStart(firstChild, index);
    range.setEnd(firstChild, index + word.length);
    const boxes = range.getClientRects();
    return boxes.length > 1 || boxes[0].right > innerWidth;
  }).map(([word]) => word))"""
LABEL_BOXES = """[...document.querySelectorAll(".legend > *")].map((label) => {
  const range = new Range();
  range.selectNodeContents(label);
  return range.getBoundingClientRect().toJSON();
})"""


def boxes(elements):
    return [each.bounding_box() for each in elements.all()]


def enlarge_text(tab):
    tab.evaluate("document.documentElement.style.fontSize = '200%'")
    tab.wait_for_timeout(200)


def assert_labels_apart(tab):
    for a, b in combinations(tab.evaluate(LABEL_BOXES), 2):
        assert a["right"] <= b["left"] + 1 or abs(a["top"] - b["top"]) > a["height"] / 2


def test_scales_keep_their_poles_words_and_width(app, site, new_tab, device, tmp_path):
    tab = new_tab(device)
    begin(
        tab, site.url + new_study(app, tmp_path, part("semantic", scales=SCALES), sounds=ONE).path
    )
    thirteen, fine, *_ = scales = tab.locator(".scale").all()
    points = boxes(thirteen.locator(".choice"))
    assert len({point["y"] for point in points}) == 1 and points[0]["width"] >= 24

    (low, high), points = boxes(fine.locator(".poles > *")), boxes(fine.locator(".choice"))
    assert low["y"] < points[0]["y"] < points[-1]["y"] < high["y"]  # too many for one line
    assert tab.evaluate(BROKEN_WORDS, ".choice span") == []
    for scale in scales[1:]:
        expect(scale).to_have_css("border-top-width", "1px")
    assert_accessible(tab)
    enlarge_text(tab)
    assert tab.evaluate("document.documentElement.scrollWidth") <= tab.viewport_size["width"]


@pytest.mark.parametrize("method", [MUSHRA, part()])
def test_the_controls_stay_in_view_with_many_sounds_and_large_text(
    app, site, new_tab, tmp_path, method
):
    tab = new_tab(PHONE | {"viewport": {"width": 360, "height": 560}})
    sounds = {"trials": 1, "stimuli": 11, "seconds": 0.7}
    begin(tab, site.url + new_study(app, tmp_path, method, language="de", sounds=sounds).path)
    hear(tab, "K")
    for resize in lambda _: None, enlarge_text:
        resize(tab)
        tab.locator(".rating, .place").last.evaluate("row => row.scrollIntoView(false)")
        assert tab.evaluate("[scrollY > 0, document.documentElement.scrollWidth]") == [True, 360]
        for control in tab.locator(".transport > *, .legend").all():
            expect(control).to_be_in_viewport(ratio=1)
        assert_labels_apart(tab)
        bar = tab.locator(".transport").bounding_box()
        assert all(box["y"] >= bar["height"] - 1 for box in boxes(tab.locator(".legend")))


def test_large_german_text_breaks_no_word_and_widens_no_page(app, site, new_tab, tmp_path):
    pages = part("preference"), part("bs1116", practice=0), {"kind": "headphones"}
    study = new_study(app, tmp_path, *pages, language="de", sounds=ONE | {"stimuli": 2})
    tab = new_tab(PHONE)

    def check(words):
        assert tab.evaluate("document.documentElement.scrollWidth") == 390
        assert tab.evaluate(BROKEN_WORDS, words) == []
        assert_labels_apart(tab)

    tab.goto(f"{site.url}{study.path}/withdraw")
    enlarge_text(tab)
    check("h1")
    begin(tab, site.url + study.path)
    enlarge_text(tab)
    while kind(tab) != "headphones":
        check("h1, .choice span")
        complete_page(tab)
    tab.locator('[data-opens="withdraw"]').tap()
    check("h1, dialog[open] h2")


def test_the_first_page_weighs_under_10_kb(app, site, tab, tmp_path):
    tab.goto(site.url + new_study(app, tmp_path).path)
    sizes = tab.evaluate("performance.getEntries().map((each) => each.transferSize ?? 0)")
    assert 3000 < sum(sizes) < 10_000


def test_a_questionnaire_points_out_what_is_wrong(app, site, tab, tmp_path):
    choice = {"type": "choice", "options": ["Yes", "No"]}
    questions = [
        {"name": "plays", "label": "Do you play?", "optional": True} | choice,
        {"name": "sings", "label": "Do you sing?"} | choice,
        {"name": "age", "label": "Age", "type": "number", "minimum": 18, "maximum": 120},
    ]
    page = {"kind": "questionnaire", "questions": questions}
    begin(tab, site.url + new_study(app, tmp_path, page, part()).path)
    tab.get_by_label("Do you play? Yes").check()
    tab.get_by_label("Age").fill("7")
    tab.wait_for_selector(".shield", state="detached")
    button(tab, "Continue").click(force=True)
    notes = tab.locator(".field .error:visible")
    expect(notes).to_have_text(
        ["Please answer this question.", "Please give a number from 18 to 120."]
    )
    expect(tab.get_by_label("Do you sing? Yes")).to_be_focused()
    assert_accessible(tab)

    tab.get_by_label("Do you sing? No").check()
    tab.get_by_label("Age").fill("70")
    expect(notes).to_have_count(0)
    tab.get_by_text("Clear my choice").click()
    go_on(tab)
    assert stored(app, Answer)[0].content == {"plays": None, "sings": "No", "age": 70}


def test_german_has_one_word_for_stopping_and_its_own_error_pages(app, site, tab, tmp_path):
    link = site.url + new_study(app, tmp_path, language="de").path
    begin(tab, link)
    tab.locator('[data-opens="withdraw"]').click()
    goes_on = tab.locator("dialog[open] [data-closes]").inner_text()
    assert goes_on.lower() not in tab.locator("dialog[open] h2").inner_text().lower()
    for address in f"{link}/nothing/here", f"{link}/leave", f"{link}/sittings/0":
        assert tab.goto(address).status in (403, 404, 405)
        expect(tab.locator("html")).to_have_attribute("lang", "de")
        assert tab.locator("h1").inner_text() not in ("Sorry", "Page not found")


def test_the_bare_address_welcomes_in_the_browsers_language(site, new_tab):
    tab = new_tab(locale="fr-CA")
    assert tab.goto(site.url).status == 200
    expect(tab.locator("h1")).to_have_text("Tests d’écoute")
    assert_accessible(tab)


@pytest.mark.parametrize("shown", [True, False])
def test_key_0_is_mentioned_only_where_there_is_a_target(app, site, tab, tmp_path, shown):
    method = part("category", introduction=True, show_target=shown)
    begin(tab, site.url + new_study(app, tmp_path, method, sounds=ONE).path)
    assert ("0 plays the target" in tab.locator(".keys").inner_text()) == shown


def test_a_preview_does_not_claim_to_have_saved(app, site, tab, tmp_path):
    study = new_study(app, tmp_path, part("category"), sounds=ONE)
    with app.app_context():
        begin(tab, site.url + study_path(study, "preview"))
    complete_sitting(tab)
    expect(tab.locator("main")).to_contain_text("Nothing was stored")


def test_the_studys_playback_reaches_the_methods_with_a_reference(app, site, tab, tmp_path):
    tab.add_init_script(EAR)
    parts = [part(name, practice=0) for name in ("abx", "bs1116")]
    study = new_study(app, tmp_path, *parts, MUSHRA, playback={"loop": True}, sounds=ONE)
    begin(tab, site.url + study.path)
    for _ in range(3):
        hear(tab, "target")
        tab.wait_for_timeout(400)  # the sound lasts 250 ms
        assert pitch(tab) is not None
        complete_page(tab)
