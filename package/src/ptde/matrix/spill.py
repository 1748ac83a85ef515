"""Read a matrix once, in bounded memory, into tiles in temporary files.

A tile is a range of the source's lines, stored by gene and in the narrowest types. Sums take one
tile at a time, whose cells fit the cache. The test takes its genes' stretch of every tile.
"""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ptde._compiled.jit import Ints, Longs, at, kernel
from ptde._compiled.workers import Workers
from ptde.matrix import scratch
from ptde.matrix.layout import Matrix, split_evenly
from ptde.matrix.scratch import ScratchFile, StoredArray
from ptde.matrix.slab import Slab, compressed_slab, readable_type

_TILE_ENTRIES = 2**22
_TILE_LINES = 2**16  # so that a row's place in its tile fits two bytes


class _Tile(NamedTuple):
    first_cell: int
    offsets: Ints  # of each of the matrix's genes
    cells: StoredArray
    values: StoredArray


def spill(
    read_lines: Callable[[int, int], Any],
    offsets: Longs,
    shape: tuple[int, int],
    lines_are_cells: bool,
    cleanup: ExitStack,
    workers: Workers,
) -> Matrix:
    """`read_lines` gives a range of rows or columns, in any format. `offsets` bounds entries."""
    tiles: list[_Tile] = []
    written: list[tuple[int, int]] = []  # bytes, and the entries that they stand for

    def add_tile(lines: tuple[int, int], file: ScratchFile) -> None:
        size, entries = np.sum([(0, 0), *written], axis=0)
        if size > scratch.KEPT_IN_MEMORY:  # by now the bytes that an entry takes are known
            scratch.check_room(size * (offsets[-1] / entries - 1))
        columns = _canonical_columns(read_lines(*lines))
        cells = columns.indices.astype(np.uint16 if lines_are_cells else np.int32, copy=False)
        values, gene_offsets = _narrowed(columns.data), columns.indptr.astype(np.int32)
        if not lines_are_cells:
            gene_offsets = np.pad(gene_offsets, (lines[0], shape[1] - lines[1]), "edge")
        first_cell = lines[0] if lines_are_cells else 0
        tiles.append(_Tile(first_cell, gene_offsets, file.store(cells), file.store(values)))
        written.append((cells.nbytes + values.nbytes, offsets[lines[1]] - offsets[lines[0]]))

    ranges = [
        (first, min(first + _TILE_LINES, stop))
        for start, stop in split_evenly(offsets, max(_TILE_ENTRIES, int(offsets[-1]) // 256))
        for first in range(start, stop, _TILE_LINES)
    ]
    workers.run("Reading", ranges, lambda: ScratchFile(cleanup, workers.count), add_tile)
    gene_offsets: Any = np.sum([tile.offsets for tile in tiles], axis=0, dtype=np.int64)
    return Matrix(
        shape,
        False,
        gene_offsets,
        partial(_load_genes, tiles, gene_offsets, shape[0]),
        tiles=[partial(_load_tile, tile, shape[0]) for tile in tiles],
    )


def _canonical_columns(part: Any) -> Any:
    """As CSC with sorted indices and no duplicates."""
    part = part.astype(readable_type(part.dtype), copy=False)
    # A slice of a CSC matrix may share its memory, which must not be sorted in place.
    columns = sparse.csc_matrix(part, copy=getattr(part, "format", None) == "csc")
    columns.sum_duplicates()
    return columns


def _narrowed(values: np.ndarray) -> np.ndarray:
    """Counts mostly fit one or two bytes."""
    with np.errstate(invalid="ignore"):
        narrow = values.astype(np.uint8 if values.max(initial=0) < 256 else np.uint16)
    return narrow if np.array_equal(narrow, values) else values


def _load_tile(tile: _Tile, n_cells: int) -> Slab:
    cells, values = (array.read(0, int(tile.offsets[-1])) for array in (tile.cells, tile.values))
    slab = compressed_slab(tile.offsets, cells, values, n_cells, False)
    return slab._replace(first_index=tile.first_cell)


def _load_genes(
    tiles: list[_Tile], gene_offsets: Longs, n_cells: int, first: int, last: int
) -> Slab:
    offsets = gene_offsets[first : last + 1] - gene_offsets[first]
    dtype = np.result_type(*{tile.values.dtype for tile in tiles})
    cells, values = np.empty(offsets[-1], np.int32), np.empty(offsets[-1], dtype)
    cursor = offsets[:-1].copy()
    for tile in tiles:
        start, stop = int(tile.offsets[first]), int(tile.offsets[last])
        if start < stop:
            _interleave(
                tile.offsets[first : last + 1],
                tile.first_cell,
                tile.cells.read(start, stop).astype(np.int32),
                tile.values.read(start, stop).astype(dtype).view(np.uint8),
                cursor,
                cells,
                values.view(np.uint8),
                dtype.itemsize,
            )
    return compressed_slab(offsets, cells, values, n_cells, False)._replace(first_line=first)


@kernel
def _interleave(
    offsets: Ints,
    first_cell: int,
    tile_cells: Ints,
    tile_values: np.ndarray,
    cursor: Longs,
    cells: Ints,
    values: np.ndarray,
    value_size: int,
) -> None:
    for gene in range(len(cursor)):
        source, count, target = (
            offsets[gene] - offsets[0],
            offsets[gene + 1] - offsets[gene],
            cursor[gene],
        )
        for k in range(count):
            cells[at(target + k)] = first_cell + tile_cells[at(source + k)]
        for k in range(count * value_size):
            values[at(target * value_size + k)] = tile_values[at(source * value_size + k)]
        cursor[gene] += count
