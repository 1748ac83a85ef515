"""Measure calibration, FDR and power, and print the tables in docs/accuracy.md.

Usage: PYTHONPATH=scripts python package/benchmarks/accuracy.py [SECTION ...]

The sections are null, adjusted, power, panel and real; the default is all of them. `real` needs
PTDE_TEST_DATA, the folder of the Paul and pancreas data.
"""

import logging
import os
import sys
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import anndata
import numpy as np
import pandas as pd
import workloads
from scipy import sparse, stats

import ptde
from benchmark.scenarios import simulate
from ptde.tools import depth_source

Table = Iterator[list[object]]
REPLICATES = {400: 20, 1_000: 12, 2_000: 12, 10_000: 10, 100_000: 5}


def null_rates() -> Table:
    yield ["Pseudotime", "Genes", "0.05", "0.01", "0.001", "KS p"]
    rng, n_genes = np.random.default_rng(1), 100_000

    def groups(*sizes: int) -> np.ndarray:
        return np.repeat(np.arange(len(sizes)), sizes)

    for name, times, shares in (
        ("40 cells", np.arange(40), [None]),
        ("1,500 cells", np.arange(1500), [0.01]),
        ("Points of 1,900 and 100 cells", groups(1900, 100), [0.025]),
        ("Points of 800, 150, 40 and 10", groups(800, 150, 40, 10), [None, 0.05]),
        ("Points of 50, 900 and 50", groups(50, 900, 50), [None, 0.05]),
        ("1,000 cells, 90% at one end", np.maximum(np.arange(1000), 900), [None, 0.05]),
    ):
        shape = (len(times), n_genes)
        for share in shares:
            if share is None:
                genes = rng.negative_binomial(2, 2 / (2 + rng.uniform(1, 8, n_genes)), shape)
            else:
                genes = sparse.random_array(shape, density=share, format="csc", rng=rng)
                genes.data = rng.geometric(0.8, genes.nnz)
            pvalues = ptde.association_test(genes, times, depth=None).pvalue.dropna()
            rates = [f"{(pvalues < alpha).mean() / alpha:.2f}" for alpha in (0.05, 0.01, 0.001)]
            if share is None:
                yield [name, "common", *rates, f"{stats.kstest(pvalues, 'uniform').pvalue:.2g}"]
            else:
                yield [name, f"in {share:.1%} of cells", *rates, ""]


def scores(result: pd.DataFrame, truth: pd.DataFrame) -> tuple[float, float, float]:
    """The share of null genes with p < 0.05, the false discovery proportion, and power."""
    found, changes = result.qvalue < 0.05, truth.is_de
    false = (found & ~changes).sum() / max(found.sum(), 1)
    return (result.pvalue[~changes].dropna() < 0.05).mean(), false, found[changes].mean()


def draws(
    n_cells: int, n_genes: int = 2000, **settings: Any
) -> Iterator[tuple[anndata.AnnData, pd.DataFrame]]:
    for seed in range(REPLICATES[n_cells]):
        yield simulate(n_cells=n_cells, n_genes=n_genes, seed=1000 + seed, **settings)


def adjusted() -> Table:
    yield [
        "Cells",
        "Genes",
        "Scenario",
        "Null p < 0.05",
        "FDR",
        "Power",
        "Unadjusted FDR",
        "Log-normalised",
    ]
    batch = {"batches": 4, "batch_confounding": 0.7}
    scenarios: dict[str, dict[str, Any]] = {
        "drift": {},
        "drift, batch": batch,
        "drift, 5 times": {"time_points": 5},
        "drift, batch, 5 times": {**batch, "time_points": 5},
        "drift, 2- to 12-fold": {"fold_change": [2, 12]},
    }
    for n_cells, correlated, name in product((400, 10_000, 100_000), (False, True), scenarios):
        rows, same = [], True
        for adata, truth in draws(n_cells, depth_drift=2, correlated=correlated, **scenarios[name]):
            options = {"covariates": "batch" if "batch" in adata.obs else None}
            result = ptde.association_test(adata, "pseudotime", **options)
            plain = ptde.association_test(adata, "pseudotime", depth=None)
            rows.append([*scores(result, truth), scores(plain, truth)[1]])
            adata.X = workloads.log_normalised(adata.X)
            same &= ptde.association_test(adata, "pseudotime", **options).pvalue.equals(
                result.pvalue
            )
        null, fdr, power, plain_fdr = np.mean(rows, axis=0)
        error = stats.sem(np.array(rows)[:, 1])
        genes = "correlated" if correlated else "independent"
        yield [
            f"{n_cells:,}",
            genes,
            name,
            f"{null:.1%}",
            f"{fdr:.3f} ± {error:.3f}",
            f"{power:.2f}",
            f"{plain_fdr:.2f}",
            "same" if same else "differs",
        ]


