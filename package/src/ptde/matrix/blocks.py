"""What the statistics are given: some genes' non-zeros, in the order of the test's cells."""

from typing import NamedTuple

import numpy as np

from ptde._compiled.intrinsics import load_as, prefetch
from ptde._compiled.jit import Floats, Longs, inner, wide
from ptde._compiled.packs import WIDTH
from ptde._compiled.words import Words, words_at


class Block(NamedTuple):
    """Some genes' non-zeros. Gene g has `entries[starts[g] : ends[g]]`, in rising position.

    Once it is `padded`, kernels may read a gene in whole packs.
    """

    genes: Longs  # the matrix's columns
    starts: Longs  # while gathering, 0 for an unwanted gene, as entry 0 is never read
    ends: Longs
    entries: Longs  # see `new_entry`
    values: Floats  # beside the entries, in full precision; empty for counts

    def only(self, kept: np.ndarray) -> "Block":
        return self._replace(genes=self.genes[kept], starts=self.starts[kept], ends=self.ends[kept])

    def padded(self) -> "Block":
        """Follow each gene with zeros at its last position. There must be `room_for` them."""
        after = self.ends[:, None] + np.arange(WIDTH - 1)
        is_padding = after < (self.starts + room_for(self.ends - self.starts))[:, None]
        places, last = after[is_padding], self.entries[self.ends - 1] >> 32 << 32
        self.entries[places] = last.repeat(is_padding.sum(axis=1))
        if len(self.values):
            self.values[places] = 0.0
        return self


def room_for(sizes: Longs) -> Longs:
    """The entries that genes with so many non-zeros take in a block."""
    return (sizes + (WIDTH - 1)) & -WIDTH


@inner
def new_entry(position: int, value: float) -> int:
    """The position in the upper 32 bits and a float32 in the lower, so one write stores both."""
    return wide(position) << 32 | np.float32(value).view(np.uint32)


def split_entries(entries: Longs) -> tuple[np.ndarray, np.ndarray]:
    """Their positions and their values."""
    return entries.view(np.int32)[1::2], entries.view(np.float32)[::2].copy()


@inner
def position_in(entry: int) -> int:
    return entry >> 32


@inner
def position_at(entries: Longs, index: int) -> int:
    """The index may lie in the padding after a gene's entries."""
    return load_as(entries, 2 * index + 1, np.uint32)


@inner
def count_in(entry: int) -> np.float32:
    return np.uint32(entry).view(np.float32)


@inner
def entries_at(entries: Longs, first: int) -> tuple[Words, Words]:
    """The positions and the float32 counts of a pack of entries."""
    prefetch(entries, first * 8 + 2048)  # a block is larger than the cache
    return words_at(entries, first)
