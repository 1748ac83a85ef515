"""Run one method through the real runner on a tiny simulation."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from benchmark.data import inference, simulation
from benchmark.errors import BenchmarkError
from benchmark.plan import adapters
from benchmark.plan.config import Entry
from benchmark.plan.plan import Plan
from benchmark.plan.tasks import Inference, Limits
from benchmark.runner.shard import execute
from benchmark.scoring import merging
from benchmark.scoring.curves import order, power_at
from benchmark.scoring.scores import score
from benchmark.storage import read_table

N_CELLS, N_GENES = 200, 300
_SAMPLED_GENES = 60  # with 20, a backwards method can pass for a weak one
_SAMPLED_GENES_WITH_SUBSAMPLES = 20  # each is fitted once for every subsample
_SUBSAMPLES = 20
_SECONDS = 120
_OWN_SETTINGS = ("name", "adapter", "params", "python", "env")
_SIMULATORS: dict[str, tuple[str, Entry]] = {
    "association": ("fitted", {"batches": 2, "de_fraction": 0.4}),
    "conditions": ("donors", {"de_fraction": 0.4, "donors": [2, 2]}),
    "lineages": ("fork", {"de_fraction": 0.4}),
}
_BACKWARDS_LEVEL = 0.01  # how often a method that only guesses would be called backwards
_ROUNDING = 1e-4
_TIMES_NOISE = 5


def check(entry: Entry) -> str:
    """A summary of a sound answer, or a BenchmarkError that says what is wrong."""
    if entry.get("conda"):
        raise BenchmarkError(
            "Snakemake builds this method's environment: try it in a small config."
        )
    method = {key: entry[key] for key in _OWN_SETTINGS if entry.get(key)}
    simulator, settings = _SIMULATORS[adapters.find(entry["adapter"]).task]
    scenario = {"name": "check", "n_cells": [N_CELLS], "simulator": simulator}
    plan = Plan({"name": "check", "methods": [method], "scenarios": [scenario]})
    (run,) = plan.runs
    task, limits = plan.task(run), Limits(_SECONDS, run.method.entry.memory_limit_mb)
    with TemporaryDirectory(prefix="ptde-check-") as name:
        folder, source = Path(name), plan.simulators["check"].path
        simulation.simulate(folder, source, settings, N_CELLS, N_GENES, task.seed)
        inference.assign(folder)
        sample = _SAMPLED_GENES_WITH_SUBSAMPLES if task.subsamples else _SAMPLED_GENES
        task = replace(
            task,
            case=folder,
            subsamples=min(task.subsamples, _SUBSAMPLES),
            gene_sample=None if task.subset == "never" else sample,
        )
        if task.subsamples:
            inference.subsample(folder, task.subsamples, Inference("principal-curve"))

        def answer(n_shards: int = 1, **changes: Any) -> pd.DataFrame:
            """The first shard's answer."""
            record = execute(replace(task, **changes), limits, 1, n_shards)
            status = record["status"]
            if status == "ok" or (status == "all_na" and n_shards > 1):
                return merging.pvalues([record])
            link = run.method.adapter.install if status == "not_installed" else ""
            raise BenchmarkError(f"{status.replace('_', ' ')}: {record['message']} {link}".strip())

        genes = answer().join(read_table(Path(folder, "truth.tsv")).set_index("gene"))
        _check_direction(order(genes), genes["is_de"] == 1)
        if task.subset == "exact":
            _check_exact(order(genes), order(answer(2)), lambda: order(answer(seed=task.seed + 1)))

    scores = score(genes, plan.config.alpha)
    summary = (
        f"OK: {len(genes)} genes in {N_CELLS} cells, {scores['missing_share']:.0%} unanswered."
    )
    if np.isnan(scores["discoveries"]):
        (power,) = power_at(genes, [plan.config.alpha])
        return f"{summary} Its scores have a power of {power:.2f} at a true FDR of 0.05."
    found = round(np.nan_to_num(scores["power"]) * scores["n_de"])
    others = scores["discoveries"] - found
    return f"{summary} It finds {found} of {scores['n_de']} DE genes and {others} others."


def _check_direction(pvalues: pd.Series, is_de: pd.Series) -> None:
    """Finding little is allowed. Ranking null genes clearly ahead of DE genes is not."""
    de, null = pvalues[is_de].dropna(), pvalues[~is_de].dropna()
    if de.empty or null.empty:
        return
    if stats.mannwhitneyu(de, null, alternative="greater").pvalue < _BACKWARDS_LEVEL:
        raise BenchmarkError(
            "DE genes get larger p-values, or lower scores, than null genes. Does run() return "
            "1 - p or the wrong tail? A score belongs in a column named `score`."
        )


def _check_exact(whole: pd.Series, half: pd.Series, reseeded: Callable[[], pd.Series]) -> None:
    """A random method draws other numbers once genes are split, so a new seed sets its margin."""
    changes = _changes(half, whole)
    if changes.max() <= _ROUNDING:
        return
    if changes.max() > _ROUNDING + _TIMES_NOISE * _changes(reseeded(), whole).max():
        gene = changes.idxmax()
        raise BenchmarkError(
            f"the header says `subset: exact`, but {gene} gets {whole[gene]:.6g} among "
            f"{len(whole)} genes and {half[gene]:.6g} among {len(half)}. Move what genes share "
            "into prepare(), or declare `subset: approximate`."
        )


def _changes(pvalues: pd.Series, earlier: pd.Series) -> pd.Series:
    """In logarithms, so that small p-values count. A missing one is a gene not found."""
    now, before = (np.log(p.fillna(1).abs().clip(lower=1e-300)) for p in (pvalues, earlier))
    return (now - before[now.index]).abs()
