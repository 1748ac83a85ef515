"""Run one method through the real runner on a tiny simulation."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmark import cases, inference, merging, scoring
from benchmark.config import Entry
from benchmark.plan import Plan
from benchmark.runner.shard import execute
from benchmark.storage import read_table
from ptde.errors import InputError

N_CELLS, N_GENES = 200, 300
_SAMPLED_GENES = 20
_SUBSAMPLES = 20
_SECONDS = 120
_SETTINGS = {"batches": 2, "de_fraction": 0.4}


def check(entry: Entry) -> str:
    """A summary of a sound answer, or an InputError that says what is wrong."""
    kept = {
        key: entry[key] for key in ("name", "adapter", "params", "python", "env") if key in entry
    }
    scenario = {"name": "check", "n_cells": [N_CELLS]}
    plan = Plan({"name": "check", "methods": [kept], "scenarios": [scenario]})
    (run,) = plan.runs
    task = plan.task(run)
    with TemporaryDirectory(prefix="ptde-check-") as folder:
        cases.simulate(folder, N_CELLS, N_GENES, task["seed"], _SETTINGS)
        inference.assign(folder)
        task |= {"data": folder, "subsamples": min(task["subsamples"], _SUBSAMPLES)}
        if task["subset"] != "never":
            task["gene_sample"] = _SAMPLED_GENES
        if task["subsamples"]:
            inference.subsample(folder, task["subsamples"], "principal-curve", None, task["seed"])
        record = execute(task, 1, 1, _SECONDS, plan.config["memory_limit_mb"])
        truth = read_table(Path(folder, "truth.tsv")).set_index("gene")

    if record["status"] != "ok":
        link = run.method.adapter.install if record["status"] == "not_installed" else ""
        raise InputError(
            f"{record['status'].replace('_', ' ')}: {record['message']} {link}".strip()
        )
    genes = merging.pvalues([record]).join(truth)
    scores = scoring.score(genes, plan.config["alpha"])
    found = round(np.nan_to_num(scores["power"]) * scores["n_de"])
    return (
        f"OK: {len(genes)} genes in {N_CELLS} cells, {scores['missing_share']:.0%} unanswered. "
        f"It finds {found} of {scores['n_de']} DE genes and {scores['discoveries'] - found} others."
    )
