"""Join the records of a run's shards into one status, one cost and one table of p-values."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

Record = Mapping[str, Any]


def describe(records: Sequence[Record], n_genes: int) -> dict[str, Any]:
    """One row for the run. Only a success has a cost."""
    first = records[0]
    # One shard may hold only genes that cannot be tested.
    failed = [record for record in records if record["status"] not in ("ok", "all_na")]
    if all(record["status"] == "all_na" for record in records):
        failed = [first]
    n_run = sum(len(record["genes"]) for record in records)
    kept = {record["hardware"] for record in records if record.get("kept")}
    row = {
        "status": failed[0]["status"] if failed else "ok",
        "message": failed[0]["message"] if failed else "",
        "genes_run": n_run,
        "extrapolated": n_run < n_genes,
        "wall_basis": f"slowest of {len(records)} shards" if len(records) > 1 else "one process",
        "threads": first["threads"],
        "hardware": "; ".join(sorted({record["hardware"] for record in records})),
        "kept": bool(kept),
        "kept_from": "; ".join(sorted(kept)),
    }
    if failed:
        return row
    extra = first["costs"]["subsamples"]
    cpu, wall = (_stages(records, clock) for clock in ("cpu", "wall"))
    # Every shard repeats `prepare`, which is our doing, so it counts once.
    measured_cpu = extra["cpu"] + cpu["prepare"].mean() + cpu["run"].sum()
    measured_wall = extra["wall"] + (wall["prepare"] + wall["run"]).max()
    further_genes = n_run - sum(record["costs"]["probe"]["genes"] for record in records)
    per_gene = max(0.0, (cpu["run"] - cpu["probe"]).sum()) / further_genes
    rest = per_gene * (n_genes - n_run)
    # A difference of wall times is too noisy to multiply, so wall time keeps its ratio to CPU time.
    wall_per_cpu = wall["run"].max() / cpu["run"].sum() if rest else 0
    return row | {
        "cpu_seconds": measured_cpu + rest,
        "wall_seconds": measured_wall + rest * wall_per_cpu,
        "measured_cpu_seconds": measured_cpu,
        "measured_wall_seconds": measured_wall,
        "subsample_cpu_seconds": extra["cpu"],
        "peak_mb": max(record["peak_mb"] for record in records),
    }


def unmeasured(n_genes: int) -> dict[str, Any]:
    """The row of an answer that the workflow did not time: a control's, or one from a table."""
    facts = {"extrapolated": False, "genes_run": n_genes, "kept": False, "hardware": ""}
    return {"status": "ok", "message": ""} | facts


def _stages(records: Sequence[Record], clock: str) -> pd.DataFrame:
    """Shards x stages, in seconds."""
    return pd.DataFrame(
        {stage: cost[clock] for stage, cost in record["costs"].items()} for record in records
    )


def pvalues(records: Sequence[Record]) -> pd.DataFrame:
    """Indexed by gene. A method's own q-values stand only if one call saw all the genes."""
    table = pd.concat(pd.DataFrame(record["answer"]) for record in records).set_index("gene")
    if "pvalue" not in table:
        table["pvalue"] = np.nan
    elif len(records) > 1:
        table = table.drop(columns="qvalue", errors="ignore")
    return table
