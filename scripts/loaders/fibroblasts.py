"""The paper's case study: lung fibroblasts of Tsukui et al. 2024, from GEO series GSE210341.

Only the authors' Seurat object has their cell types. GEO lists its size, and no checksum.
"""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from anndata import AnnData

_SAMPLE = "https://ftp.ncbi.nlm.nih.gov/geo/samples/GSM6428nnn/GSM6428697/suppl"
DOWNLOADS = {f"{_SAMPLE}/GSM6428697_seurat_v4_obj.rds.gz": "bytes:1553376346"}
_LINEAGE = ["Alveolar", "Inflammatory", "Fibrotic"]  # as in the authors' own Slingshot analysis


def load(file: Path) -> "AnnData":
    from benchmark.data import r_objects

    seurat = r_objects.read(file, ".rds")
    data = r_objects.cells_by_genes(seurat["assays"]["RNA"]["counts"])
    # The alveolar cells are numbered as two clusters.
    data.obs["cell_type"] = np.char.rstrip(np.asarray(seurat["active.ident"].value(), str), "12")
    data.obs["sample"] = seurat["meta.data"]["sample"].value()
    data.obsm["X_umap"] = r_objects.embedding(seurat, "umap")
    return data[data.obs["cell_type"].isin(_LINEAGE)].copy()
