"""A flat gene's expected counts, and the course of composition in them.

Genes that change drag a cell's depth along, which moves all others alike.
"""

import numpy as np

from ptde._compiled.jit import Floats
from ptde.design.timeline import Timeline, whitened_within
from ptde.stats.shared.robust import robust_fit
from ptde.stats.shared.table import CountTable, Singles

# Where a gene expects fewer counts than this in a stretch of time, a count there looks like a
# change. Dropping such genes would bias that stretch's composition, so it is heeded less.
_HEEDED_COUNTS = 4.0


class Courses:
    """A flat gene follows depth, `composition` and its own `shifts`, which leak.py sets."""

    def __init__(self, table: CountTable, timeline: Timeline, has_composition: bool) -> None:
        self.table, self.has_composition = table, has_composition
        self.basis = whitened_within(table.depth, timeline.basis)
        self.composition = np.ones(len(timeline.centres))
        self.shifts: Singles | None = None  # bins x genes
        self.root = np.sqrt(table.information)[:, None]  # the score of a unit change
        self._counts = table.by_bin.astype(np.float32)
        self._leverages = np.maximum((timeline.basis**2).sum(axis=1), 1.0)

    def scores(self) -> Floats:
        residuals = self.table.expected(self.composition, self.shifts)
        return self._scores(np.subtract(self._counts, residuals, out=residuals))

    def _scores(self, residuals: Singles) -> Floats:
        """Genes x terms; standard normal for a gene whose bins x genes residuals are noise."""
        sums = self.basis.T.astype(np.float32) @ residuals
        return (sums * (self.root[:, 0] / np.maximum(self.table.totals, 1.0))).T

    def _heeded(self, residuals: Singles) -> Singles:
        needed = (_HEEDED_COUNTS * self._leverages[:, None]).astype(np.float32)
        shares = self.table.information.astype(np.float32) / needed
        residuals *= shares.clip(0.0, 1.0, out=shares)
        return residuals

    def update_composition(self) -> None:
        """Follow, bin by bin, the genes that agree on one smooth course."""
        table = self.table
        if not (self.has_composition and table.totals.any()):
            return
        expected = table.expected(self.composition, self.shifts)
        weights = robust_fit(self._scores(self._heeded(self._counts - expected)), self.root)[1]
        weights *= table.information / np.maximum(table.totals, 1.0)
        by_bin, by_group = table.by_bin @ weights, table.by_group @ weights
        if self.shifts is not None:
            unshifted = (by_group / (table.depth @ self.composition)) @ table.depth
            by_bin *= unshifted * self.composition / (expected @ weights.astype(np.float32))
        # Half a count keeps an empty bin's exposure positive.
        by_bin += 0.5 * weights.max()
        for _ in range(200):
            rates = by_group / (table.depth @ self.composition)
            previous, self.composition = self.composition, by_bin / (rates @ table.depth + 1e-300)
            self.composition *= table.depth.sum() / (table.depth @ self.composition).sum()
            if np.abs(self.composition / previous - 1.0).max() < 1e-5:
                break
