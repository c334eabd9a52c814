"""What participants really hear."""

import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect

from evalapp.storage.tables import Answer
from evalapp.studies import catalogue
from evalapp.studies.export import study_results
from evalapp.studies.links import invitation_path
from tests.browser.driving import begin, button, complete_page, go_on, hear, kind, rank, slots
from tests.browser.hearing import EAR, listen, pitch
from tests.support import make_set, new_study, part, pitch_of, stored

LONG = {"seconds": 8, "stimuli": 2, "trials": 1}


@pytest.fixture
def tab(tab):
    tab.add_init_script(EAR)
    return tab


def test_the_sound_behind_each_button_is_the_stimulus_stored_with_its_rank(
    app, site, tab, tmp_path
):
    begin(tab, site.url + new_study(app, tmp_path, sounds={"seconds": 8}).path)
    ranks_by_pitch = {}
    for order in "DAEBC", "BEDCA":
        for slot in ["target", *slots(tab)]:
            hear(tab, slot)
            ranks_by_pitch[pitch(tab)] = order.find(slot) + 1
        rank(tab, order)
        go_on(tab)

    with app.app_context():
        rows = study_results("study").table
    kept = {
        pitch_of(int(row.trial[-1]) - 1, int(row.stimulus[-1])): row.rank
        for row in rows.itertuples()
    }
    assert kept | {pitch_of(0, 0): 0, pitch_of(1, 0): 0} == ranks_by_pitch
    assert set(rows["plays"]) == {1}
    assert (rows["listening_seconds"] > 0.1).all()


def test_sound_starts_under_autoplay_rules_also_after_resuming(app, site, tab, tmp_path):
    begin(tab, site.url + new_study(app, tmp_path, sounds=LONG).path)
    for _ in range(2):
        hear(tab, "target")
        assert pitch(tab) == 300
        tab.reload()

    hear(tab, "target")
    tab.evaluate("ear.context.suspend()")  # as a phone call does
    expect(tab.locator("[aria-current]")).to_have_count(0)
    hear(tab, "A")
    assert pitch(tab) in (312, 324)


def test_keys_switch_and_escape_or_a_hidden_tab_stops(app, site, tab, tmp_path):
    study = new_study(app, tmp_path, part(shuffle_sounds=False, comments="typed"), sounds=LONG)
    begin(tab, site.url + study.path)
    hear(tab, "B")
    for key, slot, hertz in ("0", "target", 300), ("2", "B", 324), ("a", "A", 312):
        tab.keyboard.press(key)
        expect(tab.locator("[aria-current]")).to_have_attribute("data-play", slot)
        assert pitch(tab) == hertz
    tab.keyboard.press("Escape")
    tab.get_by_label("Comment").press_sequentially("1 a")
    assert pitch(tab) is None

    hear(tab, "A")
    tab.evaluate("""Object.defineProperty(document, "hidden", { value: true });
                    document.dispatchEvent(new Event("visibilitychange"))""")
    assert pitch(tab) is None


def test_press_and_hold(app, site, tab, tmp_path):
    begin(tab, site.url + new_study(app, tmp_path, playback={"hold": True}, sounds=LONG).path)
    expect(button(tab, "Play Target")).to_be_enabled()
    button(tab, "Play Target").hover()
    holds = [
        (tab.mouse.down, tab.mouse.up),
        (lambda: tab.keyboard.down("0"), lambda: tab.keyboard.up("0")),
        (lambda: tab.keyboard.down(" "), lambda: tab.keyboard.up(" ")),
    ]
    for down, up in holds:
        down()
        tab.wait_for_selector("[aria-current]")
        assert pitch(tab) == 300
        up()
        assert pitch(tab) is None


def test_a_busy_page_does_not_disturb_the_sound(app, site, tab, tmp_path):
    begin(tab, site.url + new_study(app, tmp_path, sounds=LONG).path)
    hear(tab, "target")
    listen(tab, 0.3)
    busy = """() => {
      for (const t = performance.now(); performance.now() < t + 300; );
      return recent(0.3);
    }"""
    samples = np.array(tab.evaluate(busy))
    assert np.abs(samples).max() == pytest.approx(0.05, rel=0.02)
    assert np.abs(np.diff(samples, 2)).max() < 3e-4  # a 300 Hz sine bends by 1e-4; a gap, far more


def test_unlike_files_play_at_their_own_pitch(app, site, tab, tmp_path):
    folder = make_set(tmp_path / "set", **LONG)
    for rung, rate, channels, seconds in (1, 96_000, 2, 6), (2, 8_000, 1, 9):
        tone = 0.05 * np.sin(2 * np.pi * pitch_of(0, rung) * np.arange(seconds * rate) / rate)
        soundfile.write(folder / f"tone1/{rung}.wav", np.tile(tone, (channels, 1)).T, rate)
    begin(tab, site.url + new_study(app, tmp_path, part(shuffle_sounds=False)).path)
    for slot, hertz in ("target", 300), ("A", 312), ("B", 324):
        hear(tab, slot)
        assert pitch(tab) == hertz
    complete_page(tab)
    assert kind(tab) == "closing"


def test_the_ranking_can_be_played_back_in_order(app, site, tab, tmp_path):
    begin(tab, site.url + new_study(app, tmp_path, sounds={"stimuli": 3}).path)
    hear(tab, "A")
    rank(tab, "CAB")
    tab.evaluate("""() => {
      window.played = [];
      const note = ({ target }) => target.ariaCurrent && played.at(-1) !== target.dataset.play
        && played.push(target.dataset.play);
      document.querySelector("[data-stop]").click();
      new MutationObserver((changes) => changes.forEach(note))
        .observe(document.body, { subtree: true, attributeFilter: ["aria-current"] });
    }""")
    button(tab, "Play my order").click()
    tab.wait_for_selector('.heard[data-play="B"]')
    assert tab.evaluate("played") == ["target", "C", "A", "B"]


def test_volume_starts_low_and_is_set_again_on_another_device(app, site, new_tab, tmp_path):
    sounds = LONG | {"trials": 2}
    new_study(app, tmp_path, part(), set_volume=True, entry="invitation", sounds=sounds)
    with app.app_context():
        study = catalogue.find_study("study")
        link = site.url + invitation_path(study, *catalogue.invite(study, ["one"]))

    def decibels(tab):
        hear(tab, "target")
        listen(tab)
        return 20 * np.log10(np.abs(listen(tab)[0]).max() / 0.05)

    for level in -6, -12:
        tab = new_tab()
        tab.add_init_script(EAR)
        begin(tab, link)
        assert (kind(tab), decibels(tab)) == ("volume", pytest.approx(-24, abs=0.2))
        tab.get_by_label("Volume").fill(str(level))
        go_on(tab)
        tab.reload()
        assert (decibels(tab), kind(tab)) == (pytest.approx(level, abs=0.2), "ranking")
        complete_page(tab)
    assert [answer.decibels for answer in stored(app, Answer)] == [-6, -6, -12]
