"""Where a batch's jobs run: in this process, on this machine's cores, or on a Dask cluster.

All three take jobs through `submit`, which returns a future. Leaving the `with` block stops them.
"""

import os
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Future
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from joblib.externals import loky

from matcher.common.errors import MatcherError
from matcher.sets.batch.plan import Job

RESUME = "run the batch again to resume it"


class Workers(Protocol):
    def capacity(self) -> int:
        """How many jobs to have under way. It bounds the memory that a batch takes."""

    def submit(self, job: Job, content: bytes | None, *, last: int) -> Future:
        """Start a job, of which `last` counts this and those still to be submitted."""

    def under_way(self) -> float:
        """The sum of the finished fractions of the running jobs."""


@contextmanager
def start_workers(
    jobs: int, cores: int | None, scheduler: str | None, pulse: Callable[[float], None]
) -> Iterator[Workers]:
    """Workers for so many jobs. One that blocks this process calls `pulse` with its fraction."""
    cores = cores or loky.cpu_count()
    if scheduler:
        with _cluster(scheduler) as cluster:
            yield cluster
    elif min(jobs, cores) <= 1:
        yield _Here(cores, pulse)
    else:
        with _processes(jobs, cores) as processes:
            yield processes


def _make(job: Job, content: bytes | None, threads: int, progress: Callable[[float], None]) -> Any:
    from matcher.sets.batch.jobs import (
        make_trial,  # a process that only hands out jobs needs no numba
    )

    return make_trial(job, content, threads, progress)


class _Here:
    def __init__(self, cores: int, pulse: Callable[[float], None]) -> None:
        self.cores, self.pulse = cores, pulse

    def capacity(self) -> int:
        return 1

    def submit(self, job: Job, content: bytes | None, *, last: int) -> Future:
        future: Future = Future()
        future.set_result(_make(job, content, self.cores, self.pulse))
        return future

    def under_way(self) -> float:
        return 0.0


class _Processes:
    def __init__(self, jobs: int, cores: int, gauge: Path) -> None:
        self.cores, self.count, self.gauge = cores, min(jobs, cores), gauge
        self.final_round = jobs % self.count or self.count
        # Workers write how far they have come into this file, which never blocks them or us.
        self.fractions = np.memmap(gauge, float, "w+", shape=self.capacity())
        self.running: list[Future | None] = [None] * self.capacity()
        self.executor = loky.ProcessPoolExecutor(
            self.count, initializer=_start_process, initargs=(os.getpid(),)
        )

    def capacity(self) -> int:
        return self.count + 1  # one waits, so that no worker idles while a trial is being stored

    def submit(self, job: Job, content: bytes | None, *, last: int) -> Future:
        # The final round's jobs share the cores that would otherwise stand idle.
        threads = self.cores // (self.final_round if last <= self.final_round else self.count)
        slot = next(i for i, future in enumerate(self.running) if not future or future.done())
        self.fractions[slot] = 0.0
        future = self.executor.submit(_in_process, job, content, threads, self.gauge, slot)
        self.running[slot] = future
        return future

    def under_way(self) -> float:
        slots = zip(self.fractions, self.running, strict=True)
        return sum(float(fraction) for fraction, future in slots if future and not future.done())


@contextmanager
def _processes(jobs: int, cores: int) -> Iterator[_Processes]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        processes = _Processes(jobs, cores, Path(scratch, "fractions"))
        try:
            yield processes
        except BrokenExecutor:
            raise MatcherError(f"a worker died, perhaps for lack of memory; {RESUME}") from None
        finally:
            processes.executor.shutdown(kill_workers=True)


def _start_process(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C by stopping us

    def follow_parent() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    if os.name == "posix":
        threading.Thread(target=follow_parent, daemon=True).start()


def _in_process(job: Job, content: bytes | None, threads: int, gauge: Path, slot: int) -> Any:
    fractions = np.memmap(gauge, float, "r+")
    return _make(job, content, threads, partial(fractions.put, slot))


class _Cluster:
    def __init__(self, client: Any) -> None:
        self.client, self.executor = client, client.get_executor(pure=False)

    def capacity(self) -> int:
        # A backlog tells a cluster that scales itself to grow.
        return 2 * sum(self.client.nthreads().values()) + 2

    def submit(self, job: Job, content: bytes | None, *, last: int) -> Future:
        return self.executor.submit(_on_cluster, job, content)

    def under_way(self) -> float:
        return 0.0


def _on_cluster(job: Job, content: bytes | None) -> Any:
    return _make(job, content, 1, lambda fraction: None)


@contextmanager
def _cluster(address: str) -> Iterator[_Cluster]:
    try:
        from distributed import Client, KilledWorker
        from distributed.comm import CommClosedError, resolve_address
    except ImportError:
        raise MatcherError('a scheduler needs Dask: pip install "evalapp[cluster]"') from None
    try:
        resolve_address(address)  # a client given a malformed address hangs when collected
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise MatcherError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        try:
            yield _Cluster(client)
        except (KilledWorker, CancelledError, CommClosedError):
            raise MatcherError(f"the cluster at {address} lost a trial; {RESUME}") from None
