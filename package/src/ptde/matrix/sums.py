"""Weighted sums of a matrix over cells and over genes, one pass each.

Weights are rounded to multiples of a power of two. Sums of counts are then exact, and so the same
for any layout, order of cells or number of threads.
"""

import itertools
from dataclasses import replace

import numpy as np

from ptde._compiled.intrinsics import add_pair, borrowed
from ptde._compiled.jit import Floats, Ints, Longs, at, kernel
from ptde._compiled.packs import WIDTH, lane, pack_of, sum_of, with_lane
from ptde._compiled.words import as_pack, words_at
from ptde._compiled.workers import Workers
from ptde.matrix.layout import Matrix
from ptde.matrix.reading import new_buffers, read_counts
from ptde.matrix.slab import Decoding, Slab, prefetch_entry, start_of_next

_TABLE_ENTRIES = 2**23  # of groups x genes, for all threads together
_FEWEST_SUMS = 8  # for a column, whose additions would otherwise wait for each other


def rounded(weights: Floats, bits: int) -> Floats:
    """To so many bits of the largest weight, or of the largest in each column."""
    step = 2.0 ** (np.frexp(np.abs(weights).max(axis=0))[1] - bits)
    return np.rint(weights / step) * step


class Sums:
    """Over some of a matrix's cells. Per-cell arguments and results follow their order."""

    def __init__(
        self, matrix: Matrix, decoding: Decoding, cells: np.ndarray, workers: Workers
    ) -> None:
        self.matrix, self.decoding, self.cells, self.workers = matrix, decoding, cells, workers
        self.n_cells, self.n_genes, self._passes = len(cells), matrix.shape[1], itertools.count(1)

    def moments(
        self, groups: np.ndarray, n_groups: int, weights: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """Groups x genes sums, and each gene's sum of squares with a weight for each cell."""
        matrix, cells, n_cells = self.matrix, self.cells, self.matrix.shape[0]
        all_weights = np.zeros(n_cells)
        all_weights[cells] = 1.0 if weights is None else rounded(weights, 18)
        if matrix.rows is not None:
            copies, shape = 1, (n_groups, self.n_genes, 2)
            order = groups.astype(np.min_scalar_type(n_groups)).argsort(kind="stable")
            cells = cells[order]  # so that one group's sums stay in the cache
        else:
            copies = max(_FEWEST_SUMS // n_groups, 1)
            shape = (self.n_genes, n_groups * copies + 1, 2)  # the last takes the other cells
        places = np.full(n_cells, n_groups * copies, np.int32)
        places[self.cells] = groups if copies == 1 else groups * copies + self.cells % copies
        n_threads = min(self.workers.count, max(_TABLE_ENTRIES // int(n_groups * self.n_genes), 1))
        (table,) = matrix.sum_over_cells(
            f"Summing, pass {next(self._passes)}",
            replace(self.workers, count=n_threads),
            cells,
            lambda: (np.zeros(shape),),
            lambda slab, lines, mine: _add_by_gene(
                slab, self.decoding, lines, places, all_weights, *mine
            ),
        )
        if matrix.rows is None:
            table = (
                table[:, :-1].reshape(self.n_genes, n_groups, copies, 2).sum(axis=2).swapaxes(0, 1)
            )
        return np.ascontiguousarray(table[..., 0]), table[..., 1].sum(axis=0)

    def by_cell(self, weights: Floats) -> Floats:
        """Each cell's sum, with a weight for each gene."""
        weights = rounded(weights, 24)
        (sums,) = self.matrix.sum_over_cells(
            f"Summing, pass {next(self._passes)}",
            self.workers,
            self.cells,
            lambda: (np.zeros(self.matrix.shape[0]),),
            lambda slab, lines, mine: _add_by_cell(slab, self.decoding, lines, weights, *mine),
        )
        return sums[self.cells]


@kernel
def _add_by_gene(
    slab: Slab, decoding: Decoding, lines: Longs, places: Ints, weights: Floats, table: Floats
) -> None:
    buffers = new_buffers(slab)
    slab, decoding, table = borrowed(slab), borrowed(decoding), borrowed(table)
    for done in range(len(lines)):
        own, upcoming = slab.first_line + lines[done], start_of_next(slab, lines, done)
        indices, counts = read_counts(slab, decoding, lines[done], buffers)
        if not slab.lines_are_cells:
            sums = table[own]
            for k in range(len(indices)):
                cell, count = at(indices[k]), np.float64(counts[k])
                add_pair(sums, 2 * places[cell], count, count * count * weights[cell])
            continue
        sums, weight = table[places[own]], weights[own]
        for first in range(0, len(indices) - WIDTH + 1, WIDTH):
            prefetch_entry(slab, upcoming + first)
            some = as_pack(words_at(counts, first))
            squares = some * some * weight
            for k in range(WIDTH):
                add_pair(sums, 2 * indices[at(first + k)], lane(some, k), lane(squares, k))
        for k in range(len(indices) & -WIDTH, len(indices)):
            count = np.float64(counts[at(k)])
            add_pair(sums, 2 * indices[at(k)], count, count * count * weight)


@kernel
def _add_by_cell(
    slab: Slab, decoding: Decoding, lines: Longs, weights: Floats, sums: Floats
) -> None:
    buffers = new_buffers(slab)
    slab, decoding = borrowed(slab), borrowed(decoding)
    for done in range(len(lines)):
        own, upcoming = slab.first_line + lines[done], start_of_next(slab, lines, done)
        indices, counts = read_counts(slab, decoding, lines[done], buffers)
        if slab.lines_are_cells:
            totals, total = pack_of(0.0), 0.0
            for first in range(0, len(indices) - WIDTH + 1, WIDTH):
                prefetch_entry(slab, upcoming + first)
                of_genes = pack_of(0.0)
                for k in range(WIDTH):
                    of_genes = with_lane(of_genes, k, weights[at(indices[at(first + k)])])
                totals += as_pack(words_at(counts, first)) * of_genes
            for k in range(len(indices) & -WIDTH, len(indices)):
                total += counts[at(k)] * weights[at(indices[at(k)])]
            sums[own] = total + sum_of(totals)
        else:
            weight = weights[own]
            for k in range(len(indices)):
                sums[at(indices[k])] += counts[k] * weight
