"""The ways in which speed.py measures a call, a process or R."""

import math
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from anndata import AnnData

Call = Callable[[], object]


def seconds(call: Call, clock: Callable[[], float] = time.process_time, repeats: int = 5) -> float:
    """The median of several warm calls."""
    call()
    times = []
    for _ in range(repeats):
        start = clock()
        call()
        times.append(clock() - start)
    return sorted(times)[repeats // 2]


def r_seconds(adata: AnnData, *methods: str, every: int = 1) -> list[float]:
    """CPU time of real R packages, or NaN for one that is not installed.

    With `every`, they get one gene in that many, and the time is scaled up.
    """
    rscript = shutil.which("Rscript")
    if rscript is None:
        return [math.nan] * len(methods)
    totals, matrix = np.asarray(adata.X.sum(axis=1), float), adata.X[:, ::every]
    with TemporaryDirectory() as folder:
        matrix.astype("int32").toarray().tofile(Path(folder, "counts.bin"))
        adata.obs["time"].to_numpy().tofile(Path(folder, "time.bin"))
        (totals / totals.mean()).tofile(Path(folder, "sizes.bin"))
        command = [rscript, Path(__file__).with_name("peers.R"), folder, str(matrix.shape[1])]
        printed = subprocess.run([*command, *methods], stdout=subprocess.PIPE, check=True).stdout
    return [float(word) * every for word in printed.split()]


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
