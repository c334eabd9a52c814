"""Running work here, on threads, on this machine's cores or on a Dask cluster.

Work is a function of an item and a `Share`. What the user has added to a `Registry` goes with it.
"""

import multiprocessing
import operator
import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent import futures
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from multiprocessing.connection import wait
from multiprocessing.shared_memory import ShareableList
from typing import Any, NamedTuple, TypeVar

from matcher.common.errors import MatcherError, SettingError
from matcher.common.progress import PULSE, Progress
from matcher.common.registry import adopt_additions, pack_additions

Item = TypeVar("Item")
Result = TypeVar("Result")


class Share(NamedTuple):
    """What one item's work is given."""

    threads: int
    report: Callable[[float], object]  # takes the fraction done, and raises if the work must stop


class WorkerLost(MatcherError):
    """A process or a machine ended with work unfinished."""


def cores(workers: int | None = None) -> int:
    """The number of workers asked for, or by default every core that this process may use."""
    from joblib import cpu_count

    if workers is not None and workers < 1:
        raise SettingError(f"workers must be at least 1, not {workers}")
    return workers or cpu_count()


def run_all(
    work: Callable[[Item, Share], Result],
    items: Sequence[Item],
    *,
    workers: int | None = None,
    in_threads: bool = False,
    progress: Progress | None = None,
    noun: str = "",
) -> list[Result]:
    """The result of each item, in order. The note of `progress` is "3 of 8 `noun`"."""
    results: dict[int, Result] = {}

    def report(under_way: float) -> None:
        if progress:
            note = f"{len(results)} of {len(items)} {noun}".rstrip()
            progress(len(results) + under_way, len(items), note)

    with start_workers(len(items), workers, in_threads=in_threads) as pool:
        for place, result in pool.run(work, items, report):
            results[place] = result
    return [results[place] for place in range(len(items))]


def start_workers(
    count: int,
    workers: int | None = None,
    scheduler: str | None = None,
    *,
    in_threads: bool = False,
) -> AbstractContextManager["Workers"]:
    """Workers for `count` items. Leaving the `with` block stops them."""
    workers = cores(workers)
    if scheduler and count:
        return _cluster(scheduler)
    if min(count, workers) <= 1:
        return nullcontext(Workers(workers))
    return _threads(count, workers) if in_threads else _processes(count, workers)


class Workers:
    """Works in this thread, on one item at a time."""

    def __init__(self, threads: int) -> None:
        self.threads = threads

    def run(
        self,
        work: Callable[[Item, Share], Result],
        items: Iterable[Item],
        pulse: Callable[[float], object],
    ) -> Iterator[tuple[int, Result]]:
        """Yield each item's place and result as it finishes. Items are taken only when needed.

        `pulse` is called several times a second with the sum of the fractions under way.
        """
        last = 0.0

        def report(fraction: float) -> None:
            nonlocal last
            if time.monotonic() - last >= PULSE / 2:
                last = time.monotonic()
                pulse(fraction)

        pulse(0.0)
        for place, item in enumerate(items):
            yield place, work(item, Share(self.threads, report))
            pulse(0.0)


class _Pool(Workers):
    """Keeps `capacity()` items in an executor, which bounds the memory that they take.

    Each running item has a slot of `fractions`, where its worker writes how far it has come.
    """

    def __init__(
        self, submit: Callable[..., futures.Future], capacity: Callable[[], int], fractions: Any
    ) -> None:
        self.submit, self.capacity, self.fractions = submit, capacity, fractions

    def run(
        self,
        work: Callable[[Item, Share], Result],
        items: Iterable[Item],
        pulse: Callable[[float], object],
    ) -> Iterator[tuple[int, Result]]:
        waiting = enumerate(items)
        running: dict[futures.Future, tuple[int, int]] = {}
        while True:
            free = set(range(self.capacity())) - {slot for _, slot in running.values()}
            for slot, (place, item) in zip(free, waiting, strict=False):
                self.fractions[slot] = 0.0
                running[self.submit(work, item, place, slot)] = place, slot
            pulse(sum(self.fractions[slot] for _, slot in running.values()))
            if not running:
                return
            for future in futures.wait(running, PULSE, futures.FIRST_COMPLETED).done:
                yield running.pop(future)[0], future.result()


