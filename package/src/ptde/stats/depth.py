"""Each cell's sequencing depth, from the counts of all genes."""

import numpy as np

from ptde._compiled.jit import Floats
from ptde.matrix.sums import Sums

# From about this mean, a gene's biological variance exceeds the Poisson's, so it is weighted down.
_SATURATING_MEAN = 3.0


def cell_depth(sums: Sums) -> Floats:
    """depth[cell] = sum over genes of count / (1 + mean / 3), with means in molecules."""
    (totals,), (squares,), _ = sums.moments(np.zeros(sums.n_cells, np.int32))
    seen = totals > 0
    # What one molecule is worth, which is about 1 for UMIs and far more for reads.
    unit = np.quantile(squares[seen] / totals[seen], 0.1) if seen.any() else 1.0
    return sums.by_cell(1.0 / (1.0 + totals / (sums.n_cells * _SATURATING_MEAN * unit)))
