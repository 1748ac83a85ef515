"""2,660 mouse marrow cells of Paul et al. 2015, with the lineages of the R package tradeSeq."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from anndata import AnnData

_REPOSITORY = "https://raw.githubusercontent.com/statOmics/tradeSeq"
DOWNLOADS = {
    f"{_REPOSITORY}/c2ebee65439b2c4d88bfa7dc57e475dbf208ca90/data/se.rda": (
        "git-blob:5cb09f8349c7fde21e5f981141fe1cb7bf01638b"
    ),
    f"{_REPOSITORY}/02a9050674d8f0c0ebae8688fa9326dd76360d7d/data/crv.rda": (
        "git-blob:d9579b71344f6e33777217269395d5da45f40d76"
    ),
}


def load(cells_file: Path, curves_file: Path) -> "AnnData":
    from benchmark.data import r_objects

    cells = r_objects.read(cells_file, ".rda")["se"]
    slingshot = r_objects.read(curves_file, ".rda")["crv"]
    data = r_objects.cells_by_genes(cells["assays"][".xData"][".->data"]["listData"]["counts"])
    for lineage in (1, 2):
        curve = slingshot["curves"][f"curve{lineage}"]
        time, weight = (np.asarray(curve[name].value()) for name in ("lambda", "w"))
        data.obs[f"pseudotime_lineage{lineage}"] = np.where(weight > 0, time, np.nan)
        data.obs[f"weight_lineage{lineage}"] = weight
    columns = cells["colData"]["listData"]
    data.obs["cell_type"] = columns["cell_type2"].value()
    data.obs["batch"] = columns["Amp_batch_ID"].value()
    data.obsm["X_umap"] = np.asarray(slingshot["reducedDim"].value())
    return data
