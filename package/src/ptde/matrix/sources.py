"""Open any matrix that users bring, by the cheapest route that leaves it unchanged."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import numpy as np
from anndata.abc import CSCDataset, CSRDataset
from scipy import sparse

from ptde._compiled.workers import Workers
from ptde.errors import reading
from ptde.matrix.layout import Matrix
from ptde.matrix.slab import VALUE_TYPES, Slab, make_slab, readable_type
from ptde.matrix.spill import spill
from ptde.matrix.structure import check_offsets, check_structure
from ptde.matrix.survey import Survey, survey

LOADED_WHOLE = 600 * 10**6  # bytes; a larger matrix on disk is streamed


@contextmanager
def open_matrix(source: Any, workers: Workers) -> Iterator[tuple[Matrix, Survey]]:
    source = in_memory_if_small(source)
    matrix = _view(source)
    found = None if matrix is None else survey(matrix, workers)
    with ExitStack() as cleanup:
        if matrix is None or found is None or found.is_disordered:
            matrix, found = _streamed(source, cleanup, workers)
        yield matrix, found


def in_memory_if_small(source: Any) -> Any:
    if sparse.issparse(source):
        return source if source.format in ("csr", "csc") else _sound(source).tocsr()
    if isinstance(source, np.ndarray):
        return np.asarray(source)
    size = np.dtype(source.dtype).itemsize
    if isinstance(source, CSRDataset | CSCDataset):
        _stored_offsets(source)
        with reading("the matrix"):
            size = source.group["data"].shape[0] * (size + source.group["indices"].dtype.itemsize)
            return source.to_memory() if size <= LOADED_WHOLE else source
    if source.shape[0] * source.shape[1] * size > LOADED_WHOLE:
        return source
    return in_memory_if_small(in_memory(source))


def in_memory(source: Any) -> Any:
    """The matrix itself, or its contents if it is on disk. Sparse storage is checked."""
    if sparse.issparse(source):
        return _sound(source)
    return source if isinstance(source, np.ndarray) else first_lines(source, None)


def first_lines(source: Any, count: int | None) -> Any:
    """The first columns of a CSC matrix, or rows of any other, in memory."""
    if isinstance(source, CSRDataset | CSCDataset):
        _stored_offsets(source)
    elif sparse.issparse(source):
        source = in_memory_if_small(_sound(source))
    return _lines(source, 0, count)


def _sound(source: Any) -> Any:
    """A sparse matrix that SciPy can safely work on."""
    check_structure(source)
    if source.format in ("csr", "csc") and not _has_usual_indices(source):
        arrays = (source.data, source.indices.astype(np.int64), source.indptr.astype(np.int64))
        return type(source)(arrays, shape=source.shape)
    return source


def _has_usual_indices(source: Any) -> bool:
    return source.indices.dtype == source.indptr.dtype in (np.int32, np.int64)


def _stored_offsets(source: Any) -> np.ndarray:
    with reading("the matrix"):
        offsets, group = source.group["indptr"][:], source.group
        n_lines = source.shape[source.format == "csc"]
        check_offsets(offsets, n_lines, group["indices"], group["data"])
    return offsets


def computed(part: Any) -> Any:
    """The contents of a dask array, as from `read_lazy`. Any other matrix as it is."""
    return part.compute() if hasattr(part, "compute") else part


def _is_by_gene(source: Any) -> bool:
    """Whether it is stored as CSC. A dask array's `_meta` is an example of its chunks."""
    return getattr(getattr(source, "_meta", source), "format", None) == "csc"


def _lines(source: Any, first: int, last: int | None) -> Any:
    with reading("the matrix"):
        lines = computed(source[:, first:last] if _is_by_gene(source) else source[first:last])
        return _sound(lines) if sparse.issparse(lines) else np.asarray(lines)


def _view(source: Any) -> Matrix | None:
    if source.dtype not in VALUE_TYPES:
        return None
    if sparse.issparse(source):
        if not _has_usual_indices(source):
            return None
        # The survey checks 32-bit indices as it goes. Wider ones would first be cut down to that.
        check_structure(source, indices=source.indices.itemsize > 4)
        return Matrix.viewing(make_slab(source, source.format == "csr"))
    if isinstance(source, np.ndarray) and source.flags.forc:
        by_cell = not source.flags.f_contiguous
        return Matrix.viewing(make_slab(source if by_cell else source.T, by_cell))
    return None


def _streamed(source: Any, cleanup: ExitStack, workers: Workers) -> tuple[Matrix, Survey]:
    n_cells, n_genes = source.shape
    if sparse.issparse(source):
        source = _sound(source)
        offsets = source.indptr.astype(np.int64)
    elif isinstance(source, CSRDataset | CSCDataset):
        offsets = _stored_offsets(source).astype(np.int64)
    else:
        n_lines, length = (n_genes, n_cells) if _is_by_gene(source) else (n_cells, n_genes)
        offsets = np.arange(n_lines + 1, dtype=np.int64) * length
    return spill(partial(_part, source, offsets), offsets, (n_cells, n_genes), cleanup, workers)


def _part(source: Any, offsets: np.ndarray, first: int, last: int) -> tuple[Slab, Survey]:
    """Some lines with sorted indices and no duplicates, and their share of the survey."""
    by_cell = not _is_by_gene(source)
    if isinstance(source, CSRDataset | CSCDataset):  # anndata's slices take several times as long
        kind = sparse.csr_matrix if by_cell else sparse.csc_matrix
        part = kind((last - first, source.shape[1]) if by_cell else (source.shape[0], last - first))
        entries = slice(offsets[first], offsets[last])
        with reading("the matrix"):
            part.data, part.indices = (
                source.group["data"][entries],
                source.group["indices"][entries],
            )
        if not (part.indices.dtype == np.int32 and entries.stop - entries.start < 2**31):
            part.indices = part.indices.astype(np.int64)
        part.indptr = (offsets[first : last + 1] - offsets[first]).astype(part.indices.dtype)
    else:
        part = _lines(source, first, last)
    if sparse.issparse(part):
        part = part.asformat("csr" if by_cell else "csc")
        check_structure(part, indices=part.indices.itemsize > 4)
        part.data = part.data.astype(readable_type(part.dtype), copy=False)
    else:
        part = np.ascontiguousarray(part, readable_type(part.dtype))

    def surveyed(lines: Any) -> tuple[Slab, Survey]:
        slab = make_slab(lines, by_cell)._replace(first_line=first)
        return slab, survey(Matrix(source.shape, slab), Workers())

    slab, found = surveyed(part)
    if not found.is_disordered:
        return slab, found
    part = _sound(part).copy()  # a slice may share its memory, which must not be sorted in place
    part.sum_duplicates()
    return surveyed(part)
