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
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from anndata import AnnData

Call = Callable[[], object]
Table = Iterator[list[str]]
SCRIPTS = Path(__file__).resolve().parents[2] / "scripts"  # the workflow's
_FEWEST_CALLS, _LEAST_SECONDS = 5, 2.0


def seconds(call: Call, clock: Callable[[], float] = time.process_time) -> float:
    """The median of warm calls, over long enough that a slow spell of the machine is outvoted."""
    call()
    times: list[float] = []
    while len(times) < _FEWEST_CALLS or sum(times) < _LEAST_SECONDS:
        start = clock()
        call()
        times.append(clock() - start)
    return float(np.median(times))


class Cost(NamedTuple):
    seconds: float
    extra_bytes: float  # the most that R's heap grew by


def r_costs(adata: AnnData, *methods: str, every: int = 1) -> list[Cost]:
    """Of real R packages on one thread, or NaN for one that is not installed.

    With `every`, they get one gene in that many, and the time is scaled up.
    """
    if shutil.which("Rscript") is None:
        return [Cost(math.nan, math.nan)] * len(methods)
    totals = np.asarray(adata.X.sum(axis=1), float).ravel()
    costs, _ = run_peers(adata[:, ::every], totals, methods)
    return [Cost(spent * every, size) for spent, size in costs]


def run_peers(adata: AnnData, sizes: np.ndarray, methods: Sequence[str]) -> list[np.ndarray]:
    """The costs and the p-values of those methods of peers.R, each with a row for each method."""
    with TemporaryDirectory() as folder:
        adata.X.astype("int32").toarray().tofile(Path(folder, "counts.bin"))
        adata.obs.assign(size=sizes / sizes.mean()).to_csv(Path(folder, "cells.csv"), index=False)
        command = ["Rscript", Path(__file__).with_name("peers.R"), folder, SCRIPTS / "methods"]
        subprocess.run([*command, *methods], stdout=subprocess.DEVNULL, check=True)
        return [np.loadtxt(Path(folder, name), ndmin=2) for name in ("costs.txt", "pvalues.txt")]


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
    """The median of several runs of a fresh Python, which keeps its bytecode as an install does."""
    runs, environment = [], {"PYTHONDONTWRITEBYTECODE": "", **environment}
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


def python_path(folder: Path) -> str:
    return os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))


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
