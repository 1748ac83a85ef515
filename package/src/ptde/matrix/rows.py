"""Copy a few cells out of a matrix that is stored by gene, so that many passes cost little."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse

from ptde._compiled.jit import Ints, Longs, at, kernel
from ptde.matrix.reading import new_buffers, read_counts
from ptde.matrix.slab import Decoding, Slab, compressed_slab
from ptde.matrix.sums import Sums


def copy_rows(sums: Sums, chosen: np.ndarray) -> Slab:
    """These rows of the matrix, decoded and in this order."""
    matrix, workers = sums.matrix, sums.workers
    rows = np.full(matrix.shape[0], -1, np.int32)
    rows[chosen] = np.arange(len(chosen))

    def copy(load: Callable[[], Slab]) -> sparse.csc_matrix:
        slab = load()
        size = slab.offsets[-1] - slab.offsets[0] + 1
        cells, counts = np.empty(size, np.int32), np.empty(size, np.float32)
        offsets = np.zeros_like(slab.offsets)
        _copy_cells(slab, sums.decoding, rows, offsets, cells, counts)
        arrays = counts[: offsets[-1]].copy(), cells[: offsets[-1]].copy(), offsets
        return sparse.csc_matrix(arrays, (len(chosen), len(offsets) - 1))

    calls = [partial(copy, load) for load in matrix.parts(workers.count)]
    by_cell = sparse.hstack(workers.call("Sampling cells", calls), "csc").tocsr()
    if matrix.tiles:  # each has a column for every gene
        by_cell.indices %= sums.n_genes
    return compressed_slab(by_cell.indptr, by_cell.indices, by_cell.data, sums.n_genes, True)


@kernel
def _copy_cells(
    slab: Slab, decoding: Decoding, rows: Ints, offsets: Longs, cells: Ints, counts: np.ndarray
) -> None:
    buffers, kept = new_buffers(slab), 0
    for line in range(len(slab.offsets) - 1):
        indices, values = read_counts(slab, decoding, line, buffers)
        for k in range(len(indices)):
            row = rows[at(indices[k])]
            cells[at(kept)], counts[at(kept)] = row, values[k]
            kept += row >= 0  # without a branch, which would often be mispredicted
        offsets[line + 1] = kept
