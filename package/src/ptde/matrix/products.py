"""The matrix times LANES vectors at once, from either side, in one pass each."""

from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from ptde._compiled.intrinsics import LANES, borrowed, load_vector, store_vector
from ptde._compiled.jit import Floats, Ints, Longs, at, inner, kernel
from ptde.matrix.layout import Totals
from ptde.matrix.reading import new_buffers, read_counts
from ptde.matrix.rows import copy_rows
from ptde.matrix.slab import Decoding, Slab, prefetch_entry, start_of_next
from ptde.matrix.sums import Sums, rounded

_BITS = 14
_TABLE_ENTRIES = 2**25  # of the products, for all threads together
_CELLS_PER_PART, _MOST_PARTS = 1000, 8
_STRIDE = 8  # entries between prefetches
_LABEL = "Finding gene programs"


class Products:
    """Over all cells of `sums`. As there, the vectors are rounded so that every sum is exact."""

    def __init__(self, sums: Sums) -> None:
        self._sums = sums

    def by_cell(self, vectors: Floats) -> Floats:
        """Cells x LANES, from genes x LANES."""
        of_genes = _aligned(len(vectors), np.float64, rounded(vectors, _BITS))
        return self._multiply(of_genes, by_cell=True).take(self._sums.cells, axis=0)

    def by_gene(self, vectors: Floats) -> Floats:
        """Genes x LANES, from cells x LANES."""
        of_all_cells = _aligned(self._sums.matrix.shape[0], np.float64)
        of_all_cells[self._sums.cells] = rounded(vectors, _BITS)
        return self._multiply(of_all_cells, by_cell=False)

    def _multiply(self, vectors: Floats, by_cell: bool) -> Floats:
        matrix, workers = self._sums.matrix, self._sums.workers
        n_rows, to_lines = matrix.shape[not by_cell], by_cell == (matrix.rows is not None)

        def add(slab: Slab, lines: Longs, mine: Totals) -> None:
            places = lines + slab.first_line
            _add_products(slab, self._sums.decoding, lines, places, to_lines, vectors, mine[0])

        n_threads = min(workers.count, max(_TABLE_ENTRIES // (n_rows * LANES), 1))
        return matrix.sum_over_cells(
            _LABEL,
            replace(workers, count=n_threads),
            self._sums.cells,
            lambda: (_aligned(n_rows, np.float64),),
            add,
        )[0]


class SampleProducts:
    """The same over the `chosen` cells, in single precision, which is twice as fast.

    These sums are not exact, but they are reproducible. They always run over the cells in the order
    given, and in parts that do not depend on the number of threads.
    """

    def __init__(self, sums: Sums, chosen: np.ndarray) -> None:
        self._n_genes, self._workers = sums.n_genes, sums.workers
        slab, decoding = sums.matrix.rows, sums.decoding
        if slab is not None:
            self._rows = sums.cells[chosen].astype(np.int64)
        else:
            slab, decoding = copy_rows(sums, sums.cells[chosen]), Decoding()
            self._rows = np.arange(len(chosen))
        self._add = partial(_add_products, slab, decoding)
        n_parts = min(-(-len(chosen) // _CELLS_PER_PART), _MOST_PARTS)
        self._parts = np.array_split(np.arange(len(chosen)), n_parts)

    def by_cell(self, vectors: Floats) -> Floats:
        products = _aligned(len(self._rows), np.float32)
        self._multiply(True, vectors, [products] * len(self._parts))
        return products.astype(np.float64)

    def by_gene(self, vectors: Floats) -> Floats:
        products = [_aligned(self._n_genes, np.float32) for _ in self._parts]
        self._multiply(False, vectors, products)
        return reduce(np.add, products).astype(np.float64)

    def _multiply(self, by_cell: bool, vectors: Floats, products: list[np.ndarray]) -> None:
        single = _aligned(len(vectors), np.float32, vectors)
        calls = [
            partial(self._add, self._rows[part], part, by_cell, single, own)
            for part, own in zip(self._parts, products, strict=True)
        ]
        self._workers.call(_LABEL, calls)


def _aligned(n_rows: int, dtype: type, values: Floats | None = None) -> np.ndarray:
    """Rows that start on a cache line, which are quicker to load as SIMD vectors."""
    buffer: np.ndarray = np.zeros((n_rows + 1) * LANES, dtype)
    start = -buffer.ctypes.data % 64 // buffer.itemsize
    rows = buffer[start : start + n_rows * LANES].reshape(n_rows, LANES)
    if values is not None:
        rows[:] = values
    return rows


@inner
def _add_line(
    indices: Ints,
    values: np.ndarray,
    place: int,
    to_line: bool,
    vectors: np.ndarray,
    products: np.ndarray,
    slab: Slab,
    upcoming: int,
) -> None:
    """It also prefetches the next line, which starts at entry `upcoming` and may be far away."""
    even = load_vector(products if to_line else vectors, place * LANES)
    odd = even - even  # two sums let consecutive additions overlap
    whole = len(indices) & -_STRIDE
    for first in range(0, whole, _STRIDE):
        prefetch_entry(slab, upcoming + first)
        if to_line:
            for k in range(_STRIDE):
                row = load_vector(vectors, indices[at(first + k)] * LANES)
                even, odd = odd, even + row * values[at(first + k)]
        else:
            for k in range(_STRIDE):
                _add_to(products, indices[at(first + k)] * LANES, even, values[at(first + k)])
    for k in range(whole, len(indices)):
        if to_line:
            odd += load_vector(vectors, indices[at(k)] * LANES) * values[at(k)]
        else:
            _add_to(products, indices[at(k)] * LANES, even, values[at(k)])
    if to_line:
        store_vector(products, place * LANES, even + odd)


@inner
def _add_to(products: np.ndarray, start: int, row: Any, factor: float) -> None:
    store_vector(products, start, load_vector(products, start) + row * factor)


@kernel
def _add_products(
    slab: Slab,
    decoding: Decoding,
    lines: Longs,
    places: Longs,
    to_lines: bool,
    vectors: np.ndarray,
    products: np.ndarray,
) -> None:
    """`places` are the lines' rows: in `products` if the sums go `to_lines`, else in `vectors`."""
    slab, decoding = borrowed(slab), borrowed(decoding)
    buffers = new_buffers(slab)
    for k in range(len(lines)):
        line, upcoming = lines[k], start_of_next(slab, lines, k)
        indices, counts = read_counts(slab, decoding, line, buffers)
        _add_line(indices, counts, places[k], to_lines, vectors, products, slab, upcoming)