def power() -> Table:
    yield ["Cells", "Pseudotime", "Changes", "Default", "Unadjusted", "Loss"]
    sizes = {"as fitted": None, "2- to 12-fold": [2, 12], "1.2- to 3-fold": [1.2, 3]}
    for n_cells, points, name in product((400, 1_000, 10_000), (None, 5, 3), sizes):
        rows = [
            [
                scores(ptde.association_test(adata, "pseudotime", depth=depth), truth)[2]
                for depth in ("auto", None)
            ]
            for adata, truth in draws(n_cells, fold_change=sizes[name], time_points=points)
        ]
        ours, plain = np.mean(rows, axis=0)
        time = "continuous" if points is None else f"{points} points"
        yield [f"{n_cells:,}", time, name, f"{ours:.3f}", f"{plain:.3f}", f"{plain - ours:+.3f}"]


def panel() -> Table:
    """Depth from ever fewer genes, with the limit lifted."""
    sizes = (2_000, 10_000, 100_000)
    yield ["Genes", *(f"{n_cells:,} cells" for n_cells in sizes)]
    limit, depth_source.FEWEST_GENES = depth_source.FEWEST_GENES, 1
    for n_genes in (25, 50, 100, 200, 500):
        row: list[object] = [n_genes]
        for n_cells in sizes:
            rows = [
                scores(ptde.association_test(adata, "pseudotime"), truth)
                for adata, truth in draws(n_cells, n_genes, depth_drift=2)
            ]
            row.append("{:.1%}, {:.3f}".format(*np.mean(rows, axis=0)))
        yield row
    depth_source.FEWEST_GENES = limit


def real() -> Table:
    yield ["Cells", "Planted genes", "p < 0.05", "q < 0.05", "Unadjusted q < 0.05"]
    for name, lineage in product(("paul15_3004genes", "pancreas_15958genes"), (1, 2)):
        adata = anndata.read_h5ad(Path(os.environ["PTDE_TEST_DATA"], f"{name}.h5ad"))
        rng, totals = np.random.default_rng(1), np.asarray(adata.X.sum(axis=1)).ravel()
        times = adata.obs[f"pseudotime_lineage{lineage}"].to_numpy()
        for n_planted, beside in ((2000, False), (500, True)):
            rows = []
            for _ in range(5):
                means = rng.choice(np.asarray(adata.X.mean(axis=0)).ravel(), n_planted)
                matrix = sparse.csr_matrix(rng.poisson(np.outer(totals / totals.mean(), means)))
                matrix = sparse.hstack([matrix, adata.X], format="csr") if beside else matrix
                ours, plain = (
                    ptde.association_test(
                        matrix, times, genes=range(n_planted), depth=depth
                    ).dropna(subset="pvalue")
                    for depth in ("auto", None)
                )
                rows.append(
                    [(values < 0.05).mean() for values in (ours.pvalue, ours.qvalue, plain.qvalue)]
                )
            where = f"{n_planted:,} " + ("beside the real ones" if beside else "alone")
            yield [
                f"{name.split('_')[0]}, lineage {lineage}",
                where,
                *(f"{v:.1%}" for v in np.mean(rows, axis=0)),
            ]


SECTIONS = {"null": null_rates, "adjusted": adjusted, "power": power, "panel": panel, "real": real}


def main(names: list[str]) -> None:
    if not set(names) <= set(SECTIONS):
        sys.exit(__doc__)
    logging.getLogger("ptde").setLevel(logging.ERROR)
    for name in names or SECTIONS:
        print(f"\n{name}\n")
        for number, row in enumerate(SECTIONS[name]()):
            print("|", " | ".join(map(str, row)), "|", flush=True)
            if number == 0:
                print("|---" * len(row) + "|")


if __name__ == "__main__":
    main(sys.argv[1:])
