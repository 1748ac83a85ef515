"""How far the p-values of independent null genes are from uniform.

    python package/benchmarks/null_law.py [--genes N] [--cells N] [--seed N] [--comparisons]

docs/method.md has the result.
"""

import argparse
import logging
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, stats

import ptde

MEANS = {"Common": (1.0, 8.0), "In 50 cells or more": (0.1, 1.0)}  # the least and the most
DISPERSIONS = (0.02, 1.0)
LEVELS = (0.05, 0.01, 0.001, 0.0001)
CHUNK = 5000  # genes


class Design(NamedTuple):
    drift: float = 1.0  # depth at the end over depth at the start
    batches: int = 1
    time_points: int | None = None


DESIGNS = {
    "Plain": Design(),
    "Depth triples": Design(drift=3.0),
    "Four batches": Design(batches=4),
    "Five time points": Design(time_points=5),
}


def null_result(
    design: Design, means: tuple[float, float], n_cells: int, n_genes: int, seed: int
) -> pd.DataFrame:
    """Negative binomial genes. Batches go with time, and each has its own level of each gene."""
    rng = np.random.default_rng(seed)
    time = rng.random(n_cells)
    batch = pd.qcut(time + rng.normal(0, 0.4, n_cells), design.batches, labels=False)
    depth = rng.lognormal(0, 0.35, n_cells) * design.drift ** (time - 0.5)
    chunks = []
    for size in np.diff([*range(0, n_genes, CHUNK), n_genes]):
        mean, dispersion = (np.exp(rng.uniform(*np.log(r), size)) for r in (means, DISPERSIONS))
        levels = mean * rng.lognormal(0, 0.3 * (design.batches > 1), (design.batches, size))
        rates = rng.gamma(1 / dispersion, dispersion * levels[batch] * depth[:, None])
        chunks.append(sparse.csr_matrix(rng.poisson(rates).astype(np.float32)))
    if design.time_points:
        time = np.floor(time * design.time_points)
    covariates = batch.astype(str) if design.batches > 1 else None
    return ptde.association_test(sparse.hstack(chunks), time, covariates=covariates, min_cells=50)


def print_row(name: str, kind: str, pvalues: pd.Series) -> None:
    pvalues = pvalues.dropna()
    distance = stats.ks_1samp(pvalues, stats.uniform.cdf, method="asymp").statistic
    sizes = (f"{(pvalues < level).mean() / level:.2f} |" for level in LEVELS)
    print(f"| {name} | {kind} | {len(pvalues):,} | {distance:.4f} |", *sizes, flush=True)


def print_comparisons(n_cells: int, n_genes: int, seed: int) -> None:
    """Cells fall at random into two conditions of four samples, and into three lineages."""
    rng = np.random.default_rng(seed)
    time, sample, fate = rng.random(n_cells), *rng.integers([[8], [3]], size=(2, n_cells))
    means = np.outer(rng.lognormal(0, 0.35, n_cells), rng.uniform(*MEANS["Common"], n_genes))
    counts = rng.poisson(rng.gamma(4, means / 4)).astype(np.float32)
    for name, samples in (("cells", None), ("samples", sample.astype(str))):
        result = ptde.condition_test(counts, time, sample >= 4, samples=samples)
        print_row(f"Conditions among {name}", "Common", result.pvalue)
    times = pd.DataFrame({k: np.where((time < 0.2) | (fate == k), time, np.nan) for k in range(3)})
    for count in (2, 3):
        result = ptde.lineage_test(counts, times.to_numpy()[:, :count])
        print_row(f"{count} lineages", "Common", result.pvalue)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--genes", type=int, default=100_000, help="of each kind")
    parser.add_argument("--cells", type=int, default=400)
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--comparisons", action="store_true", help="in place of the default test")
    args = parser.parse_args()
    logging.getLogger("ptde").setLevel(logging.ERROR)

    print("| Design | Genes | Tested | KS distance |", *(f"Under {each} |" for each in LEVELS))
    print("|---" * (4 + len(LEVELS)) + "|")
    if args.comparisons:
        print_comparisons(args.cells, args.genes, args.seed)
        return
    for name, design in DESIGNS.items():
        for kind, means in MEANS.items():
            result = null_result(design, means, args.cells, args.genes, args.seed)
            print_row(name, kind, result.pvalue)


if __name__ == "__main__":
    main()
