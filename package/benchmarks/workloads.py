"""The matrices and files that speed.py times."""

from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import zarr
from anndata import AnnData
from scipy import optimize, sparse

from ptde.simulation import CountModel, draw

DISPERSION, SPREAD = 0.5, 1.5  # of the negative binomial, and of the genes' log means


def counts(
    n_cells: int, n_genes: int = 2000, *, density: float = 0.27, drift: float = 1.0, seed: int = 0
) -> AnnData:
    """Negative binomial genes with log-normal means. A fifth change along `obs["time"]`."""
    rng = np.random.default_rng(seed)
    log_means = rng.normal(0, SPREAD, n_genes)
    slopes = np.where(np.arange(n_genes) % 5, 0, rng.normal(0, 1, n_genes))

    def excess(shift: float) -> float:
        zeros = (1 + DISPERSION * np.exp(log_means + shift)) ** (-1 / DISPERSION)
        return 1 - zeros.mean() - density

    coefficients = np.column_stack([log_means + optimize.brentq(excess, -20, 20), slopes])
    model = CountModel(coefficients, np.full(n_genes, DISPERSION), np.zeros((n_genes, 0)))
    time = rng.random(n_cells)
    depth = rng.lognormal(-0.03, 0.3, n_cells) * drift ** (time - 0.5)
    matrix = draw(model, np.column_stack([np.ones(n_cells), time - 0.5]), depth, seed=rng)
    return AnnData(matrix, _obs(time), pd.DataFrame(index=[f"gene{i}" for i in range(n_genes)]))


def _obs(time: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({"time": time}, index=[f"cell{i}" for i in range(len(time))])


def log_normalised(matrix: sparse.csr_matrix) -> sparse.csr_matrix:
    result = matrix.copy()
    totals = np.repeat(np.asarray(matrix.sum(axis=1)).ravel(), np.diff(matrix.indptr))
    result.data = np.log1p(matrix.data * (1e4 / totals)).astype(np.float32)
    return result


def read_counts(matrix: sparse.csr_matrix) -> sparse.csr_matrix:
    """Each molecule read about 300 times, which gives thousands of levels."""
    result = matrix.copy()
    result.data = np.ceil(np.random.default_rng(0).gamma(matrix.data, 300)).astype(np.float32)
    return result


def write_repeated(tile: AnnData, n_cells: int, path: Path) -> None:
    """A file of any size in bounded memory: the tile's cells over and over, at jittered times."""
    rng, repeats = np.random.default_rng(0), n_cells // tile.n_obs
    obs = _obs(np.tile(tile.obs["time"], repeats) + rng.normal(0, 1e-3, n_cells))
    shell = AnnData(obs=obs, var=tile.var)
    if path.suffix == ".zarr":
        shell.write_zarr(path)
        store = zarr.open_group(path, mode="a", use_consolidated=False)
    else:
        shell.write_h5ad(path)
        store = h5py.File(path, "a")
    options = {"chunks": (2**20,)} if path.suffix == ".zarr" else {}
    anndata.io.write_elem(store, "X", tile.X, dataset_kwargs={"indptr_dtype": "int64", **options})
    on_disk = anndata.io.sparse_dataset(store["X"])
    for _ in range(repeats - 1):
        on_disk.append(tile.X)
    if isinstance(store, h5py.File):
        store.close()
    else:
        zarr.consolidate_metadata(path)
