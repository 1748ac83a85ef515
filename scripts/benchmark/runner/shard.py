"""One job: run a method on its share of a case's genes, and write one record, whatever happens."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmark import fingerprints
from benchmark.machine import hardware
from benchmark.plan.environment import Environment
from benchmark.plan.tasks import Limits, Task
from benchmark.runner.answers import COLUMNS, judge, without_rounding
from benchmark.runner.measure import Order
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
    order = order_for(task, shard, n_shards)
    genes = order["genes"]
    versions = task.versions or task.environment.versions(task.requires)
    record: dict[str, Any] = {
        "format": RECORD_FORMAT,
        "fingerprint": fingerprints.of_run(task, order),
        "status": "ok",
        "message": "",
        "genes": genes,
        "threads": task.threads,
        "limits": {"seconds": limits.seconds, "megabytes": limits.megabytes},
        "versions": versions,
        "hardware": hardware(),
    }
    if missing := [name for name, version in versions.items() if not version]:
        return record | {"status": "not_installed", "message": f"needs {', '.join(missing)}"}
    if not genes:
        return record | {"status": "error", "message": "there are more shards than genes"}

    record |= _run_worker(task, order, limits)
    if record["status"] == "ok":
        record["costs"]["subsamples"] = _cost_of_subsamples(task)
        record["answer"] = without_rounding(record["answer"])
        record["status"], record["message"] = judge(record["answer"], genes)
    return record


def order_for(task: Task, shard: int, n_shards: int) -> Order:
    """All that the worker is told about its input, other than where the files are."""
    table = read_table(task.case / "genes.tsv")
    sampled = (task.gene_sample or len(table)) < len(table)
    if sampled:
        table = table.sort_values("sample_order").head(task.gene_sample)
    genes = table["gene"].tolist()[shard - 1 :: n_shards]
    told = ("requires", "params", "threads", "seed", "subsamples", "subset")
    return {name: getattr(task, name) for name in told} | {
        "covariates": read_json(task.case / "case.json")["covariates"],
        "genes": genes,
        "probe_genes": max(2, len(genes) // 10) if sampled and len(genes) >= 4 else 0,
    }


def _cost_of_subsamples(task: Task) -> dict[str, float]:
    if not task.subsamples:
        return {"cpu": 0, "wall": 0}
    with np.load(task.case / f"subsamples-{task.subsamples}.npz") as stored:
        return {clock: float(stored[clock]) for clock in ("cpu", "wall")}


def _run_worker(task: Task, order: Order, limits: Limits) -> dict[str, Any]:
    environment = task.environment
    order = order | {"case": str(task.case), "adapter": str(task.adapter), "columns": COLUMNS}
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
