"""Join the records of a run's shards into one status, one cost and one table of p-values."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

Record = Mapping[str, Any]


def describe(records: Sequence[Record], n_genes: int, extra: Mapping[str, float]) -> dict[str, Any]:
    """One row for the run. `extra` is the cost of its subsamples. Only a success has a cost."""
    first = records[0]
    # One shard may hold only genes that cannot be tested.
    failed = [record for record in records if record["status"] not in ("ok", "all_na")]
    if all(record["status"] == "all_na" for record in records):
        failed = [first]
    n_run = sum(len(record["genes"]) for record in records)
    row = {
        "status": failed[0]["status"] if failed else "ok",
        "message": failed[0]["message"] if failed else "",
        "genes_run": n_run,
        "extrapolated": n_run < n_genes,
        "wall_basis": f"slowest of {len(records)} shards" if len(records) > 1 else "one process",
        "threads": first["threads"],
        "hardware": "; ".join(sorted({record["hardware"] for record in records})),
    }
    if failed:
        return row
    for clock, parallel in (("cpu", False), ("wall", True)):
        measured, rest = _seconds(records, clock, n_genes - n_run, parallel)
        row[f"measured_{clock}_seconds"] = measured + extra[clock]
        row[f"{clock}_seconds"] = measured + extra[clock] + rest
    return row | {
        "subsample_cpu_seconds": extra["cpu"],
        "peak_mb": max(record["peak_mb"] for record in records),
    }


def _seconds(
    records: Sequence[Record], clock: str, genes_left: int, parallel: bool
) -> tuple[float, float]:
    """The time measured, and what the genes left out would add at the marginal cost of a gene.

    Every shard repeats `prepare`, which is our doing, so it counts once.
    """
    prepare, probe, run = (
        np.array([record["costs"][stage][clock] for record in records])
        for stage in ("prepare", "probe", "run")
    )
    further_genes = sum(len(r["genes"]) - r["costs"]["probe"]["genes"] for r in records)
    rest = max(0.0, (run - probe).sum()) / further_genes * genes_left
    if parallel:
        return (prepare + run).max(), rest / len(records)
    return prepare.mean() + run.sum(), rest


def pvalues(records: Sequence[Record]) -> pd.DataFrame:
    """Indexed by gene. A method's own q-values stand only if one call saw all of the run's genes."""
    table = pd.concat(pd.DataFrame(record["answer"]) for record in records).set_index("gene")
    if "pvalue" not in table:
        table["pvalue"] = np.nan
    elif len(records) > 1:
        table = table[["pvalue"]]
    return table
