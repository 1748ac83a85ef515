"""What a method may see of a case. It runs in methods' own environments, so it needs no ptde."""

import json
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd


def read(
    folder: Path, n_subsamples: int = 0, max_cells: int | None = None
) -> tuple[anndata.AnnData, np.ndarray | None]:
    """The counts, whose obs is the pseudotime to test and then the covariates; and any subsamples.

    A simulation's true time stays behind, unless it is the one to test.
    """
    case = json.loads((folder / "case.json").read_text(encoding="utf-8"))
    step = -(-case["n_cells"] // (max_cells or case["n_cells"]))
    cells = slice(None) if step == 1 else np.arange(0, case["n_cells"], step)
    with h5py.File(folder / "counts.h5ad") as file:
        counts = anndata.io.sparse_dataset(file["X"])[cells]
        obs = anndata.io.read_elem(file["obs"])[case["covariates"]].copy()
        var = anndata.io.read_elem(file["var"])[[]]
    # As text first: pandas 2's own parser can miss the last digit, which could make or break a tie.
    times = pd.read_csv(folder / "pseudotime.tsv", sep="\t", usecols=["pseudotime"], dtype=object)
    obs.insert(0, "pseudotime", times["pseudotime"].to_numpy(float))
    data = anndata.AnnData(counts, obs=obs.iloc[cells].copy(), var=var)
    if not n_subsamples:
        return data, None
    return data, np.load(folder / f"subsamples-{n_subsamples}.npz")["times"][cells]
