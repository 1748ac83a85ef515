"""The bins of pseudotime on which all genes' curves are fitted."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ptde._compiled.jit import Floats, Ints
from ptde.design.order import CellOrder

MOST_BINS = 40
_MOST_UNSMOOTHED = 8  # so few time points are each left to their own cells
_CLOSEST = 0.25 / MOST_BINS  # bins nearer than this would make the penalty ill-conditioned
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
    """No bin spans over a twentieth of the time, nor, but for ties, a twentieth of the cells."""
    times, strata = order.times, order.strata
    start, end = times.min(), times.max()
    elapsed = (times - start) / (end - start)
    points = _time_points(times)
    if points is None:
        slots = np.minimum((elapsed + order.ranks) * (MOST_BINS / 2), MOST_BINS - 1).astype(np.intp)
        bins = (np.cumsum(np.bincount(slots) > 0) - 1)[slots]
    else:
        bins = np.searchsorted(points, times)
    axis = _TIME_SHARE * elapsed + (1 - _TIME_SHARE) * order.ranks
    sizes = np.bincount(bins).astype(np.float64)
    exposure = np.ones(len(bins)) if order.exposure is None else order.exposure
    exposure = np.maximum(exposure / exposure.mean(), 1e-6)
    shape = len(sizes), int(strata.max()) + 1
    places = bins * shape[1] + strata
    exposures = np.bincount(places, exposure, shape[0] * shape[1]).reshape(shape)
    counts = np.bincount(places, minlength=exposures.size).reshape(shape).astype(np.float64)
    centres = np.bincount(bins, axis) / sizes
    return Grid(
        bins.astype(np.uint8),
        strata,
        np.empty(0, np.float32) if order.exposure is None else (1 / exposure).astype(np.float32),
        start + np.bincount(bins, times - start) / sizes if points is None else points,
        sizes,
        exposures.sum(axis=1) ** 2 / np.bincount(bins, exposure**2),
        np.maximum(np.diff(centres), _CLOSEST),
        exposures.astype(np.float64),
        counts,
        points is not None,
        points is None or len(points) > _MOST_UNSMOOTHED,
        _confounding(centres, counts),
    )


def _time_points(times: Floats) -> Floats | None:
    """The distinct times, if each can have a bin."""
    for some in (times[:: len(times) // (4 * MOST_BINS) + 1], times):  # a sample mostly tells
        if len(distinct := pd.unique(some)) > MOST_BINS:
            return None
    return np.sort(distinct)


def _confounding(centres: Floats, counts: Floats) -> float:
    deviations = centres - np.average(centres, weights=counts.sum(axis=1))
    total = deviations**2 @ counts.sum(axis=1)
    between = np.sum((deviations @ counts) ** 2 / np.maximum(counts.sum(axis=0), 1))
    return float(1 / max(1 - between / total, 0.01))
