"""The production server, in processes of its own."""

import shutil
import signal
import socket
import ssl
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from random import uniform

import httpx
import pytest
from click.testing import CliRunner

from evalapp.app import create_app
from evalapp.cli import main
from evalapp.serving.server import _Server
from evalapp.simulator import simulate
from evalapp.storage.tables import Answer, Recording, Sitting
from tests.servers import Server, nginx, on_both_databases
from tests.support import Participant, new_study, part, stored

HEAVY = {"librosa", "matplotlib", "numba", "numpy", "pandas", "pingouin", "scipy"}
TAKING_PART = """
import json, re, sys
from evalapp.app import create_app
client, path = create_app(sys.argv[1]).test_client(), sys.argv[2]
client.get(path)
document = client.post(path, follow_redirects=True).text
page = json.loads(re.search('id="start">(.*?)</script>', document)[1])["page"]
assert client.get(page["sounds"]["A"]).data.startswith(b"RIFF")
heard = {slot: {"plays": 1, "seconds": 1} for slot in page["sounds"]}
body = {"answer": {"order": list("ABCDE")}, "listening": heard, "response_seconds": 1}
assert client.post(page["address"], json=body).json["stored"]
print(*sys.modules)
"""


@on_both_databases
def test_killing_the_server_loses_and_doubles_no_acknowledged_answer(app, tmp_path, database_url):
    path = new_study(app, tmp_path, sounds={"trials": 10, "stimuli": 2}).path
    processes = "2" if database_url else "1"
    server = Server(tmp_path / "data", "--processes", processes, database_url=database_url)
    with ThreadPoolExecutor() as pool, server:
        crowd = pool.submit(simulate, server.url + path, listeners=12, patience=60)
        while len(stored(app, Answer)) < 12 and not crowd.done():
            time.sleep(uniform(0.01, 0.05))
        server.stop(signal.SIGKILL)  # returns only when no orphan is left
        server.start()
        sittings = crowd.result()
    assert server.process.returncode == 0
    assert "Traceback" not in server.log.read_text()
    assert sum(sitting.retries for sitting in sittings)
    sent = [(s.id, n, each["order"]) for s in sittings for n, each in s.acknowledged.items()]
    kept = [(each.sitting_id, each.position, each.content["order"]) for each in stored(app, Answer)]
    assert sorted(kept) == sorted(sent) and len(sent) == 120
    assert sorted(sitting.slot for sitting in stored(app, Sitting)) == list(range(12))


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    """A server with a study, and the app on the same folder."""
    folder = tmp_path_factory.mktemp("running")
    app = create_app(folder / "data")
    with Server(folder / "data", "--proxies", "1") as server:
        server.app, server.path = app, new_study(app, folder, part(comments="spoken")).path
        yield server


def test_it_listens_on_loopback_and_offers_the_first_account(running):
    assert running.url.startswith("http://127.0.0.1:")
    assert f"{running.url}/console/" in running.process.stdout.readline()


def test_a_second_server_is_told_that_the_port_is_in_use(running, tmp_path):
    result = CliRunner().invoke(main, ["serve", f"--data={tmp_path}", f"--port={running.port}"])
    assert result.exit_code == 1
    assert result.output.startswith(f"Error: port {running.port} is in use")


def test_stalled_uploads_hold_nobody_up_and_store_nothing(running):
    person = Participant(running.app, running.path)
    key = person.client.get_cookie("sitting", path=running.path).value
    head = (
        f"PUT {person.page['address']}/recording HTTP/1.1\r\nHost: x\r\nCookie: sitting={key}\r\n"
        "Content-Type: audio/webm\r\nContent-Length: 900\r\n\r\n"
    )
    with ExitStack() as stalled:  # as on phones that lose their signal
        for _ in range(100):
            phone = stalled.enter_context(socket.create_connection(("127.0.0.1", running.port)))
            phone.sendall(head.encode() + b"only the start")
        assert simulate(running.url + running.path, listeners=1, patience=0)[0].ending == "finished"
    assert httpx.get(f"{running.url}/health", trust_env=False).json() == {"status": "ok"}
    assert not stored(running.app, Recording)
    assert "Traceback" not in running.log.read_text()


def test_the_documented_nginx_serves_a_sitting_over_tls(running, tmp_path, monkeypatch):
    if not shutil.which("nginx") or not shutil.which("openssl"):
        pytest.skip("needs nginx and openssl")
    with nginx(tmp_path, running.port) as (url, certificate):
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert simulate(url + running.path, listeners=2)[1].ending == "finished"
        verify = ssl.create_default_context()
        with httpx.Client(base_url=url, verify=verify, trust_env=False) as client:
            assert "; Secure" in client.get(running.path).headers["Set-Cookie"]
            assert "Strict-Transport-Security" in client.get("/health").headers
    logged = (tmp_path / "nginx.log").read_text()
    assert running.path not in logged and "127.0.0.1" not in logged


def test_a_signal_during_the_handling_of_another_does_not_hang_it():
    """Under `make`, a signal to the group arrives twice: once directly, and once passed on."""
    server = _Server("evalapp", log_enabled=False)
    with ThreadPoolExecutor() as pool, server.main_loop_interrupt._cond:  # as the first holds it
        pool.submit(server.signal_handler_interrupt).result(timeout=10)
    assert server.main_loop_interrupt.wait(10) and server.interrupt_signal


def test_serving_from_a_file_in_place_of_a_folder_fails_in_one_line(tmp_path):
    (tmp_path / "file").touch()
    result = CliRunner().invoke(main, ["serve", "--port", "0", "--data", f"{tmp_path}/file/data"])
    assert (result.exit_code, result.output.count("\n")) == (1, 1)
    assert "file/data" in result.output


def test_participants_requests_import_nothing_heavy(app, tmp_path):
    arguments = [tmp_path / "data", new_study(app, tmp_path).path]
    modules = subprocess.check_output([sys.executable, "-c", TAKING_PART, *arguments], text=True)
    assert not HEAVY & set(modules.split())
