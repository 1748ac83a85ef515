"""The ways in which speed.py measures a call, a process or R."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
import tracemalloc
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from unittest import mock

from anndata import AnnData

from ptde._compiled.workers import Workers

Call = Callable[[], object]
NOT_INSTALLED = 3  # the R script's exit status


def seconds(call: Call, clock: Callable[[], float] = time.process_time, repeats: int = 5) -> float:
    """The median of several warm calls."""
    call()
    times = []
    for _ in range(repeats):
        start = clock()
        call()
        times.append(clock() - start)
    return sorted(times)[repeats // 2]


def r_seconds(adata: AnnData, *modes: str) -> list[float] | None:
    """CPU time of the real PseudotimeDE-fast, or None where it is not installed."""
    rscript = shutil.which("Rscript")
    if rscript is None:
        return None
    with TemporaryDirectory() as folder:
        adata.X.astype("int32").toarray().tofile(Path(folder, "counts.bin"))
        adata.obs["time"].to_numpy().tofile(Path(folder, "time.bin"))
        script = Path(__file__).with_name("pseudotimede_fast.R")
        done = subprocess.run(
            [rscript, script, folder, str(adata.n_vars), *modes], stdout=subprocess.PIPE
        )
    if done.returncode == NOT_INSTALLED:
        return None
    done.check_returncode()
    return [float(word) for word in done.stdout.split()]


class Process(NamedTuple):
    wall: float
    peak_gb: float


# A child's peak starts at its parent's size, so a small Python in between does the measuring.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run([sys.executable, *sys.argv[1:]], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def python(*arguments: object, repeats: int = 3, **environment: str) -> Process:
    """The median of several runs of a fresh Python."""
    runs = []
    for _ in range(repeats):
        command = [sys.executable, "-c", _MEASURE, *map(str, arguments)]
        done = subprocess.run(
            command, env={**os.environ, **environment}, capture_output=True, text=True
        )
        if done.returncode:
            raise RuntimeError(done.stderr)
        wall, peak = map(float, done.stdout.split())
        runs.append(Process(wall, peak * (1 if sys.platform == "darwin" else 1024) / 1e9))
    return sorted(runs)[repeats // 2]


def extra_bytes(call: Call) -> int:
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def longest_serial_share(call: Call) -> float:
    """The longest stretch between two parallel sections, as a share of the call's wall time."""
    marks, run = [time.perf_counter()], Workers.run

    def marked(*arguments: Any) -> Any:
        marks.append(time.perf_counter())
        result = run(*arguments)
        marks.append(time.perf_counter())
        return result

    with mock.patch.object(Workers, "run", marked):
        call()
    marks.append(time.perf_counter())
    return max([b - a for a, b in pairwise(marks)][::2]) / (marks[-1] - marks[0])


def interrupt_delay(call: Call, after: float) -> float:
    """How long a call takes to stop after Ctrl-C."""
    timer = threading.Timer(after, os.kill, (os.getpid(), signal.SIGINT))
    start = time.perf_counter()
    timer.start()
    try:
        while True:
            call()
    except KeyboardInterrupt:
        return time.perf_counter() - start - after
