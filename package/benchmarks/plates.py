"""Read counts and TPM with amplification outliers, for docs/values.md. values.py runs it.

It prints the default test's FDR at q < 0.05, and each method's power at a true FDR of 0.05. DATA is
the folder of real data sets. The named methods of peers.R are slow, so they run on the first seed
of two scenarios without drift.
"""

import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from ablation import Scenario, simulated
from anndata import AnnData, read_h5ad
from clocks import run_peers
from scipy import interpolate, sparse, stats

import ptde

GENES, ALPHA = 1000, 0.05


def scenarios(data: Path) -> Iterator[tuple[str, Scenario]]:
    molecules = {
        "Simulated": None,
        "Pancreas": read_h5ad(data / "pancreas_15958genes.h5ad"),
        "Paul": read_h5ad(data / "paul15_3004genes.h5ad"),
    }
    for name, real in molecules.items():
        yield name, simulated("reads", 800, GENES, real)
        yield f"{name}, capture doubles", simulated("reads", 800, GENES, real, depth_drift=2)
    yield "Simulated, reads triple", simulated("reads", 800, GENES, read_drift=3)
    yield "Simulated, only ramps", simulated("reads", 800, GENES, only_ramps=True)
    yield "5,000 cells, capture triples", simulated("reads", 5000, GENES, depth_drift=3)


def f_test(values: np.ndarray, tested: np.ndarray, adjusted: np.ndarray) -> np.ndarray:
    """Of each column of `values`, by least squares."""
    axes = np.linalg.qr(np.column_stack([adjusted, tested]))[0]
    squares, n_tested = (axes.T @ values) ** 2, tested.shape[1]
    left, df = (values**2).sum(axis=0) - squares.sum(axis=0), len(values) - axes.shape[1]
    ratios = squares[-n_tested:].mean(axis=0) / np.maximum(left / df, 1e-12)
    return stats.f.sf(ratios, n_tested, df)


def rivals(reads: np.ndarray, time: np.ndarray, sizes: np.ndarray) -> dict[str, np.ndarray]:
    """Correlations and cubic splines, on logs and on ranks, with and without the number of genes
    detected as a covariate."""
    normalised, ones = reads / sizes[:, None], np.ones((len(time), 1))
    scales = {"logs": np.log1p(normalised), "ranks": stats.rankdata(normalised, axis=0)}
    curves = {"correlation": time[:, None]}
    for df in (3, 5):
        knots = np.r_[0, 0, 0, np.linspace(0, 1, df - 1), 1, 1, 1]
        curves[f"spline {df}"] = interpolate.BSpline.design_matrix(time, knots, 3).toarray()[:, 1:]
    detected = np.column_stack([ones, np.count_nonzero(reads, axis=1)])
    return {
        f"{curve} of {scale}{given}": f_test(scales[scale], curves[curve], adjusted)
        for scale in scales
        for curve in curves
        for given, adjusted in (("", ones), (", given detection", detected))
    }


def power_at_true_fdr(pvalues: np.ndarray, is_de: np.ndarray) -> float:
    found = np.cumsum(is_de[np.argsort(pvalues, kind="stable")])
    is_within = found >= (1 - ALPHA) * np.arange(1, len(found) + 1)
    return float((found * is_within).max() / is_de.sum())


def measure(scenario: Scenario, seed: int, peers: list[str]) -> dict[str, float]:
    drawn = scenario(seed)
    reads, is_de = np.asarray(drawn.counts, float), np.asarray(drawn.is_de)
    time = np.asarray(drawn.cells["pseudotime"])
    tpm = reads / np.random.default_rng([seed, 1]).lognormal(0, 0.6, GENES)
    tpm *= 1e6 / tpm.sum(axis=1, keepdims=True)
    numbers, pvalues = {}, {}
    for kind, values in (("reads", reads), ("TPM", tpm)):
        result = ptde.association_test(values.astype(np.float32), time, n_jobs=1)
        found = result["qvalue"].to_numpy() < ALPHA
        numbers[f"FDR, {kind}"] = (found & ~is_de).sum() / max(found.sum(), 1)
        pvalues[f"ptde, {kind}"] = result["log10_pvalue"].to_numpy()
    # Outliers sway totals, so the others get size factors that resist them.
    sizes = np.minimum(reads, np.quantile(reads[reads > 0], 0.95)).sum(axis=1)
    sizes /= sizes.mean()
    pvalues |= rivals(reads, time, sizes)
    if peers:
        adata = AnnData(sparse.csr_matrix(reads), pd.DataFrame({"time": time}).rename(index=str))
        pvalues["ptde, first seed"] = pvalues["ptde, reads"]
        pvalues |= zip(peers, run_peers(adata, sizes, peers)[1], strict=True)
    return numbers | {name: power_at_true_fdr(each, is_de) for name, each in pvalues.items()}


def main(first_seed: int, n_seeds: int, data: Path, peers: list[str]) -> None:
    logging.disable()
    for name, scenario in scenarios(data):
        is_for_peers = name in ("Simulated", "Pancreas")
        runs = pd.DataFrame(
            measure(scenario, seed, peers if is_for_peers and seed == first_seed else [])
            for seed in range(first_seed, first_seed + n_seeds)
        )
        means = runs.mean()
        is_rival = means.index.str.contains(" of ")
        best = [means.filter(like=curve).idxmax() for curve in ("correlation", "spline")]
        print(name, means[~is_rival | means.index.isin(best)].round(3).to_dict(), flush=True)
