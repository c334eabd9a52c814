"""How long participants wait while an experimenter does the heaviest things that the console can.

python -m benchmarks.busy [--trials 2000] [--answers 20000] [--listeners 200]      (5 minutes)

One server process on SQLite serves listeners at human pace, with their sounds. Through the same
server, a large study is saved and edited, an archive is loaded, and its report is built.
"""

import asyncio
import json
import multiprocessing
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from multiprocessing.connection import Connection
from pathlib import Path
from random import Random
from typing import Self

import click
import numpy as np
import soundfile
from flask import Flask
from werkzeug.middleware.http_proxy import ProxyMiddleware
from werkzeug.test import Client

from benchmarks import traffic
from benchmarks.console import TRIALS, fill
from benchmarks.hosting import new_site
from evalapp.app import create_app
from evalapp.console import accounts, sets
from evalapp.storage.tables import StimulusSet, db, new_id
from evalapp.studies.archive import write_archive
from evalapp.studies.catalogue import find_study
from evalapp.studies.links import study_path
from tests.evalapp.console.acting import PASSWORD, Experimenter
from tests.support import RATE, new_study, part

DESIGN = """name = "large"
set_volume = false
[[pages]]
kind = "ranking"
stimuli = "large"
introduction = false
trials_per_sitting = 30
"""


class Remote(Experimenter):
    """An experimenter at a real server, who waits for its worker as the console's script does."""

    def __init__(self, app: Flask, url: str) -> None:
        super().__init__(app)
        self.client = Client(
            ProxyMiddleware(app, {"/": {"target": url, "host": None}}, timeout=600)
        )
        with app.app_context():
            accounts.create_account("admin", PASSWORD)
        self.open("/console/sign-in").press("Sign in", {"name": "admin", "password": PASSWORD})

    def wait(self) -> Self:
        while self.page.select("#working"):
            time.sleep(0.7)
            self.open(self.path)
        assert self.status == 200 and not self.page.select(".note.error"), self.text
        return self


def add_large_set(app: Flask, trials: int) -> None:
    """Five stimuli and a target in each trial: different noises, loud enough to be lowered."""
    random, records = np.random.default_rng(0), []
    with app.app_context():
        stored = StimulusSet(id=new_id(), name="large", summary=f"{trials} trials")
        folder = sets.folder_of(stored.id)
        for name in (f"t{number}" for number in range(trials)):
            (folder / name).mkdir(parents=True)
            for rung in range(6):
                noise = 0.15 * random.standard_normal(RATE // 2)
                soundfile.write(folder / name / f"{rung}.wav", noise, RATE, "PCM_16")
            metrics = [
                {f"metric{m}": round(random.random(), 6) for m in range(12)} for _ in range(6)
            ]
            stimuli = [
                {"name": f"match{n}", "file": f"{name}/{n}.wav", "metrics": metrics[n]}
                for n in range(1, 6)
            ]
            records.append({"name": name, "target": f"{name}/0.wav", "stimuli": stimuli})
        manifest = {"trials": [record | {"findings": []} for record in records]}
        (folder / "manifest.json").write_text(json.dumps(manifest))
        db.session.add(stored)
        db.session.commit()


def make_archive(folder: Path, answers: int) -> bytes:
    laptop = create_app(folder / "data")
    study = new_study(laptop, folder, part(comments="typed"), name="old", sounds={"trials": TRIALS})
    with laptop.app_context():
        fill(study, answers)
        write_archive(find_study("old"), folder / "old.zip")
    return (folder / "old.zip").read_bytes()


def crowd(port: int, listeners: int, pipe: Connection) -> None:
    """Each link that comes down the pipe gets `listeners`, until None asks for the tally."""
    tally = traffic.Tally()

    async def take_part(link: str, random: Random) -> None:
        await asyncio.sleep(random.uniform(0, traffic.SECONDS_A_TRIAL))
        with closing(traffic.Client(port, tally)) as client:
            await traffic.sit(client, link, random)

    async def run() -> None:
        tasks: list[asyncio.Task[None]] = []
        while link := await asyncio.to_thread(pipe.recv):
            tasks += [asyncio.create_task(take_part(link, Random(n))) for n in range(listeners)]
        pipe.send(tally)

    asyncio.run(run())


@click.command(help=__doc__)
@click.option("--trials", default=2000)
@click.option("--answers", default=20_000)
@click.option(
    "--listeners", default=200, help="Half of them take the large study, once it is open."
)
def main(trials: int, answers: int, listeners: int) -> None:
    spans: dict[str, tuple[float, float]] = {}

    @contextmanager
    def timed(name: str) -> Iterator[None]:
        began = time.time()
        yield
        spans[name] = began, time.time()

    with new_site("sqlite") as site:
        add_large_set(site.app, trials)
        archive = make_archive(site.folder / "laptop", answers)
        with site.server as server:
            admin, (pipe, theirs) = Remote(site.app, server.url), multiprocessing.Pipe()
            arguments = server.port, listeners // 2, theirs
            multiprocessing.Process(target=crowd, args=arguments, daemon=True).start()
            time.sleep(5)  # for the worker to have started
            pipe.send(site.study.path)
            with timed("nothing else"):
                time.sleep(traffic.SECONDS_A_TRIAL)
            with timed(f"saving a study of {trials:,} trials"):
                admin.open("/console/studies/new/design?set=large").press("Edit as study.toml")
                admin.press("Save study", {"toml": DESIGN}).wait()
            with timed("changing its pages"):
                admin.follow("Design").press("Save study", {"pages.0.repeats": "1"}).wait()
            admin.press("Open the study")
            with site.app.app_context():
                pipe.send(study_path(find_study("large")))
            time.sleep(traffic.SECONDS_A_TRIAL / 2)
            with timed("changing its quota"):
                admin.follow("Design").press("Save study", {"quota": "5000"}).wait()
            with timed(f"loading an archive of {answers:,} answers"):
                admin.open("/console/archives").press("Load", files={"old.zip": archive}).wait()
            with timed("building its report"):
                admin.follow("Report").wait()
            pipe.send(None)
            tally = pipe.recv()
    starts, ends = zip(*list(spans.values())[1:], strict=True)
    spans["all of that"] = min(starts), max(ends)
    print(f"{'While':<38}{'seconds':>8}{'requests':>9}{'median':>8}{'99%':>6}{'slowest':>8}")
    for name, (began, ended) in spans.items():
        some = tally.between(began, ended)
        waits = [some.milliseconds(share) if some.seconds else 0 for share in (0.5, 0.99, 1)]
        print(f"{name:<38}{ended - began:8.1f}{len(some.seconds):9,}", end="")
        print("{:8.1f}{:6.0f}{:8.0f}".format(*waits))
    print(f"Waits are in milliseconds. {tally.errors} requests failed.")


if __name__ == "__main__":
    main()
