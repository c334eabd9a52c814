"""What is stored is what the listener meant, whatever their fingers did."""

import pytest
from playwright.sync_api import expect

from evalapp.storage.tables import Answer, Recording
from tests.browser.driving import (
    PHONE,
    activate,
    begin,
    button,
    complete_page,
    go_on,
    hear,
    hear_all,
    point_on,
    rank,
    ranked,
    scroll_from,
    swipe,
    touch,
    track,
)
from tests.browser.methods import MUSHRA
from tests.support import new_study, part, stored

TWO = {"trials": 1, "stimuli": 2, "seconds": 2.917}
SHORT_PHONE = PHONE | {"viewport": {"width": 390, "height": 560}}

# By the Audio Session specification, any other type than these ends the microphone's tracks.
AUDIO_SESSION = """
const tracks = [];
const ask = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
navigator.mediaDevices.getUserMedia = async (wanted) => {
  const stream = await ask(wanted);
  tracks.push(...stream.getTracks());
  return stream;
};
navigator.audioSession = {
  set type(type) {
    window.session = type;
    if (!["auto", "play-and-record"].includes(type)) tracks.forEach((track) => track.stop());
  },
};
"""


def test_a_scroll_that_sets_off_sideways_moves_no_slider_or_loop(app, site, new_tab, tmp_path):
    tab = new_tab(SHORT_PHONE)
    begin(tab, site.url + new_study(app, tmp_path, MUSHRA, sounds=TWO | {"stimuli": 6}).path)
    activate(tab, "B")
    for score in "–", "20":
        for sideways in 8, -14, 30:
            scroll_from(track(tab, "B"), 0.85, sideways=sideways)
            expect(tab.locator(".score").nth(1)).to_have_text(score)
        touch(track(tab, "B"), 0.2)
    scroll_from(tab.locator(".wave"), sideways=20)
    expect(tab.locator("[data-times]")).to_be_empty()


def test_a_scroll_on_a_ranked_row_scrolls_and_a_held_drag_does_too(app, site, new_tab, tmp_path):
    tab = new_tab(SHORT_PHONE)
    begin(tab, site.url + new_study(app, tmp_path, sounds={"trials": 1, "stimuli": 12}).path)
    hear(tab, "target")
    rank(tab, "ABCDEFGHIJKL")
    point_on(button(tab, "Play sound C"))
    before = tab.evaluate("scrollY")
    scroll_from(button(tab, "Play sound C"), sideways=3)
    tab.wait_for_function("before => scrollY > before + 50", arg=before)
    assert ranked(tab) == "ABCDEFGHIJKL"

    tab.wait_for_timeout(600)  # for the page to come to rest
    # A slow phone draws few frames, and so scrolls far in each.
    tab.evaluate("() => { requestAnimationFrame = (go) => setTimeout(() => go(Date.now()), 60) }")
    x, y = point_on(tab.locator('[data-slot="A"] .grip'))
    lift = swipe(tab, (x, y), (x, y + 20), (x, 545), lift=False)
    tab.wait_for_selector(".ranks > .under-pointer:last-child")
    expect(button(tab, "Play Target")).to_be_in_viewport(ratio=1)
    tab.wait_for_timeout(200)
    lift()
    assert ranked(tab) == "BCDEFGHIJKLA"


@pytest.mark.parametrize(
    ("language", "numbers", "unclear"),
    [
        ("en", {"2,5": 2.5, " 2.5": 2.5, "1.250": 1.25, "1 200": 1200, "−,5": -0.5}, "1,250"),
        ("de", {"2,5": 2.5, "2.5": 2.5, "1,250": 1.25, "0.125": 0.125, "１２": 12}, "1.250"),
    ],
)
def test_numbers_are_read_as_people_type_them(app, site, tab, tmp_path, language, numbers, unclear):
    questions = [{"name": text, "label": "How many?", "type": "number"} for text in numbers]
    page = {"kind": "questionnaire", "questions": questions}
    begin(tab, site.url + new_study(app, tmp_path, page, part(), language=language).path)
    for field, text in zip(tab.locator("main input").all(), numbers, strict=True):
        field.press_sequentially(text)
    first = tab.locator("main input").first
    for text in unclear, "1.200,5", "2 or 3", "1e3":
        first.fill(text)
        expect(tab.locator("[data-submit]")).to_have_attribute("aria-disabled", "true")
    first.fill("2,5")
    go_on(tab)
    assert stored(app, Answer)[0].content == numbers


