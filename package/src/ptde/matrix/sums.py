"""Weighted sums of a matrix over cells and over genes, one pass each.

Weights are rounded to multiples of a power of two. Sums of counts are then exact, and so the same
for any layout, order of cells or number of threads.
"""

import itertools
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ptde._compiled.intrinsics import add_pair, borrowed
from ptde._compiled.jit import Floats, Ints, Longs, at, kernel
from ptde._compiled.packs import WIDTH, lane, pack_of, sum_of, with_lane
from ptde._compiled.words import as_pack, words_at
from ptde._compiled.workers import Workers
from ptde.matrix.layout import Matrix
from ptde.matrix.reading import new_buffers, read_counts
from ptde.matrix.slab import Decoding, Slab, prefetch_entry, start_of_next

_TABLE_ENTRIES = 2**24  # for all threads together
_FEWEST_SUMS = 8  # for a column, whose additions would otherwise wait for each other


def rounded(weights: Floats, bits: int) -> Floats:
    """To so many bits of the largest weight, or of the largest in each column."""
    step = 2.0 ** (np.frexp(np.abs(weights).max(axis=0))[1] - bits)
    return np.rint(weights / step) * step


class Moments(NamedTuple):
    """The table from which composition, samples' curves and comparisons are all fitted."""

    sums: Floats  # bins x genes, or units x bins x genes
    squares: Floats  # bins x genes, each square times its cell's weight
    n_detected: Longs | None  # each gene's cells, which are counted only with units


class _Places(NamedTuple):
    """For every row of the matrix."""

    bins: Ints
    rows: Ints  # in the sums by unit and bin; empty without units
    weights: Floats


class Sums:
    """Over some of a matrix's cells. Per-cell arguments and results follow their order."""

    def __init__(
        self, matrix: Matrix, decoding: Decoding, cells: np.ndarray, workers: Workers
    ) -> None:
        self.matrix, self.decoding, self.cells, self.workers = matrix, decoding, cells, workers
        self.n_cells, self.n_genes, self._passes = len(cells), matrix.shape[1], itertools.count(1)

    def moments(
        self, bins: np.ndarray, weights: Floats | None = None, units: np.ndarray | None = None
    ) -> Moments:
        """In each bin of cells, or in each unit and bin. `weights` must have few bits."""
        matrix, n_cells, n_bins = self.matrix, self.matrix.shape[0], int(bins.max()) + 1
        n_rows = 0 if units is None else (int(units.max()) + 1) * n_bins
        cells, rows = self.cells, bins if units is None else units * n_bins + bins
        if matrix.rows is not None:
            copies, shape = 1, (n_bins, self.n_genes, 2)
            order = rows.astype(np.min_scalar_type(max(n_rows, n_bins))).argsort(kind="stable")
            cells = cells[order]  # so that one bin's sums stay in the cache
        else:
            copies = max(_FEWEST_SUMS // n_bins, 1)
            shape = (self.n_genes, n_bins * copies + 1, 2)
        # The matrix's other cells go to a last place, which is dropped.
        places = _Places(
            np.full(n_cells, n_bins * copies, np.int32),
            np.full(n_cells if n_rows else 0, n_rows, np.int32),
            np.zeros(n_cells),
        )
        places.bins[self.cells] = bins if copies == 1 else bins * copies + self.cells % copies
        places.weights[self.cells] = 1.0 if weights is None else weights
        if n_rows:
            places.rows[self.cells] = rows
        n_threads = _TABLE_ENTRIES // (max(n_rows, 2 * n_bins) * self.n_genes)
        pairs, by_unit = matrix.sum_over_cells(
            f"Summing, pass {next(self._passes)}",
            replace(self.workers, count=min(self.workers.count, max(n_threads, 1))),
            cells,
            lambda: (np.zeros(shape), np.zeros((n_rows + 1, self.n_genes))),
            lambda slab, lines, mine: _add_by_gene(slab, self.decoding, lines, places, *mine),
        )
        if matrix.rows is None:
            pairs = pairs[:, :-1].reshape(-1, n_bins, copies, 2).sum(axis=2).swapaxes(0, 1)
        if units is None:
            return Moments(np.ascontiguousarray(pairs[..., 0]), pairs[..., 1], None)
        sums, n_detected = by_unit[:-1].reshape(-1, n_bins, self.n_genes), pairs[..., 0].sum(axis=0)
        return Moments(sums, np.ascontiguousarray(pairs[..., 1]), n_detected.astype(np.int64))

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
    slab: Slab, decoding: Decoding, lines: Longs, places: _Places, pairs: Floats, by_unit: Floats
) -> None:
    """A pair is a bin's sum and squares. Where units have the sums, it counts cells instead."""
    buffers, has_units = new_buffers(slab), len(places.rows) > 0
    slab, decoding, places = borrowed(slab), borrowed(decoding), borrowed(places)
    pairs, by_unit = borrowed(pairs), borrowed(by_unit)
    for done in range(len(lines)):
        own, upcoming = slab.first_line + lines[done], start_of_next(slab, lines, done)
        indices, counts = read_counts(slab, decoding, lines[done], buffers)
        if not slab.lines_are_cells:
            sums = pairs[own]
            for k in range(len(indices)):
                cell, count = at(indices[k]), np.float64(counts[k])
                square = count * count * places.weights[cell]
                add_pair(sums, 2 * places.bins[cell], count > 0 if has_units else count, square)
                if has_units:
                    by_unit[at(places.rows[cell]), at(own)] += count
            continue
        sums, weight = pairs[places.bins[own]], places.weights[own]
        for first in range(0, len(indices) - WIDTH + 1, WIDTH):
            prefetch_entry(slab, upcoming + first)
            some = as_pack(words_at(counts, first))
            some, squares = some > 0 if has_units else some, some * some * weight
            for k in range(WIDTH):
                add_pair(sums, 2 * indices[at(first + k)], lane(some, k), lane(squares, k))
        for k in range(len(indices) & -WIDTH, len(indices)):
            count = np.float64(counts[at(k)])
            square = count * count * weight
            add_pair(sums, 2 * indices[at(k)], count > 0 if has_units else count, square)
        if has_units:
            row = by_unit[places.rows[own]]
            for k in range(len(indices)):
                row[at(indices[k])] += counts[k]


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
