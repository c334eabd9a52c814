"""Requests that keep trying through an outage, as those of a participant's page do."""

import time
from random import uniform
from threading import Event
from typing import Any

import httpx

from evalapp.errors import EvalappError

LONGEST_WAIT = 5.0  # seconds between tries


class Stopped(Exception):
    """Another listener failed, or the user interrupted."""


class Browser:
    """One listener's cookies and connection. It gives up after `patience` seconds of failure."""

    def __init__(self, client: httpx.Client, patience: float, stop: Event) -> None:
        self.client, self.patience, self.stop = client, patience, stop
        self.retries = 0

    def request(self, method: str, url: str, **options: Any) -> httpx.Response:
        """The server's reply, even if that is a refusal."""
        deadline, wait = time.monotonic() + self.patience, 0.25
        while not self.stop.is_set():
            try:
                response = self.client.request(method, url, **options)
                if response.status_code < 500 and response.status_code not in (408, 429):
                    return response
                cause = f"status {response.status_code}"
            except httpx.RequestError as error:
                cause = str(error) or type(error).__name__
            if time.monotonic() >= deadline:
                site = self.client.base_url.netloc.decode()
                raise EvalappError(f"gave up on {site} after {self.patience:g} s: {cause}")
            self.retries += 1
            self.stop.wait(wait * uniform(0.5, 1))
            wait = min(2 * wait, LONGEST_WAIT)
        raise Stopped

    def fetch(self, method: str, url: str, **options: Any) -> httpx.Response:
        """As `request`, but a refusal raises EvalappError with the server's reason."""
        response = self.request(method, url, **options)
        if response.is_error:
            raise EvalappError(f"the server refused a simulated listener: {_reason(response)}")
        return response


def _reason(response: httpx.Response) -> str:
    try:
        return str(response.json()["error"])
    except (ValueError, KeyError, TypeError):
        return f"status {response.status_code}; is this a study's link?"
