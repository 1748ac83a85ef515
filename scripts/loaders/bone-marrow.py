"""2,154 cells of eight Human Cell Atlas marrow donors, in 120 genes, from the R package Lamian."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from anndata import AnnData

_REPOSITORY = "https://raw.githubusercontent.com/Winnie09/Lamian"
_DATA = f"{_REPOSITORY}/406cdfff54d161b9193dbd378b369810ffeb7752/data"
DOWNLOADS = {
    f"{_DATA}/slingshot_data.rda": "git-blob:896a51cf3d9a4ce39ff6fd10ef0bd348698f7791",
    f"{_DATA}/man_tree_res.rda": "git-blob:eaa1d15d92ed64201efa8b5bd68dd2f176cdb56e",
}
_BRANCHES = {"1_5_4": "backbone 1,5,4", "1_2": "branch: 1,2", "1_3": "branch: 1,3"}


def load(cells_file: Path, tree_file: Path) -> "AnnData":
    import pandas as pd

    from benchmark.data import r_objects

    data = r_objects.cells_by_genes(r_objects.read(cells_file, ".rda")["slingshot_data"]["counts"])
    data.obs["sample"] = data.obs_names.str.partition(":").get_level_values(0)
    orders = r_objects.read(tree_file, ".rda")["man_tree_res"]["order"]
    for name, branch in _BRANCHES.items():
        cells = orders[branch].value()
        data.obs[f"pseudotime_{name}"] = pd.Series(range(1, len(cells) + 1), cells)
    return data
