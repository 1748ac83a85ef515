"""Compare ptde.knn_smooth with its authors' code, and measure it at 100,000 cells.

    PYTHONPATH=scripts python package/benchmarks/smoothing.py [path/to/knn_smooth.py]

Without the path (yanailab/knn-smoothing, version 2.1), only ptde is measured.
"""

import argparse
import contextlib
import io
import os
import resource
import runpy
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from benchmark.data.scenarios import simulate
from ptde import knn_smooth

K = 16


def counts(n_cells: int) -> sparse.csr_matrix:
    return simulate(n_cells=n_cells, n_genes=2000, seed=0)[0].X


def cpu_seconds(call: Callable[[], Any]) -> float:
    start = time.process_time()
    call()
    return time.process_time() - start


def authors_smoother(path: str) -> Callable[..., np.ndarray]:
    """Their function, silenced, on cells x genes."""
    smooth = runpy.run_path(path)["knn_smoothing"]

    def run(dense: np.ndarray, k: int, **options: float) -> np.ndarray:
        with contextlib.redirect_stdout(io.StringIO()):
            return smooth(dense.T, k, **options).T

    return run


def report_scale() -> None:
    for n_cells in (10_000, 100_000):
        seconds = cpu_seconds(partial(knn_smooth, counts(n_cells), K))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        gigabytes = peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024)
        print(f"{n_cells:,} cells, k = {K}: {seconds:.1f} s, process peak {gigabytes:.2f} GB")


def report_speed(theirs: Callable[..., np.ndarray]) -> None:
    matrix = counts(10_000)
    ours = cpu_seconds(partial(knn_smooth, matrix, K))
    other = cpu_seconds(partial(theirs, matrix.toarray().astype(float), K))
    print(f"10,000 cells: authors {other:.1f} s, ptde {ours:.1f} s, ratio {other / ours:.0f}")


def report_agreement(theirs: Callable[..., np.ndarray]) -> None:
    """Their code against itself, on counts changed in the last bits, shows what ties allow."""
    dense = counts(400).toarray().astype(float)
    print("No dither, 400 cells. Share of cells identical to the authors' result:")
    for k in (2, 4, 8, 16):
        expected = theirs(dense, k, dither=0)
        rivals = knn_smooth(dense, k, dither=0), theirs(dense * (1 + 2**-50), k, dither=0).round()
        ours, own = ((result == expected).all(axis=1).mean() for result in rivals)
        print(f"  k = {k}: ptde {ours:.3f}; their own code after a rounding error {own:.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description="Benchmark kNN-smoothing on one thread.")
    parser.add_argument("authors_code", nargs="?", default=os.environ.get("PTDE_KNN_SMOOTH"))
    path = parser.parse_args().authors_code
    theirs = authors_smoother(path) if path else None
    with threadpool_limits(1):
        knn_smooth(counts(100), 2)  # compiles
        report_scale()  # first, since the peak never falls
        if theirs is None:
            print("The authors' code was not given, so there is no comparison.")
        else:
            report_speed(theirs)
            report_agreement(theirs)


if __name__ == "__main__":
    main()
