"""One job: run a method on its share of a case's genes, and write one record, whatever happens."""

import platform
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import psutil

from benchmark.plan.environment import Environment
from benchmark.plan.tasks import Limits, Task
from benchmark.runner import kept
from benchmark.runner.answers import judge, without_rounding
from benchmark.runner.supervisor import supervise
from benchmark.storage import read_json, read_table, write_json

RECORD_FORMAT = 1
WORKERS = {"Python": "benchmark.runner.python_worker", "R": "benchmark.runner.r_worker"}


def run(task: Task, shard: int, n_shards: int, threads: int, limits: Limits, record: Path) -> None:
    """`threads` is what Snakemake grants, which may be fewer than the task asks for."""
    outcome = execute(replace(task, threads=threads), limits, shard, n_shards)
    print(outcome["status"], outcome["message"])
    if outcome["status"] == "out_of_memory" and not limits.last_attempt:
        sys.exit("Failing this attempt, so that Snakemake makes another with more memory.")
    write_json(outcome, record)


def execute(task: Task, limits: Limits, shard: int = 1, n_shards: int = 1) -> dict[str, Any]:
    versions = task.versions or task.environment.versions(task.requires)
    fingerprint = kept.fingerprint(task, shard, n_shards)
    if task.kept and (earlier := kept.look_up(task.kept, fingerprint, versions)):
        return earlier

    table = read_table(task.case / "genes.tsv")
    sampled = (task.gene_sample or len(table)) < len(table)
    if sampled:
        table = table.sort_values("sample_order").head(task.gene_sample)
    genes = table["gene"].tolist()[shard - 1 :: n_shards]
    record: dict[str, Any] = {
        "format": RECORD_FORMAT,
        "fingerprint": fingerprint,
        "status": "ok",
        "message": "",
        "genes": genes,
        "threads": task.threads,
        "versions": versions,
        "hardware": hardware(),
    }
    if missing := [name for name, version in versions.items() if not version]:
        return record | {"status": "not_installed", "message": f"needs {', '.join(missing)}"}
    if not genes:
        return record | {"status": "error", "message": "there are more shards than genes"}

    probe_genes = max(2, len(genes) // 10) if sampled and len(genes) >= 4 else 0
    record |= _run_worker(task, genes, probe_genes, limits)
    if record["status"] == "ok":
        record["costs"]["subsamples"] = _cost_of_subsamples(task)
        record["answer"] = without_rounding(record["answer"])
        record["status"], record["message"] = judge(record["answer"], genes)
    return record


def _cost_of_subsamples(task: Task) -> dict[str, float]:
    if not task.subsamples:
        return {"cpu": 0, "wall": 0}
    with np.load(task.case / f"subsamples-{task.subsamples}.npz") as stored:
        return {clock: float(stored[clock]) for clock in ("cpu", "wall")}


def _run_worker(task: Task, genes: list[str], probe_genes: int, limits: Limits) -> dict[str, Any]:
    environment = task.environment
    told = ("requires", "params", "threads", "seed", "subsamples", "subset")
    order = {name: getattr(task, name) for name in told} | {
        "case": str(task.case),
        "adapter": str(task.adapter),
        "covariates": read_json(task.case / "case.json")["covariates"],
        "genes": genes,
        "probe_genes": probe_genes,
    }
    with TemporaryDirectory(prefix="ptde-run-") as name:
        folder = Path(name)
        write_json(order, folder / "task.json")
        if environment.language == "R":
            ours = Environment("Python")
            command = ours.command("benchmark.runner.r_input", folder)
            subprocess.run(command, env=ours.environ(), check=True)
        command = environment.command(WORKERS[environment.language], folder)
        environ = environment.environ(task.threads) | {"TMPDIR": name}
        ending = supervise(command, environ, folder, limits.seconds, limits.megabytes)
        if ending.status != "ok":
            return vars(ending)
        if not (folder / "outcome.json").exists():
            return {"status": "crashed", "message": "exited without an answer"}
        outcome = read_json(folder / "outcome.json")
    return outcome | {"peak_mb": max(outcome["peak_mb"], ending.peak_mb)}


def hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = cpuinfo.exists() and re.search(r"model name\s*: (.*)", cpuinfo.read_text())
    processor = model[1] if model else platform.machine()
    memory = psutil.virtual_memory().total / 2**30
    return f"{processor}, {psutil.cpu_count()} cores, {memory:.0f} GiB, {platform.system()}"
