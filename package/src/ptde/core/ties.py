"""Ties in pseudotime: break them by the gene's own order, then take out what that added.

`Ties` describes the cells that share a time. For each position it gives where its group starts
and ends, and how many tied pairs lie in earlier groups. See statistic.py for a gene's arrays.
"""

from typing import NamedTuple

import numpy as np

from ptde.core.jit import Floats, Ints, at, inner, routine
from ptde.core.level_tree import below, insert, new_tree
from ptde.core.statistic import pairs


class Ties(NamedTuple):
    start: Ints
    end: Ints
    earlier_pairs: Floats  # one entry longer: the last is the number of all tied pairs


def find_ties(group_sizes: np.ndarray) -> Ties:
    """From the sizes of the groups of equal times, in order. Without ties the arrays are empty."""
    sizes = group_sizes if group_sizes.max() > 1 else group_sizes[:0]
    ends, tied_pairs = np.cumsum(sizes), 0.5 * sizes * (sizes - 1)
    return Ties(
        np.repeat(ends - sizes, sizes).astype(np.int32),
        np.repeat(ends, sizes).astype(np.int32),
        np.append(np.repeat(np.cumsum(tied_pairs) - tied_pairs, sizes), tied_pairs.sum()),
    )


@routine
def break_ties(
    positions: Ints, levels: Ints, lower: Floats, zero: int, ties: Ties
) -> tuple[Ints, Ints]:
    """The gene's positions and levels when each group is put in rising order of level."""
    size = len(positions)
    # Two counting sorts: by level, then by group, whose cells are a run of the input already.
    slot = np.empty(len(lower) - 1, np.int32)
    for v in range(len(slot)):
        slot[v] = lower[v] - (lower[zero + 1] - lower[zero] if v > zero else 0)
    run_by_level, run_slot = np.empty(size, np.int32), np.empty(size, np.int32)
    run, group = 0, -1
    for i in range(size):
        start = ties.start[at(positions[i])]
        run = i if start != group else run
        group, run_slot[i] = start, i
        run_by_level[at(slot[at(levels[i])])] = run
        slot[at(levels[i])] += 1
    new_positions, new_levels = np.empty(size, np.int32), np.empty(size, np.int32)
    first = 0
    for v in range(len(slot)):
        if v != zero:
            for k in range(first, slot[v]):
                run = run_by_level[at(k)]
                new_levels[at(run_slot[at(run)])] = v
                run_slot[at(run)] += 1
            first = slot[v]
    # Positive values go to their group's end, and negative ones to its start.
    place = ties.end[-1]
    for i in range(size - 1, -1, -1):
        place = min(place, ties.end[at(positions[at(i)])]) - 1
        new_positions[at(i)] = place
    if lower[zero] > 0:
        place = -1
        for i in range(size):
            if new_levels[i] < zero:
                place = max(place + 1, ties.start[positions[i]])
                new_positions[i] = place
    return new_positions, new_levels


@inner
def _tree_weight(earlier: float, count: float, over: float) -> float:
    return earlier * (over + (earlier - 1.0) * 0.5 + (count - earlier) * (1 / 3))


@inner
def _level_excess(
    sw: float, w: float, nw: float, s: float, c: float, n: float, se: float, e: float, ne: float
) -> float:
    """The excess from sets whose lower pair tops out at one level.

    The compass counts cells: west is before the group, south below the level, `c` is both.
    """
    lower_inside, upper_inside = c * s + pairs(c), pairs(n)
    lower_left, lower_right = w * (s + c) + sw * c, e * (s + c) + se * c
    lower_across = w * (se + e) + sw * e
    return (
        2.0 * (lower_inside + lower_left) * (upper_inside + ne * n)
        - lower_inside * nw * (n + ne)
        - lower_right * (upper_inside + nw * n)
        - lower_across * upper_inside
    ) * (1 / 3)


