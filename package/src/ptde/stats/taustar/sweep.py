"""The exact statistic of one gene, in one sweep over its non-zeros.

A gene is given as `positions` (of its non-zero cells in pseudotime order, rising), their `levels`
(ranks of their values; some may be unused), the level `zero` of all other cells, and `lower`,
where lower[v] counts the cells below level v and lower[-1] is n. docs/method.md derives the sums.
"""

import numpy as np

from ptde._compiled.intrinsics import LANES, load_lanes, store_lanes
from ptde._compiled.jit import Floats, Ints, at, inner, routine, wide
from ptde.stats.taustar.level_tree import (
    RARE,
    STRETCH,
    add_after,
    add_lane,
    below,
    count_after,
    insert,
    new_tree,
)
from ptde.stats.taustar.runs import Runs
from ptde.stats.taustar.sets import pairs


@inner
def _as_upper_cell(earlier_lower: float, all_lower: float, position: float, n: float) -> float:
    """What a cell adds as the inner one of the upper pair, apart from `_level_term`s."""
    a, b = earlier_lower, all_lower - earlier_lower
    return pairs(a) * ((a + 1.0) * (2 / 3) - position - 1.0) + pairs(b) * (
        (b + 1.0) * (2 / 3) - n + position
    )


@inner
def _level_term(earlier: float, count: float, under: float, over: float) -> float:
    """What a level adds for a higher cell that follows `earlier` of its `count` cells."""
    later, constant = count - earlier, pairs(count) * (over + (count - 2.0) * (1 / 3))
    factor = under * (over - 0.5) + 0.5 * under * later - earlier * (over + 0.5 * count - 1.0)
    return constant + later * factor


