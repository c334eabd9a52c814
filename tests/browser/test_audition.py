"""A stimulus set's page, served under a policy that allows nothing inline."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

import matcher
from matcher.sets.audition import write_audition
from tests.browser.driving import assert_accessible
from tests.matcher.sets.plain import note, save

NAME = "<b>C#4 & 100%"


class Strict(SimpleHTTPRequestHandler):
    def end_headers(self):
        allowed = "".join(f"; {kind}-src 'self'" for kind in ("script", "style", "img", "media"))
        self.send_header("Content-Security-Policy", f"default-src 'none'{allowed}")
        super().end_headers()


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    folder = tmp_path_factory.mktemp("audition")
    sounds = [save(folder / f"{name}.wav", note()) for name in ("C#4 & 100%", "other")]
    manifest = matcher.match([*sounds, "missing.wav"], folder / "set", evaluations=50, workers=1)
    manifest.trials[0].name = NAME
    write_audition(manifest, folder / "set")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Strict, directory=folder / "set")) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_every_sound_and_picture_loads(new_tab, device, address):
    tab = new_tab(device)
    tab.goto(address)
    assert tab.locator("h2").all_inner_texts()[-3:] == ["Left out", NAME, "other"]
    widths = tab.evaluate("""Promise.all([...document.images].map(async (image) => {
        image.loading = "eager"; await image.decode(); return image.naturalWidth }))""")
    assert len(widths) == 8 and all(widths)
    lengths = tab.evaluate("""Promise.all([...document.querySelectorAll("audio")].map((audio) =>
        new Promise((done) => {
            audio.onloadedmetadata = audio.onerror = () => done(audio.duration);
            audio.preload = "metadata"; audio.load() })))""")
    assert lengths == pytest.approx([0.5, 0.5, 2.4] * 2, abs=0.01)
    tab.get_by_text("Metrics and patch").first.click()
    assert tab.get_by_role("row").count() == 7
    assert_accessible(tab)


def test_starting_one_sound_stops_the_others(new_tab, device, address):
    tab = new_tab(device)
    tab.goto(address)
    tab.locator("h1").click()  # a browser plays nothing until the page has been touched
    paused = tab.evaluate("""async () => {
        const players = [...document.querySelectorAll("audio")];
        for (const audio of players.slice(0, 2)) { audio.loop = true; await audio.play() }
        return players.map((audio) => audio.paused) }""")
    assert paused == [True, False, *[True] * 4]
