"""The scoring step: from run records to the tidy tables. docs/results.md explains the columns."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from benchmark import claims, ranking, scoring
from benchmark.collection import Result, collect, found_on_shared_genes
from benchmark.plan import Plan
from benchmark.storage import read_json, write_table

KEY = ["method", "scenario", "n_cells"]
COSTS = ["cpu_seconds", "wall_seconds", "peak_mb"]
SCORES = [
    *["ks_pvalue", "fdr", "power", "fdr_low", "fdr_high", "power_low", "power_high"],
    *["null_rate", "ks_distance", "missing_share", "discoveries", "any_discovery", "genes_scored"],
]
SPARSITY_EDGES = [0, 0.5, 0.8, 0.9, 0.95, 1]
_QQ_POINTS = 150

Rows = Iterator[dict[str, Any]]


def write(config: dict[str, Any]) -> None:
    plan = Plan(config)
    results, alpha = collect(plan), plan.config["alpha"]
    summary = _frame(_summary(results, alpha), [*KEY, "status", *COSTS, *SCORES])
    matched = _frame(_matched(results, alpha), [*KEY, "against", *SCORES])
    cases = _frame(_cases(plan), [])
    tables = {
        "summary.tsv": summary,
        "runs.tsv": _frame(_runs(results, alpha), [*KEY, "replicate", "status", *COSTS]),
        "matched.tsv": matched,
        "sparsity.tsv": _frame(
            _sparsity(results, alpha), [*KEY, "zero_share_from", "zero_share_to", "power"]
        ),
        "qq.tsv": _frame(_qq(results, plan.focus.scenario), [*KEY, "expected", "observed"]),
        "overlap.tsv": _frame(
            _overlap(results, plan),
            ["found_by", "n_genes", "sparse_share", "among", "genes_shared"],
        ),
        "ranking.tsv": ranking.rank(summary, matched, alpha),
        "claims.tsv": claims.check(plan, summary, matched, results),
        "cases.tsv": cases,
        "methods.tsv": _frame(_methods(plan, results), []),
    }
    for name, table in tables.items():
        write_table(_rounded(table), plan.folder / "tables" / name)
    write_table(_pvalues(results), plan.folder / "tables" / "pvalues.tsv.gz")


def _frame(rows: Rows, leading: list[str]) -> pd.DataFrame:
    """The `leading` columns are there even if no run gives them a value."""
    table = pd.DataFrame(rows)
    return table.reindex(columns=[*leading, *(name for name in table if name not in leading)])


def _rounded(table: pd.DataFrame) -> pd.DataFrame:
    floats = table.select_dtypes(float)
    return table.assign(**floats.map(lambda value: float(f"{value:.5g}")))


def _groups(results: Iterable[Result], key: Callable[[Result], Hashable]) -> Iterable[list[Result]]:
    groups = defaultdict(list)
    for result in results:
        groups[key(result)].append(result)
    return groups.values()


def _replicates(results: Iterable[Result]) -> Iterable[list[Result]]:
    return _groups(results, lambda result: tuple(result.key.values()))


def _answers(results: Iterable[Result]) -> Iterator[tuple[Result, pd.DataFrame]]:
    return ((result, result.genes) for result in results if result.genes is not None)


def _runs(results: list[Result], alpha: float) -> Rows:
    for result in results:
        scores = {} if result.genes is None else scoring.score(result.genes, alpha)
        yield result.key | {"replicate": result.case.replicate} | result.row | scores


def _summary(results: list[Result], alpha: float) -> Rows:
    for group in _replicates(results):
        rows = [result.row for result in group]
        shown = next((row for row in rows if row["status"] != "ok"), rows[0])
        scores = pd.DataFrame(scoring.score(genes, alpha) for _, genes in _answers(group))
        summary = group[0].key | {"replicates": len(group), "replicates_ok": len(scores)}
        summary |= {
            name: shown[name] for name in ("status", "extrapolated", "wall_basis", "message")
        }
        if shown["status"] == "ok":  # replicates that happened to finish would flatter a method
            summary |= pd.DataFrame(rows)[COSTS].median().to_dict()
        yield summary | (scoring.over_replicates(scores) if len(scores) else {})


def _matched(results: list[Result], alpha: float) -> Rows:
    """Each method's scores on the genes and replicates that it shares with each other method."""
    known: dict[Hashable, dict[str, Any]] = {}
    pairs = defaultdict(list)
    for group in _groups(results, lambda result: result.case):
        for (ours, genes), (theirs, others) in product(_answers(group), repeat=2):
            if ours is not theirs:
                shared = min(genes, others, key=len).index  # gene samples are nested
                key = ours.method, ours.case, len(shared)
                if key not in known:
                    known[key] = scoring.score(genes.loc[shared], alpha)
                pairs[*ours.key.values(), theirs.method].append(known[key])
    for names, scores in pairs.items():
        row = dict(zip([*KEY, "against"], names, strict=True))
        yield row | scoring.over_replicates(pd.DataFrame(scores))


