"""The bins of time on which samples, conditions and lineages are compared."""

from typing import NamedTuple

import numpy as np

from ptde._compiled.jit import Floats, Longs
from ptde.design.order import mid_ranks

_FEWEST_BINS, _MOST_BINS = 4, 16
_WINDOWS = 5  # that would fit side by side
_CELLS_PER_BIN = 40  # from which a gene's dispersion in the bin is estimated
_CELLS_PER_UNIT = 3  # in a bin, on average: dispersion shows only among cells of one unit


class Grid(NamedTuple):
    bins: Longs  # of each cell
    ranks: Floats  # of each cell's time, from 0 to 1
    centres: Floats  # each bin's mean rank
    times: Floats  # each bin's mean time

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


def time_grid(times: Floats, n_units: int) -> Grid:
    """Bins with about equal numbers of cells. Cells at one time share a bin."""
    wanted = len(times) // max(_CELLS_PER_BIN, _CELLS_PER_UNIT * n_units)
    bins, ranks = quantile_bins(times, min(max(wanted, _FEWEST_BINS), _MOST_BINS))
    sizes = np.bincount(bins)
    return Grid(bins, ranks, np.bincount(bins, ranks) / sizes, np.bincount(bins, times) / sizes)


def quantile_bins(values: Floats, most: int) -> tuple[Longs, Floats]:
    """Each value's bin and mid-rank. Up to `most` distinct values get a bin each."""
    _, codes, sizes = np.unique(values, return_inverse=True, return_counts=True)
    ranks = mid_ranks(sizes)[np.cumsum(sizes) - 1]
    if len(sizes) <= most:
        return codes, ranks[codes]
    return np.unique((ranks * most).astype(int), return_inverse=True)[1][codes], ranks[codes]


def in_shared_time(times: Floats, groups: Longs) -> np.ndarray:
    """Which cells lie at a time that a second group has reached too."""
    starts, ends = np.full(groups.max() + 1, np.inf), np.full(groups.max() + 1, -np.inf)
    np.minimum.at(starts, groups, times)
    np.maximum.at(ends, groups, times)
    is_shared = (times >= np.sort(starts)[1]) & (times <= np.sort(ends)[-2])
    if is_shared.any():
        # Ranges can overlap and still leave gaps, as time points that alternate do.
        # Few cells get few bins, or chance would leave a group out of some.
        inside, most = times[is_shared], _MOST_BINS
        if len(np.unique(inside)) > min(most, len(inside) // 2):
            most = min(max(len(inside) // _CELLS_PER_BIN, 1), most)
        bins = quantile_bins(inside, most)[0]
        is_present = np.zeros((bins.max() + 1, len(starts)), bool)
        is_present[bins, groups[is_shared]] = True
        is_shared[is_shared] = (is_present.sum(axis=1) > 1)[bins]
    return is_shared
