"""The points that the figures draw."""

import numpy as np
import pandas as pd

from benchmark.scoring.claims import SPARSE
from benchmark.scoring.curves import power_at
from benchmark.scoring.results import (
    Result,
    Rows,
    answers,
    found_on_shared_genes,
    groups,
    kept_from,
    replicates,
)
from benchmark.scoring.scores import interval, qvalues

SPARSITY_EDGES = [0, 0.5, 0.8, 0.9, 0.95, 1]
_QQ_POINTS = 50
_FDRS = np.r_[0:10, 10:31:2] / 100


def curves(results: list[Result]) -> Rows:
    """Power against the true FDR, averaged over replicates."""
    for group in replicates(r for r, genes in answers(results) if (genes["is_de"] == 1).any()):
        powers = np.mean([power_at(genes, _FDRS) for _, genes in answers(group)], axis=0)
        for fdr, power in zip(_FDRS, powers, strict=True):
            yield group[0].key | {"fdr": fdr, "power": power}


def qq(results: list[Result]) -> Rows:
    """Null p-values of all replicates against uniform ones, thinned away from the tail."""
    for group in replicates(result for result, _ in answers(results)):
        nulls = [genes.loc[genes["is_de"] == 0, "pvalue"] for _, genes in answers(group)]
        observed = np.sort(pd.concat(nulls).dropna())
        if not len(observed):
            continue
        for rank in np.unique(np.geomspace(1, len(observed), _QQ_POINTS).round().astype(int)):
            yield group[0].key | {
                "expected": rank / (len(observed) + 1),
                "observed": observed[rank - 1],
            }


def sparsity(results: list[Result], alpha: float) -> Rows:
    """Power by share of zeros, and beside it the first method's power on the same genes."""
    baselines = {group[0].case: group[0].genes for group in groups(results, lambda r: r.case)}
    for group in replicates(
        result for result, genes in answers(results) if qvalues(genes).notna().any()
    ):
        parts = []
        for result, genes in answers(group):
            part = genes.assign(found=qvalues(genes) < alpha, baseline=np.nan)
            if (baseline := baselines[result.case]) is not None and len(baseline) >= len(genes):
                part["baseline"] = (qvalues(baseline.loc[genes.index]) < alpha).astype(float)
            parts.append(part[part["is_de"] == 1])
        de = pd.concat(parts, ignore_index=True)
        bins = pd.cut(de["zero_share"], SPARSITY_EDGES, labels=False, include_lowest=True)
        for index, genes in de.groupby(bins):
            power = genes["found"].mean()
            low, high = interval(pd.Series([power]), len(genes))
            yield group[0].key | {
                "zero_share_from": SPARSITY_EDGES[index],
                "zero_share_to": SPARSITY_EDGES[index + 1],
                "power": power,
                "power_low": low,
                "power_high": high,
                "n_de": len(genes),
                "baseline_power": genes["baseline"].mean(),
            }


def overlap(study: list[Result], alpha: float) -> Rows:
    """How many genes of one case each set of methods finds."""
    # One method's small sample of genes would hide the overlap of all the others.
    whole = [result for result, _ in answers(study) if not result.row["extrapolated"]]
    study = whole if len(whole) > 2 else study
    found = found_on_shared_genes(study, alpha)
    for result, genes in list(answers(study))[:1]:
        sparse = genes.loc[found.index, "zero_share"] > SPARSE
        finders = found.apply(lambda row: " ".join(found.columns[row]), axis=1)
        for names, members in sparse[finders != ""].groupby(finders):
            yield {
                "found_by": names,
                "n_genes": len(members),
                "sparse_share": members.mean(),
                "among": " ".join(found.columns),
                "genes_shared": len(found),
                "scenario": result.case.scenario,
                "kept_from": kept_from(study),
            }
