"""The scoring step: from run records to the tidy tables. docs/results.md explains the columns."""

from pathlib import Path
from typing import Any

import pandas as pd

from benchmark.plan.checks import TUNED
from benchmark.plan.design import Design
from benchmark.scoring import claims, comparison, points, ranking
from benchmark.scoring.collection import collect
from benchmark.scoring.results import (
    KEY,
    Result,
    Rows,
    answers,
    groups,
    kept_from,
    replicates,
)
from benchmark.scoring.scores import over_replicates, qvalues
from benchmark.storage import read_json, write_table

COSTS = ["cpu_seconds", "wall_seconds", "peak_mb"]
SCORES = [
    *["ks_pvalue", "fdr", "power", "fdr_low", "fdr_high", "power_low", "power_high"],
    *["null_rate", "ks_distance", "missing_share", "discoveries", "any_discovery", "genes_scored"],
]
_VERSUS = [
    *["baseline", "power_at_fdr", "baseline_power", "lead", "lead_low", "lead_high", "outcome"],
    *["lead_error", "is_best_peer"],
]


def write(design: Design, tables: Path) -> None:
    collected, alpha = collect(design), design.config.alpha
    everything = [result for result in collected if result.role != "setting"]
    tried = [result for result in collected if result.role != "control"]
    results = [result for result in everything if result.role != "control"]
    study = [result for result in results if result.case == design.case_study]
    scores = [*SCORES, *design.metrics]
    summary = _frame(_summary(everything, alpha), [*KEY, "status", *COSTS, *scores, "fdr_held"])
    matched = _frame(comparison.matched(results), [*KEY, "against", *scores])
    contents = {
        "summary": summary,
        "runs": _frame(_runs(tried), [*KEY, "replicate", "status", *COSTS]),
        "matched": matched,
        "versus": _frame(comparison.versus(results), [*KEY, *_VERSUS]),
        "curves": _frame(points.curves(everything), [*KEY, "fdr", "power"]),
        "sparsity": _frame(
            points.sparsity(results, alpha), [*KEY, "zero_share_from", "zero_share_to", "power"]
        ),
        "qq": _frame(points.qq(results), [*KEY, "expected", "observed"]),
        "overlap": _frame(
            points.overlap(study, alpha),
            ["found_by", "n_genes", "sparse_share", "among", "genes_shared"],
        ),
        "ranking": ranking.rank(summary[summary["role"] != "control"], matched, alpha),
        "claims": claims.table(design, results),
        "cases": _frame(_cases(design), []),
        "methods": _frame(_methods(design, results), []),
        "metrics": pd.DataFrame(results[0].scorer.labels.items(), columns=["metric", "label"]),
    }
    origins = pd.DataFrame(
        group[0].key | {"kept_from": kept_from(group)} for group in replicates(collected)
    )
    for name, table in contents.items():
        write_table(_with_origin(_rounded(table), origins), tables / f"{name}.tsv")
    write_table(_with_origin(_pvalues(results), origins), tables / "pvalues.tsv.gz")


def _with_origin(table: pd.DataFrame, origins: pd.DataFrame) -> pd.DataFrame:
    """Each row about a method says on which machine it ran, if it was kept."""
    if "kept_from" in table or not set(KEY) <= set(table):
        return table
    return table.astype({"method": object, "scenario": object, "n_cells": int}).merge(
        origins, "left", KEY
    )


def _frame(rows: Rows, leading: list[str]) -> pd.DataFrame:
    """The `leading` columns are there even if no run gives them a value."""
    table = pd.DataFrame(rows)
    return table.reindex(columns=[*leading, *(name for name in table if name not in leading)])


def _rounded(table: pd.DataFrame) -> pd.DataFrame:
    floats = table.select_dtypes(float)
    return table.assign(**floats.map(lambda value: float(f"{value:.5g}")))


def _runs(results: list[Result]) -> Rows:
    for result in results:
        yield result.key | {"replicate": result.case.replicate} | result.row | result.scores()


