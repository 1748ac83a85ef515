"""From sums in units and bins to each unit's departure from the common trend.

Genes lie along the last axis of every array, so that each step is a few long loops.
"""

from typing import NamedTuple, Self

import numpy as np

from ptde._compiled.jit import Floats
from ptde.design.contrast import Contrast
from ptde.matrix.binned import BinnedSums

# Counts added to both sides of a ratio before its logarithm. With fewer counts than this the test
# is a score test, and with many more it works on log fold changes.
_PSEUDOCOUNT = 3.0
_OWN_DISPERSION = 3.0  # counts in a bin at which its own dispersion weighs as much as the gene's
_WIDTH = 0.12  # of the kernel that smooths a unit's curve, as a share of the cells
_TINY = 1e-12


class Table(NamedTuple):
    """Units x bins arrays have a last axis of one, to broadcast over genes."""

    sums: Floats  # units x bins x genes
    squares: Floats  # bins x genes, of value^2 / depth
    one_count: float
    sizes: Floats  # numbers of cells
    depths: Floats  # summed
    typical_depths: Floats  # the mean, weighted by depth
    offsets: Floats  # of the cells' mean rank from that of the bin
    centres: Floats  # of the bins
    factors: Floats  # by which composition has moved the depths

    @classmethod
    def of(cls, binned: BinnedSums, contrast: Contrast, depth: Floats, one_count: float) -> Self:
        grid, shape = contrast.grid, binned.sums.shape[:2]
        places = contrast.units * shape[1] + grid.bins

        def total(values: Floats | None) -> Floats:
            return np.bincount(places, values, shape[0] * shape[1]).reshape(*shape, 1).astype(float)

        depths = np.maximum(total(depth), _TINY**2)
        offsets = total(depth * (grid.ranks - grid.centres[grid.bins])) / depths
        offsets -= (offsets * depths).sum(axis=0) / depths.sum(axis=0)
        typical = total(depth**2) / depths
        sums, squares = binned.sums, binned.squares
        ones = np.ones_like(depths)
        return cls(
            sums, squares, one_count, total(None), depths, typical, offsets, grid.centres, ones
        )

    def genes(self, which: np.ndarray) -> Self:
        """A copy for these genes, in units of one count."""
        return self._replace(
            sums=self.sums.take(which, axis=2) / self.one_count,
            squares=self.squares.take(which, axis=1) / self.one_count**2,
            one_count=1.0,
        )


class Departures(NamedTuple):
    """Units x bins x genes."""

    log_ratios: Floats  # to the common trend, linearised about `smooth`
    precisions: Floats  # of those, from the variation among cells
    smooth: Floats  # the unit's smoothed log ratio


def departures(table: Table, has_trend: bool) -> Departures:
    """Without `has_trend`, the common trend is flat."""
    sums, exposure = table.sums, table.depths * table.factors
    by_unit, by_bin = sums.sum(axis=1), sums.sum(axis=0)
    rates = by_bin / exposure.sum(axis=0)
    dispersions = _dispersions(table, by_bin)
    # A pseudocount stands for evidence, of which an overdispersed count holds less.
    inflation = 1.0 + dispersions * rates * (table.factors * table.typical_depths).mean(axis=0)
    pseudocount = _PSEUDOCOUNT * (inflation * by_bin).sum(axis=0) / by_bin.sum(axis=0)

    def own_levels(expected: Floats) -> Floats:
        return (by_unit + pseudocount) / (expected.sum(axis=1) + pseudocount)

    if has_trend:
        # Where units lie within a bin must not pass for a difference between them.
        slopes = _log_slopes(
            by_bin + pseudocount * exposure.sum(0) / exposure.sum(), exposure, table
        )
        exposure = exposure * np.exp(table.offsets * slopes)
        for _ in range(2):  # nor must units' levels, through their changing shares of the bins
            levels = own_levels(exposure * rates)
            rates = by_bin / np.einsum("ubg,ug->bg", exposure, levels)
    else:
        rates = by_bin.sum(axis=0) / exposure.sum()
    expected = exposure * np.maximum(rates, _TINY)
    levels = own_levels(expected)[:, None]
    kernel = np.exp(-0.5 * (np.subtract.outer(table.centres, table.centres) / _WIDTH) ** 2)
    ratios = (kernel @ sums + pseudocount) / (kernel @ expected + pseudocount / levels)
    expected *= ratios
    per_cell = expected * (table.typical_depths / table.depths)
    smooth = np.log(ratios)
    return Departures(
        smooth + sums / expected - 1.0, expected / (1.0 + dispersions * per_cell), smooth
    )


def _log_slopes(counts: Floats, exposure: Floats, table: Table) -> Floats:
    if len(table.centres) == 1:
        return np.zeros_like(counts)
    return np.gradient(np.log(counts / exposure.sum(axis=0)), table.centres, axis=0)


def _dispersions(table: Table, by_bin: Floats) -> Floats:
    """Bins x genes: the squared coefficient of variation among a unit's cells, beyond Poisson's.

    Each bin has its own, so that a few huge counts weaken the bin that holds them.
    """
    sums, depths, sizes = table.sums, table.depths[..., 0], table.sizes[..., 0]
    freedom = np.maximum(sizes - 1.0, 0.0)
    squared = sums * sums

    def over_units(weights: Floats, values: Floats) -> Floats:
        return np.einsum("ub,ubg->bg", weights, values)

    residual = table.squares - over_units(1.0 / depths, squared)
    residual *= 1.0 + 2.0 / np.maximum(freedom.sum(axis=0), 2.0)[:, None]  # as Student's t has it
    excess = residual - over_units(freedom / depths, sums)
    pooled = by_bin / depths.sum(axis=0)[:, None]
    # The excess per unit of dispersion, of which y (y - 1) is unbiased but may be zero.
    weights = freedom / np.maximum(sizes, 1.0) / depths
    scale = np.maximum(
        over_units(weights, squared - sums), pooled**2 * (weights * depths**2).sum(0)[:, None]
    )
    scale, pooled = np.maximum(scale, _TINY), np.maximum(pooled, _TINY**0.5)
    overall = (excess / pooled).sum(axis=0) / (scale / pooled * (by_bin > 0) + _TINY).sum(axis=0)
    trust = by_bin / (by_bin + _OWN_DISPERSION) * (freedom.sum(axis=0) > 0)[:, None]
    return np.maximum(trust * excess / scale + (1.0 - trust) * overall, 0.0)