@routine
def concordant_sets(
    positions: Ints, levels: Ints, lower: Floats, zero: int, runs: Runs | None
) -> float:
    """Nc: the sets of four cells that pseudotime and the gene split into the same two pairs.

    With `runs`, each position starts a run of cells, whose counts of earlier ones are kept there.
    numba compiles the two cases apart, so the untied one pays nothing for the other.
    """
    n, n_levels = lower[-1], len(lower) - 1
    n_under_zero, n_zero, n_over_zero = (
        lower[zero],
        lower[zero + 1] - lower[zero],
        n - lower[zero + 1],
    )
    # Counts and position sums of the earlier cells below each level. The low levels, which hold
    # most cells, stay in registers and are copied out to be read. A tree holds the rest.
    low_counts, low_sums, _ = new_tree(LANES)  # with room to read one lane too far
    counts, sums = load_lanes(low_counts, 0), load_lanes(low_sums, 0)
    sums_met = sums  # for each low level, the total of the sums that its cells met
    tree, seen = new_tree(max(n_levels - RARE, 1)), np.zeros(n_levels, np.int32)
    # These steps depend on each other and the polynomial's do not. Taking them apart, a
    # cache-sized stretch at a time, lets the polynomial vectorise.
    n_lower, n_upto, rare = np.empty((3, STRETCH), np.int32)
    earlier_sums, lower_sums, bounds = np.empty(STRETCH), np.empty(STRETCH), np.empty((STRETCH, 2))
    total, position_sum, rare_sum = 0.0, 0.0, 0.0
    for first in range(0, len(positions), STRETCH):
        length, n_rare = min(STRETCH, len(positions) - first), 0
        for i in range(length):  # with no branch, all rare levels share the last lane
            level, size = levels[at(first + i)], _size(runs, first + i)
            lane, own_sum = min(level, RARE), _position_sum(positions, runs, first + i)
            store_lanes(low_counts, 0, counts)
            n_lower[i], n_upto[i] = low_counts[at(lane)], low_counts[at(lane) + at(1)]
            sums_met = add_lane(sums_met, lane, sums, size)
            counts, sums = count_after(counts, lane, size), add_after(sums, lane, own_sum)
            earlier_sums[i] = position_sum
            position_sum += own_sum
        for i in range(length):
            level = at(levels[at(first + i)])
            bounds[i, 0], bounds[i, 1], lower_sums[i] = lower[level], lower[level + at(1)], 0.0
        for i in range(length if n_levels > RARE else 0):
            rare[at(n_rare)] = i
            n_rare += levels[at(first + i)] >= RARE
        for k in range(n_rare):
            i = wide(rare[k])
            level, size = levels[at(first + i)], _size(runs, first + i)
            own_sum = _position_sum(positions, runs, first + i)
            count_below, sum_below = below(tree, level - RARE)
            lower_sums[at(i)] = earlier_sums[at(i)] - rare_sum + sum_below
            n_lower[at(i)] += count_below
            n_upto[at(i)] = n_lower[at(i)] + seen[at(level)]
            seen[at(level)] += size
            insert(tree, level - RARE, size, own_sum)
            rare_sum += own_sum
        for i in range(length):
            start, cells = float(positions[at(first + i)]), float(_size(runs, first + i))
            zeros_before = start - _earlier(runs, first + i)
            is_positive = 1.0 if levels[at(first + i)] > zero else 0.0
            b = n_lower[i] + is_positive * zeros_before
            earlier_same = float(n_upto[i] - n_lower[i])
            # Along a run the polynomial is linear, so its middle stands for it.
            p, same = start + 0.5 * (cells - 1.0), earlier_same + 0.5 * (cells - 1.0)
            under, count, over = bounds[i, 0], bounds[i, 1] - bounds[i, 0], n - bounds[i, 1]
            later_same = count - 1.0 - same
            # Triples of a lower cell, then a higher one, then this one.
            between = b * (p - 1.0 - later_same) - lower_sums[i] - pairs(b)
            between += is_positive * (earlier_sums[i] - pairs(start))
            level_term_step = (same - later_same) * (over + 0.5 * count - 1.0) - under * (
                over + later_same
            )
            total += cells * (
                _as_upper_cell(b, under, p, n)
                + level_term_step * (over - (p - b - same))
                - (over + 0.5 * (count - 1.0)) * (count * b + 2.0 * between)
                + (n - 1.0 - p) * pairs(over)
                + is_positive * _level_term(zeros_before, n_zero, n_under_zero, n_over_zero)
            )
        if runs is not None:
            for i in range(length):
                runs.n_lower[at(first + i)], runs.n_upto[at(first + i)] = n_lower[i], n_upto[i]
    store_lanes(low_sums, 0, sums_met)
    for v in range(n_levels):
        count, over = lower[v + 1] - lower[v], n - lower[v + 1]
        term = over * _level_term(0.0, count, lower[v], over)
        term -= (over + 0.5 * (count - 1.0)) * (
            count * pairs(lower[v]) - (2.0 * low_sums[v] if v < RARE else 0.0)
        )
        total += term if v != zero else 0.0
    total += (n_zero * (n - 1.0) - (pairs(n) - position_sum)) * pairs(n_over_zero)
    if n_under_zero > 0 and n_zero > 0:
        total += _zeros_above_negatives(positions, levels, lower, zero)
    return total


@inner
def _earlier(runs: Runs | None, index: int) -> int:
    if runs is None:
        return index
    return runs.earlier[at(index)]


@inner
def _position_sum(positions: Ints, runs: Runs | None, index: int) -> float:
    size = _size(runs, index)
    return size * (positions[at(index)] + 0.5 * (size - 1))


@inner
def _size(runs: Runs | None, index: int) -> int:
    return _earlier(runs, index + 1) - _earlier(runs, index)


@routine
def _zeros_above_negatives(positions: Ints, levels: Ints, lower: Floats, zero: int) -> float:
    """The terms that vanish when zero is the lowest level."""
    n, n_negative = lower[-1], lower[zero]
    n_zero, n_positive = lower[zero + 1] - n_negative, n - lower[zero + 1]
    mid_rank = n_positive + 0.5 * (n_zero - 1.0)
    total, negatives, run_start = 0.0, 0.0, 0.0
    for i in range(len(positions) + 1):
        p = float(positions[i]) if i < len(positions) else n
        # A run of zeros is linear in position, so its middle stands for it.
        middle = 0.5 * (run_start + p - 1.0)
        total += (p - run_start) * _as_upper_cell(negatives, n_negative, middle, n)
        run_start = p + 1.0
        if i < len(positions) and levels[i] < zero:
            negatives += 1.0
            total -= (n - 1.0 - p) * mid_rank * n_zero  # the sweep's share, replaced by the next
        elif i < len(positions):
            total += negatives * (2.0 * (p - i) - n_zero) * mid_rank
    return total
