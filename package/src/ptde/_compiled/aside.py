"""Compile some kernels in a second process, as numba compiles in one thread at a time.

The two share nothing but the cache. If the second fails, the first compiles what is missing.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache

# Unlike multiprocessing, this neither forks threads nor runs the user's script again. Its input
# closes when the first process ends, even if that is killed, and then it ends too.
_PROGRAM = """
import sys
_, packages, case, *sys.path = sys.argv
import importlib, json, os, threading
threading.Thread(target=lambda: (os.read(0, 1), os._exit(0)), daemon=True).start()
for package in packages.split():
    importlib.import_module(f"{package}.rehearsal").rehearse(**json.loads(case))
"""
_POLL_SECONDS, _PATIENCE_SECONDS = 0.05, 120.0
# The packages that are left to the second process, and a function that starts it once.
_second: ContextVar[tuple[tuple[str, ...], Callable[[], subprocess.Popen[bytes]]] | None]
_second = ContextVar("second", default=None)


@contextmanager
def compiling_aside(
    *packages: str, when: bool, case: Callable[[], dict[str, bool]] = dict
) -> Iterator[None]:
    """Once any kernel is missing, leave those of `packages` to a process that ends with the block.

    For each in turn it runs `rehearsal.rehearse(**case())`, which calls them on a toy input.
    """

    @cache
    def start() -> subprocess.Popen[bytes]:
        process = subprocess.Popen(
            [sys.executable, "-c", _PROGRAM, " ".join(packages), json.dumps(case()), *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
        )
        cleanup.callback(cleanup.enter_context(process).kill)
        return process

    # The executable of a frozen application is that application.
    has_python = sys.executable and not getattr(sys, "frozen", False)
    with ExitStack() as cleanup:
        if when and has_python:
            cleanup.callback(_second.reset, _second.set((packages, start)))
        yield


def wait_for(kernel: str, read: Callable[[], bytes | None]) -> bytes | None:
    """A missing kernel's code, if the second process makes it. Call it under numba's lock."""
    if (second := _second.get()) is None:
        return None
    packages, start = second
    process, deadline = start(), time.monotonic() + _PATIENCE_SECONDS
    is_its_task = kernel.startswith(tuple(f"{package}." for package in packages))
    while is_its_task and process.poll() is None and read() is None:
        if time.monotonic() > deadline:
            process.kill()
        time.sleep(_POLL_SECONDS)
    return read()
