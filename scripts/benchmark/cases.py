"""A case's folder: the counts that methods see, and apart from them what is true of each gene."""

from pathlib import Path
from typing import Any

import anndata
import numpy as np
import pandas as pd

from benchmark import method_input, scenarios
from benchmark.storage import replacing, write_json, write_table

_BLOCK_VALUES = 2**22


def simulate(
    folder: str,
    n_cells: int,
    n_genes: int,
    seed: int,
    settings: dict[str, Any],
    reference: str | None = None,
) -> None:
    source = method_input.read(Path(reference))[0] if reference else None
    data, truth = scenarios.simulate(
        n_cells=n_cells, n_genes=n_genes, seed=seed, reference=source, **settings
    )
    write(Path(folder), data, truth["is_de"], [key for key in data.obs if key == "batch"], seed)


def write(
    folder: Path, data: anndata.AnnData, is_de: pd.Series | None, covariates: list[str], seed: int
) -> None:
    """Store `data`, whose X is CSR without stored zeros."""
    with replacing(folder / "counts.h5ad") as draft:
        data.write_h5ad(draft)
    genes = pd.DataFrame({"gene": data.var_names})
    write_table(
        genes.assign(is_de=None if is_de is None else is_de.to_numpy()), folder / "truth.tsv"
    )
    # Every gene sample is a prefix of this order, so a smaller sample lies within a larger one.
    genes["sample_order"] = np.random.default_rng(seed).permutation(data.n_vars)
    genes["zero_share"] = 1 - cells_detecting(data.X) / data.n_obs
    write_table(genes, folder / "genes.tsv")
    shape = {"n_cells": data.n_obs, "n_genes": data.n_vars, "covariates": covariates}
    write_json(shape, folder / "case.json")


def cells_detecting(counts: Any) -> np.ndarray:
    # bincount widens its input to 64 bits, so it gets a block at a time.
    blocks = np.array_split(counts.indices, counts.nnz // _BLOCK_VALUES + 1)
    return np.sum([np.bincount(block, minlength=counts.shape[1]) for block in blocks], axis=0)
