"""Each cell's sequencing depth, from the counts of all genes."""

import numpy as np

from ptde._compiled.jit import Floats
from ptde.errors import InputError
from ptde.matrix.sums import Sums

# A gene's noise passes the Poisson's at about this mean, so its further counts say little of depth.
_SATURATING_MEAN = 3.0
# Past this many times the median depth, a cell's own noise passes for its neighbours' composition.
_GIANT = 75
_GIANTS_SHARE = 0.1  # of all depth, below which they do no harm


def cell_depth(sums: Sums) -> Floats:
    """A sum of the cell's counts in which no gene dominates."""
    (totals,), squares = sums.moments(np.zeros(sums.n_cells, np.int32), 1)
    seen = totals > 0
    # What one molecule is worth, which is about 1 for UMIs and far more for reads.
    unit = np.quantile(squares[seen] / totals[seen], 0.1) if seen.any() else 1.0
    return sums.by_cell(1.0 / (1.0 + totals / (sums.n_cells * _SATURATING_MEAN * unit)))


def refuse_giant_cells(depth: Floats) -> None:
    giants = depth[depth > _GIANT * np.median(depth)]
    if giants.sum() > _GIANTS_SHARE * depth.sum():
        raise InputError(
            f"{len(giants):,} cells are over {_GIANT} times as deep as the median cell, and would "
            "make flat genes seem to change. Filter the cells by their total counts: these may be "
            "clumps, or the others empty droplets."
        )
