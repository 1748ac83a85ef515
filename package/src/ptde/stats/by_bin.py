"""Sum numbers that go with a gene's entries, in bins of time."""

import numpy as np

from ptde._compiled.jit import Floats, Longs, at, inner
from ptde._compiled.packs import WIDTH, rows_of
from ptde.matrix.blocks import position_in

STRETCH = 512  # entries to take at a time, so that their numbers stay in the cache


@inner
def add_by_bin(
    entries: Longs, bins: np.ndarray, in_order: bool, n_kinds: int, numbers: Floats, sums: Floats
) -> None:
    """Add up to STRETCH entries' `numbers`, which are kinds x STRETCH, to bins x kinds x WIDTH
    `sums`. Both are flat. `in_order` says that each bin's positions are neighbours.

    Entries take turns among the lanes, so that none waits for the last, and a pack of them that
    lies in one bin is one addition.
    """
    for first in range(0, len(entries) - WIDTH + 1, WIDTH):
        own = bins[at(position_in(entries[at(first)]))]
        if in_order and own == bins[at(position_in(entries[at(first + WIDTH - 1)]))]:
            for kind in range(n_kinds):
                pack = rows_of(numbers)[at(kind * STRETCH + first) // at(WIDTH)]
                rows_of(sums)[own * n_kinds + kind] += pack
        else:
            for lane in range(WIDTH):
                _add_one(entries, first, lane, bins, n_kinds, numbers, sums)
    for lane in range(len(entries) % WIDTH):
        _add_one(entries, len(entries) & -WIDTH, lane, bins, n_kinds, numbers, sums)


@inner
def _add_one(
    entries: Longs,
    first: int,
    lane: int,
    bins: np.ndarray,
    n_kinds: int,
    numbers: Floats,
    sums: Floats,
) -> None:
    own = bins[at(position_in(entries[at(first + lane)]))]
    for kind in range(n_kinds):
        sums[at((own * n_kinds + kind) * WIDTH + lane)] += numbers[
            at(kind * STRETCH + first + lane)
        ]


@inner
def take_sum(sums: Floats, row: int) -> float:
    """The total of one bin and kind, which is then zero again."""
    total = 0.0
    for lane in range(WIDTH):
        total += sums[at(row * WIDTH + lane)]
    rows_of(sums)[row] = 0.0
    return total
