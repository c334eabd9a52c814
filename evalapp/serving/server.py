"""The production server: granian's processes for requests, and the worker for jobs."""

import errno
import gc
import http.client
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from wsgiref.types import WSGIApplication

from flask import Flask
from granian import Granian
from granian.constants import HTTPModes, Interfaces
from granian.log import LogLevels
from sqlalchemy.exc import SQLAlchemyError

from evalapp.app import create_app
from evalapp.console.accounts import first_account_path
from evalapp.errors import EvalappError
from evalapp.jobs import worker
from evalapp.serving import logs
from evalapp.serving.queueing import in_turns
from evalapp.storage import health
from evalapp.storage.tables import db
from evalapp.studies import withdrawal
from matcher.common.workers import when_orphaned

THREADS = 256  # in each process; a thread is held for as long as a request's body takes to arrive
CONNECTIONS = 8192
HOUSEKEEPING_SECONDS = 5
GRACE_SECONDS = 5  # for requests to end when the server is stopped


def serve(
    data: str | Path,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    database_url: str | None = None,
    processes: int = 1,
    proxies: int = 0,
    log_requests: bool = False,
    announce: Callable[[str], None] | None = None,
) -> None:
    """Serve the site until interrupted. Call it from the main thread.

    Port 0 is any free one. Once requests are answered, `announce` is given the site's address.
    No process outlives this one, however it ends.
    """
    address, port = _free_port(host, port)
    with _holding(address, port):
        logs.start_logging()
        app = create_app(data, database_url=database_url)
        first_account = _check(app)
        greeting = _reachable(address), port, first_account, announce
        threading.Thread(target=_greet, args=greeting, daemon=True).start()
        load = partial(_load, Path(data), database_url, proxies, log_requests)
        make_app = partial(create_app, Path(data), database_url=database_url)
        with worker.running(make_app), housekeeping(app):
            run_wsgi(load, address, port, processes)


class _Server(Granian):  # type: ignore[misc, valid-type]
    def signal_handler_interrupt(self, *args: object, **kwargs: object) -> None:
        """Granian's handler takes a lock, so a second signal during it would never let us stop."""
        threading.Thread(target=super().signal_handler_interrupt, daemon=True).start()


def run_wsgi(load: Callable[[], Flask], address: str, port: int, processes: int) -> None:
    """Serve the app that `load` makes in each process."""
    _allow_many_connections()
    server = _Server(
        "evalapp",
        address,
        port,
        interface=Interfaces.WSGI,
        http=HTTPModes.http1,
        websockets=False,
        workers=processes,
        blocking_threads=THREADS,
        backlog=CONNECTIONS,
        backpressure=CONNECTIONS,
        log_level=LogLevels.error,
        respawn_failed_workers=True,
        workers_kill_timeout=GRACE_SECONDS,
    )
    if sys.platform != "win32":  # granian would take a closed terminal as a request to restart
        server.on_startup(partial(signal.signal, signal.SIGHUP, signal.getsignal(signal.SIGHUP)))
    server.serve(target_loader=partial(_start_process, load), wrap_loader=False)


def _start_process(load: Callable[[], Flask]) -> WSGIApplication:
    when_orphaned(partial(os._exit, 1))
    os.umask(worker.PRIVATE)
    app = load()
    gc.freeze()  # or each full collection walks all that was imported, while requests wait
    return in_turns(app)


def _free_port(host: str, port: int) -> tuple[str, int]:
    """Find the address, and that it is free: granian would share a port with another granian."""
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, *_, place = min(found, key=lambda each: each[0] != socket.AF_INET)
        with socket.socket(family) as trial:
            if sys.platform != "win32":  # where this would allow a port that is in use
                trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            trial.bind(place)
            return trial.getsockname()[:2]
    except (OSError, UnicodeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise EvalappError(
                f"port {port} is in use; stop what is using it, or choose another with --port"
            ) from None
        cause = getattr(error, "strerror", error)
        raise EvalappError(f"cannot listen on {host} port {port}: {cause}") from None


@contextmanager
def _holding(address: str, port: int) -> Iterator[None]:
    """On Linux, turn a second server away even while this one's processes are not listening."""
    with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as holder:
        if sys.platform == "linux":
            holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
            with suppress(OSError):  # another program's closed connections linger
                holder.bind((address, port))
        yield


def _check(app: Flask) -> str | None:
    """Refuse storage that cannot be written. Returns the path that makes the first account."""
    with app.app_context():
        if fault := health.probe():
            raise EvalappError(str(fault))
        if fault := health.storage_fault():
            print(f"Warning: {fault}", file=sys.stderr)
        path = first_account_path()
        db.session.close()
        db.engine.dispose()
    return path


def _reachable(address: str) -> str:
    return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)


def _greet(
    address: str, port: int, first_account: str | None, announce: Callable[[str], None] | None
) -> None:
    _wait_until_answered(address, port)
    base = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
    print(f"Console: {base}/console", flush=True)
    if first_account:
        print(f"Make the first account: {base}{first_account}", flush=True)
    if announce:
        announce(base)


def _wait_until_answered(address: str, port: int) -> None:
    while True:
        connection = http.client.HTTPConnection(address, port)
        try:
            connection.request("GET", "/health")
            connection.getresponse().read()
            return
        except (OSError, http.client.HTTPException):
            time.sleep(0.05)
        finally:
            connection.close()


def _allow_many_connections() -> None:
    """Each browser keeps several open, and the usual limit is 1,024 files, or 256 on macOS."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = CONNECTIONS + 1024
        if 0 <= soft < wanted:
            with suppress(ValueError, OSError):
                raised = wanted if hard < 0 else min(wanted, hard)
                resource.setrlimit(resource.RLIMIT_NOFILE, (raised, hard))


def _load(data: Path, database_url: str | None, proxies: int, log_requests: bool) -> Flask:
    logs.start_logging()
    try:
        app = create_app(data, database_url=database_url, proxies=proxies)
    except EvalappError as error:
        sys.exit(f"Error: {error}")
    if log_requests:
        logs.log_requests(app)
    return app


@contextmanager
def housekeeping(app: Flask) -> Iterator[None]:
    """Wipe the last traces of withdrawals, and finish any that a crash or a fault held up."""
    stopping = threading.Event()

    def keep_house() -> None:
        while not stopping.wait(HOUSEKEEPING_SECONDS):
            with app.app_context(), suppress(OSError, SQLAlchemyError):  # until the fault is mended
                withdrawal.finish()

    threading.Thread(target=keep_house, daemon=True).start()
    try:
        yield
    finally:
        stopping.set()
