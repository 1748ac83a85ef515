"""Read every record and table of a finished run, and join each answer to the truth."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from benchmark.plan.checks import CONTROLS
from benchmark.plan.design import Design
from benchmark.plan.runs import Case
from benchmark.scoring import brought, merging, tuning
from benchmark.scoring.results import Result, groups
from benchmark.scoring.scores import Scorer
from benchmark.storage import read_json, read_table

_LEAST_SCORED_SAMPLE = 20  # genes; a smaller sample may hold no DE gene at all


def collect(design: Design) -> list[Result]:
    """By case, and within it in the config's order."""
    results = list(_read(design))
    # A peer that is not installed has only the replicates that were kept, and is scored on those.
    ran = {(r.method, r.case.place) for r in results if r.row["status"] != "not_installed"}
    results = [
        result
        for result in results
        if result.row["status"] != "not_installed" or (result.method, result.case.place) not in ran
    ]
    return tuning.with_tuned(results, design.config.methods)


def _read(design: Design) -> Iterator[Result]:
    scorer, entries = Scorer(design.config.alpha, design.metrics), design.config.methods
    recalled = read_json(design.recalled) if design.kept else {}
    tables = {entry.name: brought.read(entry, design) for entry in entries if entry.results}
    for runs in groups(design.runs, lambda run: run.case):
        case, by_method = runs[0].case, {run.method.name: run for run in runs}
        facts, truth = read_json(design.data_folder(case) / "case.json"), _truth(design, case)
        result = partial(Result, case=case, n_cells=facts["n_cells"], scorer=scorer, versions={})
        unmeasured = merging.unmeasured(facts["n_genes"])
        for entry in entries:
            if (table := tables.get(entry.name, {}).get(case)) is not None:
                genes = truth.join(table)
                yield result(entry.name, "peer", row=unmeasured, genes=genes, family=entry.name)
            elif run := by_method.get(entry.name):
                records = [recalled.get(str(p)) or read_json(p) for p in design.records(run)]
                row, genes = merging.describe(records, facts["n_genes"]), None
                is_only_timed = row["extrapolated"] and row["genes_run"] < _LEAST_SCORED_SAMPLE
                if row["status"] == "ok" and not is_only_timed:
                    genes = truth.join(merging.pvalues(records), how="inner")
                role = "ours" if run.method.is_ours else "peer"
                yield result(
                    entry.name,
                    "setting" if entry.setting_of else role,
                    row=row,
                    versions=records[0]["versions"],
                    genes=genes,
                    family="ptde" if run.method.is_ours else str(run.method.adapter.path),
                )
        if design.config.controls and truth["is_de"].notna().any():
            for name, genes in zip(CONTROLS, _controls(truth, design.seed(case.id)), strict=True):
                yield result(name, "control", row=unmeasured, genes=genes)


def _truth(design: Design, case: Case) -> pd.DataFrame:
    """Where the truth is known for some genes, only those are scored."""
    folder = design.data_folder(case)
    genes = read_table(folder / "genes.tsv").set_index("gene")[["zero_share"]]
    genes["is_de"] = read_table(folder / "truth.tsv")["is_de"].to_numpy(float)
    return genes.dropna() if genes["is_de"].notna().any() else genes


def _controls(truth: pd.DataFrame, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Uniform p-values; and the same, with 0 for every DE gene."""
    uniform = np.random.default_rng([seed, 1]).random(len(truth))
    return truth.assign(pvalue=uniform), truth.assign(pvalue=uniform * (1 - truth["is_de"]))
