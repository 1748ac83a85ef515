"""What a method may see of a case. It runs in methods' own environments, so it needs no ptde."""

from pathlib import Path

import anndata
import h5py
import numpy as np

from benchmark.plan.entries import TASK_COLUMNS
from benchmark.storage import read_json, read_table


def read(
    folder: Path, n_subsamples: int = 0, max_cells: int | None = None
) -> tuple[anndata.AnnData, np.ndarray | None]:
    """The counts, whose obs has pseudotime, the task's columns and covariates; and subsamples.

    A simulation's true time stays behind, unless it is the one to test.
    """
    case = read_json(folder / "case.json")
    step = -(-case["n_cells"] // (max_cells or case["n_cells"]))
    cells = slice(None) if step == 1 else np.arange(0, case["n_cells"], step)
    columns = TASK_COLUMNS[case["task"]] + case["covariates"]
    with h5py.File(folder / "counts.h5ad") as file:
        counts = anndata.io.sparse_dataset(file["X"])[cells]
        obs = anndata.io.read_elem(file["obs"])[columns].copy()
        var = anndata.io.read_elem(file["var"])[[]]
    obs.insert(0, "pseudotime", read_table(folder / "pseudotime.tsv")["pseudotime"].to_numpy(float))
    data = anndata.AnnData(counts, obs=obs.iloc[cells].copy(), var=var)
    if not n_subsamples:
        return data, None
    return data, np.load(folder / f"subsamples-{n_subsamples}.npz")["times"][cells]
