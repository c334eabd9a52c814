"""Whole sittings, on every kind of input and screen."""

import re

import pytest
from playwright.sync_api import expect

from evalapp.storage.tables import Answer, Recording, Sitting
from tests.browser.driving import (
    LAB_HOST,
    PHONE,
    assert_accessible,
    begin,
    button,
    complete_page,
    complete_sitting,
    control_names,
    go_on,
    hear,
    hear_all,
    kind,
    point_on,
    rank,
    ranked,
    swipe,
)
from tests.support import new_study, part, stored

BOTH_TESTS = [part(trials=["tone1"]), part("semantic", trials=["tone1"])]
AWKWARD = 'R&B + 50% <b>"é" 🎺\n=1+1'


def test_every_page_is_accessible_and_a_trial_fits(app, site, new_tab, device, tmp_path):
    questions = [
        {"name": kind, "label": f"A {kind}", "type": kind, "optional": True, "options": options}
        for kind, options in [
            ("text", []),
            ("long_text", []),
            ("number", []),
            ("choice", ["Yes", "No"]),
            ("choices", ["Yes", "No"]),
        ]
    ]
    scales = [
        {"name": "a", "low": "Dull", "high": "Bright", "points": 11},
        {"name": "b", "question": "How rough?", "labels": ["Not at all", "Somewhat", "Very"]},
    ]
    pages = [
        {"kind": "consent"},
        {
            "kind": "text",
            "text": "### Notes\n\nA [link](https://example.org).\n\n|a|b|\n|-:|-|\n|1|2|",
        },
        part(trials=["tone1"], introduction=True),
        {"kind": "questionnaire", "questions": questions},
        {"kind": "headphones", "attempts": 1},
        part("semantic"),
    ]
    rating = part("semantic", scales=scales, comments="spoken", show_target=False)
    tab, link = new_tab(device), site.url + new_study(app, tmp_path, *pages, set_volume=True).path

    def check():
        assert_accessible(tab)
        names = control_names(tab)
        assert all(names) and len(set(names)) == len(names), names

    for address in link + "x", link + "/withdraw", link:
        tab.goto(address)
        check()
    begin(tab, link)
    while kind(tab) != "closing":
        if kind(tab) == "ranking":
            target, first = (button(tab, f"Play {n}").bounding_box() for n in ("Target", "sound A"))
            assert target["y"] < first["y"]  # so that people hear it first, not last
            hear_all(tab)
            rank(tab, "CA")
            check()
            assert tab.evaluate("document.documentElement.scrollHeight <= innerHeight")
            rank(tab, "BDE")
            go_on(tab)
        else:
            check()
            complete_page(tab)
    check()
    begin(tab, site.url + new_study(app, tmp_path, rating, name="rating").path)
    hear_all(tab)
    check()
    button(tab, "Stop and delete my answers").click()
    check()


def test_both_tests_by_keyboard_alone(app, site, tab, tmp_path):
    study = new_study(app, tmp_path, *BOTH_TESTS, set_volume=True, sounds={"stimuli": 3})

    def reach(name):
        for _ in range(30):
            if (
                tab.evaluate("document.activeElement.ariaLabel ?? document.activeElement.innerText")
                == name
            ):
                return
            tab.keyboard.press("Tab")
        raise AssertionError(f"{name} cannot be reached")

    def use(name, key="Enter"):
        reach(name)
        tab.keyboard.press(key)

    def play(*keys):
        expect(tab.locator("#hint")).to_contain_text("Listen to every sound")
        for count, key in enumerate(keys, 1):
            tab.keyboard.press(key)
            expect(tab.locator(".heard")).to_have_count(count)

    tab.goto(site.url + study.path)
    use("Start")
    play("0")
    go_on(tab, lambda: use("Continue"))
    play(*"0123")
    for slot in "ABC":
        use(f"Rank sound {slot} next", "Space")
    use("Move sound C up")
    tab.keyboard.press("ArrowUp")
    expect(tab.locator("[data-announce]")).to_have_text("Sound C has rank 1.")
    go_on(tab, lambda: use("Next"))
    for _ in range(3):
        play(*"01")
        use("Good – Bad, 1", "ArrowRight")
        go_on(tab, lambda: use("Next"))

    _, ranking, *ratings = (answer.content for answer in stored(app, Answer))
    assert (kind(tab), ranking["order"]) == ("closing", list("CAB"))
    assert [rating["ratings"] for rating in ratings] == [{"A": [2]}] * 3


def test_both_tests_by_touch_alone_over_plain_http(app, site, new_tab, tmp_path):
    pages = [BOTH_TESTS[0], BOTH_TESTS[1] | {"comments": "spoken"}]
    study = new_study(app, tmp_path, *pages, set_volume=True, sounds={"stimuli": 2})
    tab = new_tab(PHONE)
    begin(tab, f"http://{LAB_HOST}:{site.port}{study.path}")
    assert tab.evaluate("isSecureContext") is False
    complete_page(tab), complete_page(tab)
    expect(tab.get_by_label("Comment")).to_be_visible()
    expect(tab.locator("[data-recorder]")).to_be_hidden()
    complete_sitting(tab)
    assert stored(app, Sitting)[0].state == "finished"


