"""Running counts and sums of the cells below each level, in O(log M) a step.

A tree with 16 children to a node, stored tier after tier. An entry holds the total of its
earlier siblings, so a query reads one entry a tier and an update is one vector addition a tier.
Most genes have at most 16 levels, and so one tier.
"""

import numpy as np

from ptde.core.jit import Floats, Ints, at, inner, routine
from ptde.core.machine import LANE_BITS, LANES, add_after

Tree = tuple[Ints, Floats, int]  # counts, sums, the highest level


@inner
def _tier_size(highest: int) -> int:
    return (highest | (LANES - 1)) + 1


@routine
def new_tree(n_levels: int) -> Tree:
    size, highest = 0, n_levels
    while highest:
        size += _tier_size(highest)
        highest >>= LANE_BITS
    return (
        _aligned(np.zeros(size + LANES, np.int32)),
        _aligned(np.zeros(size + LANES)),
        n_levels - 1,
    )


@routine
def _aligned(array: np.ndarray) -> np.ndarray:
    # A vector that straddles two cache lines is slow to read back.
    return array[(-np.int64(array.ctypes.data) & 63) // array.itemsize :]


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
        add_after(counts, start + level, count)
        add_after(sums, start + level, value)
        if highest < LANES:
            break
        start += _tier_size(highest)
        highest >>= LANE_BITS
        level >>= LANE_BITS
