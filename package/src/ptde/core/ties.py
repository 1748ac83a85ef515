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


@routine
def tie_excess(positions: Ints, levels: Ints, lower: Floats, zero: int, ties: Ties) -> float:
    """By how much `break_ties` raised Nc - Ns / 3, given the arrays that it returned."""
    n, size = lower[-1], len(positions)
    n_negative, n_positive = lower[zero], n - lower[zero + 1]
    tree, seen = new_tree(len(lower) - 1), np.zeros(len(lower) - 1)
    excess, negatives, pairs_done, first = 0.0, 0.0, 0.0, 0
    while True:
        position = positions[at(first)] if first < size else int(n)
        # Groups of zeros alone: two of them, between two cells of the same sign.
        positives = first - negatives
        around = positives * (n_positive - positives) + negatives * (n_negative - negatives)
        excess -= (ties.earlier_pairs[at(position)] - pairs_done) * around * (1 / 3)
        if first == size:
            return excess
        before, end = float(ties.start[at(position)]), ties.end[at(position)]
        pairs_done, last = ties.earlier_pairs[at(end)], first
        while last < size and positions[at(last)] < end:
            last += 1
        zeros_before, zeros_inside = before - first, end - before - (last - first)
        # Walk up the group's levels. Zero is always one, as the tree does not hold it.
        i, s, zero_is_due = first, 0.0, True
        while end - before > 1 and (i < last or zero_is_due):
            if zero_is_due and (i == last or levels[at(i)] > zero):
                level, c, w, zero_is_due = zero, zeros_inside, zeros_before, False
            else:
                level, run = levels[at(i)], i
                while i < last and levels[at(i)] == level:
                    i += 1
                c, w = float(i - run), seen[at(level)]
            count, weight = below(tree, level)
            sw = count + (zeros_before if level > zero else 0.0)
            under, upto = lower[at(level)], lower[at(level + 1)]
            north, nw = end - before - s - c, before - sw - w
            se, e, ne = under - sw - s, upto - under - w - c, n - upto - nw - north
            excess += _level_excess(sw, w, nw, s, c, north, se, e, ne)
            excess += _gap_potential(s, north + c, sw, weight, under, before, n)
            if level != zero:
                weight += _tree_weight(w, upto - under, n - upto)
            s += c
            excess -= _gap_potential(s, north, sw + w, weight, upto, before, n)
        while first < last:
            level, run = levels[at(first)], first
            while first < last and levels[at(first)] == level:
                first += 1
            count, over = lower[at(level + 1)] - lower[at(level)], n - lower[at(level + 1)]
            old = _tree_weight(seen[at(level)], count, over)
            seen[at(level)] += first - run
            insert(tree, level, first - run, _tree_weight(seen[at(level)], count, over) - old)
            negatives += first - run if level < zero else 0
