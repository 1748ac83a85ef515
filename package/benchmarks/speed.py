"""Measure ptde against its speed targets, and print the table in docs/performance.md.

Usage: python package/benchmarks/speed.py [SECTION ...]

The sections are r, inputs, threads, memory, files and start; the default is all of them. `r` needs
an Rscript with PseudotimeDE, and `files` about 20 GB of temporary space.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import shutil
import sys
import time
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import anndata
import clocks
import numba
import numpy as np
import workloads
from anndata import AnnData

import ptde

counts = cache(workloads.counts)
MODES = {"`depth=None`": None, "default": "auto"}


class Row(NamedTuple):
    case: str
    measured: str
    target: str = ""
    met: bool | None = None


def test(adata: AnnData, matrix: Any = None, times: Any = None, **options: Any) -> clocks.Call:
    data = adata if matrix is None else AnnData(matrix, adata.obs, adata.var)
    pseudotime = "time" if times is None else times
    return partial(ptde.association_test, data, pseudotime, **{"n_jobs": 1, **options})


@numba.njit
def add_up_genes(indices: np.ndarray, values: np.ndarray, n_genes: int) -> np.ndarray:
    """The floor: one plain pass over the non-zeros."""
    sums = np.zeros(n_genes)
    for k in range(len(indices)):
        sums[np.uint32(indices[k])] += values[k]
    return sums


def against_r() -> Iterator[Row]:
    for n_cells in (1_000, 10_000, 100_000):
        adata, drifting = counts(n_cells), counts(n_cells, drift=2)
        floor = clocks.seconds(partial(add_up_genes, adata.X.indices, adata.X.data, adata.n_vars))
        times = {name: clocks.seconds(test(adata, depth=depth)) for name, depth in MODES.items()}
        of_r = clocks.r_seconds(adata, "auto", "asymptotic")
        rare = (adata.X.getnnz(axis=0) < 0.01 * n_cells).mean()
        density = adata.X.nnz / np.prod(adata.shape)
        about = f"{n_cells:,} cells ({density:.0%} non-zero, {rare:.1%} of genes rare)"
        yield Row(
            f"R, {about}",
            "not installed"
            if of_r is None
            else f"{of_r[0]:.1f} s; asymptotic mode {of_r[1]:.1f} s",
        )
        for name, spent in times.items():
            text = f"{spent * 1e3:.0f} ms, {spent / adata.X.nnz * 1e9:.1f} ns a non-zero"
            text += f", {spent / floor:.0f}x the floor"
            target = 100 if n_cells == 1_000 else 200 if name == "default" else 300
            if of_r is None:
                yield Row(f"{n_cells:,} cells, {name}", text)
                continue
            text = (
                f"**{of_r[0] / spent:.0f}x R** ({of_r[1] / spent:.0f}x its asymptotic mode); {text}"
            )
            yield Row(f"{n_cells:,} cells, {name}", text, f"{target}x", of_r[0] / spent >= target)
        ratios = (
            times["default"] / times["`depth=None`"],
            clocks.seconds(test(drifting)) / clocks.seconds(test(drifting, depth=None)),
        )
        text = "{:.2f}x; {:.2f}x where depth doubles".format(*ratios)
        yield Row(f"{n_cells:,} cells, default over `depth=None`", text, "2x", max(ratios) <= 2)


def variations(adata: AnnData) -> Iterator[tuple[str, float | None, dict[str, Any]]]:
    """Each other form of the same data, with the most that it may cost."""
    x, times = adata.X, adata.obs["time"].to_numpy()
    yield "5 time points", 2, {"times": np.floor(5 * times)}
    yield "100 time points", 2, {"times": np.floor(100 * times)}
    yield "one tied pair", 2, {"times": np.maximum(times.argsort().argsort(), 1)}
    yield "a tenth of cells at one time", 2, {"times": np.minimum(times, 0.9)}
    yield "all cells tied in tens", 2, {"times": times.argsort().argsort() // 10}
    yield "all cells tied in pairs", 2, {"times": times.argsort().argsort() // 2}
    yield "log-normalised", 6, {"matrix": workloads.log_normalised(x)}
    yield "read counts", 6, {"matrix": workloads.read_counts(x)}
    yield "CSC", 1.5, {"matrix": x.tocsc()}
    yield "int32", None, {"matrix": x.astype(np.int32)}
    yield "dense", None, {"matrix": x.toarray()}


def other_inputs() -> Iterator[Row]:
    for n_cells in (10_000, 100_000):
        adata = counts(n_cells)
        base = [clocks.seconds(test(adata, depth=depth)) for depth in MODES.values()]
        for name, most, given in variations(adata):
            ratios = [
                clocks.seconds(test(adata, depth=depth, **given), repeats=3) / plain
                for depth, plain in zip(MODES.values(), base, strict=True)
            ]
            text = "{:.2f}x unadjusted, {:.2f}x by default".format(*ratios)
            verdict = () if most is None else (f"{most}x", max(ratios) <= most)
            yield Row(f"{n_cells:,} cells, {name}", text, *verdict)


def threads() -> Iterator[Row]:
    adata = counts(100_000)
    for name, depth in MODES.items():
        one, two = (
            clocks.seconds(test(adata, depth=depth, n_jobs=n_jobs), time.perf_counter, 9)
            for n_jobs in (1, 2)
        )
        serial = np.median(
            [clocks.longest_serial_share(test(adata, depth=depth, n_jobs=2)) for _ in range(5)]
        )
        text = f"{one / two:.2f}x faster; longest serial step {serial:.1%}"
        yield Row(
            f"Two threads, 100,000 cells, {name}",
            text,
            "1.7x; 5%",
            one / two >= 1.7 and serial <= 0.05,
        )


def memory() -> Iterator[Row]:
    adata = counts(100_000)
    allowed = (adata.X.data.nbytes + adata.X.indices.nbytes) / 4 + 200e6
    for name, matrix in {
        "counts": adata.X,
        "log-normalised": workloads.log_normalised(adata.X),
    }.items():
        extra = max(
            clocks.extra_bytes(test(adata, matrix, depth=depth, n_jobs=n_jobs))
            for depth in MODES.values()
            for n_jobs in (1, 2, 8)
        )
        yield Row(
            f"Extra memory, 100,000 cells, {name}",
            f"{extra / 1e6:.0f} MB",
            f"{allowed / 1e6:.0f} MB",
            extra <= allowed,
        )


def command(path: Path, **options: Any) -> clocks.Process:
    output = path.with_name("out.tsv")
    return clocks.python(
        "-m", "ptde", "test", path, "--pseudotime", "time", "-j", 2, "-o", output, **options
    )


def files() -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        path = Path(folder, "case.h5ad")
        workloads.counts(35_096, 12_834, density=0.15, drift=2).write_h5ad(path)
        wall = command(path).wall
        yield Row(
            "35,096 x 12,834 at 15%, .h5ad to table, 2 cores", f"{wall:.1f} s", "10 s", wall < 10
        )
        tile = workloads.counts(20_000, 20_000, density=0.05, drift=2)
        for suffix, remove in ((".h5ad", os.remove), (".zarr", shutil.rmtree)):
            runs = []
            for n_cells in (100_000, 1_000_000):
                path = Path(folder, f"cells{suffix}")
                workloads.write_repeated(tile, n_cells, path)
                runs.append(command(path, repeats=1))
                if n_cells == 1_000_000 and suffix == ".h5ad":
                    call = partial(
                        ptde.association_test, anndata.read_h5ad(path, backed="r"), "time"
                    )
                    delay = max(
                        clocks.interrupt_delay(call, share * runs[1].wall)
                        for share in (0.1, 0.4, 0.8)
                    )
                    yield Row(
                        "Ctrl-C at a million cells, worst of three",
                        f"{delay:.2f} s",
                        "about 1 s",
                        delay < 1.2,
                    )
                remove(path)
            (tenth, _), (wall, peak) = runs
            text = f"{peak:.2f} GB, {wall:.0f} s, {wall / tenth:.1f}x a tenth of the cells"
            yield Row(
                f"1,000,000 x 20,000 at 5%, {suffix} to table, 2 cores",
                text,
                "3 GB; 12x",
                peak < 3 and wall <= 12 * tenth,
            )


def start_up() -> Iterator[Row]:
    wall = clocks.python("-m", "ptde", "--help").wall
    yield Row("`ptde --help`", f"{wall:.2f} s", "0.3 s", wall <= 0.3)
    with TemporaryDirectory() as folder:
        path, adata = Path(folder, "small.h5ad"), counts(1_000).copy()
        adata.write_h5ad(path)
        first = command(path, repeats=1, NUMBA_CACHE_DIR=folder).wall
        warm = command(path, NUMBA_CACHE_DIR=folder).wall
        extra = warm - clocks.python("-c", "import anndata, numba").wall
        yield Row(
            "A small file, beyond importing anndata and numba",
            f"{extra:.2f} s",
            "1.5 s",
            extra <= 1.5,
        )
        yield Row("First-run compilation", f"{first - warm:.0f} s", "30 s", first - warm < 30)
        adata.X = adata.X.astype(np.int64)
        adata.write_h5ad(path)
        again = command(path, repeats=1, NUMBA_CACHE_DIR=folder).wall - warm
        yield Row(
            "Then the first run with another dtype", f"{again:+.2f} s", "not repeated", again < 0.5
        )


SECTIONS = {
    "r": against_r,
    "inputs": other_inputs,
    "threads": threads,
    "memory": memory,
    "files": files,
    "start": start_up,
}


def main(names: list[str]) -> None:
    if not set(names) <= set(SECTIONS):
        sys.exit(__doc__)
    print("| Case | Measured | Target | Met |\n|---|---|---|---|")
    for name in names or SECTIONS:
        for row in SECTIONS[name]():
            met = "" if row.met is None else "yes" if row.met else "**no**"
            print(f"| {row.case} | {row.measured} | {row.target} | {met} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
