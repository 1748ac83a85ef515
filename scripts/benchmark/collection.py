"""Read every record of a finished plan, and join each run's p-values to the truth."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from benchmark import merging, scoring
from benchmark.plan import Case, Plan
from benchmark.storage import read_json, read_table


@dataclass(frozen=True)
class Result:
    method: str
    case: Case
    n_cells: int
    row: dict[str, Any]  # status and cost
    versions: dict[str, str | None]
    genes: pd.DataFrame | None  # by gene: pvalue, any qvalue, is_de, zero_share; None if it failed

    @property
    def key(self) -> dict[str, Any]:
        return {"method": self.method, "scenario": self.case.scenario, "n_cells": self.n_cells}


def collect(plan: Plan) -> list[Result]:
    @cache
    def facts(case: Case) -> tuple[dict[str, Any], pd.DataFrame]:
        folder = plan.data_folder(case)
        genes = read_table(folder / "genes.tsv").set_index("gene")[["zero_share"]]
        genes["is_de"] = read_table(folder / "truth.tsv")["is_de"].to_numpy(float)
        return read_json(folder / "case.json"), genes

    results = []
    for run in plan.runs:
        shape, truth = facts(run.case)
        records = [read_json(path) for path in plan.records(run)]
        extra = {"cpu": 0.0, "wall": 0.0}
        if n := records[0]["subsamples"]:
            with np.load(plan.data_folder(run.case) / f"subsamples-{n}.npz") as stored:
                extra = {clock: float(stored[clock]) for clock in extra}
        row = merging.describe(records, shape["n_genes"], extra)
        genes = truth.join(merging.pvalues(records), how="inner") if row["status"] == "ok" else None
        results.append(
            Result(run.method.name, run.case, shape["n_cells"], row, records[0]["versions"], genes)
        )
    return results


def found_on_shared_genes(results: list[Result], alpha: float) -> pd.DataFrame:
    """Genes x methods: whether each of one case's runs finds the genes that all of them tested."""
    tables = {result.method: result.genes for result in results if result.genes is not None}
    if not tables:
        return pd.DataFrame()
    shared = min(tables.values(), key=len).index  # gene samples are nested
    return pd.DataFrame(
        {method: scoring.qvalues(genes.loc[shared]) < alpha for method, genes in tables.items()}
    )
