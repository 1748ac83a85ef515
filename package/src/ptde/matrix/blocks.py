"""Collect a block of genes' non-zeros, each gene's in the order of the test's cells."""

from typing import NamedTuple

import numpy as np

from ptde._compiled.intrinsics import borrowed, load_as, prefetch
from ptde._compiled.jit import Floats, Ints, Longs, at, inner, kernel, wide
from ptde._compiled.packs import WIDTH
from ptde._compiled.words import Words, words_at
from ptde.matrix.ranks import rank_whole_numbers
from ptde.matrix.slab import (
    Decoding,
    Slab,
    index_at,
    is_plain,
    new_buffers,
    prefetch_entry,
    read,
    read_line,
)

_LOOK_AHEAD = 6  # rows; they are visited out of order, so the processor cannot guess them


class Block(NamedTuple):
    """Some genes' non-zeros. Gene g has `entries[starts[g] : ends[g]]`, in rising position.

    Once it is `padded`, kernels may read a gene in whole packs.
    """

    genes: Longs  # the matrix's columns
    starts: Longs  # 0 while gathering, for a gene that is not wanted: entry 0 is a dump
    ends: Longs
    entries: Longs  # see `pack`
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
def pack(position: int, value: float) -> int:
    """One word, so that gathering writes once: the position above, and a float32 below."""
    return wide(position) << 32 | np.float32(value).view(np.uint32)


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


@kernel
def find_cuts(slab: Slab, genes: Longs, cuts: Ints) -> None:
    """cuts[b, cell]: how many of the cell's entries come before genes[b]."""
    shares = genes / slab.line_length
    for line in range(len(slab.offsets) - 1):
        start, stop = slab.offsets[line], slab.offsets[line + 1]
        ahead = min(line + 4, len(slab.offsets) - 2)
        ahead_start, ahead_length = (
            slab.offsets[ahead],
            slab.offsets[ahead + 1] - slab.offsets[ahead],
        )
        for b in range(len(genes)):
            # Genes are spread alike in all cells, so a running mean is a close guess.
            prefetch(slab.indices, (ahead_start + int(shares[b] * ahead_length)) * slab.index_size)
            entry = start + int(shares[b] * (stop - start))
            while entry < stop and index_at(slab, line, entry) < genes[b]:
                entry += 1
            while entry > start and index_at(slab, line, entry - 1) >= genes[b]:
                entry -= 1
            cuts[b, slab.first_line + line] = entry - start
            shares[b] += 0.25 * ((entry - start) / max(stop - start, 1) - shares[b])


@kernel
def gather_rows(
    slab: Slab,
    decoding: Decoding,
    cells: Ints,
    first_gene: int,
    left: Ints,
    right: Ints,
    block: Block,
) -> None:
    """From a slab of all cells, in which the block is each row's entries from left to right."""
    slab, decoding = borrowed(slab), borrowed(decoding)
    buffers, bounds = new_buffers(slab), np.zeros((len(cells) + _LOOK_AHEAD, 2), np.int64)
    for position in range(len(cells)):
        cell = at(cells[position])
        bounds[position, 0] = slab.offsets[cell] + left[cell]
        bounds[position, 1] = slab.offsets[cell] + right[cell]
    for position in range(len(cells)):
        start, stop = bounds[position, 0], bounds[position, 1]
        upcoming = bounds[at(position + _LOOK_AHEAD), 0]
        prefetch_entry(slab, bounds[at(position + _LOOK_AHEAD), 1] - 1)
        if is_plain(slab, decoding):
            genes, row = slab.plain_indices[start:stop], slab.plain_values[start:stop]
            _scatter(genes, row, position, first_gene, block, slab, upcoming)
        else:
            for entry in range(upcoming, upcoming + stop - start, WIDTH):
                prefetch_entry(slab, entry)
            count = read(slab, decoding, wide(cells[position]), start, stop, buffers)
            _scatter(
                buffers.indices[:count], buffers.values, position, first_gene, block, slab, upcoming
            )


@inner
def _scatter(
    genes: Ints,
    values: np.ndarray,
    position: int,
    first_gene: int,
    block: Block,
    slab: Slab,
    upcoming: int,
) -> None:
    for first in range(0, len(genes) - WIDTH + 1, WIDTH):
        prefetch_entry(slab, upcoming + first)
        for k in range(first, first + WIDTH):
            _append(block, genes[at(k)] - first_gene, position, values[at(k)])
    prefetch_entry(slab, upcoming + (len(genes) & -WIDTH))
    for k in range(len(genes) & -WIDTH, len(genes)):
        _append(block, genes[at(k)] - first_gene, position, values[at(k)])


@inner
def _append(block: Block, gene: int, position: int, value: float) -> None:
    end = block.ends[at(gene)]
    block.ends[at(gene)] = end + (end != 0)
    prefetch(block.entries, end * 8 + 64)
    _put(block, end, position, value)


@inner
def _put(block: Block, place: int, position: int, value: float) -> None:
    block.entries[at(place)] = pack(position, value)
    if len(block.values):
        block.values[at(place)] = value


@kernel
def gather_columns(slab: Slab, decoding: Decoding, position_of_cell: Ints, block: Block) -> None:
    """Append what a slab of the block's genes holds, in the order of its cells."""
    buffers = new_buffers(slab)
    slab, decoding, block = borrowed(slab), borrowed(decoding), borrowed(block)
    for line in range(len(block.starts)):
        end = block.ends[line]
        if end == 0:
            continue
        cells, values = read_line(slab, decoding, line, buffers)
        for k in range(len(cells)):
            position = position_of_cell[at(cells[k])]
            _put(block, end if position >= 0 else 0, position, values[k])
            end += position >= 0
        block.ends[line] = end


@kernel
def sort_by_position(block: Block, n_positions: int) -> None:
    block, longest = borrowed(block), 0
    for gene in range(len(block.starts)):
        longest = max(longest, block.ends[gene] - block.starts[gene])
    positions, ranks = np.empty(longest, np.int32), np.empty(longest, np.int32)
    entries, values = np.empty(longest, np.int64), np.empty(longest if len(block.values) else 0)
    for gene in range(len(block.starts)):
        start, size = block.starts[gene], block.ends[gene] - block.starts[gene]
        if size == 0:
            continue
        for k in range(size):
            entries[k] = block.entries[at(start + k)]
            positions[k] = position_in(entries[k])
        rank_whole_numbers(positions[:size], n_positions, ranks)
        for k in range(size):
            block.entries[at(start + ranks[k])] = entries[k]
        for k in range(min(size, len(values))):
            values[k] = block.values[at(start + k)]
        for k in range(min(size, len(values))):
            block.values[at(start + ranks[k])] = values[k]