def test_ranking_by_dragging(app, site, new_tab, device, tmp_path):
    tab = new_tab(device)
    begin(tab, site.url + new_study(app, tmp_path).path)
    hear(tab, "target")

    def drag(slot, onto):
        grip = tab.locator(f'[data-slot="{slot}"] {".grip" if device is PHONE else ".play"}')
        (x, y), (to, down) = point_on(grip), point_on(onto, 0.1)
        swipe(tab, (x, y), ((x + to) / 2, (y + down) / 2), (to, down))
        return ranked(tab)

    place = tab.locator(".place").nth
    assert ranked(tab) == "....."
    assert drag("A", place(4)) == "....A"
    assert drag("B", place(1)) == ".B..A"
    assert drag("C", place(1)) == ".CB.A"
    assert drag("D", place(4)) == ".CBAD"
    assert drag("D", place(2)) == ".CDBA"
    assert drag("B", tab.locator(".pool")) == ".CD.A"
    assert drag("C", tab.locator("h1")) == ".CD.A"
    expect(tab.locator(".sound .heard")).to_have_count(0)  # dragging is not listening


def test_twelve_sounds_on_a_phone(app, site, new_tab, tmp_path):
    tab = new_tab(PHONE)
    begin(tab, site.url + new_study(app, tmp_path, sounds={"trials": 1, "stimuli": 12}).path)
    assert tab.evaluate("document.documentElement.scrollWidth") == 390
    complete_sitting(tab)
    assert stored(app, Answer)[0].content["order"] == list("ABCDEFGHIJKL")


def test_nothing_is_submitted_unheard_or_unanswered(app, site, tab, tmp_path):
    pages = [BOTH_TESTS[0], BOTH_TESTS[1] | {"minimum_listening": 0.4}]
    begin(tab, site.url + new_study(app, tmp_path, *pages, sounds={"stimuli": 2}).path)

    def refused(hint):
        expect(tab.locator("#hint")).to_have_text(hint)
        tab.wait_for_selector(".shield", state="detached")
        button(tab, "Next").click(force=True)
        expect(tab.locator("#hint.error")).to_have_text(hint)

    rank(tab, "A")
    refused("Listen to every sound before going on.")
    hear_all(tab)
    refused("Give every sound a rank.")
    rank(tab, "B")
    go_on(tab)

    expect(tab.locator(":checked")).to_have_count(0)
    for hint in "Listen to each sound for a little longer.", "Choose a point on every scale.":
        for name in "Play Target", "Play Sound":
            button(tab, name).click()
            tab.wait_for_timeout(50)
            tab.wait_for_function("ear => !document.querySelector('[aria-current]')")
        refused(hint)
    assert len(stored(app, Answer)) == 1


def test_typed_and_spoken_comments_arrive_whole(app, site, tab, tmp_path):
    question = {"name": "q", "label": "Anything else?", "type": "long_text"}
    pages = [
        BOTH_TESTS[1] | {"comments": "spoken"},
        {"kind": "questionnaire", "questions": [question]},
    ]
    begin(tab, site.url + new_study(app, tmp_path, *pages, sounds={"stimuli": 2}).path)
    for keep in True, False:
        tab.get_by_label("Comment").fill(AWKWARD)
        button(tab, "Record a spoken comment").click()
        expect(button(tab, "Stop recording")).to_be_visible()
        tab.wait_for_timeout(600)
        if not keep:
            button(tab, "Stop recording").click()
            button(tab, "Discard recording").click()
        complete_page(tab)
    tab.get_by_label("Anything else?").fill(AWKWARD)
    go_on(tab)

    first, second, replies = (answer.content for answer in stored(app, Answer))
    assert first["comment"] == replies["q"] == AWKWARD
    assert (first["spoken"], second["spoken"]) == (True, False)
    (recording,) = stored(app, Recording)
    assert (recording.position, recording.audio[:4]) == (0, b"\x1aE\xdf\xa3")  # WebM
    assert recording.media_type.startswith("audio/webm")


@pytest.mark.parametrize("finishes", [True, False])
def test_the_next_participant_in_a_lab_finds_nothing(app, site, tab, tmp_path, finishes):
    study = new_study(app, tmp_path, BOTH_TESTS[0], entry="lab", set_volume=True)
    begin(tab, site.url + study.path, "P07")
    complete_page(tab)
    if finishes:
        complete_sitting(tab)
        button(tab, "Next participant").click()
    else:
        button(tab, "Change participant").click()
        button(tab, "Hand over").click()

    expect(tab.get_by_label("Participant code")).to_have_value("")
    assert tab.context.cookies() == []
    assert tab.evaluate("localStorage.length + sessionStorage.length") == 0
    while tab.go_back() and tab.url != "about:blank":
        expect(tab.locator("h1")).to_have_text(re.compile("Listening test|Sorry"))
        assert "P07" not in tab.content() and not tab.locator(".withdrawal-code").count()


def test_stop_and_delete_my_answers(app, site, tab, tmp_path):
    begin(tab, site.url + new_study(app, tmp_path, sounds={"stimuli": 2}).path)
    complete_page(tab)
    button(tab, "Stop and delete my answers").click()
    button(tab, "Cancel").click()
    assert len(stored(app, Answer)) == 1
    button(tab, "Stop and delete my answers").click()
    button(tab, "Delete my answers").click()
    expect(tab.locator("h1")).to_have_text("Your answers have been deleted")
    assert stored(app, Sitting) == stored(app, Answer) == []
