"""Pseudotime as the count model sees it: bins of cells, and smooth functions of those bins."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ptde._compiled.jit import Floats, Ints

MOST_TERMS = 12  # cosines; briefer changes are left to the trend test's bumps
_MOST_BINS = 64  # one bin is then 1.6% of the cells, the briefest change that is looked for
_CELLS_PER_BIN = 4  # at least, so that a small lineage keeps freedom to estimate variances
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

    def table(self, values: Floats, groups: np.ndarray) -> Floats:
        """Groups x bins sums of a value for each cell."""
        shape = (int(groups.max()) + 1, len(self.centres))
        flat = groups.astype(np.intp) * shape[1] + self.bins
        return np.bincount(flat, values, shape[0] * shape[1]).astype(float).reshape(shape)


def make_timeline(ranks: Floats, strata: Ints, features: Floats, hashes: np.ndarray) -> Timeline:
    """From the cells' mid-ranks in time."""
    slots = (ranks * min(_MOST_BINS, max(len(ranks) // _CELLS_PER_BIN, 4))).astype(np.intp)
    bins = (np.cumsum(np.bincount(slots) > 0) - 1)[slots]
    sizes = np.bincount(bins)
    centres, shares = np.bincount(bins, ranks) / sizes, sizes / len(ranks)
    orders = np.arange(min(MOST_TERMS + 1, len(sizes)))
    root = np.sqrt(shares)[:, None]
    basis = np.linalg.qr(root * np.cos(np.pi * np.outer(centres, orders)))[0][:, 1:] / root
    return Timeline(bins.astype(np.uint8), centres, shares, basis, strata, features, hashes)


def whitened_within(mass: Floats, basis: Floats) -> Floats:
    """The basis made orthonormal within groups, slowest first, under a groups x bins mass.

    A term that the groups and the slower terms determine comes out near zero.
    """
    sums = mass @ basis
    between = (sums.T / np.maximum(mass.sum(axis=1), 1e-300)) @ sums
    covariance = ((basis.T * mass.sum(axis=0)) @ basis - between) / mass.sum()
    root = np.linalg.cholesky(covariance + _LEAST_VARIANCE * np.eye(len(covariance)))
    return basis @ np.linalg.inv(root).T


def net_of_time(values: Floats, weights: Floats, groups: np.ndarray, timeline: Timeline) -> Floats:
    """What is left of cells x columns of values, net of their groups and of smooth time."""

    def members(labels: np.ndarray) -> sparse.csc_array:
        return sparse.csc_array((weights, labels, np.arange(len(labels) + 1)))

    mass = timeline.table(weights, groups)
    sizes, basis = (
        np.maximum(mass.sum(axis=1), 1e-300)[:, None],
        whitened_within(mass, timeline.basis),
    )
    means = members(groups) @ values / sizes
    curves = basis @ (basis.T @ (members(timeline.bins) @ values - mass.T @ means)) / mass.sum()
    left = values - curves[timeline.bins]
    means -= mass @ curves / sizes
    left -= means if len(means) == 1 else means[groups]
    return left
