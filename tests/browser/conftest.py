import os
import shutil
import subprocess
import tempfile
import threading
from contextlib import ExitStack
from pathlib import Path

import pytest
from jinja2 import FileSystemBytecodeCache
from playwright.sync_api import Error, sync_playwright
from werkzeug.serving import WSGIRequestHandler, make_server

from tests.browser.driving import DESKTOP, LAB_HOST, PHONE, until

NO_CHROMIUM = "no Chromium: put `chromium` on PATH, or run `playwright install chromium`"
# An address bar costs more to open than most tests do. This list replaces Playwright's own.
UNWANTED = """
    InitialWebUI PreloadTopChromeWebUI WebUIOmniboxAimPopup WebUIOmniboxFullPopup WebUIOmniboxPopup
    WebUIReloadButton AimEnabled AvoidUnnecessaryBeforeUnloadCheckSync DestroyProfileOnBrowserClose
    HttpsFirstBalancedModeAutoEnable HttpsUpgrades LensOverlay MediaRouter
    NetworkTimeServiceQuerying OptimizationHints PaintHolding Translate
"""


def unavailable(reason):
    """CI sets REQUIRE_BROWSERS, so that a missing browser cannot pass unnoticed."""
    (pytest.fail if os.environ.get("REQUIRE_BROWSERS") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def chromium():
    # The headless shell is the same engine without a window, and takes half the time.
    names = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    flags = [
        "--disable-background-networking",
        "--disable-component-update",
        "--autoplay-policy=document-user-activation-required",
        "--use-fake-device-for-media-stream",
        "--use-fake-ui-for-media-stream",
        f"--host-resolver-rules=MAP {LAB_HOST} 127.0.0.1, MAP *.prolific.com ~NOTFOUND",
        "--no-proxy-server",
        "--disable-gpu",
        "--disable-software-rasterizer",
        f"--disable-features={','.join(UNWANTED.split())}",
    ]
    with sync_playwright() as playwright:
        try:
            path = next(filter(None, map(shutil.which, names)), None)
            browser = playwright.chromium.launch(executable_path=path, args=flags)
        except Error:
            unavailable(NO_CHROMIUM)
        yield browser
        browser.close()


@pytest.fixture
def new_tab(chromium):
    """Opens a tab in a browser of its own. A script error or a blocked resource fails the test."""
    contexts, faults = [], []

    def note(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    def open_tab(device=DESKTOP, **options):
        still = {"reduced_motion": "reduce"}  # or a playing button is drawn 60 times a second
        contexts.append(chromium.new_context(**still | device | options))
        contexts[-1].set_default_timeout(20_000)
        contexts[-1].on("weberror", lambda error: faults.append(error.error))
        contexts[-1].on("console", note)
        return contexts[-1].new_page()

    yield open_tab
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture
def tab(new_tab):
    return new_tab()


@pytest.fixture(params=[DESKTOP, PHONE], ids=["desktop", "phone"])
def device(request):
    return request.param


class Desktop(ExitStack):
    """A home folder and its programs, for a browser that Playwright does not drive."""

    def __init__(self):
        super().__init__()
        self.home = Path(
            self.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        )
        self.log = self.enter_context((self.home / "log").open("w"))
        own = {"HOME": str(self.home), "PULSE_SERVER": f"unix:{self.home}/pulse"}
        self.environment = os.environ | own | {"no_proxy": "*"}

    def start(self, *command, stdout=None):
        streams = {"stdout": stdout or self.log, "stderr": self.log}
        process = self.enter_context(subprocess.Popen(command, env=self.environment, **streams))
        self.callback(process.terminate)
        return process


@pytest.fixture
def desktop():
    """Its sound goes nowhere, but a browser's audio clock runs only if there is a device."""
    if shutil.which("pulseaudio") is None:
        unavailable("needs `pulseaudio` on PATH")
    with Desktop() as desktop:
        socket = desktop.home / "pulse"
        modules = [
            "null-sink norewinds=1",
            f"native-protocol-unix auth-anonymous=1 socket={socket}",
        ]
        loading = [f"--load=module-{module}" for module in modules]
        desktop.start("pulseaudio", "-n", "--exit-idle-time=-1", *loading)
        until(socket.exists, "PulseAudio")
        yield desktop


class Quiet(WSGIRequestHandler):
    def log(self, *args):
        pass


class Site:
    """The `app` fixture on a loopback port, which a test may stop and start again."""

    def __init__(self, app):
        self.app, self.port = app, 0
        self.start()
        self.url = f"http://127.0.0.1:{self.port}"

    def start(self):
        self.server = make_server("127.0.0.1", self.port, self.app, True, request_handler=Quiet)
        self.port = self.server.port
        threading.Thread(target=self.server.serve_forever, args=[0.02], daemon=True).start()

    def stop(self):
        self.server.shutdown()
        self.server.server_close()


@pytest.fixture(scope="session")
def compiled_templates(tmp_path_factory):
    return FileSystemBytecodeCache(tmp_path_factory.mktemp("templates"))


@pytest.fixture
def site(app, compiled_templates):
    app.jinja_env.bytecode_cache = compiled_templates
    app.testing = False  # a browser should see what a participant would
    running = Site(app)
    yield running
    running.stop()


@pytest.fixture
def formats_sent(app):
    """The types of the sounds sent so far. A browser that cannot decode FLAC asks again for WAV."""
    types = set()

    @app.after_request
    def note(response):
        types.update([response.mimetype] * response.mimetype.startswith("audio/"))
        return response

    return types
