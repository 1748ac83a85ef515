"""For a pack (a SIMD vector) of genes: each bin's sum, its exposure and its dispersion."""

import math
from typing import NamedTuple

import numpy as np

from ptde._compiled.jit import Floats, at, inner, nonallocating
from ptde._compiled.packs import (
    WIDTH,
    Pack,
    Rows,
    lane,
    least,
    most,
    new_rows,
    pack_of,
    rows_of,
    sqrt,
    sum_of,
    where,
    with_lane,
)
from ptde._compiled.words import as_pack, look_up
from ptde.design.bins import CURVE_BINS
from ptde.matrix.blocks import Block, count_in, entries_at, position_at
from ptde.stats.by_bin import CLOSED, TABLE_SIZE, add_singly, close_bin, last_bin, take_sum
from ptde.stats.curves.grid import Grid

_STRATUM_PRIOR = 0.5  # in counts; without it a few cells could fit any trend
_TOLERANCE = 0.004
_DISPERSION_PRIOR = 4.0  # in cells: how much the gene's dispersion counts against a bin's own
# Where a gene is off, which is below this share of its mean, it has a dispersion of its own. That
# of a peak which mixes two fates would let the peak spread into those bins.
_LOW_SHARE = 0.25
# Amplified molecules differ in size, so their sum is as noisy as one of fewer and larger ones. This
# is the ratio if the sizes' standard deviation equals their mean.
_UNEVENNESS = 2.0
_LONE_OUTLIER = 3.0  # times a gene's second highest value
_TINY = 1e-100


class Scratch(NamedTuple):
    # The last axis is the pack's genes.
    sums: Floats  # (values, squares over exposure) x bins
    by_stratum: Floats  # (sums, effects, one over those) x strata
    lowest: Floats  # of the values that are not zero; or what a molecule adds, if that is estimated
    tables: Floats  # the same two sums of one gene, while they are made

    @classmethod
    def for_grid(cls, grid: Grid) -> "Scratch":
        sums = np.empty((2, CURVE_BINS, WIDTH))
        by_stratum = np.ones((3, grid.counts.shape[1], WIDTH))
        return cls(sums, by_stratum, np.empty(WIDTH), np.zeros((2, TABLE_SIZE)))


@nonallocating
def add_up(block: Block, first: int, grid: Grid, scratch: Scratch, has_unknown_unit: bool) -> None:
    """The pass over the non-zeros of the genes from `first`."""
    n_bins, n_strata = grid.counts.shape
    for stratum in range(n_strata):
        rows_of(scratch.by_stratum)[stratum] = 0.0
    for own in range(WIDTH):
        start, end = 0, 0
        if first + own < len(block.genes):
            start, end = block.starts[first + own], block.ends[first + own]
        lowest = np.inf if len(block.values) and end > start else 1.0
        for k in range(start, end if len(block.values) else start):
            lowest = block.values[at(k)] if block.values[at(k)] < lowest else lowest
        scratch.lowest[own] = lowest
        ceiling = _ceiling(block, start, end) if has_unknown_unit and lowest > 0 else np.inf
        _add_gene(block, start, end, ceiling, own, grid, scratch)
        for b in range(n_bins):
            for kind in range(2):
                scratch.sums[kind, b, own] = take_sum(scratch.tables[kind], b)
        if has_unknown_unit and end > start and lowest > 0:
            scratch.lowest[own] = _molecule(end - start, own, grid, scratch)


@inner
def _ceiling(block: Block, start: int, end: int) -> float:
    """Where a gene's highest value is cut. Alone in a bin, it would make a confident spike."""
    highest = second = 0.0
    for k in range(start, end):
        value = block.values[at(k)] if len(block.values) else float(count_in(block.entries[at(k)]))
        highest, second = max(highest, value), max(second, min(highest, value))
    return _LONE_OUTLIER * second if second > 0 else np.inf


