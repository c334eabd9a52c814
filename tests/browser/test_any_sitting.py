"""A property: whatever the sounds, the device and the fumbling, what is stored is what was meant.

Each seed draws its own sounds, order of methods, answers and slips. Set SEEDS=50 to try more.
"""

import os
from random import Random

import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect

from evalapp.storage.tables import Answer, Sitting
from tests.browser.driving import (
    DESKTOP,
    PHONE,
    activate,
    begin,
    go_on,
    has_finger,
    hear_all,
    kind,
    point_on,
    scroll_from,
    slots,
    touch,
    track,
)
from tests.browser.hearing import AT_RATE
from tests.browser.methods import every_method, said
from tests.support import make_set, new_study, stored

RATES = 44_100, 48_000, 96_000


def awkward_set(folder, random):
    """Sounds that share no length, and often no rate, depth or number of channels."""
    make_set(folder, trials=1, stimuli=2)
    for path in sorted((folder / "tone1").iterdir()):
        rate = random.choice([22_050, *RATES])
        time = np.arange(random.randint(rate // 2, 3 * rate))[:, None] / rate
        pitches = [random.uniform(200, 2000) for _ in range(random.randint(1, 2))]
        tone = 0.05 * np.sin(2 * np.pi * time * pitches)
        soundfile.write(path, tone, rate, random.choice(["PCM_16", "PCM_24", "FLOAT"]))


class Fumbler:
    """Knows what it means on each page, and slips on the way there."""

    def __init__(self, tab, random):
        self.tab, self.random = tab, random

    def answer(self):
        """Returns the judgements meant, and the comment."""
        hear_all(self.tab)
        meant = self.rank() + self.slide() + self.choose()
        comment = self.random.choice(["", "2,5 & <b>", "zu dumpf 🎺"])
        self.tab.get_by_label("Comment").fill(comment)
        self.slip(self.tab.locator("h1"))
        go_on(self.tab, lambda: self.tap(self.tab.locator("[data-submit]")))
        return meant, comment

    def rank(self):
        order = slots(self.tab)[: self.tab.locator(".sound").count()]
        self.random.shuffle(order)
        for slot in order:
            self.tap(self.tab.locator(f'[data-slot="{slot}"] [data-move="add"]'))
            self.slip(self.tab.locator(f'.sound[data-slot="{slot}"]'))
        return order

    def slide(self):
        meant = []
        for slider in self.tab.locator(".rating input").all():
            slot = slots(self.tab)[len(meant)]
            low, high, step = (float(slider.get_attribute(n)) for n in ("min", "max", "step"))
            steps = round((high - low) / step)
            is_reference = kind(self.tab) == "bs1116" and slot == "A"
            place = steps if is_reference else self.random.randint(0, steps)
            activate(self.tab, slot)
            self.tap(track(self.tab, slot), place / steps)
            self.slip(track(self.tab, slot))
            meant.append(round(low + place * step, 1))
        return meant

    def choose(self):
        meant = []
        for group in self.tab.locator("fieldset:has([type=radio])").all():
            choice = self.random.choice(group.locator(".choice").all())
            self.tap(choice)
            self.slip(self.random.choice(group.locator(".choice").all()))
            meant.append(choice.locator("input").get_attribute("value"))
        return meant

    def tap(self, element, share=0.5):
        touch(element, share, times=self.random.choice([1, 2]))

    def slip(self, near):
        slip = self.random.random()
        if slip < 0.2:
            self.tab.reload()
            expect(self.tab.locator("[data-play]").first).to_be_enabled()
            expect(self.tab.locator("[data-play]:disabled")).to_have_count(0)
        elif slip < 0.7 and has_finger(self.tab):
            slant = {"sideways": self.random.randint(-20, 20), "up": self.random.randint(60, 140)}
            scroll_from(near, self.random.uniform(0.2, 0.8), **slant)
            self.wait_for_rest(near)

    def wait_for_rest(self, element):
        places = [None, point_on(element)]
        while places[-1] != places[-2]:
            self.tab.wait_for_timeout(100)
            places.append(point_on(element))


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", len(RATES)))))
def test_every_method_ends_with_what_was_meant(app, site, new_tab, tmp_path, seed):
    random, rate = Random(seed), RATES[seed % len(RATES)]
    awkward_set(tmp_path / "set", random)
    parts = every_method(comments="typed")
    random.shuffle(parts)
    tab = new_tab(DESKTOP if seed % 4 == 1 else PHONE)
    tab.add_init_script(AT_RATE % rate)
    begin(tab, site.url + new_study(app, tmp_path, *parts).path)
    fumbler, meant = Fumbler(tab, random), []
    while kind(tab) != "closing":
        meant.append(fumbler.answer())

    answers = stored(app, Answer)
    assert stored(app, Sitting)[0].state == "finished"
    assert [(said(a.content), a.content["comment"]) for a in answers] == [
        (said(judgements), comment) for judgements, comment in meant
    ]
    assert {answer.sample_rate for answer in answers} == {rate}
    assert all(heard["seconds"] > 0 for answer in answers for heard in answer.listening.values())
