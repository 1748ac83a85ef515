"""Compile some kernels in a second process, as numba compiles in one thread at a time.

The two share nothing but the cache. If the second fails, the first compiles what is missing.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

from ptde._compiled import cache

# Unlike multiprocessing, this neither forks threads nor runs the user's script again.
_PROGRAM = """
import sys
_, packages, case, *sys.path = sys.argv
import importlib, json
for package in packages.split():
    importlib.import_module(f"{package}.rehearsal").rehearse(**json.loads(case))
"""
_POLL_SECONDS, _PATIENCE_SECONDS = 0.05, 120.0


@dataclass
class _Helper:
    packages: tuple[str, ...]
    case: Callable[[], dict[str, bool]]
    process: subprocess.Popen[bytes] | None = None
    deadline: float = 0.0

    def start(self) -> None:
        self.deadline = time.monotonic() + _PATIENCE_SECONDS
        with suppress(OSError):
            if cache.is_writable():
                words = " ".join(self.packages), json.dumps(self.case())
                self.process = subprocess.Popen(
                    [sys.executable, "-c", _PROGRAM, *words, *sys.path],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
                )

    def is_working(self) -> bool:
        is_running = self.process is not None and self.process.poll() is None
        return is_running and time.monotonic() < self.deadline

    def stop(self) -> None:
        if self.process is not None:
            self.process.kill()
            self.process.wait()
            cache.remove_partials(self.process.pid)


_helper: ContextVar[_Helper | None] = ContextVar("helper", default=None)


@contextmanager
def compiling_aside(
    *packages: str, when: bool, case: Callable[[], dict[str, bool]] = dict
) -> Iterator[None]:
    """Once any kernel is missing, leave those of `packages` to a process that ends with the block.

    For each in turn it runs `rehearsal.rehearse(**case())`, which calls them on a toy input.
    """
    helper = _Helper(packages, case)
    # The executable of a frozen application is that application.
    has_python = sys.executable and not getattr(sys, "frozen", False)
    token = _helper.set(helper if when and has_python else None)
    try:
        yield
    finally:
        helper.stop()
        _helper.reset(token)


def wait_for(kernel: str, entry: Path) -> bytes | None:
    """A missing entry, if the second process makes it. Call it under numba's lock."""
    if (helper := _helper.get()) is None:
        return None
    if not helper.deadline:
        helper.start()
    if not kernel.startswith(tuple(f"{package}." for package in helper.packages)):
        return None
    while helper.is_working() and cache.load(entry) is None:
        time.sleep(_POLL_SECONDS)
    return cache.load(entry)
