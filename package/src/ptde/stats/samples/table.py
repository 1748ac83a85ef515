"""From counts summed by unit and bin to each unit's log ratio to the common trend.

This is the count model of a comparison: the mixed model takes only log ratios and their precisions.
Genes lie along the last axis of every array, so that each step is a few long loops.
"""

from typing import NamedTuple, Self

import numpy as np

from ptde._compiled.jit import Floats, Longs
from ptde.design.bins import TimeBins, bin_table
from ptde.design.contrast import Contrast, WithinUnits
from ptde.matrix.sums import Sums

# Counts added to both sides of a ratio before its logarithm. With fewer counts than this the test
# is a score test, and with many more it works on log fold changes.
_PSEUDOCOUNT = 8.0
_OWN_DISPERSION = 3.0  # counts in a bin at which its own dispersion weighs as much as the gene's
_LEVERAGE = 0.25  # about the weight of a bin's own counts in a unit's smoothed ratio
_DEPTH_BITS = 12  # so that the weighted sums of squares are exact, whatever their order
_LEAST_DEPTH = 1e-3  # of the mean; a nearly empty cell must not outweigh all others
_OFFSET_STEPS = 15
_TINY = 1e-12


class Strata(NamedTuple):
    """The sums from which the effects of covariates within units are estimated."""

    design: WithinUnits
    sums: Floats  # strata x genes
    depths: Floats  # (units x bins) x strata


class Table(NamedTuple):
    """Units x bins arrays have a last axis of one, to broadcast over genes."""

    bins: TimeBins
    sums: Floats  # units x bins x genes
    squares: Floats  # bins x genes, of value^2 / depth
    n_detected: Longs  # for each of the matrix's genes
    one_count: float  # what one molecule adds to the sums
    sizes: Floats  # numbers of cells
    depths: Floats  # summed
    typical_depths: Floats  # the mean, weighted by depth
    lags: Floats  # the cells' mean rank in time, less that of the whole bin
    factors: Floats  # that correct the depths for composition
    strata: Strata | None = None

    @classmethod
    def of(cls, counts: Sums, contrast: Contrast, depth: Floats, one_count: float) -> Self:
        """`counts` and `depth` are those of the contrast's cells."""
        depth = np.ldexp(depth, -np.frexp(depth.mean())[1])  # exact, whatever the cells' order
        fractions, exponents = np.frexp(1.0 / np.maximum(depth, _LEAST_DEPTH))
        weights = np.ldexp(np.rint(np.ldexp(fractions, _DEPTH_BITS)), exponents - _DEPTH_BITS)
        bins, depth = contrast.bins, 1.0 / weights
        sums, squares, n_detected = counts.moments(bins.of_cell, weights, contrast.units)
        assert n_detected is not None

        def total(values: Floats | None) -> Floats:
            return bin_table(contrast.units, bins.of_cell, len(bins.times), values)[..., None]

        depths = np.maximum(total(depth), _TINY**2)
        lags = total(depth * (bins.ranks - bins.centres[bins.of_cell])) / depths
        lags -= (lags * depths).sum(axis=0) / depths.sum(axis=0)
        of_cells = total(None), depths, total(depth**2) / depths, lags, np.ones_like(depths)
        strata = None
        if (within := contrast.within) is not None:
            by_stratum = np.zeros((depths.size, within.strata.max() + 1))
            places = contrast.units * len(bins.times) + bins.of_cell, within.strata
            np.add.at(by_stratum, places, depth)
            strata = Strata(within, counts.moments(within.strata).sums, by_stratum)
        return cls(bins, sums, squares, n_detected, one_count, *of_cells, strata)

    def genes(self, which: np.ndarray) -> Self:
        """A copy for these genes, in units of one count."""
        strata = self.strata
        return self._replace(
            strata=strata and strata._replace(sums=strata.sums[:, which] / self.one_count),
            sums=self.sums.take(which, axis=2) / self.one_count,
            squares=self.squares.take(which, axis=1) / self.one_count**2,
            one_count=1.0,
        )


class Departures(NamedTuple):
    """Units x bins x genes."""

    log_ratios: Floats  # to the common trend, linearised about the unit's smoothed ratio
    precisions: Floats  # of those, from the variation among cells
    smooth: Floats  # the logarithm of that ratio


