"""One lane of the background worker. `worker.run` starts it, and it ends when that does."""

import json
import os
import signal
import sys
import threading
import time
from typing import cast

from filelock import FileLock
from flask import Flask
from sqlalchemy.exc import OperationalError

from evalapp.app import create_app
from evalapp.jobs import queue
from evalapp.jobs.worker import NICENESS
from evalapp.storage.folder import data_folder

IDLE_SECONDS = 0.2


def work_off(app: Flask, lane: queue.Lane) -> None:
    """Do the lane's jobs until none is left."""
    with app.app_context():
        huey = queue.queue(lane).huey
    while task := huey.dequeue():
        with app.app_context():
            task.execute()


def _serve(app: Flask, lane: queue.Lane, crashed: bool) -> None:
    while True:
        try:
            with app.app_context():
                queue.requeue(lane, crashed=crashed)
            while True:
                work_off(app, lane)
                time.sleep(IDLE_SECONDS)
        except OperationalError:  # the database is away; its jobs are taken up when it returns
            crashed = False
            time.sleep(5)


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def main(lane: queue.Lane) -> None:
    data, database_url, crashed = json.loads(sys.stdin.readline())
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server, which then stops us
    threading.Thread(target=_end_with_parent, daemon=True).start()
    app = create_app(data, database_url=database_url)
    if hasattr(os, "nice"):  # only now, since others may wait for locks that starting up holds
        os.nice(NICENESS[lane])
    with app.app_context():
        turn = FileLock(data_folder().root / f"{lane}.lock")
    with turn:  # a second server on the same folder stands by
        _serve(app, lane, crashed)


if __name__ == "__main__":
    main(cast(queue.Lane, sys.argv[1]))
