"""The server under load and crashes, on loopback: `python -m benchmarks.hosting PART`.

The clients share the machine with the server. The study is 30 rankings of five two-second sounds.
"""

import asyncio
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import click
from flask import Flask
from sqlalchemy import func, insert, select

from benchmarks import traffic
from evalapp.app import create_app
from evalapp.console import accounts, sets
from evalapp.console.uploads import Uploads
from evalapp.simulator import simulate
from evalapp.sittings.admission import new_sitting
from evalapp.storage.tables import Answer, Job, Sitting, db
from tests.servers import PostgreSQL, Server, free_port, wait_for_port
from tests.support import Participant, new_study, part, stored

TRIALS = 30


@dataclass
class Site:
    app: Flask
    study: Any
    server: Server
    folder: Path

    def count(self, table: type) -> int:
        with self.app.app_context():
            return db.session.execute(select(func.count()).select_from(table)).scalar_one()


@contextmanager
def new_site(database: str, processes: int = 1, trials: int = TRIALS) -> Iterator[Site]:
    """A study, and a server that is not yet started."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        url = stack.enter_context(PostgreSQL()).new_database() if database == "postgresql" else None
        app = create_app(folder / "data", database_url=url)
        sounds = {"trials": trials, "seconds": 2}
        study = new_study(app, folder, part(comments="typed"), sounds=sounds)
        server = Server(folder / "data", "--processes", str(processes), database_url=url)
        yield Site(app, study, server, folder)


database_option = click.option(
    "--database", type=click.Choice(["sqlite", "postgresql"]), default="sqlite"
)


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@database_option
@click.option("--rounds", default=3)
def submit(database: str, rounds: int) -> None:
    """50 clients submit without pause, beside a bare route that makes one insert (2 minutes)."""
    port, rates = free_port(), []
    with new_site(database) as site, site.server as server:
        bare = [sys.executable, "-m", "benchmarks.bare", f"--data={site.folder}", f"--port={port}"]
        with subprocess.Popen(bare, env=server.environment) as process:
            try:
                wait_for_port(port)
                time.sleep(3)  # for the console's worker to have started
                for _ in range(rounds):
                    ours = traffic.submit_without_pause(server.port, site.study.path, 50, TRIALS)
                    yardstick = traffic.post_without_pause(port, 50, TRIALS)
                    rates.append((asyncio.run(ours), asyncio.run(yardstick)))
            finally:
                process.terminate()
        assert site.count(Answer) == rounds * 50 * TRIALS
    ours, yardstick = map(median, zip(*rates, strict=True))
    print(
        f"{database}: {ours:.0f} answers/s; bare route {yardstick:.0f}/s; {ours / yardstick:.2f}x"
    )


@main.command()
@database_option
@click.option("--listeners", default=1000)
@click.option("--seconds", default=120.0)
@click.option("--processes", default=1)
@click.option("--batch", is_flag=True, help="Have the console make a stimulus set meanwhile.")
def listen(database: str, listeners: int, seconds: float, processes: int, batch: bool) -> None:
    """Listeners at human pace, with their sounds (2.5 minutes)."""
    with new_site(database, processes) as site, site.server as server:
        state = _start_batch(site.app) if batch else lambda: "none"
        time.sleep(3)
        tally = asyncio.run(traffic.listen(server.port, site.study.path, listeners, seconds))
        print(
            f"{database}: {site.count(Sitting):,} listeners, {site.count(Answer):,} answers, "
            f"{len(tally.seconds):,} requests, {tally.received / 1e6:,.0f} MB, {tally.errors} "
            f"errors; median {tally.milliseconds(0.5):.1f} ms, 99% {tally.milliseconds(0.99):.0f} "
            f"ms, slowest {tally.milliseconds(1):.0f} ms; batch: {state()}"
        )


def _start_batch(app: Flask) -> Callable[[], str]:
    """Queue more matching than the run has time for. Returns a function that says how it stands."""
    with app.app_context():
        account = accounts.create_account("benchmark", "a long enough password")
        settings = sets.Matching(name="batch", contrived=200, choose="best")
        job_id = sets.start_set(account, settings, Uploads.of(account.id)).id

    def state() -> str:
        with app.app_context():
            job = db.session.get_one(Job, job_id)
            return f"{job.state}, {job.fraction:.1%} done"

    while state().startswith("waiting"):
        time.sleep(0.2)
    return state


@main.command()
@database_option
def grow(database: str) -> None:
    """Milliseconds a request with 100 and with 100,000 answers stored (2 minutes)."""
    columns = []
    for sittings in (5, 5000):
        with new_site(database, trials=20) as site:
            _fill(site, sittings, 20)
            columns.append(_time_requests(site))
    print(f"{database:<22} {'100':>7} {'100,000':>8}")
    for name in columns[0]:
        print(f"{name:<22} {columns[0][name]:7.1f} {columns[1][name]:8.1f}")


def _fill(site: Site, sittings: int, each: int) -> None:
    heard = {slot: {"plays": 2, "seconds": 3.5} for slot in ["target", *"ABCDE"]}
    with site.app.app_context():
        for slot in range(sittings):
            sitting = new_sitting(site.study, slot)
            sitting.position, sitting.state = each, "finished"
            db.session.add(sitting)
            db.session.flush()
            row = {"sitting_id": sitting.id, "listening": heard, "response_seconds": 15}
            said = [{"order": list("ABCDE"), "comment": "close" * (n == 0)} for n in range(each)]
            rows = [row | {"position": n, "content": answer} for n, answer in enumerate(said)]
            db.session.connection().execute(insert(Answer), rows)
        db.session.commit()
        if db.engine.name == "postgresql":  # as autovacuum would have, while they were stored
            with db.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
                connection.exec_driver_sql("VACUUM ANALYZE")


def _time_requests(site: Site) -> dict[str, float]:
    person = Participant(site.app, site.study.path)
    addresses = (f"{person.start['address']}/pages/{n}" for n in range(20))
    body = traffic.ranking(person.page)
    return {
        "submitting": _median(lambda: person.client.post(next(addresses), data=body)),
        "beginning a sitting": _median(lambda: Participant(site.app, site.study.path).entered),
    }


def _median(request: Callable[[], Any]) -> float:
    times = []
    for _ in range(15):
        began = time.perf_counter()
        assert request().status_code == 200
        times.append(1000 * (time.perf_counter() - began))
    return median(times)


@main.command()
@database_option
@click.option("--listeners", default=300)
@click.option("--outage", default=65.0, help="Seconds for which the first crash lasts.")
def crash(database: str, listeners: int, outage: float) -> None:
    """Kill the server outright at five random moments, under simulated listeners (3 minutes)."""
    trials, processes = 5, 2 if database == "postgresql" else 1
    moments = sorted(Random().sample(range(listeners * trials * 4 // 5), 5))
    with new_site(database, processes, trials) as site, ThreadPoolExecutor() as pool, site.server:
        crowd = pool.submit(simulate, site.server.url + site.study.path, listeners=listeners)
        for pause, moment in zip([outage, 0, 0, 0, 0], moments, strict=True):
            while site.count(Answer) < moment and not crowd.done():
                time.sleep(0.02)
            site.server.stop(signal.SIGKILL)
            time.sleep(pause)
            site.server.start()
        sittings = crowd.result()
        sent = Counter((s.id, n, *a["order"]) for s in sittings for n, a in s.acknowledged.items())
        answers = stored(site.app, Answer)
        kept = Counter((a.sitting_id, a.position, *a.content["order"]) for a in answers)
        print(
            f"{database}: killed after answers {moments}; {site.count(Sitting)} sittings, "
            f"{sum(s.retries for s in sittings):,} retries, {sent.total():,} answers acknowledged, "
            f"{(sent - kept).total()} lost, {(kept - sent).total()} stored beyond those"
        )


if __name__ == "__main__":
    main()
