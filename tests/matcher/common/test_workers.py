import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from matcher.common.errors import SettingError
from matcher.common.workers import run_all, start_workers

KINDS = [{"workers": 1}, {"workers": 2}, {"workers": 2, "in_threads": True}]


class Cancelled(Exception):
    pass


@pytest.mark.parametrize("kind", KINDS)
def test_results_come_in_order_and_progress_ends_at_the_total(kind):
    def square(number, share):
        time.sleep(0.05 * (number == 0))
        return number**2

    reports = []
    results = run_all(square, range(7), **kind, noun="runs", progress=lambda *r: reports.append(r))
    assert results == [0, 1, 4, 9, 16, 25, 36]
    assert reports[-1] == (7, 7, "7 of 7 runs")


@pytest.mark.parametrize("kind", KINDS)
def test_work_under_way_is_reported_and_can_be_stopped(kind):
    def endless(_, share):
        while True:
            share.report(0.25)
            time.sleep(0.01)

    def stop(done, total, note):
        if done >= 0.25:
            raise Cancelled

    with pytest.raises(Cancelled):
        run_all(endless, range(3), **kind, progress=stop)


def test_no_workers_is_a_mistake():
    with pytest.raises(SettingError, match="at least 1, not 0"):
        start_workers(3, 0)


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="reads Linux's list of mappings")
def test_no_file_is_deleted_while_it_is_mapped(monkeypatch):
    """Windows refuses to."""
    unlink, deleted_in_use = os.unlink, []

    def watched(path, **options):
        lines = Path("/proc/self/maps").read_text().splitlines()
        deleted_in_use.extend(line for line in lines if line.endswith(f"/{Path(path).name}"))
        unlink(path, **options)

    monkeypatch.setattr(os, "unlink", watched)
    assert run_all(lambda number, share: share.report(0.5) or number, [1, 2], workers=2) == [1, 2]
    assert deleted_in_use == []


def test_workers_end_with_a_parent_that_is_killed():
    script = """if True:
        import os, time
        from matcher.common.workers import run_all
        def work(*_):
            os.write(1, b"%d\\n" % os.getpid())
            time.sleep(600)
        run_all(work, [1, 2], workers=2)
    """
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as parent:
        workers = [psutil.Process(int(parent.stdout.readline())) for _ in range(2)]
        parent.kill()
    deadline = time.monotonic() + 30
    while any(map(_alive, workers)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not any(map(_alive, workers))


def _alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
