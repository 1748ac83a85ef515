"""Test each gene of a block: its statistic, p-value and trend."""

import numpy as np

from ptde.core.blocks import Block
from ptde.core.design import Design
from ptde.core.jit import Floats, Ints, Longs, at, kernel, routine, wide
from ptde.core.machine import borrowed
from ptde.core.null import gene_margin, log_pvalue, within_strata
from ptde.core.ranks import rank_whole_numbers
from ptde.core.runs import find_runs, with_zeros_listed
from ptde.core.spectrum import Margin, band_covariance
from ptde.core.statistic import to_tau_star
from ptde.core.sweep import concordant_sets
from ptde.core.ties import tie_excess
from ptde.core.trend import fit_trend, log2_fold_change, peak_time, shape_of

STATUSES = ("ok", "not_detected", "too_few_cells", "constant", "explained_by_covariates")
_OK, _NOT_DETECTED, _TOO_FEW_CELLS, _CONSTANT, _EXPLAINED = range(5)
COLUMNS = STATUS, N_DETECTED, TAU_STAR, LOG_PVALUE, EFFECT, FOLD_CHANGE, PEAK, SHAPE = range(8)


@kernel
def measure_genes(
    block: Block,
    all_levels: Ints,
    zero_levels: Ints,
    design: Design,
    min_cells: int,
    rows: Longs,
    results: Floats,
    trends: Floats,
) -> None:
    """Fill the given rows of `results` and `trends`. The levels are empty for counts."""
    design, results, trends = borrowed(design), borrowed(results), borrowed(trends)
    n, longest = len(design.cells), 0
    for gene in range(len(rows)):
        longest = max(longest, block.ends[gene] - block.starts[gene])
    all_positions, count_levels = np.empty(longest, np.int32), np.empty(longest, np.int32)
    count_values = np.empty(longest)
    for gene in range(len(rows)):
        start, end = block.starts[gene], block.ends[gene]
        if start < 0:
            continue
        positions, levels, values = (
            all_positions[: end - start],
            count_levels[: end - start],
            count_values[: end - start],
        )
        zero, highest = 0, 0
        for k in range(len(positions)):
            entry = block.entries[at(start + k)]
            value = np.uint32(entry).view(np.float32)
            positions[k], levels[k], values[k] = entry >> 32, np.int32(value), value
        if len(block.values):
            levels, values, zero = (
                all_levels[start:end],
                block.values[start:end],
                wide(zero_levels[gene]),
            )
        for k in range(len(levels)):
            highest = max(highest, levels[k])
        if len(block.values) == 0 and highest > 15 + len(levels) // 16:
            # Counts are their own levels until most of those are unused.
            highest = rank_whole_numbers(levels, highest, levels)
            levels += 1
        lower = _count_lower(levels, max(highest, zero), zero, n)
        _measure(
            positions,
            levels,
            values,
            lower,
            zero,
            design,
            min_cells,
            results[rows[gene]],
            trends[rows[gene]],
        )


@routine
def _count_lower(levels: Ints, highest: int, zero: int, n: int) -> Floats:
    counts = np.zeros(highest + 1, np.int32)
    if highest < 32:  # a vector pass for each level beats one counter's chain of updates
        for level in range(highest + 1):
            count = np.int32(0)
            for k in range(len(levels) if level != zero else 0):
                count = np.int32(count + np.int32(levels[k] == np.int32(level)))
            counts[level] = count
    else:
        for k in range(len(levels)):
            counts[at(levels[k])] += 1
    counts[zero] = n - len(levels)
    lower, running = np.zeros(highest + 2), 0
    for v in range(len(counts)):
        running += counts[v]
        lower[v + 1] = running
    return lower


