"""Read every record of a finished plan, join each run's p-values to the truth, and score them."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from benchmark.plan.checks import CONTROLS
from benchmark.plan.plan import Plan
from benchmark.plan.runs import Case
from benchmark.scoring import merging
from benchmark.scoring.scores import Scorer, qvalues
from benchmark.storage import read_json, read_table

KEY = ["method", "scenario", "n_cells"]
_LEAST_SCORED_SAMPLE = 20  # genes; a smaller sample may hold no DE gene at all
Rows = Iterator[dict[str, Any]]


@dataclass(frozen=True)
class Result:
    method: str
    role: str  # ours (it uses ptde), peer or control
    case: Case
    n_cells: int
    row: dict[str, Any]  # status and cost
    versions: dict[str, str | None]
    genes: pd.DataFrame | None  # by gene: pvalue, any qvalue, is_de, zero_share; None if unscored
    scorer: Scorer
    _scores: dict[int, dict[str, Any]] = field(default_factory=dict)

    @property
    def key(self) -> dict[str, Any]:
        return {"method": self.method, "scenario": self.case.scenario, "n_cells": self.n_cells}

    def scores(self, other: "Result | None" = None) -> dict[str, Any]:
        """On its own genes, or on those that it shares with `other`. Empty if either has none."""
        theirs = (other or self).genes
        if self.genes is None or theirs is None:
            return {}
        shared = min(self.genes, theirs, key=len).index  # gene samples are nested
        if len(shared) not in self._scores:
            self._scores[len(shared)] = self.scorer(self.genes.loc[shared])
        return self._scores[len(shared)]


def collect(plan: Plan) -> list[Result]:
    scorer, results = Scorer(plan.config.alpha, plan.metrics), []
    for runs in groups(plan.runs, lambda run: run.case):
        case = runs[0].case
        facts, truth = read_json(plan.data_folder(case) / "case.json"), _truth(plan, case)
        for run in runs:
            records = [read_json(path) for path in plan.records(run)]
            row, genes = merging.describe(records, facts["n_genes"]), None
            is_only_timed = row["extrapolated"] and row["genes_run"] < _LEAST_SCORED_SAMPLE
            if row["status"] == "ok" and not is_only_timed:
                genes = truth.join(merging.pvalues(records), how="inner")
            who = run.method.name, "ours" if run.method.is_ours else "peer"
            versions = records[0]["versions"]
            results.append(Result(*who, case, facts["n_cells"], row, versions, genes, scorer))
        if plan.config.controls and truth["is_de"].notna().any():
            row = {"status": "ok", "message": "", "extrapolated": False}
            for name, genes in zip(CONTROLS, _controls(truth, plan.seed(case.id)), strict=True):
                results.append(
                    Result(name, "control", case, facts["n_cells"], row, {}, genes, scorer)
                )
    # A peer that is not installed has only the replicates that were kept, and is scored on those.
    ran = {(r.method, r.case.place) for r in results if r.row["status"] != "not_installed"}
    return [
        result
        for result in results
        if result.row["status"] != "not_installed" or (result.method, result.case.place) not in ran
    ]


def _truth(plan: Plan, case: Case) -> pd.DataFrame:
    """Where the truth is known for some genes, only those are scored."""
    folder = plan.data_folder(case)
    genes = read_table(folder / "genes.tsv").set_index("gene")[["zero_share"]]
    genes["is_de"] = read_table(folder / "truth.tsv")["is_de"].to_numpy(float)
    return genes.dropna() if genes["is_de"].notna().any() else genes


def _controls(truth: pd.DataFrame, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Uniform p-values; and the same, with 0 for every DE gene."""
    uniform = np.random.default_rng([seed, 1]).random(len(truth))
    return truth.assign(pvalue=uniform), truth.assign(pvalue=uniform * (1 - truth["is_de"]))


def groups(items: Iterable[Any], key: Callable[[Any], Hashable]) -> list[list[Any]]:
    found = defaultdict(list)
    for item in items:
        found[key(item)].append(item)
    return list(found.values())


def replicates(results: Iterable[Result]) -> list[list[Result]]:
    return groups(results, lambda result: tuple(result.key.values()))


def kept_from(results: Iterable[Result]) -> str:
    """The machines of those that were kept from an earlier run. Empty if all ran here."""
    return "; ".join(sorted({result.row.get("kept_from", "") for result in results} - {""}))


def answers(results: Iterable[Result]) -> Iterator[tuple[Result, pd.DataFrame]]:
    return ((result, result.genes) for result in results if result.genes is not None)


def found_on_shared_genes(results: list[Result], alpha: float) -> pd.DataFrame:
    """Genes x methods: whether each of one case's runs finds the genes that all of them tested."""
    tables = {result.method: genes for result, genes in answers(results)}
    if not tables:
        return pd.DataFrame()
    shared = min(tables.values(), key=len).index
    return pd.DataFrame(
        {method: qvalues(genes.loc[shared]) < alpha for method, genes in tables.items()}
    )
