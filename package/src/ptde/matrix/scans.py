"""Passes over the whole matrix that only values other than plain counts need."""

import numpy as np

from ptde._compiled.jit import Floats, at, kernel
from ptde._compiled.workers import Workers
from ptde.matrix.layout import Matrix
from ptde.matrix.reading import new_buffers, read_line
from ptde.matrix.slab import Decoding, Slab


def smallest_values(matrix: Matrix, floor: float, workers: Workers) -> Floats:
    """Each cell's smallest value above a positive floor, or inf."""
    return matrix.sum_over_slabs(
        "Checking the scale",
        workers,
        lambda: (np.full(matrix.shape[0], np.inf),),
        lambda slab, mine: _smallest(slab, Decoding(), floor, *mine),
        np.minimum,
    )[0]


def fractions_by_gene(matrix: Matrix, workers: Workers) -> Floats:
    """How many of each gene's values are far from a whole number."""
    return _count_non_zeros(matrix, workers, by_cell=False, least_fraction=0.01)


def detected_by_cell(matrix: Matrix, workers: Workers) -> Floats:
    return _count_non_zeros(matrix, workers, by_cell=True, least_fraction=0.0)


def _count_non_zeros(
    matrix: Matrix, workers: Workers, by_cell: bool, least_fraction: float
) -> Floats:
    return matrix.sum_over_slabs(
        "Checking the scale",
        workers,
        lambda: (np.zeros(matrix.shape[not by_cell]),),
        lambda slab, mine: _count(slab, Decoding(drop_zeros=True), by_cell, least_fraction, *mine),
    )[0]


@kernel
def _smallest(slab: Slab, decoding: Decoding, floor: float, smallest: Floats) -> None:
    buffers = new_buffers(slab)
    # Positive floats order as their bits, and a minimum of integers vectorises.
    bits, smallest_bits = buffers.values.view(np.int64), smallest.view(np.int64)
    for line in range(len(slab.offsets) - 1):
        indices, values = read_line(slab, decoding, line, buffers)
        count = len(values)
        for k in range(count):
            values[k] = values[k] if values[k] > floor else np.inf
        if slab.lines_are_cells:
            least = smallest_bits[slab.first_line + line]
            for k in range(count):
                least = min(least, bits[k])
            smallest_bits[slab.first_line + line] = least
        else:
            for k in range(count):
                smallest_bits[at(indices[k])] = min(smallest_bits[at(indices[k])], bits[k])


@kernel
def _count(slab: Slab, decoding: Decoding, by_cell: bool, least: float, counts: Floats) -> None:
    buffers = new_buffers(slab)
    for line in range(len(slab.offsets) - 1):
        indices, values = read_line(slab, decoding, line, buffers)
        if by_cell == slab.lines_are_cells:
            count = 0
            for k in range(len(values)):
                count += abs(values[k] - np.rint(values[k])) >= least
            counts[slab.first_line + line] += count
        else:
            for k in range(len(values)):
                counts[at(indices[k])] += abs(values[k] - np.rint(values[k])) >= least
