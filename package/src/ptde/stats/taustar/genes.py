"""Test each gene of a block: from its values to levels, t* and a p-value."""

from typing import NamedTuple

import numpy as np

from ptde._compiled.intrinsics import borrowed, count_ones
from ptde._compiled.jit import Floats, Ints, at, kernel, routine, wide
from ptde._compiled.packs import WIDTH
from ptde._compiled.words import lanes_above, lanes_unlike, picked, picks_of, store_words, words_at
from ptde.design.order import CellOrder
from ptde.matrix.blocks import Block, count_in, position_in
from ptde.matrix.ranks import rank_values, rank_whole_numbers
from ptde.stats.status import CONSTANT, EXPLAINED, NOT_DETECTED, OK, TOO_FEW_CELLS
from ptde.stats.taustar.null import TimeLaw, gene_margin, log_pvalue, time_law, within_strata
from ptde.stats.taustar.runs import Ties, find_ties, sort_ties, with_zeros_listed
from ptde.stats.taustar.sets import to_tau_star
from ptde.stats.taustar.spectrum import Margin, band_covariance
from ptde.stats.taustar.sweep import concordant_sets
from ptde.stats.taustar.ties import tie_excess


class TauStarOutputs(NamedTuple):
    """The numbers are NaN unless the status is OK."""

    status: np.ndarray
    n_detected: np.ndarray
    tau_star: Floats  # less its mean under the null
    log_pvalue: Floats
    effect: Floats  # t* over the largest that the ties allow


class _Time(NamedTuple):
    """What all genes share."""

    law: TimeLaw
    strata: Ints
    stratum_sizes: Floats


class TauStar:
    """The statistic for one order of cells. Call it on a block."""

    def __init__(self, order: CellOrder, min_cells: int = 1) -> None:
        law = time_law(np.append(0.0, np.cumsum(order.tie_sizes)))
        sizes = np.bincount(order.strata).astype(np.float64)
        self._time = _Time(law, order.strata, sizes)
        # With None, numba compiles nothing for ties.
        self._ties = find_ties(order.tie_sizes) if law.is_tied else None
        self._min_cells = min_cells

    def __call__(self, block: Block) -> TauStarOutputs:
        size, levels = len(block.genes), np.empty(len(block.values), np.int32)
        zero_levels = levels
        if len(block.values):
            zero_levels = rank_values(block.values, block.starts, block.ends, levels)
        numbers = np.full((3, size), np.nan)
        outputs = TauStarOutputs(np.empty(size, np.int8), block.ends - block.starts, *numbers)
        _test_genes(block, levels, zero_levels, self._time, self._ties, self._min_cells, outputs)
        return outputs


@kernel
def _test_genes(
    block: Block,
    all_levels: Ints,
    zero_levels: Ints,
    time: _Time,
    ties: Ties | None,
    min_cells: int,
    outputs: TauStarOutputs,
) -> None:
    """The levels are empty for counts."""
    time, outputs, longest = borrowed(time), borrowed(outputs), 0
    for gene in range(len(block.genes)):
        longest = max(longest, outputs.n_detected[gene] + WIDTH)
    all_positions, counts = np.empty(longest, np.int32), np.empty(longest, np.int32)
    for gene in range(len(block.genes)):
        start, end = block.starts[gene], block.ends[gene]
        positions, levels, zero = all_positions[: end - start], counts[: end - start], 0
        for k in range(end - start):
            entry = block.entries[at(start + k)]
            positions[k], levels[k] = position_in(entry), np.int32(count_in(entry))
        if len(block.values):
            zero = wide(zero_levels[gene])
            for k in range(len(levels)):
                levels[k] = all_levels[at(start + k)]
        top = np.int32(0)
        for k in range(len(levels)):
            top = max(top, levels[k])
        highest = wide(top)
        if len(block.values) == 0 and highest > 15 + len(levels) // 16:
            # A count serves as its own level, unless most levels would then be empty.
            highest = rank_whole_numbers(levels, highest, levels)
            for k in range(len(levels)):
                levels[k] += 1
        lower = _count_lower(levels, max(highest, zero), zero, len(time.strata))
        outputs.status[gene] = _test(
            positions, levels, lower, zero, time, ties, min_cells, outputs, gene
        )


