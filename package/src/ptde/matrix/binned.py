"""One pass that reduces a matrix to sums in each unit and bin of time."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ptde._compiled.intrinsics import add_pair, borrowed
from ptde._compiled.jit import Floats, Ints, Longs, at, inner, kernel
from ptde._compiled.workers import Workers
from ptde.matrix.layout import Matrix
from ptde.matrix.reading import new_buffers, read_counts
from ptde.matrix.slab import Decoding, Slab

_TABLE_ENTRIES = 2**24  # for all threads together


class BinnedSums(NamedTuple):
    sums: Floats  # units x bins x genes
    squares: Floats  # bins x genes, each square times its cell's weight
    detected: Floats  # the number of cells, for each gene


def binned_sums(
    matrix: Matrix,
    decoding: Decoding,
    cells: np.ndarray,
    units: np.ndarray,
    bins: np.ndarray,
    weights: Floats,
    workers: Workers,
) -> BinnedSums:
    """`units`, `bins` and `weights` follow `cells`. Sums are exact if `weights` have few bits."""
    n_cells, n_genes = matrix.shape
    n_units, n_bins = int(units.max()) + 1, int(bins.max()) + 1
    places, all_weights = np.full((n_cells, 2), -1, np.int32), np.zeros(n_cells)
    places[cells, 0], places[cells, 1], all_weights[cells] = units * n_bins + bins, bins, weights
    n_threads = min(workers.count, max(_TABLE_ENTRIES // (n_units * n_bins * n_genes), 1))
    sums, squares = matrix.sum_over_cells(
        "Summing",
        replace(workers, count=n_threads),
        cells[places[cells, 0].argsort()],  # so that one row of sums stays in the cache
        lambda: (np.zeros((n_units * n_bins, n_genes)), np.zeros((n_bins, n_genes, 2))),
        lambda slab, lines, mine: _add(slab, decoding, lines, places, all_weights, *mine),
    )
    return BinnedSums(
        sums.reshape(n_units, n_bins, n_genes), squares[..., 0], squares[..., 1].sum(axis=0)
    )


@kernel
def _add(
    slab: Slab,
    decoding: Decoding,
    lines: Longs,
    places: Ints,
    weights: Floats,
    sums: Floats,
    squares: Floats,
) -> None:
    buffers = new_buffers(slab)
    slab, decoding = borrowed(slab), borrowed(decoding)
    for line in lines:
        own = slab.first_line + line
        indices, counts = read_counts(slab, decoding, line, buffers)
        if slab.lines_are_cells:
            row, stage, weight = places[own, 0], places[own, 1], weights[own]
            for k in range(len(indices)):
                _add_entry(row, stage, indices[k], counts[k], weight, sums, squares)
        else:
            for k in range(len(indices)):
                cell = at(indices[k])
                if places[cell, 0] >= 0:
                    _add_entry(
                        places[cell, 0],
                        places[cell, 1],
                        own,
                        counts[k],
                        weights[cell],
                        sums,
                        squares,
                    )


@inner
def _add_entry(
    row: int, stage: int, gene: int, count: float, weight: float, sums: Floats, squares: Floats
) -> None:
    sums[at(row), at(gene)] += count
    add_pair(squares, 2 * (stage * sums.shape[1] + gene), weight * count * count, count != 0)
