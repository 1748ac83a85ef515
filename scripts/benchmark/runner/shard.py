"""One job: run a method on its share of a case's genes, and write one record, whatever happens."""

import platform
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil

from benchmark.adapters import Environment
from benchmark.runner.answers import judge, without_rounding
from benchmark.runner.measure import Task
from benchmark.runner.supervisor import supervise
from benchmark.storage import read_json, read_table, write_json

RECORD_FORMAT = 1
_WORKERS = {"Python": "benchmark.runner.python_worker", "R": "benchmark.runner.r_worker"}


def run(task: Task, shard: int, n_shards: int, output: str, limits: dict[str, Any]) -> None:
    record = execute(task, shard, n_shards, limits["seconds"], limits["megabytes"])
    print(record["status"], record["message"])
    if record["status"] == "out_of_memory" and not limits["last_attempt"]:
        sys.exit("Failing this attempt, so that Snakemake makes another with more memory.")
    write_json(record, Path(output))


def execute(
    task: Task, shard: int, n_shards: int, seconds: float, megabytes: float
) -> dict[str, Any]:
    table = read_table(Path(task["data"], "genes.tsv"))
    sampled = (task["gene_sample"] or len(table)) < len(table)
    if sampled:
        table = table.sort_values("sample_order").head(task["gene_sample"])
    genes = table["gene"].tolist()[shard - 1 :: n_shards]
    record = {
        "format": RECORD_FORMAT,
        "status": "ok",
        "message": "",
        "genes": genes,
        "threads": task["threads"],
        "subsamples": task["subsamples"],
        "versions": task["versions"],
        "hardware": hardware(),
    }
    if missing := [name for name, version in task["versions"].items() if not version]:
        return record | {"status": "not_installed", "message": f"needs {', '.join(missing)}"}
    if not genes:
        return record | {"status": "error", "message": "there are more shards than genes"}

    probe_genes = max(2, len(genes) // 10) if sampled and len(genes) >= 4 else 0
    record |= _run_worker(task | {"genes": genes, "probe_genes": probe_genes}, seconds, megabytes)
    if record["status"] == "ok":
        record["answer"] = without_rounding(record["answer"])
        record["status"], record["message"] = judge(record["answer"], genes)
    return record


def _run_worker(task: Task, seconds: float, megabytes: float) -> dict[str, Any]:
    environment = Environment(task["language"], task["python"], task["env"])
    with TemporaryDirectory(prefix="ptde-run-") as name:
        folder = Path(name)
        write_json(task, folder / "task.json")
        if task["language"] == "R":
            ours = Environment("Python")
            command = ours.command("benchmark.runner.r_input", folder)
            subprocess.run(command, env=ours.environ(), check=True)
        command = environment.command(_WORKERS[task["language"]], folder)
        environ = environment.environ(task["threads"]) | {"TMPDIR": name}
        ending = supervise(command, environ, folder, seconds, megabytes)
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
