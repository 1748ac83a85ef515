"""Read a matrix once, in bounded memory, into tiles in temporary files.

A tile is a range of the source's lines, stored by gene and in the narrowest types. Sums read one
tile at a time. A block of genes is gathered from its part of every tile.
"""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from ptde._compiled.jit import Ints, Longs
from ptde._compiled.workers import Workers
from ptde.matrix import scratch
from ptde.matrix.gathering import transpose
from ptde.matrix.layout import Matrix, split_evenly
from ptde.matrix.scratch import ScratchFile, StoredArray
from ptde.matrix.slab import VALUE_TYPES, Decoding, Slab, compressed_slab
from ptde.matrix.survey import Survey

_TILE_ENTRIES = 2**22
_TILE_LINES = 2**16  # so that a row's number within its tile fits two bytes


class _Tile(NamedTuple):
    first_cell: int
    n_cells: int
    offsets: Ints  # of each of the matrix's genes
    cells: StoredArray
    values: StoredArray

    def load(self, first_gene: int, last_gene: int) -> Slab:
        offsets = self.offsets[first_gene : last_gene + 1]
        start, stop = int(offsets[0]), int(offsets[-1])
        cells, values = self.cells.read(start, stop), self.values.read(start, stop)
        slab = compressed_slab(offsets - start, cells, values, self.n_cells, False)
        return slab._replace(first_line=first_gene, first_index=self.first_cell)


def spill(
    read_lines: Callable[[int, int], tuple[Slab, Survey]],
    offsets: Longs,
    shape: tuple[int, int],
    cleanup: ExitStack,
    workers: Workers,
) -> tuple[Matrix, Survey]:
    """`read_lines` gives a range of rows or columns, sorted. `offsets` bounds their entries."""
    tiles: dict[tuple[int, int], _Tile] = {}
    written: list[tuple[int, int]] = []  # bytes, and the entries that they stand for
    surveys: list[Survey] = []
    lock = threading.Lock()

    def add_tile(lines: tuple[int, int], file: ScratchFile) -> None:
        size, entries = np.sum([(0, 0), *written], axis=0)
        if size > scratch.KEPT_IN_MEMORY:  # by now the bytes that an entry takes are known
            scratch.check_room(size * (offsets[-1] / entries - 1))
        slab, found = read_lines(*lines)
        if slab.lines_are_cells:
            cell_range = lines[0], lines[1] - lines[0]
            gene_offsets, cells, values = _by_gene(slab, found)
        else:
            cell_range = 0, shape[0]
            gene_offsets = np.pad(slab.offsets, (lines[0], shape[1] - lines[1]), "edge")
            cells = slab.indices.view(f"i{slab.index_size}").astype(np.int32, copy=False)
            values = _narrowed(slab.values.view(VALUE_TYPES[slab.value_type]))
        stored = file.store(cells), file.store(values)
        tiles[lines] = _Tile(*cell_range, gene_offsets.astype(np.int32), *stored)
        written.append((cells.nbytes + values.nbytes, offsets[lines[1]] - offsets[lines[0]]))
        with lock:
            surveys[:] = [surveys[0].plus(found) if surveys else found]

    ranges = [
        (first, min(first + _TILE_LINES, stop))
        for start, stop in split_evenly(offsets, max(_TILE_ENTRIES, int(offsets[-1]) // 256))
        for first in range(start, stop, _TILE_LINES)
    ]
    workers.run("Reading", ranges, lambda: ScratchFile(cleanup, workers.count), add_tile)
    return Matrix(shape, tiles=[tiles[lines].load for lines in ranges]), surveys[0]


def _by_gene(rows: Slab, found: Survey) -> tuple[Longs, np.ndarray, np.ndarray]:
    """The genes' offsets, and their non-zeros' rows and values."""
    offsets = np.append(0, np.cumsum(found.detected))
    decoding = Decoding(drop_zeros=found.stores_zeros)
    is_single = found.is_counts or VALUE_TYPES[rows.value_type] == np.float32
    pieces = transpose(rows._replace(first_line=0), decoding, offsets, is_single)
    narrow = [(cells.astype(np.uint16), _narrowed(values)) for cells, values in pieces]
    cells, values = map(np.concatenate, zip(*narrow, strict=True))
    return offsets, cells, values


def _narrowed(values: np.ndarray) -> np.ndarray:
    """A copy. Counts mostly fit one or two bytes."""
    with np.errstate(invalid="ignore"):
        narrow = values.astype(np.uint8 if values.max(initial=0) < 256 else np.uint16)
    return narrow if np.array_equal(narrow, values) else values.copy()
