"""A large sound is sent a piece at a time, without keeping other participants waiting."""

import socket
from urllib.parse import urlsplit

import httpx
import numpy as np
import psutil
import soundfile
from werkzeug.test import Client

from evalapp.serving import queueing
from evalapp.storage.tables import Sitting
from tests.servers import Server
from tests.support import Participant, make_set, new_study, part, stored

MEGABYTES = 6
LISTENERS = 20  # more than take their turn at once


def large_sound(app, tmp_path):
    """The address of a sound of MEGABYTES, and the headers that get it."""
    noise = np.random.default_rng(0).uniform(-0.01, 0.01, (MEGABYTES * 10**6 // 6, 2))
    soundfile.write(make_set(tmp_path / "set", 1, 1) / "tone1/1.wav", noise, 96_000, "PCM_24")
    person = Participant(app, new_study(app, tmp_path, part("category")).path)
    cookie = f"sitting={stored(app, Sitting)[0].key}"
    return person.page["sounds"]["A"], {"Cookie": cookie, "Accept": "audio/wav"}


def test_slow_listeners_do_not_each_cost_a_whole_file(app, tmp_path):
    path, headers = large_sound(app, tmp_path)
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    with Server(tmp_path / "data") as server, httpx.Client(trust_env=False) as client:
        whole = client.get(server.url + path, headers=headers).content
        processes = psutil.Process(server.process.pid).children(recursive=True)
        (web,) = [p for p in processes if p.net_connections("tcp")]
        before, listeners = web.memory_info().rss, []
        for _ in range(LISTENERS):
            listeners.append(socket.create_connection(("127.0.0.1", urlsplit(server.url).port)))
            listeners[-1].sendall(f"GET {path} HTTP/1.1\r\nHost: x\r\n{lines}\r\n".encode())
            assert listeners[-1].recv(100).startswith(b"HTTP/1.1 200")
        again = client.get(server.url + path, headers=headers).content
        assert again.partition(b"data")[2] == whole.partition(b"data")[2] != b""
        grown = web.memory_info().rss - before
        for listener in listeners:
            listener.close()
    assert len(whole) > MEGABYTES * 10**6 and grown < LISTENERS * len(whole) / 3


def test_streams_leave_threads_for_answers(app, tmp_path, monkeypatch):
    monkeypatch.setattr(queueing, "STREAMS", 1)
    path, headers = large_sound(app, tmp_path)
    client = Client(queueing.in_turns(app), use_cookies=False)

    def first_piece():
        reply = client.get(path, headers=headers)
        return reply, len(next(iter(reply.response)))

    (streamed, piece), (_, whole) = first_piece(), first_piece()
    assert piece < 100_000 < MEGABYTES * 10**6 < whole
    streamed.close()
    assert first_piece()[1] == piece
