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
    ) -> tuple[Floats, ...]:
        """Groups x genes sums, and each gene's sum of squares with a weight for each cell."""
        weights = np.ones(len(groups)) if weights is None else rounded(weights, 18)
        return self._by_gene(groups, n_groups, weights, True)

    def by_gene(self, groups: np.ndarray, n_groups: int, weights: Floats) -> Floats:
        """Groups x genes sums, with a weight for each cell."""
        return self._by_gene(groups, n_groups, rounded(weights, 16), False)[0]

    def by_cell(self, weights: Floats) -> Floats:
        """Each cell's sum, with a weight for each gene."""
        weights = rounded(weights, 24)
        (sums,) = self.matrix.sum_over_slabs(
            f"Summing, pass {next(self._passes)}",
            self.workers,
            lambda: (np.zeros(self.matrix.shape[0]),),
            lambda slab, mine: _add_by_cell(slab, self.decoding, weights, *mine),
        )
        return sums[self.cells]

    def _by_gene(
        self, groups: np.ndarray, n_groups: int, weights: Floats, moments: bool
    ) -> tuple[Floats, ...]:
        n_cells, n_genes = self.matrix.shape
        all_groups, all_weights = np.full(n_cells, -1, np.int32), np.zeros(n_cells)
        all_groups[self.cells], all_weights[self.cells] = groups, weights
        n_threads = min(self.workers.count, max(_TABLE_ENTRIES // int(n_groups * n_genes), 1))
        return self.matrix.sum_over_slabs(
            f"Summing, pass {next(self._passes)}",
            replace(self.workers, count=n_threads),
            lambda: (np.zeros((n_groups, n_genes)), np.zeros(n_genes * moments)),
            lambda slab, mine: _add_by_gene(slab, self.decoding, all_groups, all_weights, *mine),
        )


@inner
def _add_row(
    indices: Ints,
    values: np.ndarray,
    weight: float,
    sums: Floats,
    squares: Floats,
) -> None:
    if len(squares) == 0:
        for k in range(len(indices)):
            sums[at(indices[k])] += values[k] * weight
        return
    for k in range(len(indices)):
        gene, value = at(indices[k]), np.float64(values[k])
        sums[gene] += value
        squares[gene] += value * value * weight


@inner
def _row_sum(indices: Ints, values: np.ndarray, weights: Floats) -> float:
    total = 0.0
    for k in range(len(indices)):
        total += values[k] * weights[at(indices[k])]
    return total


@kernel
def _add_by_gene(
    slab: Slab,
    decoding: Decoding,
    groups: Ints,
    weights: Floats,
    sums: Floats,
    squares: Floats,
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
                weights[own],
                sums[groups[own]],
                squares,
            )
            continue
        count = read(slab, decoding, line, start, stop, indices, values)
        if slab.lines_are_cells:
            _add_row(indices[:count], values, weights[own], sums[groups[own]], squares)
        else:
            square = 0.0
            for k in range(count):
                cell = at(indices[k])
                if groups[cell] >= 0:
                    sums[at(groups[cell]), at(own)] += values[k] * (
                        1.0 if len(squares) else weights[cell]
                    )
                    square += values[k] * values[k] * weights[cell]
            if len(squares):
                squares[own] += square


@kernel
def _add_by_cell(slab: Slab, decoding: Decoding, weights: Floats, sums: Floats) -> None:
    slab, decoding = borrowed(slab), borrowed(decoding)
    indices, values = np.empty(slab.line_length, np.int32), np.empty(slab.line_length)
    for line in range(len(slab.offsets) - 1):
        own = slab.first_line + line
        start, stop = slab.offsets[line], slab.offsets[line + 1]
        if has_plain_rows(slab, decoding):
            sums[own] = _row_sum(
                slab.plain_indices[start:stop], slab.plain_values[start:stop], weights
            )
            continue
        count = read(slab, decoding, line, start, stop, indices, values)
        if slab.lines_are_cells:
            sums[own] = _row_sum(indices[:count], values, weights)
        else:
            for k in range(count):
                sums[at(indices[k])] += values[k] * weights[own]