@inner
def _gap_potential(
    s: float, n: float, sw: float, weight: float, under: float, before: float, total: float
) -> float:
    """Its difference between two cuts is the excess from the levels between, none in the group."""
    se, nw = under - sw - s, before - sw
    ne = total - under - nw - n
    return s * n * (weight + pairs(nw) - n * sw + nw * ne * (1 / 3)) + pairs(n) * (
        s * (2.0 * sw - se) - sw * se
    ) * (1 / 3)


@inner
def _cell_excess(
    sw: float,
    w: float,
    s: float,
    c: float,
    weights: tuple[float, float],
    under: float,
    upto: float,
    before: float,
    end: float,
    n: float,
) -> float:
    """The excess from one level of one group, and its share of that from the levels between."""
    north, nw = end - before - s - c, before - sw - w
    se, e, ne = under - sw - s, upto - under - w - c, n - upto - nw - north
    return (
        _level_excess(sw, w, nw, s, c, north, se, e, ne)
        + _gap_potential(s, north + c, sw, weights[0], under, before, n)
        - _gap_potential(s + c, north, sw + w, weights[1], upto, before, n)
    )


@routine
def tie_excess(positions: Ints, levels: Ints, lower: Floats, zero: int, ties: Ties) -> float:
    """By how much `break_ties` raised Nc - Ns / 3, given the arrays that it returned."""
    n, size, n_levels = lower[-1], len(positions), len(lower) - 1
    n_negative, n_positive = lower[zero], n - lower[zero + 1]
    # Cells join the tree only when a tied group needs them, a level at a time.
    tree, in_tree = new_tree(n_levels), np.zeros(n_levels)
    waiting, waiting_levels = np.zeros(n_levels, np.int32), np.empty(n_levels + 1, np.int32)
    excess, negatives, pairs_done, first, n_waiting = 0.0, 0.0, 0.0, 0, 0
    while pairs_done < ties.earlier_pairs[-1]:
        position = positions[at(first)] if first < size else int(n)
        # Groups of zeros alone: two of them, between two cells of the same sign.
        positives = first - negatives
        around = positives * (n_positive - positives) + negatives * (n_negative - negatives)
        excess -= (ties.earlier_pairs[at(position)] - pairs_done) * around * (1 / 3)
        if first == size:
            break
        before, end = float(ties.start[at(position)]), ties.end[at(position)]
        pairs_done, last = ties.earlier_pairs[at(end)], first + 1
        if end - before > 1:
            for k in range(n_waiting):
                level = waiting_levels[k]
                count, over = lower[at(level + 1)] - lower[at(level)], n - lower[at(level + 1)]
                added, old = waiting[at(level)], _tree_weight(in_tree[at(level)], count, over)
                in_tree[at(level)] += added
                insert(tree, level, added, _tree_weight(in_tree[at(level)], count, over) - old)
                waiting[at(level)] = 0
            n_waiting, last, s_under_zero = 0, first, 0.0
            zeros_before, zeros_inside = before - first, end - before
            while last < size and positions[at(last)] < end:
                level, run = levels[at(last)], last
                last += 1
                while last < size and (positions[at(last)] < end) & (levels[at(last)] == level):
                    last += 1
                c, w, s = float(last - run), in_tree[at(level)], positions[at(run)] - before
                count_below, weight = below(tree, level)
                under, upto = lower[at(level)], lower[at(level + 1)]
                weights = weight, weight + _tree_weight(w, upto - under, n - upto)
                sw = count_below + (zeros_before if level > zero else 0.0)
                excess += _cell_excess(sw, w, s, c, weights, under, upto, before, end, n)
                zeros_inside -= c
                s_under_zero += c if level < zero else 0.0
                waiting[at(level)], waiting_levels[at(n_waiting)] = last - run, level
                n_waiting += 1
            weight = below(tree, zero)[1]
            excess += _cell_excess(
                negatives,
                zeros_before,
                s_under_zero,
                zeros_inside,
                (weight, weight),
                n_negative,
                n - n_positive,
                before,
                end,
                n,
            )
            negatives += s_under_zero
        else:
            level = levels[at(first)]
            waiting_levels[at(n_waiting)] = level
            n_waiting += waiting[at(level)] == 0
            waiting[at(level)] += 1
            negatives += level < zero
        first = last
    return excess
