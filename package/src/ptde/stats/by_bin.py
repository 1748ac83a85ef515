"""Sum a number for each of a gene's non-zero cells by bin of time, within a block.

Without strata, a bin's cells are neighbours. So callers add up SIMD vectors for as long as they
end in one bin, the *open* one, and come here only when the bin changes.
"""

import numpy as np

from ptde._compiled.jit import Floats, Longs, at, inner
from ptde._compiled.packs import WIDTH, Pack, lane
from ptde.matrix.blocks import position_at

CLOSED = 64  # the open bin while none is; no rule in design/bins.py gives more bins
_COPIES = 4  # of each sum; consecutive additions to one address would wait for each other
_ROW = CLOSED + WIDTH
TABLE_SIZE = _COPIES * _ROW


@inner
def last_bin(entries: Longs, first: int, bins: np.ndarray) -> int:
    """Of the pack of entries from `first`."""
    return bins[at(position_at(entries, first + WIDTH - 1))]


@inner
def add_singly(entries: Longs, first: int, bins: np.ndarray, numbers: Pack, table: Floats) -> None:
    for own in range(WIDTH):
        place = bins[at(position_at(entries, first + own))]
        table[at(own % _COPIES * _ROW + place)] += lane(numbers, own)


@inner
def close_bin(open_bin: int, total: Pack, table: Floats) -> None:
    for own in range(WIDTH if open_bin != CLOSED else 0):
        table[at(own % _COPIES * _ROW + open_bin)] += lane(total, own)


@inner
def take_sum(table: Floats, place: int) -> float:
    """A bin's sum, which is then zero again."""
    total = 0.0
    for copy in range(_COPIES):
        total += table[at(copy * _ROW + place)]
        table[at(copy * _ROW + place)] = 0.0
    return total
