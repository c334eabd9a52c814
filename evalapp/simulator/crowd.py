"""Many simulated listeners at once."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from hashlib import sha256
from random import Random
from secrets import token_hex
from ssl import create_default_context
from threading import Event
from typing import TYPE_CHECKING, Any

import httpx

from evalapp.errors import EvalappError
from evalapp.simulator.browser import Browser
from evalapp.simulator.hearing import Hearing, MeasuredHearing
from evalapp.simulator.listener import Json, Listener, SimulatedSitting
from matcher.common.progress import Progress
from matcher.sound.metrics import MetricLike, UnknownMetric, find_metric

if TYPE_CHECKING:
    from flask import Flask

MOST_LISTENERS = 10_000
MOST_AT_ONCE = 300
MOST_TRIES = 30  # at a screening questionnaire
FIRST_CONTACT_SECONDS = 10  # a mistyped address should not take as long as an outage may
NEEDS_DATA = "For a metric that the study holds, name its data folder with --data"


def simulate(
    link: str,
    *,
    listeners: int,
    metric: MetricLike | Hearing = "relative_spectral_error",
    noise: float = 0.05,
    seed: int = 0,
    at_once: int | None = None,
    patience: float = 300,
    app: "Flask | None" = None,
    run_id: str | None = None,
    progress: Progress | None = None,
) -> list[SimulatedSitting]:
    """Have simulated listeners take the study at `link`, and return their sittings.

    They judge sounds by `metric`, scaled so that very different sounds are about 1 apart, plus
    Gaussian noise of deviation `noise`. Whoever a questionnaire screens out is replaced. Each keeps
    trying through an outage of up to `patience` seconds. With `app`, requests go to it directly,
    `link` may be a path, and `metric` may be one that the study holds. A second call with the same
    `run_id` resumes the first one's sittings.
    """
    if not 1 <= listeners <= MOST_LISTENERS:
        raise EvalappError(f"the number of listeners must be from 1 to {MOST_LISTENERS:,}")
    if not 0 <= noise < math.inf:
        raise EvalappError("the noise must be a number that is not negative")
    address = _address(link, app)
    if not isinstance(metric, Hearing):
        metric = hearing_by(metric, link, app.app_context if app else None)
    # Certificates take long to load, so every listener shares them.
    way = {"transport": httpx.WSGITransport(app)} if app else {"verify": create_default_context()}
    crowd = _Crowd(address, metric, noise, seed, patience, run_id or token_hex(), way)
    crowd.make_contact()
    at_once = at_once or (1 if app else MOST_AT_ONCE)  # within one process, threads gain nothing
    with ThreadPoolExecutor(min(listeners, at_once)) as pool:
        try:
            turns = [pool.submit(crowd.take_part, number) for number in range(listeners)]
            for done, turn in enumerate(as_completed(turns), 1):
                turn.result()
                if progress:
                    progress(done, listeners, "")
        finally:
            crowd.stop.set()
            pool.shutdown(cancel_futures=True)
    return [sitting for turn in turns for sitting in turn.result()]


def _address(link: str, app: "Flask | None") -> httpx.URL:
    try:
        url = httpx.URL("http://localhost" if app else "").join(link.strip())
    except (httpx.InvalidURL, ValueError):
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise EvalappError(f"{link!r} is not a link; give all of it, from http:// or https://")
    return url


def hearing_by(
    metric: MetricLike, link: str, site: Callable[[], AbstractContextManager[object]] | None
) -> Hearing:
    """By any metric, or else by one that the link's study holds, where `site` opens its data."""
    try:
        return MeasuredHearing(find_metric(metric))
    except UnknownMetric as error:
        if site is None:
            raise EvalappError(f"{error}\n{NEEDS_DATA}") from None
    from evalapp.simulator.held import held_hearing  # imports the database's tables

    with site():
        return held_hearing(link, str(metric))


@dataclass
class _Crowd:
    link: httpx.URL
    hearing: Hearing
    noise: float
    seed: int
    patience: float
    run_id: str
    connecting: dict[str, Any]  # options of every listener's client
    stop: Event = field(default_factory=Event)
    safe_replies: dict[str, Json] = field(default_factory=dict)

    def make_contact(self) -> None:
        with self._client() as client:
            patience = min(self.patience, FIRST_CONTACT_SECONDS)
            Browser(client, patience, self.stop).request("GET", str(self.link))

    def take_part(self, number: int) -> list[SimulatedSitting]:
        random, sittings = Random(f"{self.seed}/{number}"), []
        for attempt in range(MOST_TRIES):
            with self._client() as client:
                browser = Browser(client, self.patience, self.stop)
                listener = Listener(
                    browser, self.hearing, self.noise, random, self.safe_replies, wary=attempt > 0
                )
                key = sha256(f"{self.run_id}/{number}/{attempt}".encode()).hexdigest()[:32]
                sittings.append(listener.take(str(self.link), key))
            if not listener.screened_by_questions:
                break
        return sittings

    def _client(self) -> httpx.Client:
        return httpx.Client(
            base_url=self.link.join("/"),
            headers={"Accept": "application/json"},
            follow_redirects=True,
            timeout=60,
            trust_env=False,
            **self.connecting,
        )
