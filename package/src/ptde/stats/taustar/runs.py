"""Put each tie, the cells that share a time, in rising order of a gene, and list its runs.

A run is the cells at one level in a tie of two or more. See sweep.py for a gene's arrays; zero is
the lowest level.
"""

from typing import NamedTuple

import numpy as np

from ptde._compiled.jit import Floats, Ints, Longs, at, inner, routine, wide
from ptde._compiled.packs import WIDTH
from ptde.stats.taustar.level_tree import STRETCH

_TIE = np.dtype([("start", "i4"), ("end", "i4"), ("later_pairs", "f8")], align=True)
_SMALL_TIE = 32  # ties up to this size are sorted faster by exchange than by counting


class Ties(NamedTuple):
    of_position: np.ndarray  # where its tie starts and ends, and the tied pairs after it
    largest_small: int  # the size of the largest tie that is sorted by exchange


class Runs(NamedTuple):
    positions: Ints  # of each run's first cell
    levels: Ints
    sizes: Ints
    earlier: Ints  # the non-zeros before each run
    tie_starts: Ints
    tie_ends: Ints
    previous_starts: Ints  # of the tie of the run before
    straddles: float  # summed over tied pairs: the non-zeros before their tie times all the others


def find_ties(sizes: np.ndarray) -> Ties:
    """From the sizes of the ties, in order."""
    ties, tied_pairs = np.empty(len(sizes), _TIE), 0.5 * sizes * (sizes - 1)
    ties["end"] = np.cumsum(sizes)
    ties["start"] = ties["end"] - sizes
    ties["later_pairs"] = tied_pairs.sum() - np.cumsum(tied_pairs)
    return Ties(np.repeat(ties, sizes), int(sizes.max(where=sizes <= _SMALL_TIE, initial=0)))


@routine
def with_zeros_listed(
    positions: Ints, levels: Ints, lower: Floats, zero: int
) -> tuple[Ints, Ints, Floats]:
    """A gene with negative values, shifted above zero. Such genes are seldom sparse."""
    n = int(lower[-1])
    all_positions, all_levels = np.empty(n + WIDTH, np.int32), np.empty(n + WIDTH, np.int32)
    shifted = np.zeros(len(lower) + 1)
    for i in range(n):
        all_positions[i], all_levels[i] = i, zero + 1
    for i in range(len(positions)):
        all_levels[at(positions[i])] = levels[i] + 1
    for v in range(len(lower)):
        shifted[v + 1] = lower[v]
    return all_positions[:n], all_levels[:n], shifted


@routine
def sort_ties(positions: Ints, levels: Ints, lower: Floats, ties: Ties) -> Runs:
    """Overwrite the gene with one whose ties are broken by its own order."""
    size = len(positions)
    keys, work = np.empty(size + 1, np.int64), np.empty((11, size + 2), np.int32)
    places, cell_ends, in_large, by_level, cursors = work[0], work[1], work[2], work[3], work[4]
    starts, ends, earlier, sizes, run_positions, run_levels = (
        work[5],
        work[6],
        work[7],
        work[8],
        work[9],
        work[10],
    )
    straddles, n_tied, n_large = 0.0, 0, 0
    for first in range(0, size, STRETCH):  # short sums have less rounding error
        last, later_pairs, running = min(first + STRETCH, size), 0.0, 0.0
        for i in range(first, last):
            tie, k = ties.of_position[at(positions[at(i)])], at(n_tied)
            keys[k], cell_ends[k], places[k] = wide(tie.start) << 32 | levels[at(i)], tie.end, i
            n_tied += tie.end - tie.start > 1
            later_pairs += tie.later_pairs
            running += later_pairs
        straddles += 2.0 * running + (size - 1.0 - 2.0 * last) * later_pairs
    for k in range(n_tied):
        in_large[at(n_large)] = k
        n_large += cell_ends[k] - (keys[k] >> 32) > _SMALL_TIE
    _sort_by_exchange(keys[:n_tied], ties.largest_small)
    _sort_by_counting(keys, in_large[:n_large], lower, by_level, cursors)
    # Move the non-zeros to the end of their tie, and list the runs from last to first. A cell in
    # the same run as the one before overwrites its record, which avoids an unpredictable branch.
    run, previous, zeros, count = n_tied + 1, -1, 0, 0
    for k in range(n_tied - 1, -1, -1):
        key, end, i = keys[at(k)], cell_ends[at(k)], places[at(k)]
        run, count = run - (key != previous), count * (key == previous) + 1
        zeros += (end - 1 - i - zeros) & -wide((key ^ previous) >> 32 != 0)
        starts[at(run)], ends[at(run)], run_levels[at(run)] = key >> 32, end, key
        earlier[at(run)], sizes[at(run)], run_positions[at(run)] = i, count, zeros + i
        positions[at(i)], levels[at(i)], previous = zeros + i, key, key
    starts[run - 1] = -1
    listed = run_positions[run : n_tied + 1], run_levels[run:], sizes[run:], earlier[run:]
    return Runs(*listed, starts[run:], ends[run:], starts[run - 1 :], straddles)


@inner
def _sort_by_exchange(keys: Longs, largest_tie: int) -> None:
    """Odd-even transposition, which sorts m keys in m passes."""
    for turn in range(largest_tie):
        paired = keys[turn & 1 :]
        for j in range(len(paired) // 2):
            left, right = paired[at(2 * j)], paired[at(2 * j + 1)]
            paired[at(2 * j)], paired[at(2 * j + 1)] = min(left, right), max(left, right)


@routine
def _sort_by_counting(
    keys: Longs, chosen: Ints, lower: Floats, by_level: Ints, cursors: Ints
) -> None:
    """Sort whole ties in two passes: by level, then by tie, which its first key identifies."""
    slots = np.empty(len(lower) - 1, np.int32)
    for v in range(1, len(slots)):
        slots[v] = lower[v] - lower[1]
    tie, previous = 0, -1
    for k in range(len(chosen)):
        i = chosen[k]
        start, level = keys[at(i)] >> 32, at(keys[at(i)] & 0xFFFFFFFF)
        slot = slots[level]
        tie, previous = i if start != previous else tie, start
        cursors[at(i)], by_level[at(slot)], slots[level] = i, tie, slot + 1
    for v in range(1, len(slots) if len(chosen) else 0):
        for k in range(wide(lower[v] - lower[1]), slots[v]):
            slot = cursors[at(by_level[at(k)])]
            keys[at(slot)], cursors[at(by_level[at(k)])] = keys[at(slot)] >> 32 << 32 | v, slot + 1