@inner
def _add_gene(
    block: Block, start: int, end: int, ceiling: float, own: int, grid: Grid, scratch: Scratch
) -> None:
    entries, of_values, of_squares = block.entries, scratch.tables[0], scratch.tables[1]
    has_strata = grid.counts.shape[1] > 1
    is_weighted = len(grid.per_exposure) > 0 and scratch.lowest[own] > 0
    open_bin, total, total_square = CLOSED, pack_of(0.0), pack_of(0.0)
    for first in range(start, end, WIDTH):
        values = as_pack(entries_at(entries, first)[1])
        if len(block.values):
            values = rows_of(block.values[first:])[0]
        values = least(values, ceiling)
        squares = values * values
        if is_weighted:
            squares *= as_pack(look_up(entries, first, grid.per_exposure))
        last = last_bin(entries, first, grid.bins)
        if last == open_bin:
            total, total_square = total + values, total_square + squares
            continue
        for k in range(WIDTH if has_strata else 0):
            stratum = at(grid.strata[at(position_at(entries, first + k))])
            scratch.by_stratum[0, stratum, own] += lane(values, k)
            squares = with_lane(squares, k, lane(squares, k) * scratch.by_stratum[2, stratum, own])
        close_bin(open_bin, total, of_values)
        close_bin(open_bin, total_square, of_squares)
        add_singly(entries, first, grid.bins, values, of_values)
        add_singly(entries, first, grid.bins, squares, of_squares)
        open_bin, total, total_square = CLOSED if has_strata else last, pack_of(0.0), pack_of(0.0)
    close_bin(open_bin, total, of_values)
    close_bin(open_bin, total_square, of_squares)


@inner
def _molecule(n_detected: int, own: int, grid: Grid, scratch: Scratch) -> float:
    """The gene's total, over the number of molecules that would leave its share of zeros if they
    fell on the cells at random; times `_UNEVENNESS`."""
    n_cells, total = len(grid.bins), 0.0
    for b in range(len(grid.times)):
        total += scratch.sums[0, b, own]
    return _UNEVENNESS * total / (-n_cells * math.log(max(n_cells - n_detected, 0.5) / n_cells))


@nonallocating
def fit_strata(grid: Grid, scratch: Scratch, exposure: Rows, offset: Rows) -> Pack:
    """Fit stratum effect x bin effect by iterative proportional fitting, or for a gene with
    negative values their sum, by backfitting. The effects have a mean of 1, or of 0.

    Fills each bin's `exposure` and `offset` with what its mix of strata gives it. Returns the sum
    of squares that added effects explain within bins.
    """
    n_bins, n_strata = grid.counts.shape
    sums, by_stratum = rows_of(scratch.sums), rows_of(scratch.by_stratum)
    lowest = rows_of(scratch.lowest)[0]
    is_signed, is_moving = lowest < 0, pack_of(1.0)
    rate, total = new_rows(), pack_of(0.0)
    for b in range(n_bins):
        total += sums[b]
    for b in range(n_bins):
        rate[b] = total / len(grid.bins)
    prior = _STRATUM_PRIOR * lowest
    for _ in range(200):
        mean_effect = pack_of(0.0)
        for s in range(n_strata):
            expected, size = pack_of(0.0), pack_of(_TINY)
            for b in range(n_bins):
                weight = where(is_signed, grid.counts[b, s], grid.exposures[b, s])
                expected, size = expected + weight * rate[b], size + weight
            found = by_stratum[s]
            effect = where(
                is_signed, (found - expected) / size, (found + prior) / (expected + prior)
            )
            by_stratum[n_strata + s] = where(is_moving, effect, by_stratum[n_strata + s])
            mean_effect += by_stratum[n_strata + s] * size / len(grid.bins)
        for s in range(n_strata):
            effect = by_stratum[n_strata + s]
            effect = where(is_signed, effect - mean_effect, effect / mean_effect)
            by_stratum[n_strata + s] = where(is_moving, effect, by_stratum[n_strata + s])
        change, size = pack_of(0.0), pack_of(0.0)
        for b in range(n_bins):
            mixed = pack_of(0.0)
            for s in range(n_strata):
                weight = where(is_signed, grid.counts[b, s], grid.exposures[b, s])
                mixed += weight * by_stratum[n_strata + s]
            exposure[b] = where(is_signed, grid.sizes[b], mixed)
            offset[b] = where(is_signed, mixed, 0.0)
            fitted = (sums[b] - offset[b]) / exposure[b]
            change += (fitted - rate[b]) * (fitted - rate[b])
            size, rate[b] = size + fitted * fitted, fitted
        is_moving = is_moving * (change > _TOLERANCE**2 * size)
        if sum_of(is_moving) == 0 or n_strata == 1:
            break
    explained = pack_of(0.0)
    for s in range(n_strata):
        effect, expected = by_stratum[n_strata + s], pack_of(0.0)
        by_stratum[2 * n_strata + s] = where(is_signed, 1.0, 1.0 / effect)
        explained += effect * by_stratum[s]
    for b in range(n_bins):
        explained = explained - offset[b] * sums[b] / grid.sizes[b]
    return explained


