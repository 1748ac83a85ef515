"""Every gene's counts by bin of time and by group of cells, and what a flat gene would have."""

import numpy as np
from numpy.typing import NDArray

from ptde._compiled.jit import Floats
from ptde.design.timeline import Timeline
from ptde.matrix.sums import Sums, rounded

_LARGEST_TABLE = 2**22  # groups x genes; past it, neighbouring strata are pooled here
_WEIGHT_BITS = 18  # so that the weighted sums of squares are exact, whatever their order
_TINY = 1e-30
_LEAST_DISPERSION = 0.25  # variance over mean; what is steadier must not outweigh all other genes

# Tables of bins x genes cost half as much in single precision, whose error is far below noise.
Singles = NDArray[np.float32]


class CountTable:
    """`depth` is positive, with a mean of one."""

    def __init__(self, sums: Sums, timeline: Timeline, depth: Floats) -> None:
        n_strata = int(timeline.strata.max()) + 1
        n_groups = min(n_strata, max(_LARGEST_TABLE // sums.n_genes, 1))
        self.groups = timeline.strata.astype(np.int64) * n_groups // n_strata
        self.depth = timeline.table(depth, self.groups)  # groups x bins
        self.by_bin, squares, _ = sums.moments(timeline.bins, rounded(1.0 / depth, _WEIGHT_BITS))
        self.totals, squares = self.by_bin.sum(axis=0), squares.sum(axis=0)
        self.by_group = self.totals[None]
        if n_groups > 1:
            self.by_group = sums.moments(self.groups).sums
        # Variance over mean in a cell of mean depth, from Pearson's statistic.
        fitted = (1.0 / self.depth.sum(axis=1)) @ self.by_group**2
        pearson = (squares - fitted) * len(depth) / (len(depth) - n_groups)
        self.dispersion = np.maximum(pearson / np.maximum(self.totals, 1.0), _LEAST_DISPERSION)
        # The precision of a gene's log rate. Noise beyond the Poisson's grows with depth squared.
        excess = np.maximum(self.dispersion - 1.0, 0.0)
        self.information = self.totals / (self.dispersion + excess * depth.var())

    def expected(self, composition: Floats, shifts: Singles | None = None) -> Singles:
        """Bins x genes, if a gene follows depth, the composition and its own shifts."""
        exposure = (self.depth * composition).astype(np.float32)
        totals = exposure.sum(axis=1, keepdims=True) if shifts is None else exposure @ shifts
        rates = (self.by_group / np.maximum(totals, _TINY)).astype(np.float32)
        # A matrix product is slow over a single group.
        expected = exposure.T * rates if len(rates) == 1 else exposure.T @ rates
        return expected if shifts is None else np.multiply(expected, shifts, out=expected)
