"""1,000 mouse pancreas cells of Bastidas-Ponce et al. 2019, from the R package scplotter."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from anndata import AnnData

_DATA = (
    "https://raw.githubusercontent.com/pwwang/scplotter/95b9110185967dd425fa5826f192731890004785"
)
DOWNLOADS = {f"{_DATA}/data/pancreas_sub.rda": "git-blob:f5122b4500a8ea29289edeb26cca08bb7749f1ab"}


def load(file: Path) -> "AnnData":
    from benchmark.data import r_objects

    seurat = r_objects.read(file, ".rda")["pancreas_sub"]
    cells = seurat["meta.data"]
    data = r_objects.cells_by_genes(seurat["assays"]["RNA"]["data"])
    # It has only log(1 + counts for each 10,000), so the cells' totals give the counts back.
    totals = np.repeat(cells["nCount_RNA"].value(), np.diff(data.X.indptr))
    data.X.data = np.rint(np.expm1(data.X.data) * totals / 1e4)
    for lineage in (1, 2, 3):
        data.obs[f"pseudotime_lineage{lineage}"] = cells[f"Lineage{lineage}"].value()
    data.obs["cell_type"] = cells["SubCellType"].value()
    data.obsm["X_umap"] = r_objects.embedding(seurat, "UMAP")
    return data
