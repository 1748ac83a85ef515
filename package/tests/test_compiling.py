"""Compiling in a second process."""

import os
import shutil
import subprocess
import sys
import textwrap
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import numpy as np
import psutil
import pytest

import ptde
from ptde.stats import curves, taustar

KERNEL = """
from ptde._compiled.jit import kernel

@kernel
def answer(x):
    return x + 1
"""
PROGRAM = """
import os
from ptde._compiled.aside import compiling_aside
from ptde.far.kernels import answer as far
from ptde.near import answer as near
try:
    with compiling_aside("ptde.far", when={when}):
        near(1)
        {then}
        print(far(1), "loaded" if far.stats.cache_hits else "compiled")
finally:
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        print("alone")
"""
REHEARSAL = "from ptde.far.kernels import answer; answer(0)"
SLOW = """
import os, time
open("starting", "w", buffering=1).write(f"{os.getpid()}\\n")
os.rename("starting", "started")
time.sleep(60)
"""
ONCE_STARTED = """while not os.path.exists("started"): os.sched_yield()
        """

posix = pytest.mark.skipif(os.name != "posix", reason="looks for children with waitpid")


def run(folder, rehearsal, when=True, then=""):
    shutil.copytree(Path(ptde.__file__).parent / "_compiled", folder / "ptde/_compiled")
    (folder / "ptde/far").mkdir()
    rehearsal = "def rehearse():\n" + textwrap.indent(rehearsal, "    ")
    files = {"__init__": "", "near": KERNEL, "far/kernels": KERNEL, "far/rehearsal": rehearsal}
    for name, source in files.items():
        (folder / f"ptde/{name}.py").write_text(source)
    return subprocess.run(
        [sys.executable, "-c", PROGRAM.format(when=when, then=then)],
        cwd=folder,
        env={**os.environ, "NUMBA_CACHE_DIR": "cache", "PYTHONPATH": str(folder)},
        capture_output=True,
        text=True,
        timeout=50,
        check=False,
    )


@posix
@pytest.mark.parametrize(
    ("rehearsal", "when", "source"),
    [(REHEARSAL, True, "loaded"), (REHEARSAL, False, "compiled"), ("1 / 0", True, "compiled")],
    ids=["helped", "one core", "helper fails"],
)
def test_a_kernel_comes_from_the_second_process_or_else_the_first(
    tmp_path, rehearsal, when, source
):
    assert run(tmp_path, rehearsal, when).stdout.split() == ["2", source, "alone"]


@posix
def test_an_interrupt_leaves_no_process(tmp_path):
    ended = run(tmp_path, SLOW, then=ONCE_STARTED + "raise KeyboardInterrupt")
    assert "KeyboardInterrupt" in ended.stderr
    assert ended.stdout.split() == ["alone"]


@posix
def test_the_second_process_ends_when_the_first_is_killed(tmp_path):
    assert run(tmp_path, SLOW, then=ONCE_STARTED + "os.kill(os.getpid(), 9)").returncode == -9
    with suppress(psutil.NoSuchProcess):
        second = psutil.Process(int((tmp_path / "started").read_text()))
        for _ in range(300):  # an orphan stays a zombie until something adopts it
            if second.status() == psutil.STATUS_ZOMBIE:
                return
            time.sleep(0.1)
        pytest.fail("It is still running.")


@pytest.mark.parametrize("is_tied", [False, True])
def test_the_rehearsals_compile_what_a_real_call_needs(is_tied):
    rng = np.random.default_rng(0)
    kernels = taustar.genes._test_genes, taustar.null.time_law, curves.genes._fit_genes
    for package in (curves, taustar):
        import_module(f"{package.__name__}.rehearsal").rehearse(is_tied)
    rehearsed = [len(each.signatures) for each in kernels]
    counts = rng.poisson(2.0, (200, 80)).astype(np.float32)
    times = rng.integers(4, size=200) if is_tied else rng.random(200)
    for depth in (None, "auto"):
        ptde.association_test(counts, times, depth=depth)
    assert [len(each.signatures) for each in kernels] == rehearsed
    assert rehearsed in ([1, 1, 1], [2, 1, 1])  # t* has a kernel for ties, and one without
