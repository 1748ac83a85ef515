"""A case's folder: the counts that methods see, and apart from them what is true of each gene."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from benchmark.plan.entries import TASK_COLUMNS
from benchmark.storage import read_table, replacing, write_json, write_table

_BLOCK_VALUES = 2**22


def write(
    folder: Path,
    data: anndata.AnnData,
    is_de: ArrayLike | None,
    covariates: Sequence[str],
    seed: int,
    task: str = "association",
) -> None:
    """Store `data`, whose X is CSR without stored zeros."""
    with replacing(folder / "counts.h5ad") as draft:
        data.write_h5ad(draft)
    given = pd.DataFrame({"cell": data.obs_names, "pseudotime": data.obs.get("pseudotime")})
    write_table(given, folder / "given.tsv")
    genes = pd.DataFrame({"gene": data.var_names})
    truth = None if is_de is None else pd.array(np.asarray(is_de, float), "boolean")
    write_table(genes.assign(is_de=truth), folder / "truth.tsv")
    # Every gene sample is a prefix of this order, so a smaller sample lies within a larger one.
    genes["sample_order"] = np.random.default_rng(seed).permutation(data.n_vars)
    genes["zero_share"] = 1 - cells_detecting(data.X) / data.n_obs
    write_table(genes, folder / "genes.tsv")
    facts = {
        "n_cells": data.n_obs,
        "n_genes": data.n_vars,
        "task": task,
        "covariates": list(covariates),
        "checksum": _checksum(data.X, data.obs[[*TASK_COLUMNS[task], *covariates]]),
    }
    write_json(facts, folder / "case.json")


def read(folder: Path) -> anndata.AnnData:
    """A finished case, with the pseudotime that is tested."""
    data = anndata.read_h5ad(folder / "counts.h5ad")
    data.obs["pseudotime"] = read_table(folder / "pseudotime.tsv")["pseudotime"].to_numpy(float)
    return data


def tidy(counts: np.ndarray | sparse.spmatrix) -> sparse.csr_matrix:
    matrix = sparse.csr_matrix(counts, dtype=np.float32)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def cells_detecting(counts: sparse.csr_matrix) -> np.ndarray:
    # bincount widens its input to 64 bits, so it gets a block at a time.
    blocks = np.array_split(counts.indices, counts.nnz // _BLOCK_VALUES + 1)
    return np.sum([np.bincount(block, minlength=counts.shape[1]) for block in blocks], axis=0)


def _checksum(counts: sparse.csr_matrix, columns: pd.DataFrame) -> str:
    digest = hashlib.sha256(columns.to_csv(lineterminator="\n").encode())
    for part in (counts.indptr, counts.indices, counts.data):
        digest.update(np.ascontiguousarray(part).data)
    return digest.hexdigest()
