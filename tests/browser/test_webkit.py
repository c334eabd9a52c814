"""A study of every method in WebKit, the engine of Safari, driven through WebDriver."""

import shutil
import subprocess

import httpx
import pytest

from evalapp.storage.tables import Answer, Sitting
from tests.browser.conftest import unavailable
from tests.browser.driving import until
from tests.browser.methods import every_method, said
from tests.servers import free_port, wait_for_port
from tests.support import new_study, stored

END = "\ue010"


class WebKit:
    def __init__(self, client):
        self.client, self.session = client, ""
        self.session = "/" + self.send("", capabilities={})["sessionId"]

    def send(self, command, **arguments):
        reply = self.client.post(f"/session{self.session}{command}", json=arguments)
        assert reply.is_success, reply.text
        return reply.json()["value"]

    def run(self, script, *arguments):
        return self.send("/execute/sync", script=f"return {script}", args=arguments)

    def all(self, selector, script="each"):
        found = f"[...document.querySelectorAll(arguments[0])].map((each) => {script})"
        return self.run(found, selector)

    def find(self, selector):
        (element,) = until(lambda: self.all(selector), selector)[0].values()
        return f"/element/{element}"

    def click(self, selector):
        element = self.find(selector)
        # Not the element itself, which may be gone before the driver can make a handle to it.
        until(lambda: not self.all(".shield", "true"), "the time for a double click to pass")
        self.send(f"{element}/click")

    def type(self, selector, text):
        self.send(f"{self.find(selector)}/value", text=text)


@pytest.fixture
def webkit(desktop):
    if not (shutil.which("WebKitWebDriver") and shutil.which("Xvfb")):
        unavailable(
            "needs `WebKitWebDriver` and `Xvfb` on PATH: install webkit2gtk-driver and xvfb"
        )
    screen = desktop.start(
        "Xvfb", "-displayfd", "1", "-screen", "0", "1280x1024x24", stdout=subprocess.PIPE
    )
    desktop.environment["DISPLAY"] = f":{int(screen.stdout.readline())}"
    desktop.environment["WEBKIT_DISABLE_COMPOSITING_MODE"] = "1"  # there is no graphics card
    port = free_port()
    desktop.start("WebKitWebDriver", f"--port={port}")
    wait_for_port(port)
    with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False) as client:
        browser = WebKit(client)
        yield browser
        client.delete(f"/session{browser.session}")


def answer_page(browser):
    """Hear every sound, and give the last of each choice. Returns the judgements given."""
    meant = []
    for slot in browser.all("[data-play]", "each.dataset.play"):
        browser.click(f'[data-play="{slot}"]:enabled')
        browser.find(f'.heard[data-play="{slot}"]')
        for highest in browser.all(f'.rating[data-slot="{slot}"] input', "each.max"):
            browser.send("/actions", actions=[_key(END)])
            meant.append(highest)
    for slot in reversed(browser.all(".sound", "each.dataset.slot")):
        browser.click(f'[data-slot="{slot}"] [data-move="add"]')
        meant.append(slot)
    for name, value in dict(browser.all("[type=radio]", "[each.name, each.value]")).items():
        browser.click(f'[name="{name}"][value="{value}"]')
        meant.append(value)
    return meant


def _key(key):
    steps = [{"type": step, "value": key} for step in ("keyDown", "keyUp")]
    return {"type": "key", "id": "keyboard", "actions": steps}


def test_every_method_in_webkit(app, site, webkit, tmp_path, formats_sent):
    years = {"name": "years", "label": "Years", "type": "number"}
    pages = [{"kind": "consent"}, {"kind": "questionnaire", "questions": [years]}, *every_method()]
    sounds = {"trials": 1, "stimuli": 2, "seconds": 1.2347}
    study = new_study(app, tmp_path, *pages, set_volume=True, sounds=sounds)
    webkit.send("/url", url=site.url + study.path)
    webkit.click("main button:enabled")
    meant = []
    for position in range(len(until(lambda: stored(app, Sitting), "a sitting")[0].plan)):
        webkit.find(f'main[data-position="{position}"]')
        if position == 1:
            webkit.type("#q0", "2,5")
            webkit.send("/refresh")  # and the draft comes back
        meant.append(answer_page(webkit))
        webkit.click('[data-submit][aria-disabled="false"]')
    webkit.find('main[data-kind="closing"]')

    consent, replies, _, *trials = stored(app, Answer)
    assert (consent.content, replies.content) == ({"agreed": True}, {"years": 2.5})
    assert [said(trial.content) for trial in trials] == meant[3:]
    assert all(heard["seconds"] > 0 for trial in trials for heard in trial.listening.values())
    assert formats_sent == {"audio/flac"}
