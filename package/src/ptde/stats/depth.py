"""Each cell's sequencing depth, from the counts of all genes."""

import numpy as np

from ptde._compiled.jit import Floats
from ptde.matrix.sums import Sums

# A gene's noise passes the Poisson's at about this mean, so its further counts say little of depth.
_SATURATING_MEAN = 3.0


def cell_depth(sums: Sums) -> Floats:
    """A sum of the cell's counts in which no gene dominates."""
    (totals,), squares = sums.moments(np.zeros(sums.n_cells, np.int32), 1)
    seen = totals > 0
    # What one molecule is worth, which is about 1 for UMIs and far more for reads.
    unit = np.quantile(squares[seen] / totals[seen], 0.1) if seen.any() else 1.0
    return sums.by_cell(1.0 / (1.0 + totals / (sums.n_cells * _SATURATING_MEAN * unit)))