@contextmanager
def _threads(count: int, workers: int) -> Iterator[Workers]:
    fractions, stopped = [0.0] * workers, threading.Event()

    def report(slot: int, fraction: float) -> None:
        if stopped.is_set():
            raise futures.CancelledError
        fractions[slot] = fraction

    def submit(work: Callable, item: object, _place: int, slot: int) -> futures.Future:
        return executor.submit(work, item, Share(1, partial(report, slot)))

    with futures.ThreadPoolExecutor(min(count, workers)) as executor:
        try:
            yield _Pool(submit, lambda: workers, fractions)
        finally:
            stopped.set()


@contextmanager
def _processes(count: int, workers: int) -> Iterator[Workers]:
    from joblib.externals import loky  # unlike the standard pool, it needs no `__main__` guard

    size = min(count, workers)
    final_round = count % size or size
    additions = pack_additions(with_code=False)
    lifeline, held = multiprocessing.Pipe(duplex=False)
    executor = loky.ProcessPoolExecutor(size, initializer=_start_process, initargs=[lifeline])
    # One more item waits, so that no worker idles while a result is being stored.
    fractions = ShareableList([0.0] * (size + 1))

    def submit(work: Callable, item: object, place: int, slot: int) -> futures.Future:
        # The final round's items share the cores that would otherwise stand idle.
        threads = workers // (final_round if count - place <= final_round else size)
        share = Share(threads, partial(operator.setitem, fractions, slot))
        return executor.submit(_elsewhere, work, item, share, additions)

    with lifeline, held:
        try:
            yield _Pool(submit, lambda: size + 1, fractions)
        except futures.BrokenExecutor:
            raise WorkerLost("a worker died, perhaps for lack of memory") from None
        finally:
            executor.shutdown(kill_workers=True)
            fractions.shm.close()
            fractions.shm.unlink()


def _start_process(lifeline: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C by stopping us
    when_orphaned(partial(os._exit, 1), lifeline)


def _elsewhere(work: Callable, item: object, share: Share, additions: bytes) -> Any:
    adopt_additions(additions)
    return work(item, share)


def when_orphaned(end: Callable[[], object], lifeline: Any = None) -> None:
    """Call `end` as soon as the parent process is gone, even if it was killed outright.

    `lifeline` is a pipe whose other end the parent holds. A child of `multiprocessing` has its own.
    """

    def watch() -> None:
        wait([lifeline])
        end()

    if lifeline is None and (parent := multiprocessing.parent_process()):
        lifeline = parent.sentinel
    if lifeline is not None:
        threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _cluster(address: str) -> Iterator[Workers]:
    try:
        from distributed import Client, KilledWorker
        from distributed.comm import CommClosedError, resolve_address
    except ImportError:
        raise MatcherError('a scheduler needs Dask: pip install "evalapp[cluster]"') from None
    additions = pack_additions(with_code=True)
    try:
        resolve_address(address)  # a client given a malformed address hangs when collected
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise MatcherError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    executor = client.get_executor(pure=False)

    def submit(work: Callable, item: object, _place: int, _slot: int) -> futures.Future:
        return executor.submit(partial(_elsewhere, work, item, Share(1, lambda _: None), additions))

    with client:
        try:
            # A backlog tells a cluster that scales itself to grow.
            yield _Pool(submit, lambda: 2 * sum(client.nthreads().values()) + 2, {})
        except (KilledWorker, futures.CancelledError, CommClosedError):
            raise WorkerLost(f"the cluster at {address} lost some work") from None
