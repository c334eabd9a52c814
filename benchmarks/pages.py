"""How soon a participant can start on a slow connection, and what a page costs the server.

Run with `python -m benchmarks.pages`. It needs Chromium.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import soundfile
from flask import Flask
from playwright.sync_api import Browser, Page, sync_playwright

from evalapp.app import create_app
from tests.browser.driving import PHONE, complete_page
from tests.support import RATE, Participant, make_set, new_study, part

SLOW = {"offline": False, "latency": 150, "downloadThroughput": 200_000, "uploadThroughput": 94_000}
# Trials of six two-second sounds. Pure tones compress the most, and white noise the least.
STUDIES = {"5 trials of tones": 5, "500 trials of tones": 500, "5 trials of noise": 5}
LENGTHS = (200, 2000)  # pages in a sitting
VISITS = 3
TRIALS = 3

# Notes when each trial can first be played, as of the frame that shows it.
WATCH = """
window.playable = {};
new MutationObserver(() => {
  const { position } = document.querySelector("main")?.dataset ?? {};
  if (position && document.querySelector("[data-play]:enabled") && !(position in playable)) {
    playable[position] = null;
    requestAnimationFrame(() => (playable[position] = performance.now()));
  }
}).observe(document, { subtree: true, childList: true, attributes: true });
"""
FIRST_PAGE = """() => {
  const loaded = ["navigation", "resource"].flatMap((type) => performance.getEntriesByType(type));
  const [painted] = performance.getEntriesByName("first-contentful-paint");
  return [Math.max(loaded[0].loadEventEnd, painted.startTime),
          loaded.reduce((sum, each) => sum + each.transferSize, 0)];
}"""
AFTER_REPLY = """(n) => playable[n + 1] - performance.getEntriesByType("resource")
  .findLast((each) => each.name.endsWith(`/pages/${n}`)).responseEnd"""
PREFETCHED = """(n) => performance.getEntriesByType("resource")
  .filter((each) => each.name.includes(`/pages/${n}/sounds/`)).length === 6"""


def visit(browser: Browser, link: str) -> dict[str, float]:
    """One participant with an empty cache."""
    with browser.new_context(**PHONE, bypass_csp=True) as context:
        tab = context.new_page()
        tab.add_init_script(WATCH)
        network = context.new_cdp_session(tab)
        network.send("Network.enable")
        network.send("Network.emulateNetworkConditions", SLOW)
        tab.goto(link)
        tab.wait_for_function("performance.getEntriesByName('first-contentful-paint').length")
        usable, weight = tab.evaluate(FIRST_PAGE)
        tab.click("main button")
        first_trial = tab.wait_for_function("window.playable?.[0]").json_value()
        return {
            "first page usable (ms)": usable,
            "first page (kB)": weight / 1000,
            "Start to a playable sound (ms)": first_trial,
            "reply to next trial (ms)": max(next_trial(tab, n) for n in range(TRIALS)),
        }


def next_trial(tab: Page, position: int) -> float:
    tab.wait_for_function(PREFETCHED, arg=position + 1)
    complete_page(tab)
    tab.wait_for_function("(n) => playable[n + 1]", arg=position)
    return tab.evaluate(AFTER_REPLY, position)


def study_of(app: Flask, folder: Path, name: str, trials: int) -> str:
    sounds = make_set(folder / name / "set", trials, seconds=2)
    random = np.random.default_rng(0)
    for file in sounds.glob("*/*.wav") if "noise" in name else ():
        soundfile.write(file, random.normal(0, 0.04, 2 * RATE), RATE, "PCM_16")
    return new_study(app, folder / name, name=name.replace(" ", "-")).path


def page_cost(app: Flask, folder: Path, length: int) -> float:
    """The mean over 150 pages of fetching one with its three sounds, and answering it."""
    task, sounds = part("abx", presentations=100), {"trials": length // 100, "stimuli": 1}
    study = new_study(app, folder / str(length), task, name=f"long{length}", sounds=sounds)
    person, began = Participant(app, study.path), time.process_time()
    for _ in range(150):
        page = person.page
        assert all(person.client.get(url).data for url in page["sounds"].values())
        person.submit({"choice": "A"}, page)
    return 1000 * (time.process_time() - began) / 150


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary, sync_playwright() as playwright:
        folder = Path(temporary)
        app = create_app(folder / "data")
        for length in LENGTHS:
            print(
                f"A page of {length:,}: {page_cost(app, folder, length):.1f} ms of processor time"
            )
        paths = {name: study_of(app, folder, name, trials) for name, trials in STUDIES.items()}
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        command = [sys.executable, "-m", "evalapp", "serve", "--port=0", f"--data={folder}/data"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout
                address = server.stdout.readline().split()[-1].removesuffix("/console")
                for name, path in paths.items():
                    visits = [visit(browser, address + path) for _ in range(VISITS)]
                    print(f"{name}, 1.6 Mbit/s, 150 ms; median of {VISITS} visits")
                    for figure in visits[0]:
                        print(f"  {figure:32}{median(each[figure] for each in visits):8.1f}")
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
