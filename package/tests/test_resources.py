"""Cores and memory, as a cluster job or a container grants them."""

import pickle
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest
from packaging.requirements import Requirement
from scipy import sparse
from threadpoolctl import ThreadpoolController

import ptde
from ptde._compiled.blas import one_blas_thread
from ptde._compiled.workers import thread_count
from ptde.inputs import limits

GB = 10**9


@pytest.mark.parametrize(
    ("granted", "expected"),
    [
        ({}, 12),
        ({"SLURM_CPUS_ON_NODE": "8"}, 8),
        ({"SLURM_CPUS_ON_NODE": "8", "SLURM_CPUS_PER_TASK": "3"}, 3),
        ({"SLURM_CPUS_PER_TASK": "64"}, 12),
    ],
)
def test_default_threads_stay_within_the_quota_and_the_grant(monkeypatch, granted, expected):
    monkeypatch.setattr("joblib.cpu_count", lambda: 12)
    for name in ("SLURM_CPUS_ON_NODE", "SLURM_CPUS_PER_TASK"):
        monkeypatch.setenv(name, granted.get(name, ""))
    assert thread_count(None) == thread_count(-1) == expected
    assert thread_count(20) == 20


def test_overlapping_calls_keep_one_blas_thread_and_then_give_the_others_back():
    blas = ThreadpoolController().select(user_api="blas")
    if not blas.lib_controllers:
        pytest.skip("threadpoolctl cannot limit this BLAS")

    def counts():
        return [library["num_threads"] for library in blas.info()]

    def set_counts(wanted):
        def set_each():
            for library, count in zip(blas.lib_controllers, wanted, strict=True):
                library.set_num_threads(count)

        with ThreadPoolExecutor(1) as passing:  # a thread that lives on may keep control of BLAS
            passing.submit(set_each).result()

    original = counts()
    set_counts([2] * len(original))
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        calls = {first: ExitStack(), second: ExitStack()}
        before = [thread.submit(counts).result() for thread in calls]
        for thread, call in calls.items():
            thread.submit(lambda call: call.enter_context(one_blas_thread()), call).result()
        first.submit(calls[first].close).result()
        meanwhile = second.submit(counts).result()
        second.submit(calls[second].close).result()
        after = [thread.submit(counts).result() for thread in calls]
    set_counts(original)
    assert set(meanwhile) == {1}
    assert after == before


@pytest.mark.parametrize(
    ("system", "processor", "newest"),
    [("darwin", "x86_64", "0.62.1"), ("darwin", "arm64", "0.68.1"), ("linux", "x86_64", "0.68.1")],
)
def test_only_intel_macs_are_held_to_their_last_wheel_of_numba(system, processor, newest):
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    machine = {"sys_platform": system, "platform_machine": processor}
    versions = ["0.62.1", "0.63.0", "0.68.1"]
    for each in map(Requirement, project["dependencies"]):
        if each.name == "numba" and (each.marker is None or each.marker.evaluate(machine)):
            versions = list(each.specifier.filter(versions))
    assert versions[-1] == newest


def test_an_error_names_an_argument_for_each_audience_and_survives_pickling():
    with pytest.raises(ptde.InputError, match=r"^`n_jobs` must") as caught:
        thread_count("`n_jobs`")
    command = pickle.loads(pickle.dumps(caught.value)).wording.command
    assert command.startswith("--n-jobs must")
    assert command.endswith("not '`n_jobs`'.")  # the user's own text is left alone


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """A machine with 100 GB free, and a function that writes its control groups' files."""
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=100 * GB))
    monkeypatch.setattr(limits, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(limits, "_GROUPS_ROOT", tmp_path)

    def write(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}\n")

    return write


def version_2(folder, limit):
    stat = f"anon {GB}\nactive_file {GB}\ninactive_file {GB}"
    files = {"memory.max": limit, "memory.current": 3 * GB, "memory.stat": stat}
    return {folder + name: content for name, content in files.items()}


VERSION_1 = {
    "own": "5:cpu,cpuacct:/\n4:memory:/job\n0::/",
    "memory/job/memory.limit_in_bytes": 8 * GB,
    "memory/job/memory.usage_in_bytes": 3 * GB,
    "memory/job/memory.stat": f"inactive_file 0\ntotal_inactive_file {GB}",
}
SLURM_JOB = {"own": "0::/job/step", **version_2("job/step/", "max"), **version_2("job/", 8 * GB)}


@pytest.mark.parametrize(
    ("files", "gigabytes"),
    [
        pytest.param({}, 100, id="no groups"),
        pytest.param({"own": "0::/", **version_2("", "max")}, 100, id="no limit"),
        pytest.param({"own": "0::/hidden", **version_2("", 4 * GB)}, 3, id="container"),
        pytest.param(SLURM_JOB, 7, id="limit on an outer group"),
        pytest.param(VERSION_1, 6, id="version 1"),
    ],
)
def test_available_memory_is_within_every_limit(machine, files, gigabytes):
    machine(files)
    assert limits.available_memory() == gigabytes * GB


def test_lineages_count_by_their_cells(machine):
    machine(SLURM_JOB)
    shape = (2_000_000, 20_000)
    limits.check_size(shape, 4)
    limits.check_size(shape, 4, n_lineages=50, lineage_cells=2_000_000)
    with pytest.raises(ptde.InputError, match=r"in 50 lineages.*7\.0 GB is free"):
        limits.check_size(shape, 4, n_lineages=50)


def test_smoothing_stays_within_the_limit(machine):
    machine(SLURM_JOB)
    with pytest.raises(ptde.InputError, match=r"needs 8\.0 GB.*7\.0 GB is free"):
        ptde.knn_smooth(sparse.csr_matrix((100_000, 20_000)), 4)
