"""Run statistics over a matrix, a block of genes at a time, in threads and in bounded memory."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ptde._compiled.jit import Longs
from ptde._compiled.packs import WIDTH
from ptde._compiled.workers import Workers
from ptde.design.order import CellOrder
from ptde.matrix.blocks import Block, room_for
from ptde.matrix.gathering import find_cuts, gather_columns, gather_rows, sort_by_position
from ptde.matrix.layout import Matrix, split_evenly
from ptde.matrix.slab import AS_COUNTS, Decoding, Slab
from ptde.matrix.survey import Survey

_BUFFER_BYTES = 120 * 10**6  # for all threads' blocks, beyond a fifth of the matrix
_ENTRIES_PER_ROW = 160  # in a block; visiting a row costs as much as dozens of entries
_ENTRIES_PER_TILE = 2**15
_SMALL_BLOCK, _LARGE_BLOCK = 2**19, 2**24
_COUNT_BYTES, _VALUE_BYTES = 8, 28  # that an entry takes in a block and in the statistics

# From a block to a named tuple of arrays, each with a row for each of the block's genes.
Statistic = Callable[[Block], Any]


class Request(NamedTuple):
    """What to measure in one set of cells."""

    order: CellOrder
    statistics: Mapping[str, Statistic]  # they run in turn, and the last may overwrite the block


def measure(
    matrix: Matrix,
    found: Survey,
    decoding: Decoding,
    genes: np.ndarray,
    requests: Sequence[Callable[[], Request]],
    workers: Workers,
) -> list[tuple[Request, dict[str, Any]]]:
    """Answer each request for the genes at the given, distinct positions.

    An answer has each statistic's named tuple, with a row for each of those genes. A request takes
    one thread to build, so the others index the matrix meanwhile.
    """
    is_counts = found.is_counts or decoding.mode == AS_COUNTS
    is_wanted = np.zeros(matrix.shape[1], bool)
    is_wanted[genes] = True
    offsets = np.append(0, np.cumsum(room_for(found.detected) * is_wanted))
    ranges = _plan_blocks(matrix, offsets, is_wanted, is_counts, workers.count)
    largest = max(offsets[last] - offsets[first] for first, last in ranges) + 2 * WIDTH
    # For each gene at which a block starts or ends, its place in every row.
    edges = np.unique(ranges)
    cuts = np.empty((len(edges), 0 if matrix.rows is None else matrix.shape[0]), np.int32)

    def index(load: Callable[[], Slab]) -> None:
        find_cuts(load(), edges, cuts)

    def new_buffers() -> tuple[np.ndarray, np.ndarray]:
        """One thread's, kept from block to block because fresh pages are slow."""
        return np.empty(largest, np.int64), np.empty(0 if is_counts else largest)

    def answer(request: Request) -> dict[str, Any]:
        cells, by_range = request.order.cells, {}
        if matrix.rows is None:
            position_of_cell = np.full(matrix.shape[0], -1, np.int32)
            position_of_cell[cells] = np.arange(len(cells))

        def work(gene_range: tuple[int, int], buffers: tuple[np.ndarray, np.ndarray]) -> None:
            first, last = gene_range
            wanted = is_wanted[first:last]
            starts = np.where(wanted, offsets[first:last] - offsets[first] + WIDTH, 0)
            block = Block(np.arange(first, last), starts, starts.copy(), *buffers)
            if matrix.rows is not None:
                start, end = np.searchsorted(edges, gene_range)
                gather_rows(matrix.rows, decoding, cells, first, cuts[start], cuts[end], block)
            else:
                for slab in matrix.columns(first, last):
                    gather_columns(slab, decoding, position_of_cell, block)
                sort_by_position(block, len(cells))
            block = block.only(wanted).padded()
            by_range[gene_range] = {name: run(block) for name, run in request.statistics.items()}

        workers.run("Testing", ranges, new_buffers, work)
        rows, names = np.cumsum(is_wanted)[genes] - 1, request.statistics
        return {name: _join([by_range[each][name] for each in ranges], rows) for name in names}

    parts = [] if matrix.rows is None else matrix.parts(workers.count)
    built: list[Any] = workers.call("Indexing", [*requests, *(partial(index, p) for p in parts)])
    return [(request, answer(request)) for request in built[: len(requests)]]


def _join(parts: list[Any], rows: np.ndarray) -> Any:
    """One named tuple from those of all blocks."""
    return type(parts[0])(*(np.concatenate(field)[rows] for field in zip(*parts, strict=True)))


def _plan_blocks(
    matrix: Matrix, offsets: Longs, wanted: np.ndarray, is_counts: bool, n_threads: int
) -> list[tuple[int, int]]:
    """Ranges of genes that start and end with a wanted one."""
    bytes_per_entry = _COUNT_BYTES if is_counts else _VALUE_BYTES
    affordable = (_BUFFER_BYTES + matrix.bytes_in_memory // 5) // (n_threads * bytes_per_entry)
    if matrix.rows is not None:
        # Small blocks stay in the cache; large ones spread the cost of visiting each row.
        size = min(
            max(_ENTRIES_PER_ROW * matrix.shape[0], _SMALL_BLOCK),
            _LARGE_BLOCK * _COUNT_BYTES // bytes_per_entry,
        )
    else:  # each block reads from every tile
        size = max(_ENTRIES_PER_TILE * len(matrix.tiles), _SMALL_BLOCK)
    ranges = []
    for first, last in split_evenly(offsets, min(size, affordable), n_threads):
        if len(inside := np.flatnonzero(wanted[first:last])):
            ranges.append((first + int(inside[0]), first + int(inside[-1]) + 1))
    return ranges