@nonallocating
def fit_noise(
    grid: Grid,
    scratch: Scratch,
    exposure: Rows,
    explained: Pack,
    is_counts: bool,
    has_unknown_unit: bool,
    dispersion: Rows,
) -> Pack:
    """From the scatter within bins, fill each bin's `dispersion` (see `Bins`), and return the value
    that stands for one count. For a gene with negative values, that is a cell's standard deviation.
    """
    sums, lowest = rows_of(scratch.sums), rows_of(scratch.lowest)[0]
    n_bins, n_cells = len(grid.sizes), len(grid.bins)
    squares = residual = index = low_rate = pack_of(0.0)
    indices, freedom = new_rows(), pack_of(_TINY)
    for b in range(n_bins):
        rate = sums[b] / exposure[b]
        scatter = sums[CURVE_BINS + b] - sums[b] * rate
        squares, residual = squares + sums[CURVE_BINS + b], residual + scatter
        low_rate += sums[b] * (_LOW_SHARE / n_cells)
        indices[b] = where(rate > 0, scatter / rate, 0.0)
        # A bin with only stray reads says nothing of a molecule, so there bins count by their rate.
        weight = where(has_unknown_unit, rate, rate > 0)
        index, freedom = index + weight * indices[b], freedom + weight * (grid.sizes[b] - 1)
    # `lowest` stands for one count, unless the values are steadier than such counts.
    one_count = where(is_counts, 1.0, least(lowest, most(index / freedom, 1e-6 * lowest)))

    # Given its sum, a bin's index of dispersion has the mean (n - 1) * (1 + (sum - 1) * k / n),
    # where k is 0 for Poisson counts, and n if one cell holds them all.
    excess = scale = low_excess = low_scale = pack_of(0.0)
    for b in range(n_bins):
        size, count = grid.sizes[b], sums[b] / one_count
        weight = (count > 1.5) * (size - 1) * (count - 1) / (size + count)
        dispersion[b] = where(
            weight, (indices[b] / one_count / (size - 1) - 1.0) * size / (count - 1), 0.0
        )
        excess, scale = excess + weight * dispersion[b], scale + weight
        weight = weight * (sums[b] < low_rate * exposure[b])
        low_excess, low_scale = low_excess + weight * dispersion[b], low_scale + weight
    overall = most(excess / most(scale, 1.0), 0.0)
    low = most((low_excess + _DISPERSION_PRIOR * overall) / (low_scale + _DISPERSION_PRIOR), 0.0)
    for b in range(n_bins):
        # A stretch that mixes two fates is far noisier than the rest, so bins have some say.
        size, count = grid.sizes[b], sums[b] / one_count
        common = where(sums[b] < low_rate * exposure[b], low, overall)
        signal = common * most(count - 1.5, 0.0) / (common * count + size)
        evidence = (size - 1) * signal * signal
        own = common + (most(dispersion[b], 0.0) - common) * evidence / (
            evidence + _DISPERSION_PRIOR
        )
        of_cells = own / most(1.0 - own / size, 0.5)
        dispersion[b] = where(lowest < 0, 0.0, of_cells / grid.effective_sizes[b])

    variance = most(residual - explained, 1e-8 * squares) / (n_cells - n_bins)
    return where(lowest < 0, sqrt(where(n_cells > n_bins, variance, squares / n_cells)), one_count)
