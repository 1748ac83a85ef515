"""The machine that a time was taken on."""

import platform
import re
from pathlib import Path

import psutil


def hardware() -> str:
    memory = psutil.virtual_memory().total / 2**30
    return f"{_processor()}, {psutil.cpu_count()} cores, {memory:.0f} GiB, {platform.system()}"


def _processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    text = cpuinfo.read_text() if cpuinfo.exists() else ""
    # Virtual machines give several generations of processor one name.
    found = re.search(r"cpu family\s*: (.*)\nmodel\s*: (.*)\nmodel name\s*: (.*)", text)
    return f"{found[3]} (family {found[1]}, model {found[2]})" if found else platform.machine()
