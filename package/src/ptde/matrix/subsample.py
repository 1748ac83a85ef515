"""A dense subsample of a matrix, which is the same for any layout and any order of the cells."""

import math
from typing import NamedTuple

import numpy as np

from ptde._compiled.jit import Floats, Ints, at, kernel
from ptde._compiled.packs import WIDTH, lane, pack_of, rows_of, sum_of
from ptde._compiled.workers import Workers
from ptde.matrix.layout import Matrix
from ptde.matrix.reading import expm1, new_buffers, read_line
from ptde.matrix.slab import Decoding, Slab
from ptde.matrix.survey import Survey

FEWEST_CELLS, _MOST_CELLS, _MOST_GENES = 160, 2048, 1024
_MOST_CELLS_OF_COUNTS = 512  # counts are the usual case, and few cells reveal their smoothing
_CELLS_PER_ROOT = 4  # times the root of all cells, which keeps the pairs of neighbours constant
_RAREST_GENE = 0.01  # share of cells; a rarer gene would hardly show in the subsample


class Subsample(NamedTuple):
    cells: np.ndarray  # rows of the matrix
    values: Floats  # cells x genes, with the genes in rising order of detection
    totals: Floats  # cells x log factors: the sum of all genes' linear values


def take_subsample(
    matrix: Matrix, found: Survey, log_factors: Floats, workers: Workers
) -> Subsample:
    """Cells are picked by their fingerprints, and copies of a cell count once."""
    n_cells, n_genes = matrix.shape
    most = _MOST_CELLS_OF_COUNTS if found.is_counts else _MOST_CELLS
    size = min(max(_CELLS_PER_ROOT * math.isqrt(n_cells), FEWEST_CELLS), most)
    cells = np.flatnonzero(found.fingerprints)
    if len(cells) > size:
        cells = cells[np.argpartition(found.fingerprints[cells], size)[:size]]
    cells = cells[np.unique(found.fingerprints[cells], return_index=True)[1]]

    least = max(min(_RAREST_GENE * n_cells, found.detected.max() / 10), 1)
    genes = np.flatnonzero(found.detected >= least)
    genes = genes[np.argsort(found.detected[genes], kind="stable")]
    genes = genes[np.linspace(0, len(genes) - 1, min(len(genes), _MOST_GENES)).astype(int)]

    rows, columns = np.full(n_cells, -1, np.int32), np.full(n_genes, len(genes), np.int32)
    rows[cells], columns[genes] = np.arange(len(cells)), np.arange(len(genes))
    values = np.zeros((len(cells), len(genes) + 1))  # the last column takes the other genes
    (totals,) = matrix.sum_over_slabs(
        "Sampling",
        workers,
        lambda: (np.zeros((len(cells), len(log_factors))),),
        lambda slab, mine: _take(slab, Decoding(), rows, columns, log_factors, values, *mine),
    )
    return Subsample(cells, values[:, :-1], totals)


@kernel
def _take(
    slab: Slab,
    decoding: Decoding,
    rows: Ints,
    columns: Ints,
    log_factors: Floats,
    sample: Floats,
    totals: Floats,
) -> None:
    buffers = new_buffers(slab)
    for line in range(len(slab.offsets) - 1):
        own = slab.first_line + line
        if slab.lines_are_cells and rows[own] < 0:
            continue
        indices, values = read_line(slab, decoding, line, buffers)
        size = len(values)
        if slab.lines_are_cells:
            row = sample[rows[own]]
            for k in range(size):
                row[at(columns[at(indices[k])])] = values[k]
        else:
            size = 0
            for k in range(len(values)):
                place = rows[at(indices[k])]
                if place >= 0:
                    sample[at(place), at(columns[own])] = values[k]
                    indices[at(size)], values[at(size)] = place, values[k]
                    size += 1
        for k in range(size, size + WIDTH):
            buffers.values[at(k)] = 0.0
        for f in range(len(log_factors)):
            total = pack_of(0.0)
            for first in range(0, size, WIDTH):
                linear = rows_of(values)[first // WIDTH]
                if log_factors[f]:
                    linear = expm1(linear * log_factors[f])
                total += linear
                for k in range(0 if slab.lines_are_cells else min(WIDTH, size - first)):
                    totals[at(indices[at(first + k)]), f] += lane(linear, k)
            if slab.lines_are_cells:
                totals[rows[own], f] += sum_of(total)
