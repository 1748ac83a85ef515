"""A gene's mean along pseudotime, net of its strata, and the summaries read from it."""

import math
from typing import NamedTuple

import numpy as np

from ptde._compiled.intrinsics import borrowed
from ptde._compiled.jit import Floats, Ints, at, inner, kernel, routine
from ptde.design.order import CellOrder
from ptde.matrix.blocks import Block, count_in, position_in

SHAPES = ("other", "up", "down", "peak", "dip")
_MAX_BINS = 24
_BANDWIDTH = 0.05  # as a share of the cells, so that a few time points are not blurred together
_STRATUM_PRIOR = 0.5  # in detected cells
_TOLERANCE = 0.004
_TURN = 0.4  # a move counts when it covers this share of the trend's range


class TrendGrid(NamedTuple):
    """Bins of pseudotime with about equal numbers of cells."""

    bin_of_position: np.ndarray
    strata: Ints
    times: Floats
    exposure: Floats  # bins x strata, in cells of mean depth
    bin_sizes: Floats
    stratum_sizes: Floats
    smoother: Floats  # bins x bins


class CurveOutputs(NamedTuple):
    expression: Floats  # genes x times
    log2_fold_change: Floats
    peak: Floats
    shape: np.ndarray  # an index into SHAPES


class Curves:
    """The statistic for one order of cells. Call it on a block.

    If `log_factor` is not 0, the curves are means of expm1(value * log_factor).
    """

    def __init__(self, order: CellOrder, log_factor: float = 0.0) -> None:
        self._grid, self._log_factor = _trend_grid(order), log_factor
        self.times = self._grid.times

    def __call__(self, block: Block) -> CurveOutputs:
        if self._log_factor:
            linear = block.values[: block.ends[-1] + 1] * self._log_factor
            with np.errstate(all="ignore"):  # the gaps between genes hold anything
                block = block._replace(values=np.expm1(linear, out=linear))
        size = len(block.genes)
        outputs = CurveOutputs(
            np.empty((size, len(self.times))),
            np.empty(size),
            np.empty(size),
            np.empty(size, np.int8),
        )
        _fit_genes(block, self._grid, outputs)
        return outputs


def _trend_grid(order: CellOrder) -> TrendGrid:
    times, mid_ranks, strata, depth = order.times, order.ranks, order.strata, order.exposure
    slots = (mid_ranks * _MAX_BINS).astype(np.intp)
    bins = (np.cumsum(np.bincount(slots) > 0) - 1)[slots]
    n_bins, n_strata = bins.max() + 1, strata.max() + 1
    weights = np.ones(len(bins)) if depth is None else depth / depth.mean()
    exposure = np.bincount(bins * n_strata + strata, weights, n_bins * n_strata)
    sizes = np.bincount(bins).astype(np.float64)
    centres = np.bincount(bins, mid_ranks) / sizes
    return TrendGrid(
        bins.astype(np.uint8),
        strata,
        np.bincount(bins, times) / sizes,
        exposure.reshape(n_bins, n_strata).astype(np.float64),
        sizes,
        np.bincount(strata).astype(np.float64),
        np.exp(-0.5 * (np.subtract.outer(centres, centres) / _BANDWIDTH) ** 2),
    )


@kernel
def _fit_genes(block: Block, grid: TrendGrid, outputs: CurveOutputs) -> None:
    block, grid, outputs = borrowed(block), borrowed(grid), borrowed(outputs)
    n_bins, n_strata = grid.exposure.shape
    for gene in range(len(block.genes)):
        start, end, is_signed = block.starts[gene], block.ends[gene], False
        for k in range(start, end if len(block.values) else start):
            is_signed |= block.values[at(k)] < 0
        # Neighbours mostly share a bin. They take turns among copies, or each would wait.
        copies, bin_sums, stratum_sums = np.zeros((n_bins, 8)), np.zeros(n_bins), np.zeros(n_strata)
        for k in range(start, end):
            entry = block.entries[at(k)]
            value = block.values[at(k)] if len(block.values) else count_in(entry)
            copies[grid.bin_of_position[at(position_in(entry))], k & 7] += value
            if n_strata > 1:
                stratum_sums[at(grid.strata[at(position_in(entry))])] += value
        for b in range(n_bins):
            for copy in range(8):
                bin_sums[b] += copies[b, copy]
        if n_strata == 1:
            stratum_sums[0] = bin_sums.sum()
        mean_detected, trend = bin_sums.sum() / max(end - start, 1), outputs.expression[gene]
        fit_trend(bin_sums, stratum_sums, grid, is_signed, mean_detected, trend)
        fold_change = log2_fold_change(trend, mean_detected, len(grid.strata))
        outputs.log2_fold_change[gene] = np.nan if is_signed else fold_change
        outputs.peak[gene], outputs.shape[gene] = peak_time(trend, grid.times), shape_of(trend)


