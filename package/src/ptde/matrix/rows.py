"""Copy a few cells out of a matrix that is stored by gene, so that many passes cost little."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ptde._compiled.jit import Ints, Longs, at, kernel
from ptde.matrix.reading import keep_chosen, new_buffers, read_counts
from ptde.matrix.slab import Decoding, Slab, compressed_slab
from ptde.matrix.sums import Sums


def copy_rows(sums: Sums, chosen: np.ndarray) -> Slab:
    """These rows of the matrix, decoded and in this order."""
    matrix, workers = sums.matrix, sums.workers
    rows = np.full(matrix.shape[0], -1, np.int32)
    rows[chosen] = np.arange(len(chosen))

    def copy(load: Callable[[], Slab]) -> tuple[Longs, Ints, np.ndarray, Longs]:
        slab = load()
        size = slab.offsets[-1] - slab.offsets[0] + 1
        cells, counts = np.empty(size, np.int32), np.empty(size, np.float32)
        ends = np.zeros(sums.n_genes, np.int64)
        kept = _copy_cells(slab, sums.decoding, rows, ends, cells, counts)
        sizes = np.bincount(cells[:kept], minlength=len(chosen))
        return ends, cells[:kept].copy(), counts[:kept].copy(), sizes

    loads = matrix.parts(workers.count)
    parts = workers.call("Sampling cells", [partial(copy, load) for load in loads])
    offsets = np.append(0, np.cumsum(sum(part[-1] for part in parts)))
    genes, values = np.empty(offsets[-1], np.int32), np.empty(offsets[-1], np.float32)
    cursors = offsets.copy()
    for ends, cells, counts, _ in parts:
        _append_to_rows(ends, cells, counts, cursors, genes, values)
    return compressed_slab(offsets, genes, values, sums.n_genes, True)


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
        ends[slab.first_line + line] = kept
    return kept


@kernel
def _append_to_rows(
    ends: Longs, cells: Ints, counts: np.ndarray, cursors: Longs, genes: Ints, values: np.ndarray
) -> None:
    """`ends` is 0 for the genes of other parts."""
    start = 0
    for gene in range(len(ends)):
        for k in range(start, ends[gene]):
            place = cursors[at(cells[at(k)])]
            genes[at(place)], values[at(place)] = gene, counts[at(k)]
            cursors[at(cells[at(k)])] = place + 1
        start = max(start, ends[gene])
