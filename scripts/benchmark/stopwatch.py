"""CPU and wall time of a stretch of code, child processes included."""

import resource
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil


@contextmanager
def stopwatch() -> Iterator[dict[str, float]]:
    cost: dict[str, float] = {}
    # Looking for children takes milliseconds, so it happens outside the other two clocks.
    below = _children_cpu_seconds()
    own, wall = time.process_time(), time.perf_counter()
    yield cost
    cost.update(wall=time.perf_counter() - wall, cpu=time.process_time() - own)
    cost["cpu"] += _children_cpu_seconds() - below


def _children_cpu_seconds() -> float:
    """Of those that have ended, and of pools that are still alive."""
    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    total = ended.ru_utime + ended.ru_stime
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            total += sum(child.cpu_times()[:4])
    return total