def _summary(results: list[Result], alpha: float) -> Rows:
    for group in replicates(results):
        rows = [result.row for result in group]
        shown = next((row for row in rows if row["status"] != "ok"), rows[0])
        scores = pd.DataFrame(result.scores() for result, _ in answers(group))
        n_ok = sum(row["status"] == "ok" for row in rows)
        summary = group[0].key | {"replicates": len(group), "replicates_ok": n_ok}
        summary |= {
            key: shown.get(key) for key in ("status", "extrapolated", "wall_basis", "message")
        }
        summary |= {"task": group[0].case.task, "role": group[0].role}
        summary["setting"] = " ".join(dict.fromkeys(row.get("setting", "") for row in rows))
        summary["kept"] = any(row.get("kept") for row in rows)
        if shown["status"] == "ok":  # replicates that happened to finish would flatter a method
            summary |= pd.DataFrame(rows, columns=COSTS).astype(float).median().to_dict()
        if len(scores):
            summary |= over_replicates(scores)
            if pd.notna(summary["fdr"]):
                summary["fdr_held"] = bool(summary["fdr_low"] <= alpha)
        yield summary


def _cases(design: Design) -> Rows:
    for case in design.tested_cases:
        folder, scenario = design.data_folder(case), design.scenarios.get(case.scenario)
        facts, time = (read_json(folder / name) for name in ("case.json", "pseudotime.json"))
        dataset = design.datasets.get((scenario and scenario.reference) or case.scenario)
        yield {
            "scenario": case.scenario,
            "replicate": case.replicate,
            "n_cells": facts["n_cells"],
            "n_genes": facts["n_genes"],
            "covariates": " ".join(facts["covariates"]),
            "pseudotime": time["pseudotime"],
            "pseudotime_spearman": time["pseudotime_spearman"],
            "kept_from": time["hardware"] if time.get("kept") else "",
            "focus": case == design.focus,
            "case_study": case == design.case_study,
            "credit": dataset.credit if dataset else "",
            "task": case.task,
            "simulator": Path(scenario.simulator).stem if scenario else "",
            "settings": _spelt_out(scenario.settings) if scenario else "",
        }


def _methods(design: Design, results: list[Result]) -> Rows:
    runs = {group[0].method: group for group in groups(results, lambda result: result.method)}
    for entry in design.config.methods:
        method = design.methods.get(entry.name)
        params = _spelt_out(method.params) if method else "a finished table"
        tried = [other.name for other in design.config.methods if other.setting_of == entry.name]
        best = f"the best of {', '.join([entry.name, *tried])}"
        for name, described in (
            (entry.name, params),
            (TUNED.format(entry.name) if tried else "", best),
        ):
            if name in runs:
                install = method.adapter.install if method else ""
                yield {"method": name, "params": described, "install": install} | _origin(
                    runs[name]
                )


def _origin(runs: list[Result]) -> dict[str, Any]:
    ran = [run for run in runs if all(run.versions.values())]
    versions = [
        ", ".join(f"{name} {version or 'missing'}" for name, version in run.versions.items())
        for run in ran or runs
    ]
    return {
        "installed": bool(ran),
        "versions": "; ".join(dict.fromkeys(versions)),
        "threads": runs[0].row.get("threads"),
        "task": runs[0].case.task,
        "kept": bool(kept_from(ran)),
        "kept_from": kept_from(ran),
    }


def _spelt_out(settings: dict[str, Any]) -> str:
    return ", ".join(f"{key} = {value}" for key, value in settings.items())


def _pvalues(results: list[Result]) -> pd.DataFrame:
    columns = [*KEY, "replicate", "gene", "pvalue", "qvalue", "is_de", "zero_share", "score"]
    parts = [
        genes.assign(**result.key, replicate=result.case.replicate, qvalue=qvalues(genes))
        for result, genes in answers(results)
    ]
    return (
        pd.concat(parts).reset_index().reindex(columns=columns)
        if parts
        else pd.DataFrame(columns=columns)
    )
