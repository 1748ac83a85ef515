"""Ranks of whole numbers from a bitmap, and of any other values by sorting."""

import numpy as np

from ptde._compiled.intrinsics import count_ones
from ptde._compiled.jit import Floats, Ints, Longs, at, kernel, routine, wide


@routine
def rank_whole_numbers(keys: Ints, largest: int, ranks: Ints) -> int:
    """For each key, how many distinct keys are smaller. Return the number of distinct keys."""
    present, before = np.zeros(largest // 64 + 1, np.uint64), np.empty(largest // 64 + 1, np.int32)
    for k in range(len(keys)):
        present[at(keys[k] >> 6)] |= at(1) << at(keys[k] & 63)
    distinct = 0
    for word in range(len(present)):
        before[word] = distinct
        distinct += wide(count_ones(present[word]))
    for k in range(len(keys)):
        word, mask = at(keys[k] >> 6), (at(1) << at(keys[k] & 63)) - at(1)
        ranks[k] = before[word] + wide(count_ones(present[word] & mask))
    return distinct


def rank_values(values: Floats, starts: Longs, ends: Longs, levels: Ints) -> Ints:
    """Give each gene's non-zero values their levels. Return the level of zero in each gene.

    NumPy sorts integers several times faster than it argsorts, so each value's leading bits and
    its place share one key. That is exact for float32, and checked for the rest.
    """
    zero_levels, keys = np.zeros(len(starts), np.int32), np.empty(len(values), np.int64)
    place_bits = int((ends - starts).max()).bit_length()
    _fill_keys(values, starts, ends, place_bits, keys)
    spans = list(zip(starts.tolist(), ends.tolist(), strict=True))
    for start, end in spans:
        keys[start:end].sort()
    _assign_levels(values, starts, ends, place_bits, keys, levels, zero_levels)
    unsorted = np.flatnonzero(zero_levels < 0)
    for gene in unsorted:
        keys[slice(*spans[gene])] = values[slice(*spans[gene])].argsort()
    if len(unsorted):
        _assign_levels(values, starts, ends, place_bits, keys, levels, zero_levels)
    return zero_levels


@kernel
def _fill_keys(values: Floats, starts: Longs, ends: Longs, place_bits: int, keys: Longs) -> None:
    bits = values.view(np.int64)
    for gene in range(len(starts)):
        for k in range(ends[gene] - starts[gene]):
            word = bits[at(starts[gene] + k)]
            ordered = word ^ ((word >> 63) & 0x7FFFFFFFFFFFFFFF)
            keys[at(starts[gene] + k)] = (ordered >> place_bits << place_bits) | k


@kernel
def _assign_levels(
    values: Floats,
    starts: Longs,
    ends: Longs,
    place_bits: int,
    keys: Longs,
    levels: Ints,
    zero_levels: Ints,
) -> None:
    for gene in range(len(starts)):
        start, distinct, negative, previous, is_sorted = starts[gene], 0, 0, -np.inf, True
        for k in range(start, ends[gene]):
            entry = at(start + (keys[at(k)] & ((1 << place_bits) - 1)))
            value = values[entry]
            is_sorted &= value >= previous
            distinct += value != previous
            negative = distinct if value < 0 else negative
            levels[entry], previous = distinct - (value < 0), value
        zero_levels[gene] = negative if is_sorted else -1
