"""Running counts and sums of the cells below each level, in O(log M) time for M levels.

A tree with 16 children to a node, stored tier after tier. Each child holds the total of its
earlier siblings, so in each tier a query reads one number and an update adds one SIMD vector.
"""

import numpy as np

from ptde._compiled.intrinsics import LANE_BITS, LANES, load_vector, store_vector
from ptde._compiled.jit import Floats, Ints, at, inner, routine

Tree = tuple[Ints, Floats, int]  # counts, sums, the highest level
STRETCH = 256  # cells that a sweep takes at a time, so that their numbers stay in the cache
# Row i is 1 for the siblings after child i. Reading it is quicker than comparing lanes with i.
_AFTER = np.triu(np.ones((LANES, LANES)), 1).ravel()
_COUNTED = _AFTER.astype(np.int32)


@inner
def _tier_size(highest: int) -> int:
    return (highest | (LANES - 1)) + 1


@routine
def new_tree(n_levels: int) -> Tree:
    size, highest = 0, n_levels
    while highest:
        size += _tier_size(highest)
        highest >>= LANE_BITS
    return np.zeros(size, np.int32), np.zeros(size), n_levels - 1


@inner
def below(tree: Tree, level: int) -> tuple[int, float]:
    """The count and the sum of all that was inserted below a level."""
    counts, sums, highest = tree
    count, total, start = counts[at(level)], sums[at(level)], 0
    while highest >= LANES:
        start += _tier_size(highest)
        highest >>= LANE_BITS
        level >>= LANE_BITS
        count += counts[at(start + level)]
        total += sums[at(start + level)]
    return count, total


@inner
def insert(tree: Tree, level: int, count: int, value: float) -> None:
    counts, sums, highest = tree
    start = 0
    while True:
        node, row = start + (level & -LANES), (level & (LANES - 1)) * LANES
        store_vector(counts, node, load_vector(counts, node) + load_vector(_COUNTED, row) * count)
        store_vector(sums, node, load_vector(sums, node) + load_vector(_AFTER, row) * value)
        if highest < LANES:
            break
        start += _tier_size(highest)
        highest >>= LANE_BITS
        level >>= LANE_BITS