@routine
def fit_trend(
    bin_sums: Floats,
    stratum_sums: Floats,
    grid: TrendGrid,
    is_signed: bool,
    mean_detected: float,
    trend: Floats,
) -> None:
    """Fill `trend` with the mean that all cells would have at each time.

    The model is stratum effect x time effect, or their sum for values that can be negative.
    It is fitted by matching the strata's sums and the bins' sums in turn.
    """
    n_bins, n_strata = grid.exposure.shape
    n = len(grid.bin_of_position)
    effect, previous, expected = np.ones((3, n_bins))
    stratum_effect = np.empty(n_strata)
    for _ in range(200):
        stratum_effect[:] = 0.0
        for b in range(n_bins):
            for s in range(n_strata):
                stratum_effect[s] += grid.exposure[b, s] * effect[b]
        # A sparse gene's strata lean on their common rate, or a few cells could fit any trend.
        prior = _STRATUM_PRIOR * mean_detected
        prior_exposure = prior * stratum_effect.sum() / max(stratum_sums.sum(), 1e-300)
        for s in range(n_strata):
            if is_signed:
                stratum_effect[s] = (stratum_sums[s] - stratum_effect[s]) / grid.stratum_sizes[s]
            else:
                stratum_effect[s] = (stratum_sums[s] + prior) / max(
                    stratum_effect[s] + prior_exposure, 1e-300
                )
        for b in range(n_bins):
            total = 0.0
            for s in range(n_strata):
                total += grid.exposure[b, s] * stratum_effect[s]
            expected[b], previous[b] = total, effect[b]
            if is_signed:
                effect[b] = (bin_sums[b] - total) / grid.bin_sizes[b]
            else:
                effect[b] = bin_sums[b] / max(total, 1e-300)
        # The prior lets the two effects trade a common factor for ever, which is no real change.
        factor = 1.0 if is_signed else effect.sum() / max(previous.sum(), 1e-300)
        change, size = 0.0, 0.0
        for b in range(n_bins):
            change, size = change + abs(effect[b] - factor * previous[b]), size + abs(effect[b])
        if change <= _TOLERANCE * size or n_strata == 1:
            break
    typical, weights = expected.sum() / n, grid.bin_sizes if is_signed else expected
    for a in range(n_bins):
        total, weight = 0.0, 0.0
        for b in range(n_bins):
            total += grid.smoother[a, b] * weights[b] * effect[b]
            weight += grid.smoother[a, b] * weights[b]
        smooth = total / max(weight, 1e-300)
        trend[a] = typical + smooth if is_signed else typical * smooth


@inner
def log2_fold_change(trend: Floats, mean_detected: float, n: float) -> float:
    """End against start. Half a detected cell is added to each, so that zero gives a number."""
    prior = 0.5 * mean_detected / (2.0 * _BANDWIDTH * n)
    return np.log2((trend[-1] + prior) / (trend[0] + prior))


@inner
def peak_time(trend: Floats, times: Floats) -> float:
    top = 0
    for b in range(len(trend)):
        top = b if trend[b] > trend[top] else top
    if top == 0 or top == len(trend) - 1 or len(trend) < _MAX_BINS // 2:
        return times[top]
    # The vertex of a parabola through the highest bin and its neighbours.
    rise, fall = trend[top] - trend[top - 1], trend[top] - trend[top + 1]
    shift = 0.5 * (rise - fall) / (rise + fall)
    return times[top] + abs(shift) * (times[top + (1 if shift > 0 else -1)] - times[top])


@inner
def shape_of(trend: Floats) -> int:
    """An index into SHAPES, from the trend's large moves."""
    lowest, highest = math.inf, -math.inf
    for b in range(len(trend)):
        lowest, highest = min(lowest, trend[b]), max(highest, trend[b])
    turn = _TURN * (highest - lowest)
    low, high, direction, moves = trend[0], trend[0], 0, 0
    for b in range(len(trend)):
        low, high = min(low, trend[b]), max(high, trend[b])
        if direction <= 0 and trend[b] > low + turn:
            direction, moves, high = 1, moves + 1, trend[b]
        elif direction >= 0 and trend[b] < high - turn:
            direction, moves, low = -1, moves + 1, trend[b]
    if moves == 1:
        return 1 if direction > 0 else 2
    if moves == 2:
        return 3 if direction < 0 else 4
    return 0
