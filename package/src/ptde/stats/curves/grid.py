"""What all genes' curves need of the cells: each bin's time, size, exposure and strata."""

from typing import NamedTuple

import numpy as np

from ptde._compiled.jit import Floats, Ints
from ptde.design.bins import CURVE_BINS, bin_means, bin_table, curve_bins
from ptde.design.order import CellOrder

_MOST_UNSMOOTHED = 8  # so few time points are each left to their own cells
_CLOSEST = 0.25 / CURVE_BINS  # bins nearer than this would make the penalty ill-conditioned
# The smoother's axis is this much time, and the rest rank, so that it can follow what happens
# among many cells that a pseudotime has squeezed together.
_TIME_SHARE = 0.75


class Grid(NamedTuple):
    # For each position.
    bins: np.ndarray
    strata: Ints
    per_exposure: np.ndarray  # one over the cell's exposure, whose mean is 1; or empty
    # For each bin.
    times: Floats
    sizes: Floats
    effective_sizes: Floats  # how many cells of equal depth would average as well
    steps: Floats  # to the next bin, on the smoother's axis, which runs from 0 to 1
    # Bins x strata.
    exposures: Floats
    counts: Floats
    has_time_points: bool  # each bin is one time
    is_smoothed: bool
    confounding: float  # the factor by which fitting the strata raises a slope's variance


def make_grid(order: CellOrder) -> Grid:
    times, strata, start = order.times, order.strata, order.times.min()
    elapsed = (times - start) / (times.max() - start)
    bins, points = curve_bins(times, elapsed, order.ranks)
    centres = bin_means(bins, _TIME_SHARE * elapsed + (1 - _TIME_SHARE) * order.ranks)
    exposure = np.ones(len(bins)) if order.exposure is None else order.exposure
    exposure = np.maximum(exposure / exposure.mean(), 1e-6)
    counts = bin_table(strata, bins, len(centres), None).T.copy()
    places = bins.astype(np.intp) * counts.shape[1] + strata
    exposures = np.bincount(places, exposure, counts.size).reshape(counts.shape).astype(float)
    return Grid(
        bins,
        strata,
        np.empty(0, np.float32) if order.exposure is None else (1 / exposure).astype(np.float32),
        start + bin_means(bins, times - start) if points is None else points,
        counts.sum(axis=1),
        exposures.sum(axis=1) ** 2 / np.bincount(bins, exposure**2),
        np.maximum(np.diff(centres), _CLOSEST),
        exposures,
        counts,
        points is not None,
        points is None or len(points) > _MOST_UNSMOOTHED,
        _confounding(centres, counts),
    )


def _confounding(centres: Floats, counts: Floats) -> float:
    deviations = centres - np.average(centres, weights=counts.sum(axis=1))
    total = deviations**2 @ counts.sum(axis=1)
    between = np.sum((deviations @ counts) ** 2 / np.maximum(counts.sum(axis=0), 1))
    return float(1 / max(1 - between / total, 0.01))
