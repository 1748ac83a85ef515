"""The exact statistic of one gene against untied pseudotime, in one sweep over its non-zeros.

A gene is given as `positions` (of its non-zero cells in pseudotime order, rising), their `levels`
(ranks of their values; some may be unused), the level `zero` of all other cells, and `lower`,
where lower[v] counts the cells below level v and lower[-1] is n. docs/method.md derives the sums.
"""

import numpy as np

from ptde.core.jit import Floats, Ints, at, inner, routine
from ptde.core.level_tree import below, insert, new_tree
from ptde.core.machine import LANES, add_after, add_lane, load_lanes, store_lanes

_STRETCH = 256
_RARE = LANES - 1  # the first level that registers do not hold


@inner
def pairs(count: float) -> float:
    return 0.5 * count * (count - 1.0)


@inner
def to_tau_star(concordance: float, n: float) -> float:
    """From Nc - Ns / 3 to t*."""
    return 24.0 * concordance / (n * (n - 1.0) * (n - 2.0) * (n - 3.0))


@routine
def separable_sets(lower: Floats) -> float:
    """The number of sets of four cells whose middle two values differ."""
    n, total = lower[-1], 0.0
    for v in range(len(lower) - 1):
        total += (pairs(lower[v + 1]) - pairs(lower[v])) * pairs(n - lower[v + 1])
    return total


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
    later = count - earlier
    return (
        under * (over * later + pairs(later))
        + pairs(earlier) * (over + (earlier - 2.0) * (1 / 3))
        + pairs(later) * (over + (later - 2.0) * (1 / 3))
    )


@routine
def concordant_sets(positions: Ints, levels: Ints, lower: Floats, zero: int) -> float:
    """Nc: the sets of four cells that pseudotime and the gene split into the same two pairs."""
    n, n_levels = lower[-1], len(lower) - 1
    n_under_zero, n_zero, n_over_zero = (
        lower[zero],
        lower[zero + 1] - lower[zero],
        n - lower[zero + 1],
    )
    # Counts and position sums of the earlier cells below each level. The low levels, which hold
    # most cells, stay in registers and are copied out to be read. A tree holds the rest.
    low_counts, low_sums, _ = new_tree(1)
    counts, sums = load_lanes(low_counts, 0), load_lanes(low_sums, 0)
    sums_met = sums  # for each low level, the total of the sums that its cells met
    tree, seen = new_tree(max(n_levels - _RARE, 1)), np.zeros(n_levels, np.int32)
    # These steps depend on each other and the polynomial's do not. Taking them apart, a
    # cache-sized stretch at a time, lets the polynomial vectorise.
    n_lower, n_upto = np.empty((2, _STRETCH), np.int32)
    lower_positions, bounds = np.empty(_STRETCH), np.empty((_STRETCH, 2))
    total, position_sum = 0.0, 0.0
    for first in range(0, len(positions), _STRETCH):
        length = min(_STRETCH, len(positions) - first)
        for i in range(length):
            level, position = levels[at(first + i)], float(positions[at(first + i)])
            bounds[i, 0], bounds[i, 1] = lower[at(level)], lower[at(level) + at(1)]
            store_lanes(low_counts, 0, counts)
            if level < _RARE:
                n_lower[i], n_upto[i] = low_counts[at(level)], low_counts[at(level) + at(1)]
                total_below, sums_met = 0.0, add_lane(sums_met, level, sums)
                counts, sums = add_after(counts, level, 1), add_after(sums, level, position)
            else:
                count_below, total_below = below(tree, level - _RARE)
                store_lanes(low_sums, 0, sums)
                total_below += low_sums[_RARE]
                n_lower[i] = count_below + low_counts[_RARE]
                n_upto[i] = n_lower[i] + seen[at(level)]
                seen[at(level)] += 1
                insert(tree, level - _RARE, 1, position)
            lower_positions[i] = total_below - (position_sum if level > zero else 0.0)
            position_sum += position
        for i in range(length):
            p = float(positions[at(first + i)])
            zeros_before = p - (first + i)
            is_positive = 1.0 if levels[at(first + i)] > zero else 0.0
            b, same = n_lower[i] + is_positive * zeros_before, float(n_upto[i] - n_lower[i])
            under, count, over = bounds[i, 0], bounds[i, 1] - bounds[i, 0], n - bounds[i, 1]
            later_same = count - 1.0 - same
            # Triples of a lower cell, then a higher one, then this one.
            between = (
                b * (p - 1.0 - later_same) - lower_positions[i] - is_positive * pairs(p) - pairs(b)
            )
            level_term_step = (same - later_same) * (over + 0.5 * count - 1.0) - under * (
                over + later_same
            )
            total += (
                _as_upper_cell(b, under, p, n)
                + level_term_step * (over - (p - b - same))
                - (over + 0.5 * (count - 1.0)) * (count * b + 2.0 * between)
                + (n - 1.0 - p) * pairs(over)
                + is_positive * _level_term(zeros_before, n_zero, n_under_zero, n_over_zero)
            )
    store_lanes(low_sums, 0, sums_met)
    for v in range(n_levels):
        count, over = lower[v + 1] - lower[v], n - lower[v + 1]
        term = over * _level_term(0.0, count, lower[v], over)
        term -= (over + 0.5 * (count - 1.0)) * (
            count * pairs(lower[v]) - (2.0 * low_sums[v] if v < _RARE else 0.0)
        )
        total += term if v != zero else 0.0
    total += (n_zero * (n - 1.0) - (pairs(n) - position_sum)) * pairs(n_over_zero)
    if n_under_zero > 0 and n_zero > 0:
        total += _zeros_above_negatives(positions, levels, lower, zero)
    return total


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
