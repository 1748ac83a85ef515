"""Run the test over a matrix, a block of genes at a time, in threads and in bounded memory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ptde.core.blocks import Block, find_cuts, gather_columns, gather_rows
from ptde.core.design import Design
from ptde.core.genes import COLUMNS, measure_genes
from ptde.core.jit import Floats, Ints, Longs
from ptde.core.matrix import SLAB_ENTRIES, Matrix, split_evenly
from ptde.core.ranks import rank_values
from ptde.core.slab import AS_COUNTS, Decoding, Slab
from ptde.core.survey import Survey
from ptde.core.workers import Workers

_BUFFER_BYTES = 120 * 10**6  # for all threads' blocks, beyond a fifth of the matrix
_ENTRIES_PER_ROW = 160  # in a block; visiting a row costs as much as dozens of entries
_SMALL_BLOCK, _LARGE_BLOCK = 2**19, 2**24


class Measurements(NamedTuple):
    design: Design
    results: Floats  # genes x COLUMNS
    trends: Floats  # genes x time bins


@dataclass(frozen=True)
class Values:
    """How to read the values that are tested."""

    decoding: Decoding
    log_factor: float = 0.0  # if not 0, trends are means of expm1(value * log_factor)


class _Plan(NamedTuple):
    is_counts: bool
    rows: Longs  # of each gene in the results, or -1
    offsets: Longs  # of the wanted genes' non-zeros
    ranges: list[tuple[int, int]]  # of the genes in each block
    cuts: dict[int, Ints]  # for each gene at which a range starts or ends, its place in every row


class _Buffers:
    """One thread's arrays, kept from block to block because fresh pages are slow."""

    def __init__(self, size: int, is_counts: bool) -> None:
        other = 0 if is_counts else size
        self.entries, self.values = np.empty(size, np.int64), np.empty(other)
        self.levels, self.keys = np.empty(other, np.int32), np.empty(other, np.int64)


def measure(
    matrix: Matrix,
    found: Survey,
    values: Values,
    genes: np.ndarray,
    designs: Sequence[Callable[[], Design]],
    min_cells: int,
    workers: Workers,
) -> list[Measurements]:
    """Test the genes at the given, distinct positions under each design.

    A design takes one thread to build, so the others index the matrix meanwhile.
    """
    is_counts = found.is_counts or values.decoding.mode == AS_COUNTS
    rows = np.full(matrix.shape[1], -1)
    rows[genes] = np.arange(len(genes))
    offsets = np.append(0, np.cumsum(np.where(rows >= 0, found.detected, 0)))
    ranges = _plan_blocks(matrix, offsets, rows >= 0, is_counts, workers.count)
    edges = np.unique(ranges)
    cuts = np.empty((len(edges), matrix.shape[0] if matrix.lines_are_cells else 0), np.int32)

    def index(load: Callable[[], Slab]) -> None:
        find_cuts(load(), edges, cuts)

    parts = matrix.parts(workers.count) if matrix.lines_are_cells else []
    built: list[Any] = workers.call("Indexing", [*designs, *(partial(index, p) for p in parts)])
    plan = _Plan(is_counts, rows, offsets, ranges, dict(zip(edges.tolist(), cuts, strict=True)))
    return [
        _test_blocks(matrix, values, plan, design, min_cells, workers)
        for design in built[: len(designs)]
    ]


def _test_blocks(
    matrix: Matrix, values: Values, plan: _Plan, design: Design, min_cells: int, workers: Workers
) -> Measurements:
    is_counts, rows, offsets, ranges, cuts = plan
    n_cells, n_genes = matrix.shape[0], rows.max() + 1
    results = np.full((n_genes, len(COLUMNS)), np.nan)
    trends = np.empty((n_genes, len(design.grid.times)))
    if matrix.lines_are_cells:
        all_cells = matrix.load(0, n_cells)
    else:
        position_of_cell = np.full(n_cells, -1, np.int32)
        position_of_cell[design.cells] = np.arange(len(design.cells))

    def work(gene_range: tuple[int, int], buffers: _Buffers) -> None:
        first, last = gene_range
        starts = np.where(rows[first:last] >= 0, offsets[first:last] - offsets[first], -1)
        block = Block(starts, starts.copy(), buffers.entries, buffers.values)
        if matrix.lines_are_cells:
            gather_rows(
                all_cells, values.decoding, design.cells, first, cuts[first], cuts[last], block
            )
        else:
            gather_columns(matrix.load(first, last), values.decoding, position_of_cell, block)
        zero_levels = buffers.levels
        if not is_counts:
            zero_levels = rank_values(
                block.values, starts, block.ends, buffers.levels, buffers.keys
            )
        if values.log_factor:
            used = block.values[: offsets[last] - offsets[first]]
            with np.errstate(all="ignore"):  # the gaps between genes hold anything
                np.expm1(np.multiply(used, values.log_factor, out=used), out=used)
        measure_genes(
            block, buffers.levels, zero_levels, design, min_cells, rows[first:last], results, trends
        )

    largest = max(offsets[last] - offsets[first] for first, last in ranges) + 1
    workers.run("Testing", ranges, lambda: _Buffers(largest, is_counts), work)
    return Measurements(design, results, trends)


def _plan_blocks(
    matrix: Matrix, offsets: Longs, wanted: np.ndarray, is_counts: bool, n_threads: int
) -> list[tuple[int, int]]:
    """Ranges of genes that start and end with a wanted one."""
    bytes_per_entry = 8 if is_counts else 28
    affordable = (_BUFFER_BYTES + matrix.bytes_in_memory // 5) // (n_threads * bytes_per_entry)
    if matrix.lines_are_cells:
        # Small blocks stay in the cache; large ones spread the cost of visiting each row.
        size = min(
            max(_ENTRIES_PER_ROW * matrix.shape[0], _SMALL_BLOCK),
            _LARGE_BLOCK * 8 // bytes_per_entry,
        )
    elif matrix.bytes_in_memory:
        size = _SMALL_BLOCK
    else:
        size, offsets = SLAB_ENTRIES, matrix.offsets  # a block's unwanted genes are read too
    ranges = []
    for first, last in split_evenly(offsets, min(size, affordable), n_threads):
        if len(inside := np.flatnonzero(wanted[first:last])):
            ranges.append((first + int(inside[0]), first + int(inside[-1]) + 1))
    return ranges
