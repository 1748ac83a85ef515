"""Weighted sums of a matrix over cells and over genes, one pass each.

Weights are rounded to multiples of a power of two. Sums of counts are then exact, and so the same
for any layout, order of cells or number of threads.
"""

import itertools
from dataclasses import replace

import numpy as np

from ptde._compiled.intrinsics import borrowed
from ptde._compiled.jit import Floats, Ints, at, inner, kernel
from ptde._compiled.workers import Workers
from ptde.matrix.layout import Matrix
from ptde.matrix.slab import Decoding, Slab, has_plain_rows, read

_TABLE_ENTRIES = 2**24  # of groups x genes, for all threads together


def _rounded(weights: Floats, bits: int) -> Floats:
    step = 2.0 ** (np.frexp(np.abs(weights).max())[1] - bits)
    return np.rint(weights / step) * step


class Sums:
    """Over some of a matrix's cells. Per-cell arguments and results follow their order."""

    def __init__(
        self, matrix: Matrix, decoding: Decoding, cells: np.ndarray, workers: Workers
    ) -> None:
        self._matrix, self._decoding, self._cells, self._workers = matrix, decoding, cells, workers
        self.n_cells, self.n_genes, self._passes = len(cells), matrix.shape[1], itertools.count(1)

    def moments(self, groups: np.ndarray, n_groups: int) -> tuple[Floats, Floats, Floats]:
        """Groups x genes sums, each gene's sum of squares, and each cell's total."""
        sums, squares, totals = self._by_gene(groups, n_groups, np.ones(len(groups)), True)
        return sums, squares, totals[self._cells]

    def by_gene(self, groups: np.ndarray, n_groups: int, weights: Floats) -> Floats:
        """Groups x genes sums, with a weight for each cell."""
        return self._by_gene(groups, n_groups, _rounded(weights, 16), False)[0]

    def by_cell(self, first: Floats, second: Floats) -> Floats:
        """Two sums for each cell, from two weights for each gene."""
        weights = _rounded(np.column_stack([first, second]), 24)
        (sums,) = self._matrix.sum_over_slabs(
            f"Measuring depth, pass {next(self._passes)}",
            self._workers,
            lambda: (np.zeros((self._matrix.shape[0], 2)),),
            lambda slab, mine: _add_by_cell(slab, self._decoding, weights, *mine),
        )
        return sums.take(self._cells, axis=0).T

    def _by_gene(
        self, groups: np.ndarray, n_groups: int, weights: Floats, moments: bool
    ) -> tuple[Floats, ...]:
        n_cells, n_genes = self._matrix.shape
        all_groups, all_weights = np.full(n_cells, -1, np.int32), np.zeros(n_cells)
        all_groups[self._cells], all_weights[self._cells] = groups, weights
        n_threads = min(self._workers.count, max(_TABLE_ENTRIES // int(n_groups * n_genes), 1))
        return self._matrix.sum_over_slabs(
            f"Measuring depth, pass {next(self._passes)}",
            replace(self._workers, count=n_threads),
            lambda: (
                np.zeros((n_groups, n_genes)),
                np.zeros(n_genes * moments),
                np.zeros(n_cells * moments),
            ),
            lambda slab, mine: _add_by_gene(slab, self._decoding, all_groups, all_weights, *mine),
        )


@inner
def _add_row(
    indices: Ints,
    values: np.ndarray,
    cell: int,
    weight: float,
    sums: Floats,
    squares: Floats,
    totals: Floats,
) -> None:
    if len(squares) == 0:
        for k in range(len(indices)):
            sums[at(indices[k])] += values[k] * weight
        return
    total = 0.0
    for k in range(len(indices)):
        gene, value = at(indices[k]), np.float64(values[k])
        sums[gene] += value
        squares[gene] += value * value
        total += value
    totals[cell] = total


@inner
def _row_sums(indices: Ints, values: np.ndarray, weights: Floats) -> tuple[float, float]:
    first, second = 0.0, 0.0
    for k in range(len(indices)):
        first += values[k] * weights[at(indices[k]), 0]
        second += values[k] * weights[at(indices[k]), 1]
    return first, second


@kernel
def _add_by_gene(
    slab: Slab,
    decoding: Decoding,
    groups: Ints,
    weights: Floats,
    sums: Floats,
    squares: Floats,
    totals: Floats,
) -> None:
    slab, decoding = borrowed(slab), borrowed(decoding)
    indices, values = np.empty(slab.line_length, np.int32), np.empty(slab.line_length)
    for line in range(len(slab.offsets) - 1):
        own = slab.first_line + line
        start, stop = slab.offsets[line], slab.offsets[line + 1]
        if slab.lines_are_cells and groups[own] < 0:
            continue
        if has_plain_rows(slab, decoding):
            _add_row(
                slab.plain_indices[start:stop],
                slab.plain_values[start:stop],
                own,
                weights[own],
                sums[groups[own]],
                squares,
                totals,
            )
            continue
        count = read(slab, decoding, line, start, stop, indices, values)
        if slab.lines_are_cells:
            _add_row(indices[:count], values, own, weights[own], sums[groups[own]], squares, totals)
        else:
            square = 0.0
            for k in range(count):
                cell = at(indices[k])
                if groups[cell] >= 0:
                    sums[at(groups[cell]), at(own)] += values[k] * weights[cell]
                    square += values[k] * values[k]
            if len(squares):
                squares[own] += square
                for k in range(count):
                    totals[at(indices[k])] += values[k]


@kernel
def _add_by_cell(slab: Slab, decoding: Decoding, weights: Floats, sums: Floats) -> None:
    slab, decoding = borrowed(slab), borrowed(decoding)
    indices, values = np.empty(slab.line_length, np.int32), np.empty(slab.line_length)
    for line in range(len(slab.offsets) - 1):
        own = slab.first_line + line
        start, stop = slab.offsets[line], slab.offsets[line + 1]
        if has_plain_rows(slab, decoding):
            sums[own, 0], sums[own, 1] = _row_sums(
                slab.plain_indices[start:stop], slab.plain_values[start:stop], weights
            )
            continue
        count = read(slab, decoding, line, start, stop, indices, values)
        if slab.lines_are_cells:
            sums[own, 0], sums[own, 1] = _row_sums(indices[:count], values, weights)
        else:
            first, second = weights[own, 0], weights[own, 1]
            for k in range(count):
                sums[at(indices[k]), 0] += values[k] * first
                sums[at(indices[k]), 1] += values[k] * second
