"""A flat gene's expected counts, while they are being fitted."""

import numpy as np

from ptde._compiled.jit import Floats
from ptde.design.timeline import Timeline, whitened_within
from ptde.stats.across_genes import term_scores
from ptde.stats.composition import factors_by_bin, flat_gene_weights
from ptde.stats.shared.table import CountTable


class FlatFit:
    """A flat gene follows depth, `composition` and its own shifts.

    Those are the product of `shifts`, from leak and overfit, and `capture`, which capture.py sets.
    """

    def __init__(self, table: CountTable, timeline: Timeline, has_composition: bool) -> None:
        self.table, self.has_composition, self._terms = table, has_composition, timeline.basis
        self.basis = whitened_within(table.depth, timeline.basis)
        self.composition = np.ones(len(timeline.centres))
        self.shifts: np.ndarray | None = None  # bins x genes, in single precision
        self.capture: np.ndarray | None = None  # the same
        self._counts = table.by_bin.astype(np.float32)

    def all_shifts(self) -> np.ndarray | None:
        if self.capture is None:
            return self.shifts
        return self.capture if self.shifts is None else self.capture * self.shifts

    def scores(self) -> Floats:
        residuals = self.table.expected(self.composition, self.all_shifts())
        np.subtract(self._counts, residuals, out=residuals)
        return term_scores(residuals, self.basis, self.table.information, self.table.totals)

    def update_composition(self) -> None:
        table = self.table
        if not (self.has_composition and table.totals.any()):
            return
        shifts = self.all_shifts()
        expected = table.expected(self.composition, shifts)
        weights = flat_gene_weights(
            table.by_bin, expected, table.depth, table.information, self._terms
        )
        by_bin, by_stratum = table.by_bin @ weights, table.by_group @ weights
        if shifts is not None:  # what they explain is not composition
            unshifted = (by_stratum / (table.depth @ self.composition)) @ table.depth
            by_bin *= unshifted * self.composition / (expected @ weights.astype(np.float32))
        by_bin += 0.5 * weights.max()  # half a count keeps an empty bin's factor positive
        self.composition = factors_by_bin(by_bin, by_stratum, table.depth, self.composition)
