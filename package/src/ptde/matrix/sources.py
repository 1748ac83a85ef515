"""Open any matrix that users bring, by the cheapest route that leaves it unchanged."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from anndata.abc import CSCDataset, CSRDataset
from scipy import sparse

from ptde._compiled.workers import Workers
from ptde.matrix.layout import Matrix
from ptde.matrix.slab import VALUE_TYPES, make_slab
from ptde.matrix.spill import spill
from ptde.matrix.survey import Survey, survey

LOADED_WHOLE = 600 * 10**6  # bytes; a larger matrix on disk is streamed


@contextmanager
def open_matrix(source: Any, workers: Workers) -> Iterator[tuple[Matrix, Survey]]:
    source = _in_memory_if_small(source)
    matrix = _view(source)
    found = None if matrix is None else survey(matrix, workers)
    with ExitStack() as cleanup:
        if matrix is None or found is None or not found.is_canonical:
            matrix = _streamed(source, cleanup, workers)
            found = survey(matrix, workers)
        yield matrix, found


def _in_memory_if_small(source: Any) -> Any:
    if sparse.issparse(source):
        return source if source.format in ("csr", "csc") else source.tocsr()
    if isinstance(source, np.ndarray):
        return np.asarray(source)
    size = np.dtype(source.dtype).itemsize
    if isinstance(source, CSRDataset | CSCDataset):
        size = source.group["data"].shape[0] * (size + source.group["indices"].dtype.itemsize)
        return source.to_memory() if size <= LOADED_WHOLE else source
    if source.shape[0] * source.shape[1] * size > LOADED_WHOLE:
        return source
    return _in_memory_if_small(in_memory(source))


def in_memory(source: Any) -> Any:
    """The matrix itself, or its contents if it is on disk."""
    is_loaded = sparse.issparse(source) or isinstance(source, np.ndarray)
    return source if is_loaded else _rows(source, 0, source.shape[0])


def _rows(source: Any, first: int, last: int) -> Any:
    rows = source[first:last]
    rows = rows.compute() if hasattr(rows, "compute") else rows  # dask, as from read_lazy
    return rows if sparse.issparse(rows) else np.asarray(rows)


def _view(source: Any) -> Matrix | None:
    if source.dtype not in VALUE_TYPES:
        return None
    if sparse.issparse(source):
        return Matrix.viewing(make_slab(source, source.format == "csr"))
    if isinstance(source, np.ndarray) and source.flags.forc:
        by_cell = not source.flags.f_contiguous
        return Matrix.viewing(make_slab(source if by_cell else source.T, by_cell))
    return None


def _streamed(source: Any, cleanup: ExitStack, workers: Workers) -> Matrix:
    n_cells, n_genes = source.shape
    if sparse.issparse(source):
        offsets = source.indptr.astype(np.int64)
    elif isinstance(source, CSRDataset | CSCDataset):
        offsets = source.group["indptr"][:].astype(np.int64)
    else:
        offsets = np.arange(n_cells + 1, dtype=np.int64) * n_genes
    by_cell = getattr(source, "format", None) != "csc"

    def read_lines(first: int, last: int) -> Any:
        return _rows(source, first, last) if by_cell else source[:, first:last]

    return spill(read_lines, offsets, (n_cells, n_genes), by_cell, cleanup, workers)