def _sparsity(results: list[Result], alpha: float) -> Rows:
    """Power by share of zeros, and beside it the first method's power on the same genes."""
    baselines = {r.case: genes for r, genes in _answers(results) if r.method == results[0].method}
    for group in _replicates(results):
        parts = []
        for result, genes in _answers(group):
            part = genes.assign(found=scoring.qvalues(genes) < alpha, baseline=np.nan)
            if len(baseline := baselines.get(result.case, genes[:0])) >= len(genes):
                part["baseline"] = (scoring.qvalues(baseline.loc[genes.index]) < alpha).astype(
                    float
                )
            parts.append(part[part["is_de"] == 1])
        if not parts:
            continue
        de = pd.concat(parts, ignore_index=True)
        bins = pd.cut(de["zero_share"], SPARSITY_EDGES, labels=False, include_lowest=True)
        for index, genes in de.groupby(bins):
            power = genes["found"].mean()
            low, high = scoring.interval(pd.Series([power]), len(genes))
            yield group[0].key | {
                "zero_share_from": SPARSITY_EDGES[index],
                "zero_share_to": SPARSITY_EDGES[index + 1],
                "power": power,
                "power_low": low,
                "power_high": high,
                "n_de": len(genes),
                "baseline_power": genes["baseline"].mean(),
            }


def _qq(results: list[Result], scenario: str) -> Rows:
    """Null p-values of all replicates against uniform ones, thinned away from the tail."""
    for group in _replicates(r for r, _ in _answers(results) if r.case.scenario == scenario):
        nulls = [genes.loc[genes["is_de"] == 0, "pvalue"] for _, genes in _answers(group)]
        observed = np.sort(pd.concat(nulls).dropna())
        if not len(observed):
            continue
        for rank in np.unique(np.geomspace(1, len(observed), _QQ_POINTS).round().astype(int)):
            yield group[0].key | {
                "expected": rank / (len(observed) + 1),
                "observed": observed[rank - 1],
            }


def _overlap(results: list[Result], plan: Plan) -> Rows:
    study = [result for result in results if result.case == plan.case_study]
    found = found_on_shared_genes(study, plan.config["alpha"])
    for result, genes in list(_answers(study))[:1]:
        sparse = genes.loc[found.index, "zero_share"] > claims.SPARSE
        finders = found.apply(lambda row: " ".join(found.columns[row]), axis=1)
        for names, members in sparse[finders != ""].groupby(finders):
            yield {
                "found_by": names,
                "n_genes": len(members),
                "sparse_share": members.mean(),
                "among": " ".join(found.columns),
                "genes_shared": len(found),
                "scenario": result.case.scenario,
            }


def _cases(plan: Plan) -> Rows:
    for case in plan.tested_cases:
        folder = plan.data_folder(case)
        shape = read_json(folder / "case.json")
        yield {
            "scenario": case.scenario,
            "replicate": case.replicate,
            **shape,
            "covariates": " ".join(shape["covariates"]),
            **read_json(folder / "pseudotime.json"),
            "focus": case == plan.focus,
            "case_study": case == plan.case_study,
            "credit": plan.source(case).get("credit", ""),
        }


def _methods(plan: Plan, results: list[Result]) -> Rows:
    versions = {result.method: result.versions for result in results}
    for name, method in plan.methods.items():
        if name in versions:
            params = (method.adapter.params or {}) | method.entry["params"]
            yield {
                "method": name,
                "installed": all(versions[name].values()),
                "versions": ", ".join(f"{k} {v or 'missing'}" for k, v in versions[name].items()),
                "params": ", ".join(f"{key} = {value}" for key, value in params.items()),
                "threads": method.entry["threads"],
                "install": method.adapter.install,
            }


def _pvalues(results: list[Result]) -> pd.DataFrame:
    columns = [*KEY, "replicate", "gene", "pvalue", "qvalue", "is_de", "zero_share"]
    parts = [
        genes.assign(**result.key, replicate=result.case.replicate, qvalue=scoring.qvalues(genes))
        for result, genes in _answers(results)
    ]
    return pd.concat(parts).reset_index()[columns] if parts else pd.DataFrame(columns=columns)
