"""One whole sitting in an ordinary Firefox, driven through WebDriver BiDi."""

import json
import re
import shutil

import pytest
from websockets.sync.client import connect

from evalapp.storage.tables import Answer, Sitting
from tests.browser.conftest import unavailable
from tests.browser.driving import DESKTOP, until
from tests.support import new_study, part, stored


class Firefox:
    def __init__(self, socket):
        self.socket = socket
        self.send("session.new", capabilities={})
        self.tab = self.send("browsingContext.create", type="tab")["context"]

    def send(self, method, **params):
        self.socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        reply = json.loads(self.socket.recv(60))
        # Only a search may fail, as it does while a page is loading.
        assert "result" in reply or method.endswith("locateNodes"), reply
        return reply.get("result", {})

    def find(self, selector):
        where = {"context": self.tab, "locator": {"type": "css", "value": selector}}
        return until(
            lambda: self.send("browsingContext.locateNodes", **where).get("nodes"), selector
        )[0]

    def click(self, selector):
        element = {"type": "element", "element": {"sharedId": self.find(selector)["sharedId"]}}
        steps = [
            {"type": "pointerMove", "x": 0, "y": 0, "origin": element},
            {"type": "pointerDown", "button": 0},
            {"type": "pointerUp", "button": 0},
            {"type": "pause", "duration": 600},  # to listen, and so as not to double-click
        ]
        mouse = {"type": "pointer", "id": "mouse", "actions": steps}
        self.send("input.performActions", context=self.tab, actions=[mouse])


@pytest.fixture
def firefox(desktop):
    binary = shutil.which("firefox-esr") or shutil.which("firefox")
    if binary is None:
        unavailable("needs `firefox-esr` or `firefox` on PATH")
    home = desktop.home
    (home / "user.js").write_text('user_pref("network.dns.disabled", true);')  # loopback only
    desktop.start(
        binary, "--headless", "--no-remote", "--profile", home, "--remote-debugging-port=0"
    )
    address = until(lambda: re.search(r"ws://\S+", (home / "log").read_text()), "Firefox")[0]
    with connect(f"{address}/session", proxy=None) as socket:
        yield Firefox(socket)


def test_a_whole_sitting_in_firefox(app, site, firefox, tmp_path, formats_sent):
    pages = [{"kind": "consent"}, part(trials=["tone1"]), part("semantic", trials=["tone1"])]
    playback = {"keep_position": True}
    sounds = {"stimuli": 2, "seconds": 5}
    study = new_study(app, tmp_path, *pages, set_volume=True, playback=playback, sounds=sounds)

    def answer(position, plays=(), presses=()):
        firefox.find(f'main[data-position="{position}"]')
        for slot in plays:
            firefox.click(f'[data-play="{slot}"]:enabled')
            firefox.find(f'.heard[data-play="{slot}"]')
        for selector in [*presses, '[data-submit][aria-disabled="false"]']:
            firefox.click(selector)

    firefox.send("browsingContext.setViewport", context=firefox.tab, viewport=DESKTOP["viewport"])
    link = site.url + study.path
    firefox.send("browsingContext.navigate", context=firefox.tab, url=link, wait="complete")
    firefox.click("main button")
    answer(0)
    answer(1, ["target"])
    answer(2, ["target", "A", "B"], [f'[data-slot="{slot}"] [data-move="add"]' for slot in "BA"])
    for position in 3, 4:
        answer(position, ["target", "A"], [f'input[value="{position}"]'])
    firefox.find('main[data-kind="closing"]')

    _, _, ranking, *ratings = stored(app, Answer)
    assert stored(app, Sitting)[0].state == "finished"
    assert ranking.content["order"] == ["B", "A"]
    assert [rating.content["ratings"]["A"] for rating in ratings] == [[3], [4]]
    assert sum(heard["seconds"] for heard in ranking.listening.values()) > 0.5  # its clock ran
    assert formats_sent == {"audio/flac"}
