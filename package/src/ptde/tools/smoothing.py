"""kNN-smoothing (Wagner, Yan and Yanai): pool each cell's counts with those of similar cells."""

import math
from numbers import Integral

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial import KDTree
from sklearn.decomposition import PCA

from ptde._compiled.jit import kernel
from ptde.errors import InputError
from ptde.inputs.counts import require_counts
from ptde.inputs.dataset import as_dataset
from ptde.inputs.limits import available_memory
from ptde.inputs.types import Data
from ptde.matrix.sources import in_memory


def knn_smooth(
    data: Data,
    k: int,
    *,
    layer: str | None = None,
    use_raw: bool = False,
    n_components: int = 10,
    dither: float = 0.03,
    seed: int = 0,
) -> np.ndarray | pd.DataFrame:
    """Sum each cell's raw counts with those of its nearest cells, `k` cells in all.

    Use the result for plots or as the input of pseudotime inference. Do not test it: smoothed
    cells share counts, so flat genes come out as significant.

    Parameters
    ----------
    data
        An AnnData, a DataFrame or a cells x genes matrix of raw counts.
    k
        Cells to pool, the cell itself included.
    layer, use_raw
        Where an AnnData holds its counts, if not in X.
    n_components
        Principal components in which neighbours are sought.
    dither
        Width of the uniform noise added to each component, as a share of its range. It keeps
        small groups of cells from choosing only each other.
    seed
        Seeds the PCA and the dither.

    Returns
    -------
    Dense float32 sums, cells x genes: a DataFrame if `data` is one, and an array otherwise.

    Examples
    --------
    >>> import numpy as np, ptde
    >>> counts = np.random.default_rng(0).poisson(2.0, (100, 50))
    >>> smoothed = ptde.knn_smooth(counts, 4)
    >>> smoothed.shape, round(float(smoothed.mean() / counts.mean()))
    ((100, 50), 4)
    """
    dataset = as_dataset(data, layer, use_raw)
    _check_options(dataset.matrix.shape, k, n_components, dither)
    counts = sparse.csr_matrix(in_memory(dataset.matrix), dtype=np.float32)
    require_counts(counts, "kNN-smoothing", dataset.adata)
    totals = np.asarray(counts.sum(axis=1)).ravel()
    if not totals.all():
        raise InputError(
            f"{(totals == 0).sum()} cells have no counts and so no neighbours; remove them. "
            f"The first is {dataset.cells[totals.argmin()]!r}"
        )

    rng = np.random.default_rng(seed)
    pooled = np.empty(counts.shape, dtype=np.float32)  # the one dense matrix, reused throughout
    neighbours = np.arange(len(pooled))[:, None]
    for step in range(1, math.ceil(math.log2(k)) + 1):
        _pool(counts.data, counts.indices, counts.indptr, neighbours, pooled)
        pooled_totals = totals[neighbours].sum(axis=1)
        _freeman_tukey(pooled, np.median(pooled_totals) / pooled_totals)
        pca = PCA(n_components, svd_solver="randomized", copy=False, random_state=seed)
        scores = pca.fit_transform(pooled).astype(float)
        if dither:
            scores += (rng.random(scores.shape) - 0.5) * dither * np.ptp(scores, axis=0)
            neighbours = _nearest(scores, min(2**step, k))[1]
        else:
            neighbours = _nearest_with_ties(scores, min(2**step, k), neighbours)
    _pool(counts.data, counts.indices, counts.indptr, neighbours, pooled)
    if isinstance(data, pd.DataFrame):
        return pd.DataFrame(pooled, index=data.index, columns=data.columns, copy=False)
    return pooled


def _check_options(shape: tuple[int, int], k: int, n_components: int, dither: float) -> None:
    n_cells, n_genes = shape
    if not (isinstance(k, Integral) and 1 <= k <= n_cells):
        raise InputError(f"k must be a whole number from 1 to the {n_cells} cells, not {k!r}")
    if not (isinstance(n_components, Integral) and 1 <= n_components <= min(shape)):
        raise InputError(
            f"n_components must be a whole number from 1 to {min(shape)} for {n_cells} cells and "
            f"{n_genes} genes, not {n_components!r}"
        )
    if not 0 <= dither < math.inf:
        raise InputError(f"dither must be zero or positive, not {dither!r}")
    needed, free = n_cells * (4 * n_genes + 24 * int(k)), available_memory()
    if needed > free:
        raise InputError(
            f"smoothing {n_cells} cells x {n_genes} genes needs {needed / 1e9:.1f} GB, as the "
            f"result is dense, and {free / 1e9:.1f} GB is free; smooth fewer genes"
        )


def _nearest(scores: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Distances to, and positions of, each cell's k nearest cells."""
    tree = KDTree(scores, leafsize=32)
    # Asking in the tree's own order keeps the nodes that it visits in the cache.
    distances, cells = tree.query(scores[tree.indices], k)
    restore = np.argsort(tree.indices)
    return distances[restore], cells[restore]


def _nearest_with_ties(scores: np.ndarray, k: int, previous: np.ndarray) -> np.ndarray:
    """The k nearest cells, where cells that pooled the same cells last round coincide.

    Such cells get exactly the same scores, and the earlier one wins, so rounding decides nothing.
    """
    _, first, group = np.unique(np.sort(previous), axis=0, return_index=True, return_inverse=True)
    n_candidates = min(k + previous.shape[1], len(scores))
    distances, cells = _nearest(scores[first[group.ravel()]], n_candidates)
    return np.take_along_axis(cells, np.lexsort((cells, distances))[:, :k], axis=1)


@kernel
def _pool(
    values: np.ndarray,
    genes: np.ndarray,
    starts: np.ndarray,
    neighbours: np.ndarray,
    pooled: np.ndarray,
) -> None:
    for cell in range(len(pooled)):
        row = pooled[cell]
        row[:] = 0
        for other in neighbours[cell]:
            for entry in range(starts[other], starts[other + 1]):
                row[genes[entry]] += values[entry]


@kernel
def _freeman_tukey(pooled: np.ndarray, scale: np.ndarray) -> None:
    """Scale each cell and even out Poisson noise, in place."""
    for cell in range(len(pooled)):
        row = pooled[cell]
        for gene in range(len(row)):
            value = row[gene] * scale[cell]
            row[gene] = np.sqrt(value) + np.sqrt(value + np.float32(1))
