"""Time the plots at a million cells.

Usage: python package/benchmarks/plots.py [FOLDER for the figures]
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

import ptde

N_GENES = 500


def make_cells(n_cells: int) -> AnnData:
    """Counts under depth drift; a fifth of the genes have a bump somewhere."""
    rng = np.random.default_rng(0)
    levels, peaks = rng.lognormal(-2.5, 1.5, N_GENES), rng.random(N_GENES)
    heights = np.where(np.arange(N_GENES) % 5, 0, 4)
    times, blocks = rng.random(n_cells), []
    for part in np.array_split(times, n_cells // 10_000 + 1):
        bumps = 1 + heights * np.exp(-((np.subtract.outer(part, peaks) / 0.2) ** 2))
        means = np.outer((1 + part) * rng.lognormal(0, 0.3, len(part)), levels) * bumps
        blocks.append(sparse.csr_matrix(rng.poisson(means), dtype=np.float32))
    obs = pd.DataFrame({"time": times}, index=[f"cell{i}" for i in range(n_cells)])
    return AnnData(
        sparse.vstack(blocks), obs, pd.DataFrame(index=[f"g{i}" for i in range(N_GENES)])
    )


def time_plots(folder: Path) -> None:
    def timed(name: str, work: Callable[[], Any], figure: str = "") -> Any:
        start = time.process_time()
        value = work()
        if figure:
            plt.savefig(folder / f"{figure}.png", dpi=150)
            plt.close()
        print(f"{name:<40}{time.process_time() - start:6.2f} s", flush=True)
        return value

    plt.switch_backend("agg")
    cells = make_cells(1_000_000)
    print(f"1,000,000 cells x {N_GENES} genes, {cells.X.nnz / 1e6:.0f} million non-zeros:")
    ptde.association_test(cells[:1000], "time")
    result = timed("association_test", lambda: ptde.association_test(cells, "time", n_jobs=1))
    trends = timed("trends", lambda: ptde.trends(cells, "time", n_jobs=1))
    for name in ("genes", "heatmap"):
        plot = partial(getattr(ptde.pl, name), cells, "time", result=result, n_jobs=1)
        timed(f"pl.{name}", plot, name)
        timed(f"pl.{name}, given trends", partial(plot, trends=trends), name)
    timed("pl.qq", lambda: ptde.pl.qq(result), "qq")
    timed("pl.depth", lambda: ptde.pl.depth(cells, "time"), "depth")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        time_plots(Path(sys.argv[1] if len(sys.argv) > 1 else scratch))