@routine
def _tabulate(
    positions: Ints, levels: Ints, values: Floats, zero: int, gene: Margin, design: Design
) -> tuple[Floats, Floats, Floats]:
    """The gene's sum in each time bin and each stratum, and its bands x strata table."""
    grid = design.grid
    n_bins, n_strata = grid.exposure.shape
    bin_sums, stratum_sums = np.zeros(n_bins), np.zeros(n_strata)
    table = np.zeros((len(gene.band_sizes), n_strata))
    if n_strata == 1:  # positions follow time, so each bin is one run of the gene's cells
        total, running = 0.0, np.full(n_bins, np.nan)
        for k in range(len(positions)):
            total += values[k]
            running[grid.bin_of_position[at(positions[k])]] = total
        for b in range(n_bins):
            if not np.isnan(running[b]):
                bin_sums[b], stratum_sums[0] = running[b] - stratum_sums[0], running[b]
        return bin_sums, stratum_sums, table
    # Neighbours mostly share a bin. They take turns among copies, or each would wait for the last.
    copies = np.zeros((n_bins, 8))
    for k in range(len(positions)):
        position, value = at(positions[k]), values[k]
        stratum = at(design.strata[position])
        copies[grid.bin_of_position[position], k & 7] += value
        stratum_sums[stratum] += value
        table[at(gene.band_of_level[at(levels[k])]), stratum] += 1.0
    for b in range(n_bins):
        for copy in range(8):
            bin_sums[b] += copies[b, copy]
    zeros = grid.stratum_sizes.copy()
    for band in range(len(table)):
        for s in range(n_strata):
            zeros[s] -= table[band, s]
    for s in range(n_strata):
        table[gene.band_of_level[zero], s] += zeros[s]
    return bin_sums, stratum_sums, table


@routine
def _measure(
    positions: Ints,
    levels: Ints,
    values: Floats,
    lower: Floats,
    zero: int,
    design: Design,
    min_cells: int,
    result: Floats,
    trend: Floats,
) -> None:
    n, detected, is_signed = lower[-1], len(positions), lower[zero] > 0
    gene = gene_margin(lower)
    bin_sums, stratum_sums, table = _tabulate(positions, levels, values, zero, gene, design)
    mean_detected = bin_sums.sum() / max(detected, 1)
    fit_trend(bin_sums, stratum_sums, design.grid, is_signed, mean_detected, trend)
    result[N_DETECTED] = detected
    if detected < min_cells or gene.separable == 0:
        is_constant = len(gene.band_sizes) == 1
        result[STATUS] = (
            _NOT_DETECTED if detected == 0 else _CONSTANT if is_constant else _TOO_FEW_CELLS
        )
        return

    if len(design.grid.stratum_sizes) == 1:
        covariance, null_mean = band_covariance(gene.band_sizes), 0.0
    else:
        covariance, null_mean, varies = within_strata(gene, table, design.grid.stratum_sizes)
        if design.law.is_tied:  # the mean follows the sum of time's eigenvalues, else a half
            null_mean *= 2.0 * design.law.eigenvalues.sum()
        if not varies:
            result[STATUS] = _EXPLAINED
            return

    concordance = -gene.separable / 3.0
    if design.law.is_tied:
        if is_signed:
            positions, levels, lower = with_zeros_listed(positions, levels, lower, zero)
        positions, levels, runs = find_runs(positions, levels, lower, design.ties)
        concordance += concordant_sets(positions, levels, lower, wide(0), runs)
        concordance -= tie_excess(positions, levels, lower, runs)
    else:
        concordance += concordant_sets(positions, levels, lower, zero, None)
    tau_star = to_tau_star(concordance, n) - null_mean / n
    largest = to_tau_star(2 / 3 * min(gene.separable, design.law.separable), n)

    result[STATUS], result[TAU_STAR] = _OK, tau_star
    result[LOG_PVALUE] = log_pvalue(n * tau_star, design.law, gene, covariance)
    result[EFFECT] = min(max(tau_star / largest, 0.0), 1.0)
    if not is_signed:
        result[FOLD_CHANGE] = log2_fold_change(trend, mean_detected, n)
    result[PEAK], result[SHAPE] = peak_time(trend, design.grid.times), shape_of(trend)
