"""The pseudotime step: take the given one or infer it, and infer it again on subsamples."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import anndata
import h5py
import numpy as np
import pandas as pd

from benchmark.runner.measure import stopwatch
from benchmark.storage import read_table, replacing, write_json, write_table

Infer = Callable[..., np.ndarray]


def assign(folder: str, source: str = "given", smooth: int | None = None, seed: int = 0) -> None:
    """Write the pseudotime that methods test. `source` is given, principal-curve or slingshot."""
    case = Path(folder)
    with h5py.File(case / "counts.h5ad") as file:
        obs = anndata.io.read_elem(file["obs"])
    time = given = obs.get("pseudotime")
    if source != "given":
        with _inference(source, smooth) as infer:
            time = infer(anndata.read_h5ad(case / "counts.h5ad").X, seed=seed)
    table = pd.DataFrame({"cell": obs.index, "pseudotime": np.asarray(time)})
    agreement = np.nan
    if given is not None:
        agreement = table["pseudotime"].rank().corr(given.rank().reset_index(drop=True))
        if agreement < 0:  # an inferred curve has no direction of its own
            table["pseudotime"] = 1 - table["pseudotime"]
    write_table(table, case / "pseudotime.tsv")
    summary = {"pseudotime": source, "pseudotime_spearman": abs(agreement)}
    write_json(summary, case / "pseudotime.json")


def subsample(folder: str, n: int, source: str, smooth: int | None, seed: int) -> None:
    """Write `n` re-inferred pseudotimes with their cost, which counts in their user's time."""
    from benchmark import pseudotime

    case = Path(folder)
    counts = anndata.read_h5ad(case / "counts.h5ad").X
    time = read_table(case / "pseudotime.tsv")["pseudotime"].to_numpy()
    with _inference(source, smooth) as infer:
        infer(counts[:300], seed=seed)  # the same untimed warm-up that methods get
        with stopwatch() as cost:
            times = pseudotime.subsamples(counts, time, n=n, seed=seed, infer=infer)
    with replacing(case / f"subsamples-{n}.npz") as draft:
        np.savez(draft, times=times.T, cpu=cost["cpu"], wall=cost["wall"])


@contextmanager
def _inference(source: str, smooth: int | None) -> Iterator[Infer]:
    # Imported here: a given pseudotime should not wait for scikit-learn and numba.
    import ptde
    from benchmark import pseudotime, slingshot

    def smoothed(infer: Infer) -> Infer:
        def on_smoothed_counts(counts: Any, *, seed: int) -> np.ndarray:
            return infer(ptde.knn_smooth(counts, k=smooth, seed=seed), seed=seed)

        return on_smoothed_counts if smooth else infer

    if source == "slingshot":
        with slingshot.session() as infer:
            yield smoothed(infer)
    else:
        yield smoothed(pseudotime.infer)