def test_a_take_survives_double_taps_playback_and_a_reload(app, site, new_tab, tmp_path):
    tab = new_tab(PHONE)
    tab.add_init_script(AUDIO_SESSION)
    begin(tab, site.url + new_study(app, tmp_path, part(comments="spoken"), sounds=TWO).path)
    expect(tab.locator("[data-recorder]")).to_contain_text("up to 2 minutes")
    touch(button(tab, "Record a spoken comment"), 0.2, times=2)
    hear_all(tab)
    expect(tab.get_by_role("timer")).to_contain_text("/ 2:00")
    expect(tab.get_by_role("timer")).not_to_contain_text("0:00")
    touch(button(tab, "Stop recording"), 0.9, times=2)
    expect(button(tab, "Discard recording")).to_be_visible()
    tab.wait_for_function("() => session === 'playback'")

    tab.reload()
    button(tab, "Play my recording").tap()
    expect(button(tab, "Play my recording")).to_have_attribute("aria-pressed", "true")
    complete_page(tab)
    assert len(stored(app, Recording)[0].audio) > 1000


def test_a_take_that_is_over_at_once_is_not_kept(app, site, tab, tmp_path):
    begin(tab, site.url + new_study(app, tmp_path, part(comments="spoken"), sounds=TWO).path)
    tab.evaluate("""const finish = document.querySelector("[data-finish]");
      new MutationObserver(() => finish.click()).observe(finish, { attributes: true })""")
    button(tab, "Record a spoken comment").click()
    expect(tab.locator("[data-recorder]")).to_contain_text("too short")
    complete_page(tab)
    assert (stored(app, Answer)[0].content["spoken"], stored(app, Recording)) == (False, [])


def test_the_second_half_of_a_double_tap_answers_nothing(app, site, new_tab, device, tmp_path):
    pages = [{"kind": "text"}, {"kind": "consent"}, part("category", introduction=True)]
    tab = new_tab(device)
    begin(tab, site.url + new_study(app, tmp_path, *pages, sounds=TWO).path)
    # However the pages are laid out, the worst thing to hit is put under the finger.
    tab.evaluate("""const spread = () => {
      const worst = document.querySelector("main :is(.choice, [data-submit])");
      Object.assign(worst.style, { position: "fixed", inset: "40% 10%", zIndex: 2 });
    };
    new MutationObserver(spread).observe(document.querySelector("main"), { childList: true });
    spread();""")
    for position in 1, 2, 3:
        touch(tab.locator("[data-submit]"), times=2)
        tab.wait_for_selector(f'main[data-position="{position}"]')
        tab.wait_for_selector(".shield", state="detached")
        assert len(stored(app, Answer)) == position
    expect(tab.locator(":checked")).to_have_count(0)


def test_enter_in_a_field_or_on_a_slider_does_not_end_the_page(app, site, tab, tmp_path):
    page = {"kind": "questionnaire", "questions": [{"name": "q", "label": "Name"}]}
    begin(tab, site.url + new_study(app, tmp_path, page, MUSHRA, sounds=TWO).path)
    tab.get_by_label("Name").press_sequentially("Ada\n Byron")
    go_on(tab)
    hear_all(tab)
    for slot in "ABC":
        activate(tab, slot)
        tab.keyboard.press("End")
    tab.keyboard.press("Enter")
    tab.keyboard.press("ArrowLeft")
    tab.reload()  # which sliders survive too
    expect(tab.locator(".score")).to_have_text(["100", "100", "99"])
    go_on(tab)
    replies, rated = (answer.content for answer in stored(app, Answer))
    assert (replies["q"], rated["ratings"]["C"]) == ("Ada Byron", 99)


def test_a_reload_or_back_keeps_the_draft_and_the_next_page_has_none(app, site, tab, tmp_path):
    sounds = TWO | {"trials": 2, "stimuli": 3}
    begin(tab, site.url + new_study(app, tmp_path, part(comments="typed"), sounds=sounds).path)
    hear_all(tab)
    rank(tab, "CA")
    tab.get_by_label("Comment").fill("half way")
    for leave in tab.reload, lambda: (tab.goto(site.url), tab.go_back()):
        leave()
        expect(tab.get_by_label("Comment")).to_have_value("half way")
        assert ranked(tab) == "CA."
    rank(tab, "B")
    expect(tab.locator("#hint")).to_be_empty()  # what was heard still counts
    go_on(tab)
    tab.reload()
    expect(tab.get_by_label("Comment")).to_have_value("")
    assert (ranked(tab), stored(app, Answer)[0].listening["A"]["plays"]) == ("...", 1)


def test_moving_a_loops_edge_is_not_playing_again(app, site, tab, tmp_path):
    begin(tab, site.url + new_study(app, tmp_path, part("abx"), sounds=TWO).path)
    hear_all(tab)
    for _ in range(5):
        tab.get_by_label("End of the loop").press("ArrowLeft")
        tab.wait_for_timeout(40)
    tab.get_by_label("A is X").check()
    go_on(tab)
    assert {heard["plays"] for heard in stored(app, Answer)[0].listening.values()} == {1}
