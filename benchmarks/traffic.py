"""What the hosting benchmark sends: a client light enough to share two cores with the server."""

import asyncio
import gzip
import json
import re
import time
from collections.abc import Awaitable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from random import Random
from secrets import token_urlsafe
from typing import Any

from evalapp.simulator.listener import START

SECONDS_A_TRIAL = 20

Json = dict[str, Any]


@dataclass
class Tally:
    seconds: list[float] = field(default_factory=list)  # that each request took
    ends: list[float] = field(default_factory=list)  # when, by the wall clock
    errors: int = 0
    received: int = 0

    def between(self, start: float, end: float) -> "Tally":
        """The requests that were under way at any time in between."""
        both = zip(self.seconds, self.ends, strict=True)
        return Tally([took for took, at in both if at >= start and at - took <= end])

    def milliseconds(self, share: float) -> float:
        return 1000 * sorted(self.seconds)[round(share * (len(self.seconds) - 1))]


class Client:
    """One browser, with one connection that it keeps open."""

    def __init__(self, port: int, tally: Tally) -> None:
        self.port, self.tally, self.key = port, tally, token_urlsafe(16)
        self.streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def send(self, method: str, path: str, body: bytes = b"") -> bytes:
        """Raises ConnectionError for a failure, after counting it."""
        head = (
            f"{method} {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nCookie: sitting={self.key}\r\n"
            "Accept: */*\r\nAccept-Encoding: gzip\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        began = time.perf_counter()
        try:
            status, reply = await self._exchange(head.encode() + body)
        except (OSError, asyncio.IncompleteReadError):
            status, reply = 599, b""
        self.tally.seconds.append(time.perf_counter() - began)
        self.tally.ends.append(time.time())
        if status >= 400:
            self.tally.errors += 1
            raise ConnectionError(f"{method} gave {status}")
        return reply

    async def _exchange(self, message: bytes) -> tuple[int, bytes]:
        if self.streams is None or self.streams[0].at_eof():
            self.close()
            self.streams = await asyncio.open_connection("127.0.0.1", self.port, limit=2**20)
        reader, writer = self.streams
        writer.write(message)
        first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().lower().split("\r\n")[:-2]
        headers = dict(line.split(": ", 1) for line in lines)
        body = await reader.readexactly(int(headers["content-length"]))
        self.tally.received += len(body)
        return int(first.split()[1]), gzip.decompress(
            body
        ) if "content-encoding" in headers else body

    def close(self) -> None:
        if self.streams:
            self.streams[1].close()

    async def begin(self, link: str) -> tuple[Json, str]:
        """Press Start. Returns what the sitting's script is given, and the document."""
        await self.send("POST", link)
        document = (await self.send("GET", link)).decode()
        return json.loads(START.findall(document)[0]), document


def ranking(page: Json) -> bytes:
    heard = {slot: {"plays": 2, "seconds": 3.5} for slot in page["sounds"]}
    order = sorted(page["sounds"].keys() - {"target"})
    answer = {"answer": {"order": order}, "listening": heard, "response_seconds": 15.0}
    return json.dumps(answer | {"sample_rate": 48_000}).encode()


async def post_all(clients: list[Client], paths: list[list[str]], body: bytes) -> float:
    """Each client posts to its paths without pause. Returns the posts a second."""

    async def post(client: Client, own: list[str]) -> None:
        for path in own:
            await client.send("POST", path, body)

    began = time.perf_counter()
    await asyncio.gather(*map(post, clients, paths))
    return sum(map(len, paths)) / (time.perf_counter() - began)


async def submit_without_pause(port: int, link: str, clients: int, each: int) -> float:
    crowd = [Client(port, Tally()) for _ in range(clients)]
    starts = [(await client.begin(link))[0] for client in crowd]
    paths = [[f"{start['address']}/pages/{n}" for n in range(each)] for start in starts]
    return await _closing(crowd, post_all(crowd, paths, ranking(starts[0]["page"])))


async def post_without_pause(port: int, clients: int, each: int) -> float:
    crowd = [Client(port, Tally()) for _ in range(clients)]
    body = ranking({"sounds": dict.fromkeys(["target", *"ABCDE"])})
    return await _closing(crowd, post_all(crowd, [["/t/bare"] * each] * clients, body))


async def _closing(crowd: list[Client], work: Awaitable[float]) -> float:
    try:
        return await work
    finally:
        for client in crowd:
            client.close()


async def listen(port: int, link: str, listeners: int, seconds: float) -> Tally:
    """Listeners arrive during the first half of the time, and all stay until its end."""
    tally = Tally()

    async def take_part(random: Random) -> None:
        client = Client(port, tally)
        with closing(client), suppress(ConnectionError):
            await asyncio.sleep(random.uniform(0, seconds / 2))
            await sit(client, link, random)

    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await asyncio.gather(*(take_part(Random(n)) for n in range(listeners)))
    return tally


async def sit(client: Client, link: str, random: Random) -> None:
    """A page's requests: its files, this trial's sounds, the next trial's, then the answer."""
    await client.send("GET", link)
    start, document = await client.begin(link)
    page = start["page"]
    for path in [*set(re.findall(r'"(/static/[^"]+)"', document)), *page["sounds"].values()]:
        await client.send("GET", path)
    while page["upcoming"]:
        ahead = json.loads(await client.send("GET", f"{start['address']}/pages/{page['upcoming']}"))
        for path in ahead["sounds"].values():
            await client.send("GET", path)
        await asyncio.sleep(SECONDS_A_TRIAL * random.uniform(0.5, 1.5))
        await client.send("POST", page["address"], ranking(page))
        page = ahead
