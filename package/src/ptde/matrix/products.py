"""The matrix times LANES vectors at once, from either side, in one pass each.

As in sums.py, the vectors are rounded so that every sum is exact.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from ptde._compiled.intrinsics import LANES, add_scaled, borrowed, load_lanes, store_lanes
from ptde._compiled.jit import Floats, Ints, Longs, at, inner, kernel
from ptde.matrix.layout import Matrix
from ptde.matrix.slab import Decoding, Slab, has_plain_rows, make_slab, read
from ptde.matrix.sums import Sums, rounded

_BITS = 14
_TABLE_ENTRIES = 2**25  # of the products, for all threads together


def times_gene_vectors(sums: Sums, vectors: Floats) -> Floats:
    """Cells x LANES, from genes x LANES."""
    products = _multiply(sums, _aligned(sums.n_genes, rounded(vectors, _BITS)), by_cell=True)
    return products.take(sums.cells, axis=0)


def times_cell_vectors(sums: Sums, vectors: Floats) -> Floats:
    """Genes x LANES, from cells x LANES."""
    of_all_cells = _aligned(sums.matrix.shape[0])
    of_all_cells[sums.cells] = rounded(vectors, _BITS)
    return _multiply(sums, of_all_cells, by_cell=False)


def _aligned(n_rows: int, values: Floats | None = None) -> Floats:
    """Rows that start on a cache line; one that straddles three is slow."""
    buffer = np.zeros((n_rows + 1) * LANES)
    rows = buffer[-buffer.ctypes.data % 64 // 8 :][: n_rows * LANES].reshape(n_rows, LANES)
    if values is not None:
        rows[:] = values
    return rows


def _multiply(sums: Sums, vectors: Floats, by_cell: bool) -> Floats:
    matrix, is_used = sums.matrix, np.zeros(sums.matrix.shape[0], bool)
    is_used[sums.cells] = True
    n_rows = matrix.shape[not by_cell]
    n_threads = min(sums.workers.count, max(_TABLE_ENTRIES // (n_rows * LANES), 1))
    return matrix.sum_over_slabs(
        "Finding gene programs",
        replace(sums.workers, count=n_threads),
        lambda: (_aligned(n_rows),),
        lambda slab, mine: _add_products(
            slab, sums.decoding, is_used, vectors.ravel(), by_cell, mine[0].ravel()
        ),
    )[0]


@inner
def _add_line(
    indices: Ints, values: np.ndarray, line: int, to_line: bool, vectors: Floats, products: Floats
) -> None:
    if to_line:
        even = load_lanes(products, line * LANES)
        odd = add_scaled(even, even, -1.0)  # a second sum halves the wait for each addition
        for k in range(0, len(indices) - 1, 2):
            even = add_scaled(even, load_lanes(vectors, indices[at(k)] * LANES), values[at(k)])
            k += 1
            odd = add_scaled(odd, load_lanes(vectors, indices[at(k)] * LANES), values[at(k)])
        for k in range(len(indices) & -2, len(indices)):
            odd = add_scaled(odd, load_lanes(vectors, indices[at(k)] * LANES), values[at(k)])
        store_lanes(products, line * LANES, add_scaled(even, odd, 1.0))
    else:
        own = load_lanes(vectors, line * LANES)
        for k in range(len(indices)):
            place = indices[k] * LANES
            store_lanes(products, place, add_scaled(load_lanes(products, place), own, values[k]))


@kernel
def _add_products(
    slab: Slab,
    decoding: Decoding,
    is_used: np.ndarray,
    vectors: Floats,
    by_cell: bool,
    products: Floats,
) -> None:
    slab, decoding = borrowed(slab), borrowed(decoding)
    indices, values = np.empty(slab.line_length, np.int32), np.empty(slab.line_length)
    to_line = by_cell == slab.lines_are_cells
    for line in range(len(slab.offsets) - 1):
        own = slab.first_line + line
        start, stop = slab.offsets[line], slab.offsets[line + 1]
        if slab.lines_are_cells and not is_used[own]:
            continue
        if has_plain_rows(slab, decoding):
            row = slab.plain_indices[start:stop], slab.plain_values[start:stop]
            _add_line(row[0], row[1], own, to_line, vectors, products)
        else:
            count = read(slab, decoding, line, start, stop, indices, values)
            _add_line(indices[:count], values, own, to_line, vectors, products)


def in_memory(sums: Sums, chosen: np.ndarray) -> Sums:
    """The same over a few of the cells, copied out so that many passes cost little."""
    matrix, workers = sums.matrix, sums.workers
    if matrix.lines_are_cells:  # the others' rows are skipped at no cost
        return Sums(matrix, sums.decoding, sums.cells[chosen], workers)
    rows = np.full(matrix.shape[0], -1, np.int32)
    rows[sums.cells[chosen]] = np.arange(len(chosen))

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
    return Sums(
        Matrix.viewing(make_slab(sample, True)), Decoding(), np.arange(len(chosen)), workers
    )


@kernel
def _copy_cells(
    slab: Slab, decoding: Decoding, rows: Ints, ends: Longs, cells: Ints, counts: np.ndarray
) -> int:
    indices, values = np.empty(slab.line_length, np.int32), np.empty(slab.line_length)
    kept = 0
    for line in range(len(slab.offsets) - 1):
        start, stop = slab.offsets[line], slab.offsets[line + 1]
        for k in range(read(slab, decoding, line, start, stop, indices, values)):
            row = rows[at(indices[k])]
            cells[at(kept)], counts[at(kept)] = row, values[k]
            kept += row >= 0
        ends[slab.first_line + line + 1] = kept
    return kept
