"""The worker: a process of low priority for each lane of jobs, restarted if it dies."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing.process import BaseProcess
from typing import NoReturn

from flask import Flask
from sqlalchemy.exc import OperationalError

from evalapp.jobs import queue
from evalapp.serving.logs import start_logging
from matcher.common.workers import when_orphaned

NICENESS: dict[queue.Lane, int] = {"sets": 19, "studies": 10}  # someone is waiting for a report
IDLE_SECONDS = 0.2
RESTART_SECONDS = 2
GRACE_SECONDS = 2  # for a job to tidy up when the worker is stopped
PRIVATE = 0o077  # exports hold answers, and a data folder made by hand may be open to others

AppFactory = Callable[[], Flask]  # is pickled, which keeps a password out of the process list


@contextmanager
def running(make_app: AppFactory) -> Iterator[None]:
    """Do jobs in the background during the block. One that is cut short is resumed next time."""
    processes = {lane: _start(make_app, lane, crashed=False) for lane in NICENESS}
    stopping = threading.Event()

    def restart_the_dead() -> None:
        while not stopping.wait(RESTART_SECONDS):
            for lane, process in processes.items():
                if not process.is_alive():
                    processes[lane] = _start(make_app, lane, crashed=True)

    supervisor = threading.Thread(target=restart_the_dead, daemon=True)
    supervisor.start()
    try:
        yield
    finally:
        stopping.set()
        supervisor.join()
        for process in processes.values():
            process.terminate()
        for process in processes.values():
            process.join(GRACE_SECONDS)
            process.kill()
            process.join()


def work_off(app: Flask, lane: queue.Lane) -> None:
    """Do the lane's jobs until none is left."""
    while True:
        with app.app_context():
            if not queue.perform_next(lane):
                return


def _start(make_app: AppFactory, lane: queue.Lane, *, crashed: bool) -> BaseProcess:
    spawning = multiprocessing.get_context("spawn")
    process = spawning.Process(target=_work, args=(make_app, lane, crashed))
    process.start()
    return process


def _stop(*signalled: object) -> NoReturn:
    logging.disable()  # SQLAlchemy would log the exit as a fault, if it came during a poll
    sys.exit()


def _work(make_app: AppFactory, lane: queue.Lane, crashed: bool) -> NoReturn:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which then stops us
    signal.signal(signal.SIGTERM, _stop)
    when_orphaned(partial(os._exit, 1))
    os.umask(PRIVATE)
    start_logging()
    app = make_app()
    if hasattr(os, "nice"):  # only now, since others may wait for locks that starting up holds
        os.nice(NICENESS[lane])
    with app.config["DATA_FOLDER"].lock(lane):  # a second worker on the same folder stands by
        while True:
            with suppress(OperationalError):  # the database is away; start again when it is back
                with app.app_context():
                    queue.requeue(lane, crashed=crashed)
                crashed = False
                while True:
                    work_off(app, lane)
                    time.sleep(IDLE_SECONDS)
            time.sleep(RESTART_SECONDS)
