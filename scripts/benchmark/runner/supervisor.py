"""Run a command within a time and a memory limit, and leave none of its processes behind."""

import os
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

_POLL_SECONDS = 0.1
# Reading ends when our end of the pipe closes, which it does even if we are killed outright.
_WATCHDOG = 'read _; kill -s KILL -- "-$1" 2>/dev/null; rm -rf -- "$2"'


@dataclass(frozen=True)
class Ending:
    status: str  # ok, timeout, out_of_memory or crashed
    message: str
    peak_mb: float


def supervise(
    command: Sequence[str],
    environ: Mapping[str, str],
    scratch: Path,
    seconds: float,
    megabytes: float,
) -> Ending:
    """`scratch` is removed if this process dies before the command ends."""
    worker = subprocess.Popen(
        command, env=environ, stdin=subprocess.DEVNULL, start_new_session=True
    )
    watchdog = subprocess.Popen(
        ["sh", "-c", _WATCHDOG, "watchdog", str(worker.pid), scratch],
        stdin=subprocess.PIPE,
        start_new_session=True,
    )
    seen: set[psutil.Process] = set()  # including any that leave the worker's process group
    try:
        return _watch(worker, seen, seconds, megabytes)
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(worker.pid, signal.SIGKILL)
        for process in seen:
            with suppress(psutil.Error):
                process.kill()
        worker.wait()
        watchdog.kill()
        watchdog.communicate()


def _watch(
    worker: "subprocess.Popen[bytes]", seen: set[psutil.Process], seconds: float, megabytes: float
) -> Ending:
    root, deadline, peak = psutil.Process(worker.pid), time.monotonic() + seconds, 0.0
    while worker.poll() is None:
        family = [root]
        with suppress(psutil.Error):
            family += root.children(recursive=True)
        seen.update(family)
        peak = max(peak, _megabytes(family))
        if peak > megabytes:
            return Ending("out_of_memory", f"used more than {megabytes:,.0f} MB", peak)
        if time.monotonic() > deadline:
            return Ending("timeout", f"not finished after {seconds:,g} s", peak)
        time.sleep(_POLL_SECONDS)
    if worker.returncode == -signal.SIGKILL:
        return Ending(
            "out_of_memory", "killed by the system, as happens when memory runs out", peak
        )
    if worker.returncode < 0:
        return Ending("crashed", f"ended by {signal.Signals(-worker.returncode).name}", peak)
    if worker.returncode:
        return Ending("crashed", f"exited with code {worker.returncode}", peak)
    return Ending("ok", "", peak)


def _megabytes(family: list[psutil.Process]) -> float:
    """Forked workers share pages, which the proportional set size counts once."""
    total = 0
    for process in family:
        with suppress(psutil.Error):
            memory = process.memory_full_info() if len(family) > 1 else process.memory_info()
            total += getattr(memory, "pss", memory.rss)
    return total / 2**20
