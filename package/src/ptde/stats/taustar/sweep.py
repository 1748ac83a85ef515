"""The exact statistic of one gene, from its non-zeros. docs/method.md derives the sums.

A gene is given as `positions` (of its non-zero cells in pseudotime order, rising), their `levels`
(ranks of their values; some may be unused), the level `zero` of all other cells, and `lower`,
where lower[v] counts the cells below level v and lower[-1] is n.
"""

import numpy as np

from ptde._compiled.intrinsics import count_ones
from ptde._compiled.jit import Floats, Ints, at, inner, routine
from ptde._compiled.packs import WIDTH
from ptde._compiled.words import lanes_above, picked, picks_of, store_words, words_at, words_of
from ptde.stats.taustar.level_tree import STRETCH, below, insert, new_tree
from ptde.stats.taustar.sets import pairs

# The time to start on a level, and to put a cell in the tree, in units of one cell's visit.
_LEVEL_COST, _TREE_COST = 60.0, 20.0


@routine
def concordant_sets(positions: Ints, levels: Ints, lower: Floats, zero: int) -> float:
    """Nc: the sets of four cells that pseudotime and the gene split into the same two pairs.

    It overwrites the positions and levels, and up to WIDTH items after them.
    """
    n, size, total = lower[-1], len(positions), 0.0
    work = np.empty((3 if zero else 1, size + WIDTH), np.int32)
    beyond = np.empty(len(lower))  # the cells at least so many levels from zero, on one side
    beyond[0] = n
    if zero:  # negative values are the mirror image of positive ones
        negatives, positives = 0.0, 0.0
        for k in range(size):
            levels[k] -= zero
            work[1, k], work[2, k] = positions[k], -levels[k]
            # Both sides will count the sets of two negative and two positive cells.
            if levels[k] < 0:
                negatives += 1.0
                total -= pairs(positives) * (lower[zero] - negatives)
            else:
                positives += 1.0
                total -= pairs(negatives) * (n - lower[zero + 1] - positives)
        for v in range(1, zero + 2):
            beyond[v] = lower[zero + 1 - v]
        total += _of_one_side(work[1, :size], work[2, :size], work[0], beyond[: zero + 2])
    for v in range(1, len(lower) - zero):
        beyond[v] = n - lower[zero + v]
    return total + _of_one_side(positions, levels, work[0], beyond[: len(lower) - zero])


@routine
def _of_one_side(positions: Ints, levels: Ints, places: Ints, beyond: Floats) -> float:
    """The part of Nc from the levels on one side of zero.

    Each of the lowest levels takes one pass over the cells above it, and is then peeled off the
    list. The remaining levels share one pass through a tree. The split is the one that costs least.
    """
    size, n, n_peeled, cost, total = len(positions), beyond[0], len(beyond) - 1, 0.0, 0.0
    for v in range(len(beyond) - 2, 0, -1):
        cost += beyond[v] + _LEVEL_COST
        if cost > _TREE_COST * beyond[v]:
            cost, n_peeled = _TREE_COST * beyond[v], v
    for v in range(n_peeled):
        if v > 0 or size > beyond[1]:
            size = _keep_above(v, size, positions, levels, places)
        total += _peeled_level(size, positions, places if v else positions, beyond[v] - size, n)
    if size:
        total += _remaining_levels(size, positions, levels, beyond, n_peeled)
    return total


@inner
def _keep_above(level: int, size: int, positions: Ints, levels: Ints, places: Ints) -> int:
    """Move the cells above a level to the front, note where each was, and return their number."""
    store_words(levels, size, words_of(level))
    kept = 0
    for first in range(0, size, WIDTH):
        some = words_at(levels, first)
        mask = lanes_above(some, level)
        picks = picks_of(mask)
        store_words(levels, kept, picked(some, picks))
        store_words(positions, kept, picked(words_at(positions, first), picks))
        store_words(places, kept, picks + first)
        kept += count_ones(mask)
    return kept


@inner
def _peeled_level(size: int, positions: Ints, places: Ints, count: float, n: float) -> float:
    """What a level of `count` cells adds to Nc, from the `size` cells above it.

    `places` are their ranks in time among the cells at or above the level.
    """
    partners, others = size - 1.0, n - count - 2.0
    with_same, with_higher = 0.0, 0.0
    for k in range(size):
        higher = float(np.int32(k))  # 32 bits convert in SIMD vectors on any processor
        p, same = float(positions[k]), float(places[k]) - higher
        with_same += same * (partners * (p - 0.5 * same - 0.5) - others * higher)
        with_higher += p * higher
    total = count * pairs(size) * (n - (5.0 + 3.0 * count + 2.0 * size) * (1 / 6))
    return total + with_same - count * with_higher


@routine
def _remaining_levels(
    size: int, positions: Ints, levels: Ints, beyond: Floats, first: int
) -> float:
    """What all levels from `first` add to Nc, in one pass over their cells."""
    n, top, total = beyond[0], len(beyond) - 2, 0.0
    tree, seen = new_tree(top + 1 - first), np.zeros(top + 1, np.int32)
    for start in range(0, size, STRETCH):  # short sums have less rounding error
        part = 0.0
        for k in range(start, min(start + STRETCH, size)):
            level, p = levels[at(k)], float(positions[at(k)])
            higher, higher_positions = below(tree, top - level)
            insert(tree, top - level, 1, p)
            same = seen[at(level)]
            seen[at(level)] = same + 1
            upward, over = beyond[at(level)], beyond[at(level + 1)]
            part += p * (upward * (higher + same) - size * float(k))
            part += p * (size - upward) * (size + upward - 1.0)
            part += higher * (
                0.5 * (n - upward + over - 2.0) * higher
                + (over - 1.0) * same
                + 0.5 * (over + upward - n)
            )
            part -= (upward + over - 1.0) * higher_positions
        total += part
    for v in range(first, top):
        count, over = beyond[v] - beyond[v + 1], beyond[v + 1]
        total += count * pairs(over) * (1.0 - 3.0 * count - 2.0 * over) * (1 / 6)
    return total
