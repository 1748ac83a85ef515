"""Pseudotime as the count model sees it: bins of cells, and smooth functions of those bins."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ptde._compiled.jit import Floats, Ints
from ptde.design.bins import bin_means, bin_table, count_trend_bins, even_bins
from ptde.design.order import sums_by

MOST_TERMS = 12  # cosines; briefer changes are left to the trend test's bumps
_LEAST_VARIANCE = 1e-6  # of a term within groups


class Timeline(NamedTuple):
    """Per-cell arrays follow the positions of the lineage's `CellOrder`."""

    bins: np.ndarray  # uint8, rising with time or falling with it; a tie is never split
    centres: Floats  # of the bins, as mid-ranks from 0 to 1
    shares: Floats  # of the cells in each bin
    basis: Floats  # bins x terms: cosines, slowest first, orthonormal over the cells
    strata: Ints  # batches, cut along the continuous covariates
    features: Floats  # cells x any number: splines of the continuous covariates
    hashes: np.ndarray  # of the cells' names

    def table(self, values: Floats | None, groups: np.ndarray) -> Floats:
        """Groups x bins sums of a value for each cell, or numbers of cells."""
        return bin_table(groups, self.bins, len(self.centres), values)


def make_timeline(ranks: Floats, strata: Ints, features: Floats, hashes: np.ndarray) -> Timeline:
    """From the cells' mid-ranks in time."""
    bins = even_bins(ranks, count_trend_bins(len(ranks)))
    centres, shares = bin_means(bins, ranks), sums_by(bins) / len(ranks)
    orders = np.arange(min(MOST_TERMS + 1, len(centres)))
    root = np.sqrt(shares)[:, None]
    basis = np.linalg.qr(root * np.cos(np.pi * np.outer(centres, orders)))[0][:, 1:] / root
    return Timeline(bins, centres, shares, basis, strata, features, hashes)


def whitened_within(mass: Floats, basis: Floats) -> Floats:
    """The basis made orthonormal within groups, slowest first, with groups x bins weights.

    A term that the groups and the slower terms determine comes out near zero.
    """
    sums = mass @ basis
    between = (sums.T / np.maximum(mass.sum(axis=1), 1e-300)) @ sums
    covariance = ((basis.T * mass.sum(axis=0)) @ basis - between) / mass.sum()
    root = np.linalg.cholesky(covariance + _LEAST_VARIANCE * np.eye(len(covariance)))
    return basis @ np.linalg.inv(root).T


class NetOfTime:
    """Call it on cells x columns of values, to regress their groups and smooth time out of them."""

    def __init__(self, timeline: Timeline, weights: Floats, groups: np.ndarray) -> None:
        mass, n = timeline.table(weights, groups), len(weights)
        # A cell belongs to its bin, and to its group, whose row follows those of the bins.
        rows = np.column_stack([timeline.bins, groups + mass.shape[1]]).ravel()
        starts = 2 * np.arange(n + 1)
        self._sum = sparse.csc_array((weights.repeat(2), rows, starts))
        self._spread = sparse.csr_array((np.ones(2 * n), rows, starts))
        self._mass, self._sizes = mass, np.maximum(mass.sum(axis=1), 1e-300)[:, None]
        self._basis = whitened_within(mass, timeline.basis) / np.sqrt(mass.sum())

    def __call__(self, values: Floats) -> Floats:
        sums, n_bins = self._sum @ values, self._mass.shape[1]
        means = sums[n_bins:] / self._sizes
        curves = self._basis @ (self._basis.T @ (sums[:n_bins] - self._mass.T @ means))
        means -= self._mass @ curves / self._sizes
        values -= self._spread @ np.vstack([curves, means])
        return values
