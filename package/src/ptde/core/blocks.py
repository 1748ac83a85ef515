"""Collect a block of genes' non-zeros, each gene's in the order of the test's cells."""

from typing import NamedTuple

import numpy as np

from ptde.core.jit import Floats, Ints, Longs, at, kernel
from ptde.core.machine import prefetch
from ptde.core.ranks import rank_whole_numbers
from ptde.core.slab import Decoding, Slab, index_at, read

_LOOK_AHEAD = 8  # rows; they are visited out of order, so the processor cannot guess them


class Block(NamedTuple):
    starts: Longs  # of each gene; -1 for one that is not wanted
    ends: Longs
    entries: Longs  # the position in the upper half and, for counts, the count in the lower
    values: Floats  # empty for counts


@kernel
def find_cuts(slab: Slab, genes: Longs, cuts: Ints) -> None:
    """cuts[b, cell]: how many of the cell's entries come before genes[b]."""
    for line in range(len(slab.offsets) - 1):
        start, stop = slab.offsets[line], slab.offsets[line + 1]
        for b in range(len(genes)):
            # Genes are spread alike in all cells, so the last cell's cut is a close guess.
            share = (
                cuts[b, slab.first_line + line - 1] / max(start - slab.offsets[line - 1], 1)
                if line
                else 0.0
            )
            entry = start + int(share * (stop - start))
            while entry < stop and index_at(slab, line, entry) < genes[b]:
                entry += 1
            while entry > start and index_at(slab, line, entry - 1) >= genes[b]:
                entry -= 1
            cuts[b, slab.first_line + line] = entry - start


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
    indices, values = np.empty(len(block.ends), np.int32), np.empty(len(block.ends))
    ends, entries, last = block.ends, block.entries, len(cells) - 1
    for position in range(len(cells)):
        cell = cells[at(min(position + 2 * _LOOK_AHEAD, last))]
        prefetch(slab.offsets, cell * 8)
        prefetch(left, cell * 4)
        prefetch(right, cell * 4)
        cell = cells[at(min(position + _LOOK_AHEAD, last))]
        start, length = slab.offsets[at(cell)] + left[at(cell)], right[at(cell)] - left[at(cell)]
        for entry in range(start, start + min(length, 128) + 16, 16):
            prefetch(slab.indices, entry * slab.index_size)
            prefetch(slab.values, entry * slab.value_size)

        cell = np.int64(cells[position])
        row = slab.offsets[at(cell)]
        count = read(
            slab, decoding, cell, row + left[at(cell)], row + right[at(cell)], indices, values
        )
        for k in range(count):
            gene = at(indices[k] - first_gene)
            end = ends[gene]
            if end >= 0:
                ends[gene] = end + 1
                if len(block.values):
                    entries[at(end)], block.values[at(end)] = position << 32, values[k]
                else:
                    entries[at(end)] = position << 32 | np.int64(values[k])


@kernel
def gather_columns(slab: Slab, decoding: Decoding, position_of_cell: Ints, block: Block) -> None:
    """From a slab of the block's genes."""
    positions, values = np.empty(slab.line_length, np.int32), np.empty(slab.line_length)
    ranks = np.empty(slab.line_length, np.int32)
    for line in range(len(block.starts)):
        start = block.starts[line]
        if start < 0:
            continue
        count = read(
            slab, decoding, line, slab.offsets[line], slab.offsets[line + 1], positions, values
        )
        kept = 0
        for k in range(count):
            position = position_of_cell[at(positions[k])]
            positions[at(kept)], values[at(kept)] = position, values[k]
            kept += position >= 0
        rank_whole_numbers(positions[:kept], slab.line_length, ranks)
        for k in range(kept):
            place = at(start + ranks[k])
            if len(block.values):
                block.entries[place], block.values[place] = np.int64(positions[k]) << 32, values[k]
            else:
                block.entries[place] = np.int64(positions[k]) << 32 | np.int64(values[k])
        block.ends[line] = start + kept
