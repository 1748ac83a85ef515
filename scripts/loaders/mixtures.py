"""Wells of nine cells, sorted from three cell lines in known numbers, by Tian et al. 2019.

From nine H1975 cells the wells go to three of each line, and then part towards H2228 and HCC827.
"""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from anndata import AnnData

_REPOSITORY = "https://raw.githubusercontent.com/LuyiTian/sc_mixology"
_DATA = f"{_REPOSITORY}/7d00ffb0bd043467f365a9358d7312f294f13c9f/data/csv"
DOWNLOADS = {
    f"{_DATA}/cellmix1.count.csv.gz": "git-blob:7204cdf3bc4fed2b75a261b039d6a8cbc0b61d86",
    f"{_DATA}/cellmix1.metadata.csv.gz": "git-blob:0c76f97e1fb9336c07f1cd9ff7f16c2a7e279392",
    f"{_DATA}/cellmix2.count.csv.gz": "git-blob:06dcc4416b8414ab63e990efc4a1ad3d9eb5cc02",
    f"{_DATA}/cellmix2.metadata.csv.gz": "git-blob:8ce19742af21a7435671c5659860b57af31567a1",
    f"{_DATA}/cellmix3.count.csv.gz": "git-blob:e2ca78d1828c4159eb5e478078d1adf2425f8fe4",
    f"{_DATA}/cellmix3.metadata.csv.gz": "git-blob:e85ec0d28e68fc02a35298d7938fb95802d909ed",
    f"{_DATA}/cellmix4.count.csv.gz": "git-blob:cbf00d0438ad8a4385833322d5fe610cb187ada4",
    f"{_DATA}/cellmix4.metadata.csv.gz": "git-blob:ecd77f9bfacfe7032047686d8ab758212905524a",
}


def load(*files: Path) -> "AnnData":
    import anndata
    import numpy as np
    import pandas as pd
    from scipy import sparse

    tables = [pd.read_csv(file, compression="gzip") for file in files]
    plates = []
    for number, (counts, wells) in enumerate(zip(tables[::2], tables[1::2], strict=True), 1):
        wells = wells.loc[wells["traj"] == "YES", ["H1975", "H2228", "HCC827"]]
        matrix = sparse.csr_matrix(counts[wells.index].T)
        obs = wells.assign(plate=f"cellmix{number}").add_prefix(f"cellmix{number}_", axis=0)
        plates.append(anndata.AnnData(matrix, obs, counts[[]]))
    data = anndata.concat(plates)
    # Time counts the cells that were swapped for others on the way.
    first, most = data.obs["H1975"], data.obs[["H2228", "HCC827"]].max(axis=1)
    data.obs["pseudotime"] = np.where(first >= 3, 9 - first, 3 + most)
    return data
