"""From Next to three playable sounds in a threshold part, whose pages cannot be loaded ahead.

python -m benchmarks.next_page
"""

import shutil
import statistics
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from evalapp.app import create_app
from tests.browser.driving import begin, hear_all
from tests.servers import Server
from tests.support import new_study, part

PAGES = 20
TIMED = """async () => {
  const main = document.querySelector("main"), { position } = main.dataset;
  const start = performance.now();
  main.querySelector("[data-submit]").click();
  while (main.dataset.position === position || main.querySelector("[data-play]:disabled")) {
    await new Promise((resolve) => setTimeout(resolve, 2));
  }
  return performance.now() - start;
}"""


def main():
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        data, sounds = Path(folder) / "data", {"trials": 4, "stimuli": 12, "seconds": 2}
        study = new_study(create_app(data), Path(folder), part("threshold"), sounds=sounds)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        with Server(data) as server:
            tab, times = browser.new_page(), []
            begin(tab, server.url + study.path)
            for _ in range(PAGES):
                hear_all(tab)
                tab.locator('[value="A"]').click()
                times.append(tab.evaluate(TIMED))
            browser.close()
    print(
        f"Median {statistics.median(times):.0f} ms, slowest {max(times):.0f} ms, of {PAGES} pages"
    )


if __name__ == "__main__":
    main()
