"""Bins of pseudotime: the rules that cut cells into them, and sums over them.

Cells at one time always share a bin, and no bin is empty.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ptde._compiled.jit import Floats, Longs
from ptde.design.order import mid_ranks, sums_by

# The trend test looks for changes as brief as one bin. A small lineage gets fewer, so that it keeps
# degrees of freedom to estimate variances.
_TREND_BINS, _CELLS_PER_TREND_BIN = 64, 4
CURVE_BINS = 40
# A comparison estimates each gene's dispersion in every bin, among the cells of one unit.
_COMPARISON_BINS, _CELLS_PER_BIN, _CELLS_PER_UNIT = 16, 40, 3
_FEWEST_BINS = 4
MOST_GROUPS = 20  # in one model
_WINDOWS = 5  # that would fit side by side
_BANDWIDTH = 0.08  # of the kernel over neighbouring bins, as a share of the cells


class TimeBins(NamedTuple):
    """The bins in which samples, conditions and lineages are compared."""

    of_cell: np.ndarray
    ranks: Floats  # of each cell's time, from 0 to 1
    centres: Floats  # each bin's mean rank
    times: Floats  # each bin's mean time
    is_reported: np.ndarray | bool = True  # for each bin: whether it counts towards fold changes

    def kernel(self) -> Floats:
        """Bins x bins: the Gaussian weights with which a bin borrows from its neighbours."""
        return np.exp(-0.5 * (np.subtract.outer(self.centres, self.centres) / _BANDWIDTH) ** 2)

    def basis(self, n_terms: int) -> Floats:
        """Bins x terms: a constant, then cosines. Few bins allow fewer terms."""
        orders = np.arange(min(n_terms, len(self.centres)))
        return np.cos(np.pi * np.outer(self.centres, orders)) * np.where(orders, np.sqrt(2), 1)

    def windows(self) -> Floats:
        """Windows x bins: indicators of each run of bins that holds about a fifth of the cells."""
        n_bins = len(self.centres)
        width = max(round(n_bins / _WINDOWS), 1)
        offsets = np.arange(n_bins) - np.arange(n_bins - width + 1)[:, None]
        return ((offsets >= 0) & (offsets < width)).astype(float)

    def window_means(self, by_bin: Floats) -> Floats:
        windows = self.windows()
        return windows @ by_bin / windows.sum(axis=1)[:, None]

    def window_times(self) -> Floats:
        """The time of each window's middle bin."""
        windows = self.windows()
        return self.times[(windows.argmax(axis=1) + (windows.sum(axis=1) - 1) // 2).astype(int)]


def comparison_bins(times: Floats, n_units: int, n_groups: int = 1) -> TimeBins:
    """Each of many groups has few cells, so those get one bin for each window."""
    most = _COMPARISON_BINS if n_groups <= MOST_GROUPS else _WINDOWS
    wanted = len(times) // max(_CELLS_PER_BIN, _CELLS_PER_UNIT * n_units)
    bins, ranks = quantile_bins(times, min(max(wanted, _FEWEST_BINS), most))
    return TimeBins(bins, ranks, bin_means(bins, ranks), bin_means(bins, times))


def count_trend_bins(n_cells: int) -> int:
    return min(max(n_cells // _CELLS_PER_TREND_BIN, _FEWEST_BINS), _TREND_BINS)


def curve_bins(times: Floats, elapsed: Floats, ranks: Floats) -> tuple[np.ndarray, Floats | None]:
    """Each cell's bin, and the distinct times if each has a bin of its own.

    A curve is drawn against time, so no bin spans over a twentieth of the time, nor, but for ties,
    a twentieth of the cells. `elapsed` is time on a scale from 0 to 1.
    """
    for some in (times[:: len(times) // (4 * CURVE_BINS) + 1], times):  # a sample mostly tells
        if len(points := pd.unique(some)) > CURVE_BINS:
            return even_bins((elapsed + ranks) / 2, CURVE_BINS), None
    points = np.sort(points)
    return np.searchsorted(points, times).astype(np.uint8), points


def quantile_bins(values: Floats, most: int) -> tuple[np.ndarray, Floats]:
    """Each value's bin and mid-rank. Up to `most` distinct values get a bin each."""
    _, codes, sizes = np.unique(values, return_inverse=True, return_counts=True)
    ranks = mid_ranks(sizes)[np.cumsum(sizes) - 1]
    return codes if len(sizes) <= most else even_bins(ranks, most)[codes], ranks[codes]


def even_bins(axis: Floats, n_bins: int) -> np.ndarray:
    """Cut an axis from 0 to 1 into equal stretches, and number those that hold a value."""
    stretches = np.minimum((axis * n_bins).astype(np.uint8), n_bins - 1)
    return (np.cumsum(sums_by(stretches) > 0) - 1).astype(np.uint8).take(stretches)


def bin_means(bins: np.ndarray, values: Floats) -> Floats:
    return np.bincount(bins, values) / sums_by(bins)


def bin_table(groups: np.ndarray, bins: np.ndarray, n_bins: int, values: Floats | None) -> Floats:
    """Groups x bins sums of a value for each cell, or numbers of cells."""
    n_groups = int(groups.max()) + 1
    places = groups.astype(np.intp) * n_bins + bins if n_groups > 1 else bins
    return sums_by(places, values, n_groups * n_bins).reshape(n_groups, n_bins)


def in_shared_time(times: Floats, groups: Longs, needed: int = 2) -> np.ndarray:
    """Which cells lie at a time that `needed` groups have reached."""
    n_groups = max(groups.max() + 1, needed)
    starts, ends = np.full(n_groups, np.inf), np.full(n_groups, -np.inf)
    np.minimum.at(starts, groups, times)
    np.maximum.at(ends, groups, times)
    is_shared = (times >= np.sort(starts)[needed - 1]) & (times <= np.sort(ends)[-needed])
    if is_shared.any():
        # Ranges can overlap and still leave gaps, as time points that alternate do.
        # Few cells get few bins, or chance would leave a group out of some.
        inside, most = times[is_shared], _COMPARISON_BINS
        if len(np.unique(inside)) > min(most, len(inside) // 2):
            most = min(max(len(inside) // _CELLS_PER_BIN, 1), most)
        bins = quantile_bins(inside, most)[0]
        is_present = np.zeros((bins.max() + 1, len(starts)), bool)
        is_present[bins, groups[is_shared]] = True
        is_shared[is_shared] = (is_present.sum(axis=1) >= needed)[bins]
    return is_shared