def departures(table: Table, has_trend: bool) -> Departures:
    """Without `has_trend`, the common trend is flat."""
    sums, exposure = table.sums, table.depths * table.factors
    if table.strata is not None:
        exposure = exposure * _offsets(sums, table.strata)
    by_bin, bin_exposure = sums.sum(axis=0), exposure.sum(axis=0)
    rates = by_bin / bin_exposure
    # Quasi-Poisson weights, one over a bin's variance-to-mean ratio, so that no one bin dominates.
    residual = table.squares * table.depths.sum(axis=0) - by_bin**2
    weights = 1.0 / np.maximum(residual / table.sizes.sum(axis=0) / (by_bin + _TINY), 1.0)
    weighted = sums * weights
    by_unit = weighted.sum(axis=1) + _PSEUDOCOUNT

    def own_levels(rates: Floats) -> Floats:
        expected = np.einsum("ubg,bg->ug", exposure, rates * weights)
        return by_unit / (expected + _PSEUDOCOUNT)

    if has_trend and len(rates) > 1:
        # Where units lie within a bin must not pass for a difference between them.
        log_rates = np.log(rates + _PSEUDOCOUNT / bin_exposure.sum())
        exposure = exposure * np.exp(
            table.lags * np.gradient(log_rates, table.bins.centres, axis=0)
        )
        for _ in range(2):  # nor must units' levels, through their changing shares of the bins
            rates = by_bin / np.einsum("ubg,ug->bg", exposure, own_levels(rates))
    else:
        rates = np.broadcast_to(by_bin.sum(axis=0) / bin_exposure.sum(), rates.shape)
    expected = exposure * np.maximum(rates, _TINY)
    kernel = table.bins.kernel()
    levels = own_levels(rates)[:, None]
    prior = _PSEUDOCOUNT / np.maximum(levels, 1.0)
    ratios = (kernel @ weighted + prior * levels) / (kernel @ (expected * weights) + prior)
    expected *= ratios
    fitted = expected / table.depths
    variances = 1.0 + _dispersions(table, by_bin, fitted) * (fitted * table.typical_depths)
    smooth = np.log(ratios)
    return Departures(smooth + sums / expected - 1.0, expected / variances, smooth)


def _offsets(sums: Floats, strata: Strata) -> Floats:
    """Units x bins x genes: the mean effect of the covariates that vary within units.

    Each unit and bin has a rate of its own in this Poisson model, so that only cells of one sample
    and time are compared. It is fitted by iterative proportional fitting.
    """
    by_row, effects = sums.reshape(len(strata.depths), -1), np.ones_like(strata.sums)
    for _ in range(_OFFSET_STEPS):
        for levels in strata.design.levels:
            members = np.eye(levels.max() + 1)[levels]
            rates = by_row / (strata.depths @ effects + _TINY)
            expected = members.T @ (effects * (strata.depths.T @ rates))
            effects *= ((members.T @ strata.sums + 0.5) / (expected + 0.5))[levels]
    means = (strata.depths @ effects + _TINY) / (strata.depths.sum(axis=1, keepdims=True) + _TINY)
    return means.reshape(sums.shape)


def _dispersions(table: Table, by_bin: Floats, rates: Floats) -> Floats:
    """Bins x genes: the negative binomial dispersion of cells about `rates`, by moments.

    Each bin has its own, so that a few huge counts weaken the bin that holds them.
    """
    depths, sizes = table.depths[..., 0], table.sizes[..., 0]
    explained = np.einsum("ubg,ubg,ub->bg", rates, rates, depths)
    residual = table.squares - 2.0 * np.einsum("ubg,ubg->bg", rates, table.sums) + explained
    # The fit uses degrees of freedom, and two more allow for this estimate's error.
    n_cells, n_units = sizes.sum(axis=0), np.count_nonzero(sizes, axis=0)
    residual *= (n_cells / np.maximum(n_cells - 3.0 - _LEVERAGE * n_units, 1.0))[:, None]
    excess = residual - np.einsum("ubg,ub->bg", rates, sizes)
    pooled = np.maximum(by_bin / depths.sum(axis=0)[:, None], _TINY)
    is_seen = (by_bin > 0) / pooled
    overall = (excess * is_seen).sum(axis=0) / ((explained * is_seen).sum(axis=0) + _TINY)
    own_share = by_bin / (by_bin + _OWN_DISPERSION)
    return np.maximum(own_share * excess / explained + (1.0 - own_share) * overall, 0.0)
