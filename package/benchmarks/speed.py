"""Time ptde, and print the tables in docs/performance.md.

Usage: python package/benchmarks/speed.py [SECTION ...]

The sections are peers, comparisons, inputs, features, growth, commands, files and start. The
default is all of them. The first two use the R packages that Rscript has, `inputs` the real data in
PTDE_TEST_DATA if that is set, and `files` about 20 GB of temporary space.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import logging
import math
import sys
import time
from functools import cache, partial
from pathlib import Path
from typing import Any

import anndata
import clocks
import commands
import comparisons
import numba
import numpy as np
import workloads
from anndata import AnnData
from clocks import Table

import ptde

counts = cache(partial(workloads.counts, drift=2))


def test(adata: AnnData, matrix: Any = None, times: Any = "time", **options: Any) -> clocks.Call:
    data = adata if matrix is None else AnnData(matrix, adata.obs, adata.var)
    return partial(ptde.association_test, data, times, **{"n_jobs": 1, **options})


@numba.njit
def add_up_genes(indices: np.ndarray, values: np.ndarray, n_genes: int) -> np.ndarray:
    """The floor: one plain pass over the non-zeros."""
    sums = np.zeros(n_genes)
    for k in range(len(indices)):
        sums[np.uint32(indices[k])] += values[k]
    return sums


def against_peers() -> Table:
    yield [
        "Cells",
        "Test",
        "Time",
        "Floors",
        "PseudotimeDE-fast",
        "Its asymptotic mode",
        "glmGamPoi",
    ]
    for n_cells, every in ((1_000, 1), (10_000, 1), (100_000, 8)):
        adata = counts(n_cells)
        floor = clocks.seconds(partial(add_up_genes, adata.X.indices, adata.X.data, adata.n_vars))
        costs = clocks.r_costs(adata, "fast", "asymptotic", "glmGamPoi", every=every)
        of_r = [cost.seconds for cost in costs]
        cells = f"{n_cells:,}"
        yield [
            cells,
            "R",
            "",
            "",
            *("not installed" if math.isnan(r) else f"{r:.1f} s" for r in of_r),
        ]
        for name, depth in (("`depth=None`", None), ("default", "auto")):
            spent = clocks.seconds(test(adata, depth=depth))
            ratios = ("" if math.isnan(r) else f"{r / spent:.0f}x" for r in of_r)
            yield [cells, name, f"{spent * 1e3:,.0f} ms", f"{spent / floor:.0f}", *ratios]


def comparisons_against_peers() -> Table:
    yield ["Call", "Time", "Memory", "Peer", "Its time", "Its memory", "Ratio of times"]
    rng = np.random.default_rng(0)
    study, fork = comparisons.study(rng, 4, 4, 500), comparisons.fork(rng, 2000)
    # tradeSeq fits each gene by itself, so its time is linear in genes. Lamian's is not.
    for name, call, adata, peer, every in (
        ("`condition_test`, 4 against 4", comparisons.CONDITIONS, study, "Lamian", 1),
        ("`lineage_test`, 2 lineages", comparisons.LINEAGES, fork, "tradeSeq", 10),
    ):
        own = partial(call, adata, n_jobs=1)
        spent, size = clocks.seconds(own), clocks.extra_bytes(own)
        ((of_r, r_size),) = clocks.r_costs(adata, peer, every=every)
        theirs = [f"{of_r:.0f} s", f"{r_size / 1e6:,.0f} MB", f"{of_r / spent:,.0f}x"]
        yield [
            f"{name}, {adata.n_obs:,} cells",
            f"{spent * 1e3:.0f} ms",
            f"{size / 1e6:.0f} MB",
            peer,
            *(["not installed", "", ""] if math.isnan(of_r) else theirs),
        ]


def other_inputs() -> Table:
    yield ["Input", "`depth=None`", "Default"]
    adata = counts(20_000)
    x, times = adata.X, adata.obs["time"].to_numpy()
    ranks = times.argsort().argsort()
    plain = [clocks.seconds(test(adata, depth=depth)) for depth in (None, "auto")]
    variations: dict[str, dict[str, Any]] = {
        "5 time points": {"times": np.floor(5 * times)},
        "One tied pair": {"times": np.maximum(ranks, 1)},
        "All cells tied in tens": {"times": ranks // 10},
        "8 batches": {"covariates": (np.arange(len(times)) % 8).astype(str)},
        "A continuous covariate": {"covariates": times + np.sin(np.arange(len(times)))},
        "Log-normalised": {"matrix": workloads.log_normalised(x)},
        "Read counts": {"matrix": workloads.read_counts(x)},
        "CSC": {"matrix": x.tocsc()},
        "Dense": {"matrix": x.toarray()},
    }
    for name, given in variations.items():
        spent = [clocks.seconds(test(adata, depth=d, **given)) for d in (None, "auto")]
        yield [name, *(f"{own / base:.2f}x" for own, base in zip(spent, plain, strict=True))]
    speedups = []
    for depth in (None, "auto"):
        calls = (test(counts(100_000), depth=depth, n_jobs=n_jobs) for n_jobs in (1, 2))
        one, two = (clocks.seconds(call, time.perf_counter) for call in calls)
        speedups.append(f"{one / two:.2f}x as fast")
    yield ["Two threads, 100,000 cells, by the wall clock", *speedups]
    if folder := os.environ.get("PTDE_TEST_DATA"):
        for name in ("pancreas_15958genes", "paul15_3004genes"):
            real = anndata.read_h5ad(Path(folder, f"{name}.h5ad"))
            calls = (test(real, times="pseudotime_lineage1", depth=d) for d in (None, "auto"))
            label = f"Real: {name.split('_')[0]}, lineage 1, {real.n_vars:,} genes"
            yield [label, *(f"{clocks.seconds(call) * 1e3:.0f} ms" for call in calls)]


def _labels(n_cells: int, n_labels: int) -> np.ndarray:
    return (np.arange(n_cells) % n_labels).astype(str)


def _lineages(adata: AnnData, n_lineages: int) -> list[np.ndarray]:
    """They share no cell, so together they have as many as one lineage of all."""
    own = np.arange(adata.n_obs) % n_lineages
    return [np.where(own == k, adata.obs["time"], np.nan) for k in range(n_lineages)]


def _conditions(adata: AnnData, n_samples: int) -> clocks.Call:
    condition, samples = _labels(adata.n_obs, 2), _labels(adata.n_obs, n_samples)
    return partial(ptde.condition_test, adata, "time", condition, samples=samples, n_jobs=1)


def features() -> Table:
    sizes = (2_000, 20_000, 100_000)
    yield ["Call", *(f"{n_cells:,} cells" for n_cells in sizes)]

    def calls(adata: AnnData) -> dict[str, clocks.Call]:
        times, known = adata.obs["time"].to_numpy(), partial(test, adata)
        return {
            "`inferred=False`": known(inferred=False),
            "`samples`, 8 of them": known(samples=_labels(adata.n_obs, 8)),
            "The same cells as 3 lineages": known(times=_lineages(adata, 3)),
            "`condition_test`, 4 against 4": _conditions(adata, 8),
            "`lineage_test`, 2 lineages": partial(
                ptde.lineage_test, adata, _lineages(adata, 2), n_jobs=1
            ),
            "`cross_fit_test`, with an `infer` that costs nothing": partial(
                ptde.cross_fit_test, adata, lambda _: times, n_jobs=1
            ),
        }

    columns = [calls(counts(n_cells)) for n_cells in sizes]
    plain = [clocks.seconds(test(counts(n_cells))) for n_cells in sizes]
    for name in columns[0]:
        spent = (clocks.seconds(column[name]) for column in columns)
        yield [name, *(f"{own / base:.2f}x" for own, base in zip(spent, plain, strict=True))]


def growth() -> Table:
    yield ["Ten times the", "From", "Time", "Memory beside the matrix"]
    adata = counts(20_000)
    cases = {
        "cells": (10_000, lambda k: test(counts(k))),
        "genes": (2_000, lambda k: test(counts(2_000, k))),
        "batches": (10, lambda k: test(adata, covariates=_labels(adata.n_obs, k))),
        "samples": (8, lambda k: _conditions(adata, k)),
        "lineages": (2, lambda k: test(adata, times=_lineages(adata, k))),
    }
    for name, (size, make) in cases.items():
        pair = make(size), make(10 * size)
        small, large = (clocks.seconds(call) for call in pair)
        memory = " to ".join(f"{clocks.extra_bytes(call) / 1e6:.0f}" for call in pair)
        yield [name, f"{size:,}", f"{large / small:.1f}x", f"{memory} MB"]


SECTIONS = {
    "peers": against_peers,
    "comparisons": comparisons_against_peers,
    "inputs": other_inputs,
    "features": features,
    "growth": growth,
    "commands": commands.commands,
    "files": commands.files,
    "start": commands.start_up,
}


def main(names: list[str]) -> None:
    if not set(names) <= set(SECTIONS):
        sys.exit(__doc__)
    logging.getLogger("ptde").setLevel(logging.ERROR)
    for name in names or SECTIONS:
        for number, row in enumerate(SECTIONS[name]()):
            print("|", " | ".join(row), "|", flush=True)
            if number == 0:
                print("|---" * len(row) + "|")
        print()


if __name__ == "__main__":
    main(sys.argv[1:])
