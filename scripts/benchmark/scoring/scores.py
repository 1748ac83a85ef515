"""Compare p-values with the truth. A missing p-value is a gene not found."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from benchmark.errors import BenchmarkError
from benchmark.plan import plugins

_Z = 1.96


def qvalues(genes: pd.DataFrame) -> pd.Series:
    """The method's own, or Benjamini and Hochberg's over the genes that have a p-value."""
    if "qvalue" in genes:
        return genes["qvalue"]
    known = genes["pvalue"].dropna()
    return pd.Series(stats.false_discovery_control(known), known.index).reindex(genes.index)


def score(genes: pd.DataFrame, alpha: float) -> dict[str, Any]:
    """Scores of one run, from `pvalue`, any `qvalue` or `score`, and `is_de` (NaN if unknown)."""
    q = qvalues(genes).to_numpy(float)
    p, truth = genes["pvalue"].to_numpy(float), genes["is_de"].to_numpy(float)
    found = q < alpha
    only_ranks = "score" in genes and np.isnan(q).all()
    null = p[(truth == 0) & ~np.isnan(p)]
    ks = stats.kstest(null, "uniform") if len(null) else None
    scores = {
        "genes_scored": len(genes),
        "n_de": (truth == 1).sum(),
        "n_null": len(null),
        "missing_share": np.isnan(q).mean(),
        "discoveries": found.sum(),
        "any_discovery": float(found.any()),
        "fdr": np.nan
        if np.isnan(truth).all()
        else (found & (truth == 0)).sum() / max(found.sum(), 1),
        "power": found[truth == 1].mean() if (truth == 1).any() else np.nan,
        "null_rate": (null < 0.05).mean() if ks else np.nan,
        "ks_distance": ks.statistic if ks else np.nan,
        "ks_pvalue": ks.pvalue if ks else np.nan,
    }
    if only_ranks:  # it calls no gene found, which is not the same as finding none
        scores |= dict.fromkeys(["discoveries", "any_discovery", "fdr", "power"], np.nan)
        scores["missing_share"] = genes["score"].isna().mean()
    return scores


class Scorer:
    """`score`, and a column for each metric's file."""

    def __init__(self, alpha: float, metrics: Mapping[str, Path]) -> None:
        self.alpha = alpha
        self.metrics = {name: plugins.load(path, "score") for name, path in metrics.items()}
        self.labels = {name: getattr(file, "LABEL", name) for name, file in self.metrics.items()}

    def __call__(self, genes: pd.DataFrame) -> dict[str, Any]:
        scores = score(genes, self.alpha)
        if taken := scores.keys() & self.metrics.keys():
            raise BenchmarkError(f"A score is already named {min(taken)!r}: rename the metric.")
        if genes["is_de"].isna().any():
            return scores | dict.fromkeys(self.metrics, np.nan)
        known = genes.assign(qvalue=qvalues(genes), is_de=genes["is_de"] == 1)
        return scores | {
            name: float(file.score(known.copy(), self.alpha)) for name, file in self.metrics.items()
        }


def over_replicates(scores: pd.DataFrame) -> dict[str, float]:
    """Means of `score`'s rows, with the median KS p-value and 95% intervals."""
    summary = scores.mean().to_dict() | {"ks_pvalue": scores["ks_pvalue"].dropna().median()}
    # With no DE gene a replicate's FDR is 0 or 1, so the replicate is the trial.
    discoveries = scores["discoveries"].sum() if scores["n_de"].any() else 0
    trials = {"fdr": max(discoveries, len(scores)), "power": scores["n_de"].sum()}
    for name, n in trials.items():
        summary[f"{name}_low"], summary[f"{name}_high"] = interval(scores[name], n)
    return summary


def margin(replicates: pd.Series) -> float:
    """Half the width of Student's 95% interval for their mean; 0 for a single one."""
    n = replicates.count()
    return stats.t.ppf(0.975, n - 1) * replicates.sem() if n > 1 else 0


def interval(shares: pd.Series, trials: float) -> tuple[float, float]:
    """Wilson's interval for the mean share, widened where replicates differ more than that."""
    if not trials or shares.isna().all():
        return np.nan, np.nan
    mean, weight = shares.mean(), _Z**2 / trials
    centre = (mean + weight / 2) / (1 + weight)
    half = np.sqrt(weight * (mean * (1 - mean) + weight / 4)) / (1 + weight)
    spread = margin(shares)
    return max(0, min(centre - half, mean - spread)), min(1, max(centre + half, mean + spread))