@routine
def _count_lower(levels: Ints, highest: int, zero: int, n: int) -> Floats:
    """For each level, the number of cells below it.

    Most non-zeros are at levels 1 and 2. Those are counted in SIMD vectors, as adding to one
    counter over and over is slow.
    """
    counts, others = np.zeros(highest + 3, np.int32), np.empty(len(levels) + WIDTH, np.int32)
    n_others, n_ones, whole = 0, 0, len(levels) & -WIDTH
    for first in range(0, whole, WIDTH):
        some = words_at(levels, first)
        mask = lanes_above((some - 1) >> 1, 0)
        store_words(others, n_others, picked(some, picks_of(mask)))
        n_others += count_ones(mask)
        n_ones += WIDTH - count_ones(lanes_unlike(some, 1))
    counts[1], counts[2] = n_ones, whole - n_ones - n_others
    for k in range(n_others):
        counts[at(others[k])] += 1
    for k in range(whole, len(levels)):
        counts[at(levels[at(k)])] += 1
    counts[zero], lower, running = n - len(levels), np.zeros(highest + 2), 0
    for v in range(highest + 1):
        running += counts[v]
        lower[v + 1] = running
    return lower


@routine
def _bands_by_strata(positions: Ints, levels: Ints, zero: int, gene: Margin, time: _Time) -> Floats:
    """How many cells of each stratum lie in each of the gene's bands."""
    table = np.zeros((len(gene.band_sizes), len(time.stratum_sizes)))
    for k in range(len(positions)):
        table[at(gene.band_of_level[at(levels[k])]), at(time.strata[at(positions[k])])] += 1.0
    zeros = time.stratum_sizes.copy()
    for band in range(len(table)):
        for s in range(len(zeros)):
            zeros[s] -= table[band, s]
    for s in range(len(zeros)):
        table[gene.band_of_level[zero], s] += zeros[s]
    return table


@routine
def _test(
    positions: Ints,
    levels: Ints,
    lower: Floats,
    zero: int,
    time: _Time,
    ties: Ties | None,
    min_cells: int,
    outputs: TauStarOutputs,
    row: int,
) -> int:
    """Fill the gene's row of numbers, and return its status."""
    n, gene = lower[-1], gene_margin(lower)
    if len(positions) == 0:
        return NOT_DETECTED
    if len(positions) < min_cells or gene.separable == 0:
        return CONSTANT if len(gene.band_sizes) == 1 else TOO_FEW_CELLS

    if len(time.stratum_sizes) == 1:
        covariance, null_mean = band_covariance(gene.band_sizes), 0.0
    else:
        table = _bands_by_strata(positions, levels, zero, gene, time)
        covariance, null_mean, varies = within_strata(gene, table, time.stratum_sizes)
        if time.law.is_tied:  # the mean grows with the sum of time's eigenvalues: 1/2 if untied
            null_mean *= 2.0 * time.law.eigenvalues.sum()
        if not varies:
            return EXPLAINED

    concordance = -gene.separable / 3.0
    if ties is not None:
        if lower[zero] > 0:
            positions, levels, lower = with_zeros_listed(positions, levels, lower, zero)
        zero = wide(0)
        concordance -= tie_excess(sort_ties(positions, levels, lower, ties), levels, lower)
    concordance += concordant_sets(positions, levels, lower, zero)
    tau_star = to_tau_star(concordance, n) - null_mean / n
    largest = to_tau_star(2 / 3 * min(gene.separable, time.law.separable), n)
    outputs.tau_star[row] = tau_star
    outputs.log_pvalue[row] = log_pvalue(n * tau_star, time.law, gene, covariance)
    outputs.effect[row] = min(max(tau_star / largest, 0.0), 1.0)
    return OK
