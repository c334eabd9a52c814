"""The background worker: a process of low priority for each lane of jobs, restarted if it dies."""

import json
import subprocess
import sys
import threading
import time
from pathlib import Path

NICENESS = {"sets": 19, "studies": 10}  # someone is waiting for a report, and a batch can wait


def run(data: str | Path, database_url: str | None = None) -> None:
    """Do the console's jobs until this process is terminated."""
    for lane in NICENESS:
        threading.Thread(target=_keep, args=(lane, str(data), database_url), daemon=True).start()
    threading.Event().wait()


def _keep(lane: str, data: str, database_url: str | None) -> None:
    crashed = False
    while True:
        command = [sys.executable, "-P", "-m", "evalapp.jobs.lane", lane]
        with subprocess.Popen(command, stdin=subprocess.PIPE, text=True) as process:
            # The pipe keeps a database password out of the process list, and closes when we die.
            print(json.dumps([data, database_url, crashed]), file=process.stdin, flush=True)
            process.wait()
        crashed = True
        time.sleep(2)
