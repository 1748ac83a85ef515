"""700 blood cells from 10x Genomics' 68k PBMC data, which come with scanpy."""

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from anndata import AnnData


def load() -> "AnnData":
    import anndata
    import scanpy
    from scipy import sparse

    data = scanpy.datasets.pbmc68k_reduced()
    # Its raw values are log(1 + counts for each 10,000), so the cells' totals give the counts back.
    counts = np.expm1(data.raw.X.toarray()) * data.obs[["n_counts"]].to_numpy() / 1e4
    return anndata.AnnData(sparse.csr_matrix(counts.round()), data.obs[[]], data.raw.var[[]])
