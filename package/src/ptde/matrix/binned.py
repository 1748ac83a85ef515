"""One pass that reduces a matrix to sums in each unit and bin of time."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ptde._compiled.intrinsics import borrowed
from ptde._compiled.jit import Floats, Ints, at, kernel
from ptde._compiled.workers import Workers
from ptde.matrix.layout import Matrix
from ptde.matrix.slab import Decoding, Slab, read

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
    sums, squares = matrix.sum_over_slabs(
        "Summing",
        replace(workers, count=n_threads),
        lambda: (np.zeros((n_units * n_bins, n_genes)), np.zeros((n_bins, n_genes, 2))),
        lambda slab, mine: _add(slab, decoding, places, all_weights, *mine),
    )
    return BinnedSums(
        sums.reshape(n_units, n_bins, n_genes), squares[..., 0], squares[..., 1].sum(axis=0)
    )


@kernel
def _add(
    slab: Slab, decoding: Decoding, places: Ints, weights: Floats, sums: Floats, squares: Floats
) -> None:
    slab, decoding = borrowed(slab), borrowed(decoding)
    indices, values = np.empty(slab.line_length, np.int32), np.empty(slab.line_length)
    for line in range(len(slab.offsets) - 1):
        own = slab.first_line + line
        if slab.lines_are_cells and places[own, 0] < 0:
            continue
        start, stop = slab.offsets[line], slab.offsets[line + 1]
        for k in range(read(slab, decoding, line, start, stop, indices, values)):
            cell = at(own) if slab.lines_are_cells else at(indices[k])
            gene = at(indices[k]) if slab.lines_are_cells else at(own)
            row, stage, value = places[cell, 0], at(places[cell, 1]), values[k]
            if row >= 0:
                sums[at(row), gene] += value
                squares[stage, gene, 0] += value * value * weights[cell]
                squares[stage, gene, 1] += value != 0
