"""Copy a few cells out of a matrix that is stored by gene, so that many passes cost little."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse

from ptde._compiled.jit import Ints, Longs, at, kernel
from ptde.matrix.reading import keep_chosen, new_buffers, read_counts
from ptde.matrix.slab import Decoding, Slab, make_slab
from ptde.matrix.sums import Sums


def copy_rows(sums: Sums, chosen: np.ndarray) -> Slab:
    """These rows of the matrix, decoded and in this order."""
    matrix, workers = sums.matrix, sums.workers
    rows = np.full(matrix.shape[0], -1, np.int32)
    rows[chosen] = np.arange(len(chosen))

    def copy(load: Callable[[], Slab]) -> sparse.coo_matrix:
        slab = load()
        size = slab.offsets[-1] - slab.offsets[0] + 1
        cells, values = np.empty(size, np.int32), np.empty(size, np.float32)
        ends = np.zeros(sums.n_genes + 1, np.int64)
        count = _copy_cells(slab, sums.decoding, rows, ends, cells, values)
        parts = values[:count].copy(), cells[:count].copy(), np.maximum.accumulate(ends)
        return sparse.csc_matrix(parts, shape=(len(chosen), sums.n_genes)).tocoo()

    loads = matrix.parts(workers.count)
    parts = workers.call("Sampling cells", [partial(copy, load) for load in loads])
    triples = [(part.data, part.row, part.col) for part in parts]
    values, cells, genes = map(np.concatenate, zip(*triples, strict=True))
    sample = sparse.csr_matrix((values, (cells, genes)), shape=(len(chosen), sums.n_genes))
    return make_slab(sample, True)


@kernel
def _copy_cells(
    slab: Slab, decoding: Decoding, rows: Ints, ends: Longs, cells: Ints, counts: np.ndarray
) -> int:
    buffers = new_buffers(slab)
    places, kept = np.empty(len(buffers.indices), np.int32), 0
    for line in range(len(slab.offsets) - 1):
        indices, values = read_counts(slab, decoding, line, buffers)
        for k in range(keep_chosen(indices, rows, places)):
            place = at(places[k])
            cells[at(kept)], counts[at(kept)] = rows[at(indices[place])], values[place]
            kept += 1
        ends[slab.first_line + line + 1] = kept
    return kept
